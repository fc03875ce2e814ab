"""MAD-GAN's Table 3: nine methods on Stacked MNIST, with the small nets of its Tables 6 and 7."""

import functools

from experiments.harness import SHORT_RUN_RATES, Claim, Experiment, cheaper, scores
from experiments.madgan import rivals

PAPER = rivals.arms(data="stacked:mnist", preset="madgan-stacked-mnist")
PAPER["infogan"] |= {"latent_size": 100}
# Table 6 gives each generator two layers of its own, where the preset gives it one.
PAPER["madgan-two-layers"] = PAPER["madgan"] | {"shared_layers": -2}
# The paper gives no rates, and in `screen` a faster discriminator keeps the generators' variety.
_RATIO = {f"{arm}-ratio": PAPER[arm] for arm in ("gan", "magan", "madgan-two-layers")}
PAPER |= cheaper(_RATIO, discriminator_rate=1e-3)
_SHORT_RATIO = {arm: {"discriminator_rate": 2.5e-3} for arm in _RATIO}

EXPERIMENT = Experiment(
    __file__,
    paper=PAPER,
    cpu=cheaper(PAPER, _SHORT_RATIO, steps=8_000, batch_size=32, **SHORT_RUN_RATES),
    measure=functools.partial(scores.by_protocol, n=25_600),
    published=rivals.published(
        modes=[712, 868, 819, 672, 842, 827, 840, 700, 890],
        KL=[2.15, 1.02, 1.89, 2.89, 1.29, 1.79, 2.75, 3.4, 0.91],
    ),
    claims=[
        *rivals.CLAIMS,
        Claim("It covers 890 modes or more", lambda score: score("madgan", "modes") >= 890),
    ],
)


if __name__ == "__main__":
    EXPERIMENT.main()
