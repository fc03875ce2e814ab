"""CES-GAN's Figure 5 and Table 1: CIFAR-10, by a ResNet, and by a small CNN from 1,000 images."""

from experiments.cesgan import budgets
from experiments.harness import Claim, Experiment, cheaper, scores

_SMALL = {"data": scores.Subset("cifar10", 1_000), "preset": "cesgan-cifar10"}
PAPER = {
    "resnet": {"data": "cifar10", "preset": "cesgan-cifar10-resnet"},
    "small-ct-gan": _SMALL | {"method": "ct-gan"},
    "small": _SMALL,
}

EXPERIMENT = Experiment(
    __file__,
    paper=PAPER,
    cpu=cheaper(PAPER, {"resnet": budgets.RESNET | {"steps": 1_000}}, **budgets.SMALL),
    measure=scores.by_features,
    published={"small": "FID 35.87, IS 5.62"},
    claims=[
        Claim("From 1,000 images, an IS of 5.62", lambda score: score("small", "is") >= 5.46),
        Claim("And an FID of 35.87", lambda score: score("small", "fid_inception") <= 36.58),
        Claim(
            "The ensemble improves on its core: a lower FID",
            lambda score: score("small", "fid") < score("small-ct-gan", "fid"),
        ),
    ],
)


if __name__ == "__main__":
    EXPERIMENT.main()
