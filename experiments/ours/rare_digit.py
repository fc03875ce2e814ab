"""MNIST with its threes cut to 1% of the data."""

from pathlib import Path

import numpy as np

import madgan_jax as mg
from experiments.harness import Experiment, Result, Trial, scores
from experiments.harness.views import save_images
from madgan_jax.data.triples import frame
from madgan_jax.metrics.classifier import predict

DIGIT, SHARE, SAMPLES = 3, 0.01, 20_000


def mnist_with_few_threes(trial: Trial) -> np.ndarray:
    mnist = trial.load("mnist")
    kept = mnist.labels != DIGIT
    kept[np.flatnonzero(~kept)[: round(kept.sum() * SHARE / (1 - SHARE))]] = True
    return mnist.examples[kept]


def measure(trial: Trial, run: mg.Run) -> Result:
    reader = scores.digit_reader(trial)

    def score(images: np.ndarray) -> dict[str, float]:
        probabilities = predict(reader.variables, frame(images, None))
        return {
            "threes": float(np.mean(probabilities.argmax(1) == DIGIT)),
            "threes_sure": float(np.mean(probabilities[:, DIGIT] > 0.9)),
            "sure": float(np.mean(probabilities.max(1) > 0.9)),
        }

    return {"scores": score(run.sample(trial.count(SAMPLES))), "floor": score(trial.data)}


def draw(trial: Trial, run: mg.Run, path: Path) -> None:
    """A column for each generator, and a row for each z."""
    save_images(path, list(np.stack([run.side_by_side(6, 0, i) for i in run.in_use], 1)))


_GAN = {"method": "gan", "discriminator_norm": True, "generator_rate": 5e-4}
ARMS = {
    "gan": {"data": mnist_with_few_threes} | _GAN,
    "balanced": {"data": mnist_with_few_threes, "method": "balanced"},
}

EXPERIMENT = Experiment(__file__, ARMS, measure, draw=draw)


if __name__ == "__main__":
    EXPERIMENT.main()
