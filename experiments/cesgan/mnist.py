"""CES-GAN's Figure 3(a): MNIST from 1,000 images, beside its core alone."""

from experiments.cesgan import budgets
from experiments.harness import Claim, Experiment, cheaper, scores

PAPER = {
    method: {"data": scores.Subset("mnist", 1_000), "preset": "cesgan-mnist", "method": method}
    for method in ("ct-gan", "cesgan")
}

EXPERIMENT = Experiment(
    __file__,
    paper=PAPER,
    cpu=cheaper(PAPER, **budgets.SMALL),
    measure=scores.by_features,
    claims=[
        Claim(
            "The ensemble improves on its core: a lower FID",
            lambda score: score("cesgan", "fid") < score("ct-gan", "fid"),
        )
    ],
)


if __name__ == "__main__":
    EXPERIMENT.main()
