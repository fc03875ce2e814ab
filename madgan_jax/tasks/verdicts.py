"""What a run's discriminator says of new examples: their generator, or their class."""

import csv
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from madgan_jax.core.step import State
from madgan_jax.errors import MadganError
from madgan_jax.files import atomically
from madgan_jax.runs.export import as_text, refuse_overwriting
from madgan_jax.runs.run import Run
from madgan_jax.tasks.inputs import in_blocks, load_inputs


class Verdicts(NamedTuple):
    """For each example, in the order of sorted file names or of rows.

    Attributes:
        labels: The likeliest generator's index, or class's name.
        probabilities: `[n, generators or classes]`.
    """

    labels: np.ndarray
    probabilities: np.ndarray


def assign(run: Run, data: Any) -> Verdicts:
    """Cluster examples by the generator that is likeliest to have made each.

    Args:
        run: Of a method whose discriminator names the generator: `balanced` or `madgan`.
        data: A DATA string, a path or an array.
    """
    probabilities = _ask(run, data, run.gan.step.posterior)
    return Verdicts(probabilities.argmax(1), probabilities)


def classify(run: Run, data: Any) -> Verdicts:
    """Name the class of each example, with a run that was trained with `labels`."""
    classes = run.config.data.classes
    if classes is None:
        raise MadganError(f"{run.path} was trained without --labels, so it knows no classes")

    def beliefs(state: State, examples: Array) -> Array:
        return jax.nn.softmax(run.gan.step.discriminator(state, examples)(examples))

    probabilities = _ask(run, data, beliefs)
    return Verdicts(np.array(classes)[probabilities.argmax(1)], probabilities)


def export_verdicts(run: Run, data: Any, path: str | os.PathLike[str], kind: str) -> Verdicts:
    """Write each example's "generator" or "class", to `.csv`, `.tsv`, `.npy` or `.npz`."""
    path, suffix = Path(path), Path(path).suffix.lower()
    if suffix not in (".csv", ".tsv", ".npy", ".npz"):
        raise MadganError(f"cannot write {path}: each {kind} goes to .csv, .tsv, .npy or .npz")
    dataset = load_inputs(run, data)
    for source in (dataset.source, run.config.data.source):
        refuse_overwriting(path, source)
    labels, probabilities = verdicts = {"generator": assign, "class": classify}[kind](run, dataset)
    with atomically(path) as partial:
        if suffix in (".csv", ".tsv"):
            names = np.arange(len(labels)) if dataset.names is None else dataset.names
            cells = ([as_text(str(cell)) for cell in column] for column in (names, labels))
            with partial.open("w", newline="", encoding="utf-8", errors="replace") as text:
                writer = csv.writer(text, delimiter="," if suffix == ".csv" else "\t")
                writer.writerow(["example", kind, "probability"])
                writer.writerows(zip(*cells, probabilities.max(1).round(4), strict=True))
            return verdicts
        with partial.open("wb") as file:
            if suffix == ".npy":
                np.save(file, labels)
            else:
                np.savez(file, **{kind: labels, "probabilities": probabilities})  # type: ignore[arg-type]
    return verdicts


def _ask(run: Run, data: Any, question: Callable[[State, Array], Array]) -> np.ndarray:
    state = run.state._replace(optimizer=())
    return np.concatenate(list(in_blocks(run, load_inputs(run, data), question, state)))
