"""CES-GAN's appendix D: ImageNet at 64 pixels. Our copy of the paper lacks its figures."""

from experiments.cesgan import budgets
from experiments.harness import Experiment, cheaper, scores

PAPER = {
    method: {"data": "imagenet", "preset": "cesgan-imagenet", "method": method}
    for method in ("ct-gan", "cesgan")
}

EXPERIMENT = Experiment(
    __file__,
    paper=PAPER,
    cpu=cheaper(PAPER, data="scenes", **budgets.RESNET),
    measure=scores.by_features,
)


if __name__ == "__main__":
    EXPERIMENT.main()
