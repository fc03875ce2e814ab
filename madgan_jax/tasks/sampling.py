"""Samples as files."""

import os
from collections.abc import Iterator

import numpy as np

from madgan_jax.kinds import writers
from madgan_jax.runs.run import Run
from madgan_jax.tasks.inputs import destination


def export_samples(
    run: Run, out: str | os.PathLike[str], n: int, seed: int = 0, generator: int | None = None
) -> None:
    """Write `n` samples as `.npz`, `.npy` or `.png`, or in a form of their kind's own."""
    stream, path = run.stream(n, seed, generator), destination(run, out)
    makers = []

    def samples() -> Iterator[np.ndarray]:
        for block in stream:
            makers.append(block.generator)
            yield block.samples

    if path.suffix.lower() == ".png":
        writers.write_bytes(path, run.config.data.draw(run, n, seed, generator))
    elif path.suffix.lower() in (".npz", ".npy"):
        writers.write_arrays(path, n, {"samples": samples(), "generator": makers})
    else:
        run.config.data.write(path, stream, n)
