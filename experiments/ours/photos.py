"""Photographs: the default with no flags, `balanced` beside it, and the default less each part."""

from pathlib import Path

import numpy as np

import madgan_jax as mg
from experiments.harness import Experiment, Result, Trial, cheaper, scores
from experiments.harness.views import save_images
from madgan_jax.tasks.image_scores import image_scores

EXTRACTOR, SAMPLES = "dinov2-small-112", 1_000

_SETS = {
    "scenes": {"data": "scenes"},
    "faces": {"data": scores.Subset("celeba", 5_000), "size": 64},
    "cifar10": {"data": "cifar10"},
}
_WITHOUT = {
    "nothing": {},
    "backbone": {"backbone": "none"},
    "codes": {"instance_size": "none", "generators": 1},
    "mixture": {"generators": 1},
    "reconstruction": {"reconstruction": 0},
    "shift": {"shift": 0},
}

ARMS = {
    **_SETS,
    **{f"{name}-balanced": arm | {"method": "balanced"} for name, arm in _SETS.items()},
    "scenes-100": {"data": scores.Subset("scenes", 100)},
    "scenes-128": {"data": "large-scenes", "size": 128},
    "mnist": {"data": "mnist"},
    "mnist-instance": {"data": "mnist", "method": "instance"},
    "svhn": {"data": "svhn"},
    **cheaper({f"without-{k}": own for k, own in _WITHOUT.items()}, data="scenes", steps=1_200),
}


def feature_scores(trial: Trial, run: mg.Run) -> Result:
    """Against the whole set, also for a subset. The excess is the FID less its floor."""
    if trial.budget == "smoke":
        return scores.by_features(trial, run)
    is_subset = isinstance(trial.spec, scores.Subset)
    dataset = trial.load(trial.spec.name) if is_subset else trial.setup.dataset
    result = image_scores(run, dataset, EXTRACTOR, SAMPLES)
    own, floor = ({k.partition("_")[0]: v for k, v in part.items()} for part in result.values())
    return {"scores": {"excess": own["fid"] - floor["fid"]} | own, "floor": floor}


def measure(trial: Trial, run: mg.Run) -> Result:
    result, own = feature_scores(trial, run), mg.evaluate(run, data=trial.data)
    nearness = {"least_variety": min(own["variety"].values(), default=1.0)}
    nearness["too_near"] = own["scores"]["too_near"]
    return result | {"scores": result["scores"] | nearness}


def draw(trial: Trial, run: mg.Run, path: Path) -> None:
    """The first samples of the mixture, as they come."""
    if trial.arm.startswith("faces"):  # One may resemble a real person.
        return
    columns = 12 if trial.arm == "scenes" else 8
    save_images(path, np.split(run.sample(4 * columns), 4))


EXPERIMENT = Experiment(__file__, ARMS, measure, draw=draw)


if __name__ == "__main__":
    EXPERIMENT.main()
