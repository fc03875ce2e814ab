"""CES-GAN's Figure 1(a): the Wasserstein distance over training, with CT-GAN's cost and BEGAN's.

Every arm trains both discriminators, so that one critic can measure, but the generator follows one.
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import madgan_jax as mg
from experiments.cesgan import budgets
from experiments.harness import Claim, Experiment, Result, Trial, cheaper
from experiments.harness.experiment import Arms

FOLLOWING = {
    cost: {"auxiliaries": ["began"], "reference": "none", "core_probability": share}
    for cost, share in [("ct-gan", 1), ("began", 0)]
}


def arms(*names: str) -> Arms:
    return {
        f"{name}-{cost}": {"data": name, "preset": "cesgan-cifar10"} | own
        for name in names
        for cost, own in FOLLOWING.items()
    }


def distances(run: mg.Run) -> tuple[list[int], list[float]]:
    """For each row of the log, the critic's mean estimate after the updates that were applied."""
    rows = run.log
    applied = [np.choose(row["choice"], np.transpose(row["distances"])) for row in rows]
    return [row["step"] for row in rows], [float(values.mean()) for values in applied]


def measure(trial: Trial, run: mg.Run) -> Result:
    values = distances(run)[1]
    return {"scores": {"distance": np.mean(values[len(values) // 2 :])}}


def draw(trial: Trial, run: mg.Run, path: Path) -> None:
    figure = Figure((4, 2.5), layout="constrained")
    figure.add_subplot(xlabel="step", ylabel="Wasserstein distance").plot(*distances(run))
    figure.savefig(path)


EXPERIMENT = Experiment(
    __file__,
    paper=arms("cifar10", "celeba"),
    cpu=cheaper(arms("cifar10", "scenes"), **budgets.SMALL | {"steps": 1_500}),
    measure=measure,
    draw=draw,
    claims=[
        Claim(
            "On CIFAR-10, CT-GAN's cost ends at a lower distance than BEGAN's",
            lambda score: score("cifar10-ct-gan", "distance") < score("cifar10-began", "distance"),
        ),
        Claim(
            "On CelebA it is the other way round",
            lambda score: score("celeba-ct-gan", "distance") > score("celeba-began", "distance"),
        ),
    ],
)


if __name__ == "__main__":
    EXPERIMENT.main()
