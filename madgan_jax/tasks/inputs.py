"""New examples for a trained run, and where results may go."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array
from tqdm.auto import tqdm

from madgan_jax.core.state import State
from madgan_jax.data import Dataset
from madgan_jax.kinds.writers import unwritable
from madgan_jax.runs.config.conditions import targets_of
from madgan_jax.runs.folder import Folder
from madgan_jax.runs.outputs import output_path
from madgan_jax.runs.run import Run


def load_inputs(run: Run, source: Any) -> Dataset:
    """DATA, an array or one example, in the form that the run's own data had."""
    run.check(1, 0, None)
    return run.config.data.read(source, run.path)


def destination(
    run: Run, out: str | os.PathLike[str], *inputs: Any, what: str = "", forms: Any = None
) -> Path:
    """`out`, if it has one of the suffixes in `forms` and spares the run's data and `inputs`."""
    about, manifest = run.config.data, Folder(run.path).manifest(run.config)
    path = output_path(out, about.source, about.labels_source, *inputs, manifest=manifest)
    if forms and path.suffix.lower() not in forms:
        raise unwritable(path, what, *forms)
    return path


def in_blocks(
    run: Run, dataset: Dataset, function: Callable[[State, Any], Array]
) -> Iterator[np.ndarray]:
    """`function(state, examples)` over the data, in the networks' units.

    The blocks have one size, so no bit of an example's answer depends on the others.
    """
    about, size = run.config.data, run.config.data.block_size(1024)
    labels = np.full(len(dataset), -1) if dataset.labels is None else dataset.labels
    classes = [targets_of(labels, tuple(run.classes))] if run.classes else []
    state = jax.device_put(run.state._replace(optimizer=()))
    apply = jax.jit(lambda state, *packed: function(state, about.batch(*packed)))
    starts = range(0, len(dataset), size)
    for start in tqdm(starts, unit="block", delay=2, mininterval=1, leave=False):
        packed = about.units.pack(np.asarray(dataset.examples[start : start + size]))
        parts = [packed, *(targets[start : start + size] for targets in classes)]
        full = (np.resize(part, (size, *part.shape[1:])) for part in parts)
        yield np.asarray(apply(state, *full))[: len(packed)]
