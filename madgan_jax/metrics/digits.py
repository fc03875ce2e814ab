"""A classifier for the digits in generated images, trained once on the data's own labels."""

import dataclasses
import hashlib
from typing import Any

import numpy as np
from flax import serialization

from madgan_jax import data
from madgan_jax.data import triples
from madgan_jax.data.cache import cached_bytes
from madgan_jax.data.sources import load_test_split
from madgan_jax.errors import MadganError
from madgan_jax.metrics import classifier
from madgan_jax.metrics.triples import triple_scores

# Raise this when the classifier or its training changes.
_CLASSIFIER_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Reader:
    """A classifier's `variables`, its held-out `accuracy`, and the classes' true `shares`."""

    variables: dict[str, Any]
    accuracy: float
    shares: np.ndarray

    @classmethod
    def of(cls, source: str, parts: np.ndarray) -> "Reader":
        """For `parts`, the images of `source` as triples frame them."""
        labels = data.load(source, kind="images").labels
        if labels is None:
            raise MadganError(f"{source} has no labels, so its modes cannot be counted")
        classes, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
        test = load_test_split(source)
        if test is None or test.labels is None or not np.isin(test.labels, classes).all():
            images, truth = parts[::10], classes[labels[::10]]
            parts, labels = (np.delete(array, np.s_[::10], 0) for array in (parts, labels))
        else:
            images, truth = triples.frame(test.examples[:], parts.shape[1]), test.labels
        variables = _trained(parts, labels)
        accuracy = np.mean(classes[classifier.predict(variables, images).argmax(1)] == truth)
        return cls(variables, float(accuracy), counts / counts.sum())

    def score(self, samples: np.ndarray, layout: triples.Layout) -> dict[str, float]:
        """The modes, KL and sureness of triples."""
        pieces = triples.take_apart(samples, layout)
        probabilities = classifier.predict(self.variables, pieces.reshape(-1, *pieces.shape[2:]))
        return triple_scores(probabilities.reshape(len(samples), 3, -1), self.shares)


def _trained(images: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    digest = hashlib.sha256(images.tobytes() + labels.tobytes()).hexdigest()

    def train() -> bytes:
        return serialization.msgpack_serialize(classifier.fit(images, labels))

    identity = _CLASSIFIER_VERSION, digest, images.shape
    return serialization.msgpack_restore(cached_bytes("classifiers", identity, train))
