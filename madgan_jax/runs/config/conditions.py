"""The classes of a run that learns them as a condition."""

import dataclasses
import hashlib
from typing import Any

import numpy as np

from madgan_jax import data
from madgan_jax.errors import MadganError
from madgan_jax.runs.config.labels import is_labelled


@dataclasses.dataclass(frozen=True, kw_only=True)
class Classed(data.Dataset):
    """A data set whose examples have the classes `classes[targets]`, or none where that is -1."""

    targets: np.ndarray
    classes: tuple[str, ...]

    @property
    def description(self) -> dict[str, Any]:
        """What a run keeps of the classes."""
        conditions = dict(zip(self.classes, self._counts.tolist(), strict=True))
        digest = hashlib.sha256(self.targets.tobytes()).hexdigest()
        return {"conditions": conditions, "labels_fingerprint": digest}

    def epoch(self, length: int) -> np.ndarray:
        """The indices to train on, into `length` packed examples that may repeat the data.

        A class with a hundredth of the largest one's examples is met ten times as often. That
        leaves each class's own distribution as it is.
        """
        repeats = np.rint(np.sqrt(self._counts.max() / self._counts)).astype(int)
        return np.arange(length).repeat(np.resize(np.r_[repeats, 0][self.targets], length))

    @property
    def _counts(self) -> np.ndarray:
        return np.bincount(self.targets[self.targets >= 0])


def with_classes(dataset: data.Dataset) -> Classed:
    """The data with its own labels as classes. Examples without one are not trained on."""
    labels = np.zeros(0, int) if dataset.labels is None else dataset.labels
    classes = tuple(map(str, np.unique(labels[is_labelled(labels)])))
    if len(classes) < 2:
        raise MadganError(
            f"conditional needs at least two classes, but {dataset.source or 'the array'} has "
            f"{len(classes)}: use a folder for each, an .npz with labels, or (examples, labels)"
        )
    return Classed(**vars(dataset), targets=targets_of(labels, classes), classes=classes)


def targets_of(labels: np.ndarray, classes: tuple[str, ...]) -> np.ndarray:
    """Each label's place among the classes, or -1."""
    distinct, inverse = np.unique(labels, return_inverse=True)
    places = {name: i for i, name in enumerate(classes)}
    return np.array([places.get(str(label), -1) for label in distinct], np.int32)[inverse]
