"""Look for cliffs: the imported step inside a plain `scan`, over shapes and methods.

    python -m experiments.speed.shapes [CASE ...]

A case is settings joined by commas, with `count`, `pixels` and `channels` for the data, or
`columns` for a table; the rest are the defaults of `balanced`.
"""

import statistics
import sys
import time
from typing import Any

import jax
import numpy as np

import madgan_jax as mg

CASES = [
    *(f"generators={k}" for k in (1, 32)),
    *(f"columns=2,generators={k}" for k in (1, 32)),
    "batch_size=37,generator_width=24,discriminator_width=40",
    "channels=1,pixels=28",
    *(f"count=100,pixels={pixels}" for pixels in (32, 64, 128)),
    *(f"columns=2,method={name}" for name in ("ct-gan", "cesgan")),
    "method=madgan,generators=32",
    *(f"method={name}" for name in mg.METHODS if name not in ("balanced", "ct-semi")),
]


def data_and_settings(case: str) -> tuple[np.ndarray, dict[str, Any]]:
    settings: dict[str, Any] = dict(pair.split("=") for pair in case.split(","))
    pixels, channels = int(settings.pop("pixels", 32)), int(settings.pop("channels", 3))
    count, random = int(settings.pop("count", 20_000)), np.random.default_rng(0)
    if columns := int(settings.pop("columns", 0)):
        return random.normal(size=(count, columns)), settings
    shape = (count, pixels, pixels, channels)
    return random.integers(256, size=shape, dtype=np.uint8), settings | {"size": pixels}


class Scanned:
    """A case's step, compiled as a user would: `steps` of them in one `scan`."""

    def __init__(self, case: str) -> None:
        data, settings = data_and_settings(case)
        setup = mg.build(
            data, **({} if "preset" in settings else {"method": "balanced"}) | settings
        )
        gan, shape = setup.gan, (setup.config.training.batch_size, *data.shape[1:])
        self.steps = 200 if data.ndim == 2 else max(2, 10_000 // data.shape[1] ** 2)
        self._state = setup.init()
        self._batch = np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)
        keys = jax.random.split(jax.random.key(0), self.steps)

        def chunk(state: mg.State, batch: jax.Array) -> mg.State:
            return jax.lax.scan(lambda state, key: gan.step(state, key, batch), state, keys)[0]

        start = time.perf_counter()
        self._chunk = jax.jit(chunk, donate_argnums=0).lower(self._state, self._batch).compile()
        self.compiling = time.perf_counter() - start

    def milliseconds(self) -> float:
        """For a step: the median of three calls."""
        times = []
        for _ in range(3):
            start = time.perf_counter()
            self._state = jax.block_until_ready(self._chunk(self._state, self._batch))
            times.append(time.perf_counter() - start)
        return statistics.median(times) / self.steps * 1e3


if __name__ == "__main__":
    print(f"JAX {jax.__version__}, {jax.devices()[0].device_kind}")
    print("| case | ms a step | compile, s |\n" + "| --- " * 3 + "|")
    for case in sys.argv[1:] or CASES:
        scanned = Scanned(case)
        print(f"| `{case}` | {scanned.milliseconds():.3g} | {scanned.compiling:.0f} |", flush=True)
