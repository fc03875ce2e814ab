"""MAD-GAN's Table 2 and Figure 5: from one to eight generators on the mixture of Table 1."""

import functools

from experiments.harness import Claim, Experiment, cheaper, lowest, scores

PAPER = {
    f"k{k}": {"data": "gmm1d", "preset": "madgan-gmm1d", "generators": k, "seeds": 3}
    for k in range(1, 9)
}
PAPER["k4"] |= {"run": "madgan/density/madgan"}

CHI2 = [12.7, 13.8, 31.5, 3.9, 30.5, 5.4, 9.7, 48.3]  # in millions
KL = [0.57, 0.42, 0.71, 0.28, 0.88, 0.29, 0.78, 0.68]

EXPERIMENT = Experiment(
    __file__,
    paper=PAPER,
    cpu=cheaper(PAPER, steps=40_000),
    measure=functools.partial(scores.by_protocol, n=1_000_000),
    published={
        arm: f"chi2 {a * 1e6:,.0f}, KL {b}" for arm, a, b in zip(PAPER, CHI2, KL, strict=True)
    },
    claims=[
        lowest("Four generators have the lowest KL", "k4", PAPER, "kl"),
        Claim("Four beat one", lambda score: score("k4", "kl") < score("k1", "kl")),
    ],
)


if __name__ == "__main__":
    EXPERIMENT.main()
