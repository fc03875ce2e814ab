"""CES-GAN's Figure 3(b): Stacked MNIST, beside its core alone."""

import functools

from experiments.cesgan import budgets
from experiments.harness import Claim, Experiment, cheaper, scores

PAPER = {
    method: {"data": "stacked:mnist", "preset": "cesgan-stacked-mnist", "method": method}
    for method in ("ct-gan", "cesgan")
}

EXPERIMENT = Experiment(
    __file__,
    paper=PAPER,
    cpu=cheaper(PAPER, **budgets.SMALL),
    measure=functools.partial(scores.by_protocol, n=26_000),
    published={"cesgan": "modes 1,000, KL 0.04"},
    claims=[
        Claim("It covers all 1,000 modes", lambda score: score("cesgan", "modes") >= 1_000),
        Claim("Its KL is 0.04, within 0.006", lambda score: score("cesgan", "kl") <= 0.046),
    ],
)


if __name__ == "__main__":
    EXPERIMENT.main()
