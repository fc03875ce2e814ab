"""CES-GAN's choice of core: each of its three costs in that place, on the grid."""

import functools

from experiments.cesgan import budgets
from experiments.harness import Experiment, cheaper, lowest, scores

COSTS = ("gan", "began", "ct-gan")

PAPER = {
    core: {"data": "grid", "preset": "cesgan-grid", "seeds": 3}
    | {"core": core, "auxiliaries": [cost for cost in COSTS if cost != core]}
    for core in COSTS
}
PAPER["ct-gan"] |= {"run": "cesgan/toy/grid-cesgan"}

EXPERIMENT = Experiment(
    __file__,
    paper=PAPER,
    cpu=cheaper(PAPER, **budgets.POINTS),
    measure=functools.partial(scores.by_protocol, n=2_500),
    claims=[
        lowest("CT-GAN is the best core: the lowest reverse KL", "ct-gan", COSTS, "reverse_kl")
    ],
)


if __name__ == "__main__":
    EXPERIMENT.main()
