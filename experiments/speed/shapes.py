"""Look for cliffs: the imported step inside a plain `scan`, over shapes and methods.

    python -m experiments.speed.shapes [CASE ...]

A case is settings joined by commas, with `pixels` and `channels` for the data; the rest are the
defaults for images. The rate counts the arithmetic of the direct convolutions.
"""

import math
import statistics
import sys
import time
from typing import Any

import jax
import numpy as np

import madgan_jax as mg
from madgan_jax.runs.resolve import resolve

CASES = [
    "preset=madgan-stacked-mnist",
    "generators=3",
    "generators=32",
    "batch_size=37,generator_width=24,discriminator_width=40",
    "channels=1,pixels=28",
    "pixels=64",
    "pixels=128",
    *(f"method={name}" for name in mg.METHODS if name != "madgan"),
]


def flops(jaxpr: Any) -> float:
    """The useful operations of a program's products. A branch counts as its costliest side."""
    total = 0.0
    for equation in jaxpr.eqns:
        params, name = equation.params, equation.primitive.name
        if name == "dot_general":
            summed = [equation.invars[0].aval.shape[i] for i in params["dimension_numbers"][0][0]]
            total += 2 * equation.outvars[0].aval.size * math.prod(summed)
        elif name == "conv_general_dilated":
            rhs = equation.invars[1].aval
            taps = rhs.size / rhs.shape[params["dimension_numbers"].rhs_spec[0]]
            total += 2 * equation.outvars[0].aval.size * taps / math.prod(params["lhs_dilation"])
        inner = [flops(p) for p in jax.tree.leaves(dict(params)) if hasattr(p, "eqns")]
        total += params.get("length", 1) * max(inner, default=0)
    return total


def measure(case: str) -> str:
    settings = dict(pair.split("=") for pair in case.split(","))
    pixels, channels = int(settings.pop("pixels", 32)), int(settings.pop("channels", 3))
    images = np.zeros((1, pixels, pixels, channels), np.uint8)
    _, config, gan = resolve(images, settings | {"size": pixels}, None, None)
    key, shape = jax.random.key(0), (config.training.batch_size, *config.data.shape)
    batch = np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)
    state = jax.jit(gan.init, compiler_options={"xla_backend_optimization_level": 0})(key, batch)
    work = flops(jax.make_jaxpr(gan.step._advance)(state, key, [batch]))
    keys = jax.random.split(key, int(np.clip(5e10 / work, 2, 10)))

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
    return f"| `{case}` | {step * 1e3:.0f} | {work / step / 1e9:.0f} | {compiling:.0f} |"


if __name__ == "__main__":
    print(f"JAX {jax.__version__}, {jax.devices()[0].device_kind}")
    print("| case | ms a step | GFLOP/s | compile, s |\n" + "| --- " * 4 + "|")
    for case in sys.argv[1:] or CASES:
        print(measure(case), flush=True)
