"""New examples for a trained run, in the form that its own data had."""

import dataclasses
import math
import os
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import jax
import numpy as np
from jax import Array
from tqdm.auto import tqdm

from madgan_jax import data
from madgan_jax.data import Dataset, images, store
from madgan_jax.data.dataset import blocks
from madgan_jax.data.sources import NotImagesError
from madgan_jax.errors import MadganError
from madgan_jax.lowering import lowered
from madgan_jax.runs.run import Run

T = TypeVar("T")


def load_inputs(run: Run, source: Any) -> Dataset:
    """DATA, an array or one example: images in the run's shape, or a table with its columns."""
    shape = run.config.data.shape
    if run.config.data.inputs:
        raise MadganError(f"{run.path} was trained on pairs; use translate, with an input")
    if not isinstance(source, str | os.PathLike | Dataset) and _is_one(np.shape(source), shape):
        source = np.asarray(source)[None]
    dataset = source if isinstance(source, Dataset) else _load(run, source)
    if dataset.inputs:
        raise MadganError(f"{dataset.source} holds pairs, but {run.path} takes single examples")
    if dataset.is_images != (len(shape) == 3):
        raise _wrong_kind(run, dataset.source)
    return _fit_images(dataset, shape) if dataset.is_images else _fit_table(dataset, run)


def in_blocks(
    run: Run, dataset: Dataset, function: Callable[[T, Array], Array], variables: T
) -> Iterator[np.ndarray]:
    """`function(variables, examples)` over the data, in the networks' units.

    The blocks have one size, so no bit of an example's answer depends on the others.
    """
    units, variables = run.config.data.units, jax.device_put(variables)
    apply = jax.jit(lowered(lambda variables, packed: function(variables, units.unpack(packed))))
    size = min(1024, max(1, 2**18 // math.prod(dataset.shape)))
    starts = range(0, len(dataset), size)
    for start in tqdm(starts, unit="block", delay=2, mininterval=1, leave=False):
        packed = units.pack(np.asarray(dataset.examples[start : start + size]))
        yield np.asarray(apply(variables, np.resize(packed, (size, *dataset.shape))))[: len(packed)]


def _is_one(given: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    """Whether an array is a single example, which `data.load` would take for many."""
    if len(shape) == 1:
        return given == shape
    is_grey_stack = given[1:] == shape[:2]
    return given == shape[:2] or (len(given) == 3 and given[2] in (1, 3, 4) and not is_grey_stack)


def _load(run: Run, source: Any) -> Dataset:
    """Straight to the run's size where `data.load` can, so that images are resampled once."""
    shape = run.config.data.shape
    try:
        return data.load(source, shape[0] if len(shape) == 3 and shape[0] == shape[1] else None)
    except NotImagesError:  # Its message is of a size, which the user did not give.
        raise _wrong_kind(run, source) from None


def _wrong_kind(run: Run, source: Any) -> MadganError:
    name = source if isinstance(source, str | os.PathLike) else "the array"
    own, other = ("images", "a table") if len(run.config.data.shape) == 3 else ("a table", "images")
    return MadganError(f"{run.path} was trained on {own}, but {name} holds {other}")


def _fit_images(dataset: Dataset, shape: tuple[int, ...]) -> Dataset:
    if dataset.shape == shape:
        return dataset

    def convert(i: int) -> np.ndarray:
        return images.to_pixels(images.from_pixels(dataset.examples[i]), cast(images.Shape, shape))

    fitted = store.cached(
        ("inputs", dataset.fingerprint, dataset.shape, shape),
        [],
        lambda: store.Decoded(images.in_parallel(convert, len(dataset))),
    )
    return dataclasses.replace(dataset, examples=fitted.examples, fingerprint=fitted.fingerprint)


def _fit_table(dataset: Dataset, run: Run) -> Dataset:
    """Columns are matched by name if both tables have a header, and else by position."""
    about, name = run.config.data, dataset.source or "the array"
    own, given = about.columns, dataset.columns
    if own and given and own != given:
        if missing := [column for column in own if column not in given]:
            raise MadganError(f"{name} has no column {missing[0]!r}, which {run.path} needs")
        order = [given.index(column) for column in own]
        ordered = store.Decoded((block[:, order] for block in blocks(dataset.examples)), own)
        return dataclasses.replace(store.in_memory(ordered), source=dataset.source)
    if dataset.shape != about.shape:
        raise MadganError(
            f"{run.path} was trained on {about.shape[0]} columns, but {name} has {dataset.shape[0]}"
        )
    return dataset
