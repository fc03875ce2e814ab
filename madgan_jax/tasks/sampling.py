"""Samples as files."""

import os
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np

from madgan_jax.kinds import writers
from madgan_jax.runs.run import Run
from madgan_jax.tasks.inputs import destination


def export_samples(
    run: Run,
    out: str | os.PathLike[str],
    n: int,
    seed: int = 0,
    generator: int | None = None,
    **steering: Any,
) -> None:
    """Write `n` samples as `.npz`, `.npy` or `.png`, or in a form of their kind's own."""
    run = run.steered(**steering)
    stream, path = run.stream(n, seed, generator), destination(run, out)
    if path.suffix.lower() == ".png":
        writers.write_bytes(path, run.config.data.draw(run, n, seed, generator))
    elif path.suffix.lower() == ".npy":
        writers.write_arrays(path, n, {"samples": (block.samples for block in stream)})
    elif path.suffix.lower() == ".npz":
        makers: list[np.ndarray] = []
        labels: list[np.ndarray] = []
        # An archive is written member by member, and all z may not fit in memory.
        with tempfile.TemporaryFile() as waiting:

            def samples() -> Iterator[np.ndarray]:
                for block in stream:
                    makers.append(block.generator)
                    if names := run.classes:
                        labels.append(np.array(names)[block.z[:, -len(names) :].argmax(1)])
                    np.save(waiting, block.z)
                    yield block.samples
                waiting.seek(0)

            z = (np.load(waiting) for _ in makers)
            members = {"samples": samples(), "generator": makers, "z": z}
            writers.write_arrays(path, n, members | ({"labels": labels} if run.classes else {}))
    else:
        run.config.data.write(path, stream, n)
