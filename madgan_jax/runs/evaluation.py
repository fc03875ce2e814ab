"""Score a run by the protocol that belongs to its data."""

import functools
import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from flax import serialization

from madgan_jax import data
from madgan_jax.data import triples
from madgan_jax.data.mixtures import MIXTURES
from madgan_jax.data.sources import load_test_split
from madgan_jax.errors import MadganError
from madgan_jax.files import atomically, cache_folder
from madgan_jax.metrics import classifier, points
from madgan_jax.metrics.triples import triple_scores
from madgan_jax.runs.run import Run

# Raise this when the classifier or its training changes.
_CLASSIFIER_VERSION = 1


class Protocol(NamedTuple):
    """A way to score `len(floor)` examples, and a second sample of the true data."""

    name: str
    score: Callable[[np.ndarray], dict[str, float]]
    floor: np.ndarray
    notes: dict[str, float]


def evaluate(run: Run, seed: int = 0, data: Any = None) -> dict[str, Any]:
    """The run's "scores", and the "floor": what as many true examples score.

    Args:
        run: From `train` or `load`.
        seed: Of the samples.
        data: The run's data, if it was an array or has moved.
    """
    protocol = _protocol(run, data)
    n = len(protocol.floor)
    return {
        "protocol": protocol.name,
        "step": int(run.state.step),
        "samples": n,
        **protocol.notes,
        "scores": protocol.score(run.sample(n, seed)),
        "floor": protocol.score(protocol.floor),
    }


def _protocol(run: Run, source: Any) -> Protocol:
    about = run.config.data
    if about.source == "gmm1d":
        reference, floor = (MIXTURES["gmm1d"].sample(65_536, seed) for seed in (1, 2))
        return Protocol(
            "gmm1d", functools.partial(points.histogram_scores, data=reference), floor, {}
        )
    if about.source in MIXTURES:
        mixture = MIXTURES[about.source]
        score = functools.partial(
            points.mode_scores, centres=mixture.centres, deviation=mixture.deviations[0]
        )
        return Protocol(about.source, score, mixture.sample(2_500, seed=2), {})

    if source is None and about.source is None:
        raise MadganError(f"{run.path} was trained on an array; pass it as data=")
    dataset = data.load(about.source if source is None else source, run.config.training.size)
    if dataset.fingerprint != about.fingerprint:
        raise MadganError(
            f"{dataset.source or 'the array'} is not the data that {run.path} was trained on"
        )
    if isinstance(dataset.examples, triples.Triples):
        return _triples_protocol(dataset.examples, cast(str, dataset.source).partition(":")[2])

    # The two samples are drawn independently, as the generators' are.
    n = min(len(dataset), 2_048)
    reference, floor = dataset.examples[
        np.random.default_rng(0).integers(len(dataset), size=(2, n))
    ]
    units = data.Units.of(dataset)

    def distance(examples: np.ndarray) -> dict[str, float]:
        pair = (units.unpack(units.pack(x)) for x in (examples, reference))
        return {"sliced_wasserstein": points.sliced_wasserstein(*pair)}

    return Protocol("any", distance, floor, {})


def _triples_protocol(examples: triples.Triples, base: str) -> Protocol:
    parts, labels = examples.parts[:], data.load(base).labels
    if labels is None:
        raise MadganError(f"{base} has no labels, so its modes cannot be counted")
    classes, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
    test = load_test_split(base)
    variables = _classifier(parts, labels, hold_out=test is None or test.labels is None)
    if test is None or test.labels is None:
        test_images, test_labels = parts[::10], classes[labels[::10]]
    else:
        test_images, test_labels = triples.frame(test.examples[:], parts.shape[1]), test.labels
    accuracy = np.mean(classes[classifier.predict(variables, test_images).argmax(1)] == test_labels)

    def score(samples: np.ndarray) -> dict[str, float]:
        pieces = triples.take_apart(samples, examples.layout).reshape(-1, *parts.shape[1:])
        probabilities = classifier.predict(variables, pieces).reshape(len(samples), 3, -1)
        return triple_scores(probabilities, counts / counts.sum())

    floor = triples.Triples.draw(parts, examples.layout, 25_600, seed=2)[:]
    return Protocol(examples.layout, score, floor, {"classifier_accuracy": float(accuracy)})


def _classifier(images: np.ndarray, labels: np.ndarray, hold_out: bool) -> dict[str, Any]:
    """Trained once for these images. With `hold_out`, every tenth is left for the test."""
    if hold_out:
        images, labels = (np.delete(array, np.s_[::10], 0) for array in (images, labels))
    digest = hashlib.sha256(images.tobytes() + labels.tobytes()).hexdigest()[:24]
    path = cache_folder("classifiers") / f"{_CLASSIFIER_VERSION}-{digest}.msgpack"
    if not path.exists():
        with atomically(path) as partial:
            partial.write_bytes(serialization.msgpack_serialize(classifier.fit(images, labels)))
    return serialization.msgpack_restore(path.read_bytes())
