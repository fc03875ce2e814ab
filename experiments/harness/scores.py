"""The ways to score a run that several experiments use."""

import dataclasses

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics.cluster import contingency_matrix

import madgan_jax as mg
from experiments.harness.trial import Result, Trial
from madgan_jax.data.triples import frame
from madgan_jax.metrics.clusters import agreement
from madgan_jax.metrics.digits import Reader
from madgan_jax.metrics.extractors import Extractor
from madgan_jax.tasks.image_scores import image_scores

_EXTRACTORS = {
    "paper": ("inception", 50_000),
    "cpu": ("dinov2-small-112", 500),
    "smoke": (Extractor("colour", lambda images: (images.mean((1, 2)), None)), 20),
}
_CLUSTERED = 10_000


@dataclasses.dataclass(frozen=True)
class Subset:
    """As an arm's data: `count` random images of the set with this `name`."""

    name: str
    count: int

    def __call__(self, trial: Trial) -> np.ndarray:
        return self.part(trial, np.s_[: trial.count(self.count)])

    def part(self, trial: Trial, places: slice) -> np.ndarray:
        """The images at these places in the shuffle."""
        examples = trial.load(self.name).examples
        return examples[np.sort(np.random.RandomState(0).permutation(len(examples))[places])]


def digit_reader(trial: Trial) -> Reader:
    """The classifier that `madgan evaluate` uses on Stacked MNIST."""
    mnist = trial.load("mnist")
    return Reader.of(mnist.source, frame(mnist.examples[:], None))


def by_protocol(trial: Trial, run: mg.Run, n: int) -> Result:
    """What `madgan evaluate` gives on `n` samples."""
    return _with_choices(mg.evaluate(run, n=trial.count(n)), run)


def by_features(trial: Trial, run: mg.Run) -> Result:
    """FID and its kin against the whole set: by Inception at the paper's budget, else DINOv2."""
    extractor, n = _EXTRACTORS[trial.budget]
    is_subset = isinstance(trial.spec, Subset)
    dataset = trial.load(trial.spec.name) if is_subset else trial.setup.dataset
    return _with_choices(image_scores(run, dataset, extractor, n), run)


def by_classes(trial: Trial, run: mg.Run, images: np.ndarray, labels: np.ndarray) -> Result:
    """How far the generators follow the classes, beside k-means on pixels; and `by_features`."""
    images, labels = images[:_CLUSTERED], labels[:_CLUSTERED]
    generators = mg.assign(run, images).labels
    pixels = images.reshape(len(images), -1).astype(np.float32)
    means = KMeans(len(run.in_use), random_state=0).fit_predict(pixels)
    nmi = {"nmi": agreement(generators, labels), "k_means_nmi": agreement(means, labels)}
    result = by_features(trial, run)
    return result | {
        "scores": nmi | result["scores"],
        "classes": np.unique(labels).tolist(),
        "counts": contingency_matrix(generators, labels).tolist(),
    }


def _with_choices(result: Result, run: mg.Run) -> Result:
    """The scores and their floor, and the share of updates that came from any auxiliaries."""
    scores = result["scores"]
    if "choice" in (rows := run.log)[0]:
        choices = np.concatenate([row["choice"] for row in rows])
        scores = scores | {"auxiliary": float(np.mean(choices > 0))}
    return {"scores": scores, "floor": result["floor"]}
