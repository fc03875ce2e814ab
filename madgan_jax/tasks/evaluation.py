"""Score a run by the protocol that belongs to its data."""

import dataclasses
import functools
import os
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from madgan_jax.data import Dataset, triples
from madgan_jax.data import load as load_data
from madgan_jax.data.mixtures import MIXTURES
from madgan_jax.data.sources import load_test_split
from madgan_jax.errors import MadganError
from madgan_jax.metrics import clusters, pairs, points, tables
from madgan_jax.metrics.extractors import load_extractor
from madgan_jax.runs.labels import is_labelled
from madgan_jax.runs.run import Run
from madgan_jax.tasks import image_scores
from madgan_jax.tasks.digits import Reader
from madgan_jax.tasks.inputs import load_inputs
from madgan_jax.tasks.verdicts import classify

Result = dict[str, Any]

_MOST_ROWS, _MOST_IMAGES = 10_000, 2_048


def evaluate(
    run: Run,
    seed: int = 0,
    data: Any = None,
    *,
    test: Any = None,
    n: int | None = None,
    extractor: str | None = None,
    weights: str | os.PathLike[str] | None = None,
) -> Result:
    """The run's "scores", and the "floor": what as many true examples score.

    Args:
        run: From `train` or `load`.
        seed: Of the samples.
        data: The run's data, if it was an array or has moved.
        test: Examples that the run has not seen. By default, the data's own test split, if any.
        n: How many samples, if not the protocol's number.
        extractor: For images, also compute FID and its kin with this feature net.
        weights: A file with that net's weights, in place of the download.
    """
    if n is not None and n < 4:
        raise MadganError(f"scores need at least 4 samples, not {n}")
    if weights and not extractor:
        raise MadganError("weights belong to an extractor; name it too")
    case = _Case(run, seed, data, test, n)
    result = case.protocol()
    if extractor:
        for part, scores in case.image_scores(extractor, weights).items():
            result[part] |= scores
    about = {"step": int(run.state.step), "generators_in_use": len(run.in_use)}
    return {"protocol": result["protocol"]} | about | result


@dataclasses.dataclass(frozen=True)
class _Case:
    run: Run
    seed: int
    source: Any
    test_source: Any
    n: int | None

    def protocol(self) -> Result:
        about = self.run.config.data
        if about.classes:
            return self._classes()
        if about.inputs:
            return self._pairs()
        if about.source in MIXTURES and self.source in (None, about.source):
            return self._mixture(about.source)
        if isinstance(self.dataset.examples, triples.Triples):
            return self._triples(self.dataset.examples)
        return self._images() if self.dataset.is_images else self._table()

    def image_scores(self, extractor: str, weights: Any) -> image_scores.Scores:
        if not self.run.config.data.inputs:
            real = self.dataset if self.test_source is None else self.test
            return image_scores.image_scores(self.run, real, extractor, self.n, self.seed, weights)
        answers = self.answers.reshape(-1, *self.answers.shape[2:])
        return image_scores.score_blocks(
            [answers], self.dataset, load_extractor(extractor, weights)
        )

    @functools.cached_property
    def dataset(self) -> Dataset:
        about, path = self.run.config.data, self.run.path
        if self.source is None and about.source is None:
            raise MadganError(f"{path} was trained on an array; pass it as data=")
        source = about.source if self.source is None else self.source
        dataset = load_data(source, self.run.config.training.size)
        if dataset.fingerprint != about.fingerprint:
            name = dataset.source or "the array"
            raise MadganError(f"{name} is not the data that {path} was trained on")
        return dataset

    @functools.cached_property
    def test(self) -> Dataset:
        """Held-out examples, or the training data if there are none."""
        config, source = self.run.config, self.test_source
        if source is None and self.dataset.source and self.dataset.is_images:
            source = load_test_split(self.dataset.source, config.training.size)
        if source is None:
            return self.dataset
        if not config.data.inputs:
            return load_inputs(self.run, source)
        test = source if isinstance(source, Dataset) else load_data(source, config.training.size)
        if (test.shape, test.inputs) != (config.data.shape, config.data.inputs):
            raise MadganError(f"{test.source} does not hold pairs like those of {self.run.path}")
        return test

    @functools.cached_property
    def answers(self) -> np.ndarray:
        inputs = self.test.examples[: self.n or _MOST_IMAGES][..., : self.test.inputs]
        return self.run.answers(inputs, self.seed)

    @property
    def _held_out(self) -> bool:
        return self.test.fingerprint != self.run.config.data.fingerprint

    def _beside(self, name: str, score: Callable[..., Result], floor: np.ndarray) -> Result:
        """Score as many samples as there are in `floor`, a second sample of the true data."""
        scores = score(self.run.sample(len(floor), self.seed))
        return {"protocol": name, "samples": len(floor), "scores": scores, "floor": score(floor)}

    def _mixture(self, name: str) -> Result:
        mixture, score = MIXTURES[name], cast(Any, None)
        n = self.n or (65_536 if name == "gmm1d" else 2_500)
        if name == "gmm1d":
            score = functools.partial(points.histogram_scores, data=mixture.sample(n, seed=1))
        else:
            modes = {"centres": mixture.centres, "deviation": mixture.deviations[0]}
            score = functools.partial(points.mode_scores, **modes)
        return self._beside(name, score, mixture.sample(n, seed=2))

    def _triples(self, examples: triples.Triples) -> Result:
        parts, layout = examples.parts[:], examples.layout
        reader = Reader.of(cast(str, self.dataset.source).partition(":")[2], parts)
        floor = triples.Triples.draw(parts, layout, self.n or 25_600, seed=2)[:]
        result = self._beside(layout, lambda samples: reader.score(samples, layout), floor)
        return {"classifier_accuracy": reader.accuracy} | result

    def _images(self) -> Result:
        # The two samples are drawn independently, as the generators' are.
        n = self.n or min(len(self.dataset), _MOST_IMAGES)
        chosen = np.random.default_rng(0).integers(len(self.dataset), size=(2, n))
        reference, floor = self.dataset.examples[chosen]
        unpack = self.run.config.data.units.unpack

        def score(images: np.ndarray) -> Result:
            distance = points.sliced_wasserstein(unpack(images), unpack(reference))
            return {"sliced_wasserstein": distance}

        return self._beside("images", score, floor)

    def _table(self) -> Result:
        random = np.random.default_rng(0)
        trained, rows = (
            d.examples[random.permutation(len(d))[:most]]
            for d, most in [(self.dataset, 20 * _MOST_ROWS), (self.test, self.n or _MOST_ROWS)]
        )
        if min(len(rows), len(trained)) < 4:
            raise MadganError("scores need at least 4 rows of data")
        samples = self.run.sample(self.n or _MOST_ROWS, self.seed)
        scores = {"two_sample_accuracy": tables.two_sample_accuracy(samples, rows)}
        scores |= tables.copy_scores(samples[:2_000], trained)
        first, second = np.array_split(trained, 2)
        floor = {"two_sample_accuracy": tables.two_sample_accuracy(first[: len(rows)], second)}
        floor |= tables.copy_scores(first[:2_000], second)
        about = {"protocol": "table", "samples": len(rows), "held_out": self._held_out}
        return about | {"scores": scores, "floor": floor}

    def _pairs(self) -> Result:
        count = self.answers.shape[1]
        targets = self.test.examples[:count][..., self.test.inputs :]
        about = {"protocol": "pairs", "samples": count, "held_out": self._held_out}
        return about | {"scores": pairs.answer_scores(self.answers, targets), "floor": {}}

    def _classes(self) -> Result:
        labels = self.test.labels
        if labels is None:
            raise MadganError("accuracy needs labelled examples; name them with --test")
        known = is_labelled(labels)
        scores = clusters.accuracies(classify(self.run, self.test).labels[known], labels[known])
        about = {"protocol": "classes", "samples": int(known.sum()), "held_out": self._held_out}
        return about | {"scores": scores, "floor": {}}
