"""MAD-GAN's Table 4: nine methods on Compositional MNIST, with DCGAN's nets."""

import functools

from experiments.harness import SHORT_RUN_RATES, Claim, Experiment, cheaper, scores
from experiments.madgan import rivals

PAPER = rivals.arms(data="compositional:mnist", preset="madgan-compositional-mnist")

EXPERIMENT = Experiment(
    __file__,
    paper=PAPER,
    cpu=cheaper(
        PAPER,
        steps=3_000,
        batch_size=16,
        generator_width=8,
        discriminator_width=8,
        **SHORT_RUN_RATES,
    ),
    measure=functools.partial(scores.by_protocol, n=25_600),
    published=rivals.published(
        modes=[980, 1_000, 999, 972, 1_000, 992, 990, 997, 1_000],
        KL=[0.18, 0.25, 0.19, 0.87, 0.091, 0.12, 0.47, 1.62, 0.074],
    ),
    claims=[
        *rivals.CLAIMS,
        Claim("It covers all 1,000 modes", lambda score: score("madgan", "modes") >= 1_000),
    ],
)


if __name__ == "__main__":
    EXPERIMENT.main()
