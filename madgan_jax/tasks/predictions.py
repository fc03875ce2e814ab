"""What a run's discriminator predicts of new examples: their generator, or their class."""

import os
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from madgan_jax.core.state import State
from madgan_jax.errors import MadganError
from madgan_jax.kinds import writers
from madgan_jax.lowering import lowered
from madgan_jax.runs.config.conditions import targets_of
from madgan_jax.runs.run import Run
from madgan_jax.tasks.inputs import destination, in_blocks, load_inputs


class Predictions(NamedTuple):
    """For each example, in the order of sorted file names or of rows.

    Attributes:
        labels: The likeliest generator's index, or class's name.
        probabilities: `[n, generators or classes]`.
    """

    labels: np.ndarray
    probabilities: np.ndarray


def assign(run: Run, data: Any) -> Predictions:
    """Cluster examples by the generator that is likeliest to have made each.

    Args:
        run: Of a method whose discriminator predicts the generator.
        data: A DATA string, a path or an array.
    """
    dataset = load_inputs(run, data)
    if run.classes and (
        dataset.labels is None or targets_of(dataset.labels, tuple(run.classes)).min() < 0
    ):
        raise MadganError(f"{run.path} is conditional, so each example needs one of its classes")
    blocks = in_blocks(run, dataset, run.gan.parts.posterior)
    probabilities = np.concatenate(list(blocks))
    return Predictions(probabilities.argmax(1), probabilities)


def classify(run: Run, data: Any) -> Predictions:
    """Name the class of each example, with a run that was trained with `labels`."""
    classes = run.config.data.classes
    if classes is None:
        raise MadganError(f"{run.path} was trained without --labels, so it knows no classes")

    def softmax(state: State, examples: Array) -> Array:
        return jax.nn.softmax(run.gan.parts.discriminator(state, examples)(examples))

    probabilities = np.concatenate(list(in_blocks(run, load_inputs(run, data), lowered(softmax))))
    return Predictions(np.array(classes)[probabilities.argmax(1)], probabilities)


def export_predictions(run: Run, data: Any, out: str | os.PathLike[str], what: str) -> Predictions:
    """Write each example's "generator" or "class", to `.csv`, `.tsv`, `.npy` or `.npz`."""
    forms = (*writers.DELIMITERS, ".npy", ".npz")
    path = destination(run, out, data, what=f"each {what}", forms=forms)
    dataset = load_inputs(run, data)
    labels, probabilities = found = {"generator": assign, "class": classify}[what](run, dataset)
    if path.suffix.lower() in writers.DELIMITERS:
        names = np.arange(len(labels)) if dataset.names is None else dataset.names
        cells = ([writers.as_text(str(cell)) for cell in column] for column in (names, labels))
        rows = zip(*cells, probabilities.max(1).round(4), strict=True)
        writers.write_rows(path, ["example", what, "probability"], rows)
    else:
        writers.write_arrays(path, len(labels), {what: [labels], "probabilities": [probabilities]})
    return found
