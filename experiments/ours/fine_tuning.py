"""100 pictures of forests: from nothing, and from a run on scenes that has never seen a forest."""

import dataclasses
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

import madgan_jax as mg
from experiments.harness import Experiment, Result, Trial, scores
from experiments.harness.views import save_images
from madgan_jax.tasks.image_scores import image_scores

NEW, FEW = "forest", 100
EXTRACTOR, SAMPLES = "dinov2-small-112", 200


def other_scenes(trial: Trial) -> np.ndarray:
    scenes = trial.load("scenes")
    return scenes.examples[scenes.labels != NEW]


def forests(trial: Trial) -> list[np.ndarray]:
    """Those to train on, and the rest."""
    scenes = trial.load("scenes")
    images = np.random.RandomState(0).permutation(scenes.examples[scenes.labels == NEW])
    return np.split(images, [min(FEW, len(images) // 2)])


def a_hundred_forests(trial: Trial) -> np.ndarray:
    return forests(trial)[0]


def nearest(images: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each image's distance in pixels from the nearest known one, and that one."""
    distances = cdist(images.reshape(len(images), -1), known.reshape(len(known), -1))
    return distances.min(1), known[distances.argmin(1)]


def measure(trial: Trial, run: mg.Run) -> Result:
    """Against unseen forests. `distance` from the training images is 1 for those, 0 for copies."""
    (known, unseen), n = forests(trial), trial.count(SAMPLES)
    if trial.budget == "smoke":
        result = scores.by_features(trial, run)
    else:
        result = image_scores(run, mg.data.load(unseen), EXTRACTOR, n)
    distances = [np.median(nearest(images, known)[0]) for images in (run.sample(n), unseen)]
    result["scores"]["distance"] = float(distances[0] / distances[1])
    result["scores"]["too_near"] = mg.evaluate(run, data=known, n=n)["scores"]["too_near"]
    return result


def draw(trial: Trial, run: mg.Run, path: Path) -> None:
    """Samples, each above the training image nearest to it."""
    samples = np.split(run.sample(24), 2)
    save_images(path, [row for x in samples for row in (x, nearest(x, trial.data)[1])])


class FineTuning(Experiment):
    def run(self, trials: list[Trial], results: Path) -> None:
        """An arm's `init` holds the steps of the run to start from, which is trained first."""
        super().run([_with_origin(t) if "init" in t.settings else t for t in trials], results)


def _with_origin(trial: Trial) -> Trial:
    settings = dict(trial.settings)
    settings["steps"] = settings["steps"] if trial.budget == "smoke" else settings["init"]
    out = trial.out.with_name(f"origin-{settings.pop('init')}-{trial.seed}")
    dataclasses.replace(trial, spec=other_scenes, settings=settings, out=out).train()
    return dataclasses.replace(trial, settings=trial.settings | {"init": out})


_FORESTS = {"data": a_hundred_forests, "size": 32}

ARMS = {
    "from-nothing": _FORESTS | {"steps": 600},
    "fine-tuned": _FORESTS | {"steps": 120, "init": "800"},
}

EXPERIMENT = FineTuning(__file__, ARMS, measure, draw=draw)


if __name__ == "__main__":
    EXPERIMENT.main()
