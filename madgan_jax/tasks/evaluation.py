"""Score a run by the protocol that belongs to its data."""

import dataclasses
import functools
import os
from pathlib import Path
from typing import Any

import numpy as np

from madgan_jax.data import Dataset
from madgan_jax.data.sources import load_test_split
from madgan_jax.errors import MadganError
from madgan_jax.kinds.base import Result
from madgan_jax.kinds.writers import write_bytes
from madgan_jax.metrics import clusters
from madgan_jax.metrics.extractors import load_extractor
from madgan_jax.metrics.neighbours import Nearest
from madgan_jax.runs.config.labels import is_labelled
from madgan_jax.runs.run import Run
from madgan_jax.tasks import image_scores
from madgan_jax.tasks.inputs import destination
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
    nearest: str | os.PathLike[str] | None = None,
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
        nearest: A `.png` outside the run, for the samples that come nearest to training images.
    """
    if n is not None and n < 4:
        raise MadganError(f"scores need at least 4 samples, not {n}")
    if weights and not extractor:
        raise MadganError("weights belong to an extractor; name it too")
    case, about = _Case(run, seed, n, data, test), run.config.data
    path = None if nearest is None else _picture_path(run, nearest, data, test)
    result = _accuracy(case) if about.classes else about.evaluate(case)
    if path:
        write_bytes(path, about.picture_writers()[".png"](_beside_nearest(case)))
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
    nearest: Nearest | None = None

    @functools.cached_property
    def dataset(self) -> Dataset:
        about, path = self.run.config.data, self.run.path
        if self.source is None and about.source is None:
            if self.run.config.exported:
                raise MadganError(f"{path} is an export, which names no data; pass it as --data")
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


def _picture_path(run: Run, out: str | os.PathLike[str], *sources: Any) -> Path:
    path = destination(run, out, *sources, what="the nearest images", forms=[".png"])
    if not run.config.data.picture_writers():
        raise MadganError(f"nearest is for images, but {run.path} has {run.config.data.noun}")
    if path.resolve().is_relative_to(Path(run.path).resolve()):
        raise MadganError(f"{out} would put training images into the run; choose another path")
    return path


def _beside_nearest(case: _Case) -> list[np.ndarray]:
    """Rows of the samples that are most like copies, each above its nearest training image."""
    if case.nearest is None:
        raise MadganError(f"the scores of {case.run.path} do not look for nearest images")
    example, closeness = case.nearest
    worst = np.argsort(closeness, kind="stable")[:48]
    both = case.run.sample(len(example), case.seed)[worst], case.dataset.examples[example[worst]]
    return [images[i : i + 16] for i in range(0, len(worst), 16) for images in both]


def _accuracy(case: _Case) -> Result:
    labels = case.test.labels
    if labels is None:
        raise MadganError("accuracy needs labelled examples; name them with --test")
    known = is_labelled(labels)
    scores = clusters.accuracies(classify(case.run, case.test).labels[known], labels[known])
    about = {"protocol": "classes", "samples": int(known.sum()), "held_out": case.held_out}
    return about | {"scores": scores, "floor": {}}
