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
    run: Run, dataset: Dataset, function: Callable[[State, Array], Array]
) -> Iterator[np.ndarray]:
    """`function(state, examples)` over the data, in the networks' units.

    The blocks have one size, so no bit of an example's answer depends on the others.
    """
    units, size = run.config.data.units, run.config.data.block_size(1024)
    state = jax.device_put(run.state._replace(optimizer=()))
    apply = jax.jit(lambda state, packed: function(state, units.unpack(packed)))
    starts = range(0, len(dataset), size)
    for start in tqdm(starts, unit="block", delay=2, mininterval=1, leave=False):
        packed = units.pack(np.asarray(dataset.examples[start : start + size]))
        yield np.asarray(apply(state, np.resize(packed, (size, *packed.shape[1:]))))[: len(packed)]
