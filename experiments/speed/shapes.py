"""Look for cliffs: the imported step inside a plain `scan`, over shapes and methods.

    python -m experiments.speed.shapes [CASE ...]

A case is settings joined by commas, with `count`, `pixels` and `channels` for the data, or
`columns` for a table; the rest are the defaults.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np

import madgan_jax as mg
from madgan_jax.runs.folder import Folder
from madgan_jax.runs.training import prepare

CASES = [
    *(f"generators={k}" for k in (1, 32)),
    *(f"columns=2,generators={k}" for k in (1, 32)),
    "batch_size=37,generator_width=24,discriminator_width=40",
    "channels=1,pixels=28",
    *(f"count=100,pixels={pixels}" for pixels in (32, 64, 128)),
    "preset=madgan-stacked-mnist",
    "method=madgan,generators=32",
    *(f"method={name}" for name in mg.METHODS if name not in ("balanced", "ct-semi")),
]


def measure(case: str) -> str:
    settings = dict(pair.split("=") for pair in case.split(","))
    pixels, channels = int(settings.pop("pixels", 32)), int(settings.pop("channels", 3))
    count, columns = int(settings.pop("count", 20_000)), int(settings.pop("columns", 0))
    images = np.zeros((count, pixels, pixels, channels), np.uint8)
    data = np.random.default_rng(0).normal(size=(count, columns)) if columns else images
    with tempfile.TemporaryDirectory() as empty:
        size = {} if columns else {"size": pixels}
        stepper = prepare(data, Folder(Path(empty)), settings | size)
    gan, state, config = stepper.gan, stepper.initial_state(), stepper.config
    key, shape = jax.random.key(0), (config.training.batch_size, *config.data.shape)
    batch = np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)
    keys = jax.random.split(key, 200 if columns else max(2, 10_000 // pixels**2))

    def chunk(state: mg.State, batch: jax.Array) -> mg.State:
        return jax.lax.scan(lambda state, key: gan.step(state, key, batch), state, keys)[0]

    start = time.perf_counter()
    compiled = jax.jit(chunk, donate_argnums=0).lower(state, batch).compile()
    compiling, times = time.perf_counter() - start, []
    for _ in range(3):
        start = time.perf_counter()
        state = jax.block_until_ready(compiled(state, batch))
        times.append((time.perf_counter() - start) / len(keys))
    step = statistics.median(times)
    return f"| `{case}` | {step * 1e3:.3g} | {compiling:.0f} |"


if __name__ == "__main__":
    print(f"JAX {jax.__version__}, {jax.devices()[0].device_kind}")
    print("| case | ms a step | compile, s |\n" + "| --- " * 3 + "|")
    for case in sys.argv[1:] or CASES:
        print(measure(case), flush=True)
