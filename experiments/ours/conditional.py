"""Classes as a condition, on MNIST with its threes cut to 1% of the data."""

from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import madgan_jax as mg
from experiments.harness import Experiment, Result, Trial
from experiments.harness.views import save_images
from experiments.ours.rare_digit import DIGIT, SHARE

SAMPLES = 500  # of each class
READ = 30_000  # images that train the classifier


def mnist_with_few_threes(trial: Trial) -> tuple[np.ndarray, np.ndarray]:
    mnist = trial.load("mnist")
    kept = mnist.labels != DIGIT
    kept[np.flatnonzero(~kept)[: round(kept.sum() * SHARE / (1 - SHARE))]] = True
    return mnist.examples[kept], mnist.labels[kept]


def flat(images: np.ndarray) -> np.ndarray:
    return images.reshape(len(images), -1).astype(np.float32)


def spacings(images: np.ndarray) -> np.ndarray:
    """The mean distance between two images, and the median from one to its nearest."""
    distances = np.sort(cdist(flat(images), flat(images)))[:, 1:]
    return np.array([distances.mean(), np.median(distances[:, 0])])


def measure(trial: Trial, run: mg.Run) -> Result:
    """Variety is a class's `spacings` over those of as many held-out images of it."""
    mnist, test, (images, labels) = trial.load("mnist"), trial.sources.test("mnist"), trial.data
    # From the last images, so that it has seen none of the floor's.
    reader = make_pipeline(PCA(40, random_state=0), SVC(C=5))
    reader.fit(flat(mnist.examples[-READ:]), mnist.labels[-READ:])

    def score(draw: dict[int, np.ndarray]) -> dict[str, float]:
        right, variety = [], []
        for digit, own in draw.items():
            real = test.examples[test.labels == digit][: len(own)]
            right.append(np.mean(reader.predict(flat(own)) == digit))
            variety.append(spacings(own[: len(real)]) / spacings(real))
        spread, spacing = np.min(variety, 0)
        found = {
            "right": np.mean(right),
            "right_threes": right[DIGIT],
            "right_worst": min(right),
            "spread_worst": spread,
            "spacing_worst": spacing,
            "spacing_threes": variety[DIGIT][1],
        }
        return {name: float(value) for name, value in found.items()}

    n = trial.count(SAMPLES)
    return {
        "scores": score({digit: run.sample(n, label=digit) for digit in range(10)}),
        "floor": score({digit: images[labels == digit][:n] for digit in range(10)}),
    }


def draw(trial: Trial, run: mg.Run, path: Path) -> None:
    """A row for each class."""
    save_images(path, [run.sample(16, label=name) for name in run.classes])


_NO_FLAGS = {"data": mnist_with_few_threes, "conditional": True}

ARMS = {
    "default": _NO_FLAGS,
    "instance": _NO_FLAGS | {"method": "instance", "steps": 2_000},
    "short": _NO_FLAGS | {"steps": 2_000},
}

EXPERIMENT = Experiment(__file__, ARMS, measure, draw=draw)


if __name__ == "__main__":
    EXPERIMENT.main()
