"""MAD-GAN's Table 1 and Figure 4: nine methods on a mixture of five Gaussians on a line."""

import functools

from experiments.harness import Claim, Experiment, cheaper, scores
from experiments.madgan import rivals

PAPER = rivals.arms(data="gmm1d", preset="madgan-gmm1d", seeds=3)

EXPERIMENT = Experiment(
    __file__,
    paper=PAPER,
    cpu=cheaper(PAPER, {"unrolled": {"steps": 12_000}}, steps=40_000),
    measure=functools.partial(scores.by_protocol, n=65_536),
    published=rivals.published(
        chi2=[90_000, 132_000, 106_000, 252_000, 398_000, 102_000, 83_000, 139_000, 24_000],
        KL=[0.322, 0.614, 0.944, 0.652, 1.321, 0.927, 0.21, 0.526, 0.145],
    ),
    claims=[
        *rivals.CLAIMS,
        Claim("Its KL is 0.145 or less", lambda score: score("madgan", "kl") <= 0.145),
    ],
)


if __name__ == "__main__":
    EXPERIMENT.main()
