"""CES-GAN's section 5.2: the ring and the grid, beside its core alone."""

import functools

from experiments.cesgan import budgets
from experiments.harness import Claim, Experiment, cheaper, scores

PAPER = {
    f"{name}-{method}": {"data": name, "preset": f"cesgan-{name}", "method": method, "seeds": 10}
    for name in ("ring", "grid")
    for method in ("ct-gan", "cesgan")
}
# The paper's rule with a steadier distance, which it leaves open.
PAPER |= {f"{n}-steady": PAPER[f"{n}-cesgan"] | {"selection": "steady"} for n in ("ring", "grid")}

EXPERIMENT = Experiment(
    __file__,
    paper=PAPER,
    cpu=cheaper(PAPER, **budgets.POINTS),
    measure=functools.partial(scores.by_protocol, n=2_500),
    published={
        "ring-cesgan": "modes 24.8 (our ring has 8), high quality 99.9%, reverse KL 0.01",
        "grid-cesgan": "modes 24.9, high quality 99.8%, reverse KL 0.01",
    },
    claims=[
        Claim("It keeps the grid's modes", lambda score: score("grid-cesgan", "modes") >= 24.8),
        Claim(
            "99.8% of its samples are of high quality, which is more than true data scores",
            lambda score: score("grid-cesgan", "high_quality") >= 0.996,
        ),
    ],
)


if __name__ == "__main__":
    EXPERIMENT.main()
