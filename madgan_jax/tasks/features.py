"""The discriminator as a feature extractor, by the protocol of Radford et al. (2016)."""

import os
from typing import Any

import numpy as np

from madgan_jax.kinds.writers import write_arrays
from madgan_jax.runs.run import Run
from madgan_jax.tasks.inputs import destination, in_blocks, load_inputs


def features(run: Run, data: Any) -> np.ndarray:
    """Each layer's output, max-pooled to 4x4 and concatenated: float32 `[n, features]`.

    Args:
        run: From `train` or `load`. With several adversaries, the core's discriminator is used.
        data: A DATA string, a path or an array. Images are brought to the run's shape.
    """
    return np.concatenate(list(in_blocks(run, load_inputs(run, data), run.gan.parts.features)))


def export_features(run: Run, data: Any, out: str | os.PathLike[str]) -> None:
    """Write `features` block by block: to `.npy`, or with the data's `labels` to `.npz`."""
    path = destination(run, out, data, what="features", forms=(".npy", ".npz"))
    dataset = load_inputs(run, data)
    labels = {} if dataset.labels is None else {"labels": [dataset.labels]}
    blocks = in_blocks(run, dataset, run.gan.parts.features)
    write_arrays(path, len(dataset), {"features": blocks, **labels})
