"""The few labelled examples of a semi-supervised run."""

import dataclasses
import hashlib
from typing import Any

import numpy as np

from madgan_jax import data
from madgan_jax.data.dataset import Size
from madgan_jax.errors import MadganError


@dataclasses.dataclass(frozen=True, kw_only=True)
class PartlyLabelled(data.Dataset):
    """A data set, with `known` examples whose classes are `classes[targets]`."""

    known: np.ndarray
    targets: np.ndarray
    classes: tuple[str, ...]
    labels_source: str | None

    @property
    def description(self) -> dict[str, Any]:
        """What a run keeps of the labels."""
        digest = hashlib.sha256(self.known.tobytes() + self.targets.tobytes()).hexdigest()
        own = {"classes": self.classes, "labels_source": self.labels_source}
        return own | {"labels_fingerprint": digest}


def with_labels(
    dataset: data.Dataset, labels: int | str, size: Size | None, seed: int
) -> PartlyLabelled:
    """Reveal `labels` of the data's own labels, evenly over classes; or all those of other DATA."""
    source = dataset if isinstance(labels, int) else data.load(labels, size, kind=dataset.kind)
    name = source.source or "the array"
    if source.labels is None:
        raise MadganError(f"{name} has no labels: use a folder for each class, or an .npz")
    if (source.kind, source.shape) != (dataset.kind, dataset.shape):
        raise MadganError(
            f"the labelled examples have shape {source.shape} but the data {dataset.shape}"
        )
    chosen = np.flatnonzero(is_labelled(source.labels))
    classes, targets = np.unique(source.labels[chosen], return_inverse=True)
    if len(classes) < 2:
        raise MadganError(f"{name} needs labelled examples of at least two classes")
    if isinstance(labels, int):
        if not len(classes) <= labels <= len(chosen):
            raise MadganError(
                f"labels={labels}: {name} has {len(chosen)} labels, of {len(classes)} classes"
            )
        kept = _evenly(targets, labels, seed)
        chosen, targets = chosen[kept], targets[kept]
    return PartlyLabelled(
        **vars(dataset),
        known=np.asarray(source.examples[chosen]),
        targets=targets.astype(np.int32),
        classes=tuple(map(str, classes)),
        labels_source=None if isinstance(labels, int) else source.source,
    )


def is_labelled(labels: np.ndarray) -> np.ndarray:
    """A negative number, or an image outside the class folders, has no class."""
    return labels != "" if labels.dtype.kind == "U" else labels >= 0


def _evenly(targets: np.ndarray, count: int, seed: int) -> np.ndarray:
    """`count` indices, for which the classes take turns."""
    # The legacy generator's stream is frozen, so a run resumes on the same labels.
    order = np.random.RandomState(seed).permutation(len(targets))
    turns = np.empty(len(order), int)
    for target in np.unique(targets):
        own = targets[order] == target
        turns[own] = np.arange(own.sum())
    return np.sort(order[np.argsort(turns, kind="stable")[:count]])
