"""Score a run by the protocol that belongs to its data."""

import dataclasses
import functools
import os
from typing import Any

from madgan_jax.data import Dataset
from madgan_jax.data.sources import load_test_split
from madgan_jax.errors import MadganError
from madgan_jax.kinds.base import Result
from madgan_jax.metrics import clusters
from madgan_jax.metrics.extractors import load_extractor
from madgan_jax.runs.config.labels import is_labelled
from madgan_jax.runs.run import Run
from madgan_jax.tasks import image_scores
from madgan_jax.tasks.predictions import classify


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
    case, about = _Case(run, seed, n, data, test), run.config.data
    result = _accuracy(case) if about.classes else about.evaluate(case)
    if extractor:
        if about.inputs:
            net = load_extractor(extractor, weights)
            scores = image_scores.score_blocks(about.outputs(case), case.dataset, net)
        else:
            real = case.dataset if test is None else case.test
            scores = image_scores.image_scores(run, real, extractor, n, seed, weights)
        result |= {part: result[part] | scores[part] for part in scores}
    state = {"step": int(run.state.step), "generators_in_use": len(run.in_use)}
    return {"protocol": result["protocol"]} | state | result


@dataclasses.dataclass
class _Case:
    run: Run
    seed: int
    n: int | None
    source: Any
    test_source: Any

    @functools.cached_property
    def dataset(self) -> Dataset:
        about, path = self.run.config.data, self.run.path
        if self.source is None and about.source is None:
            raise MadganError(f"{path} was trained on an array; pass it as data=")
        source = about.source if self.source is None else self.source
        dataset = about.reload(source, self.run.config.training.size)
        if dataset.fingerprint != about.fingerprint:
            name = dataset.source or "the array"
            raise MadganError(f"{name} is not the data that {path} was trained on")
        return dataset

    @functools.cached_property
    def test(self) -> Dataset:
        """Held-out examples, or the training data if there are none."""
        config, source = self.run.config, self.test_source
        if source is None and self.dataset.source:
            source = load_test_split(self.dataset.source, config.training.size)
        return self.dataset if source is None else config.data.read(source, self.run.path)

    @property
    def held_out(self) -> bool:
        return self.test.fingerprint != self.run.config.data.fingerprint


def _accuracy(case: _Case) -> Result:
    labels = case.test.labels
    if labels is None:
        raise MadganError("accuracy needs labelled examples; name them with --test")
    known = is_labelled(labels)
    scores = clusters.accuracies(classify(case.run, case.test).labels[known], labels[known])
    about = {"protocol": "classes", "samples": int(known.sum()), "held_out": case.held_out}
    return about | {"scores": scores, "floor": {}}
