"""MAD-GAN's Figure 1: three generators that share nothing, on a mixture of unlike classes."""

import numpy as np

import madgan_jax as mg
from experiments.harness import Claim, Experiment, Result, Trial, scores
from madgan_jax.data import Dataset

CLASSES = ["forest", "glacier", "street"]


def labelled(trial: Trial) -> tuple[Dataset, np.ndarray]:
    """The data, and which of its images are used."""
    dataset = trial.load("places" if trial.budget == "paper" else "scenes")
    return dataset, np.isin(dataset.labels, dataset.labels if trial.budget == "paper" else CLASSES)


def three_scenes(trial: Trial) -> np.ndarray:
    dataset, chosen = labelled(trial)
    return dataset.examples[chosen]


def measure(trial: Trial, run: mg.Run) -> Result:
    dataset, chosen = labelled(trial)
    chosen = np.random.RandomState(0).permutation(np.flatnonzero(chosen))
    result = scores.by_classes(trial, run, dataset.examples[chosen], dataset.labels[chosen])
    counts = np.array(result["counts"])
    result["scores"]["share_in_own_class"] = counts.max(1).sum() / counts.sum()
    return result


_SCENES = {"data": three_scenes, "size": 32, "generators": 3, "steps": 4_000}

EXPERIMENT = Experiment(
    __file__,
    paper={"madgan": {"data": "places", "preset": "madgan-places"}},
    cpu={method: _SCENES | {"method": method} for method in ("madgan", "balanced")},
    measure=measure,
    claims=[
        Claim(
            "The generators divide the classes among them: an NMI of 0.5 or more",
            lambda score: score("madgan", "nmi") >= 0.5,
        )
    ],
)


if __name__ == "__main__":
    EXPERIMENT.main()
