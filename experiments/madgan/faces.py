"""MAD-GAN's Figures 9 and 10: three heads on one trunk, on CelebA and ImageNet."""

from experiments.harness import SHORT_RUN_RATES, Claim, Experiment, cheaper, scores

PAPER = {
    "imagenet": {"data": "imagenet", "preset": "madgan-imagenet"},
    "celeba-gan": {"data": "celeba", "preset": "madgan-celeba", "method": "gan"},
    "celeba": {"data": "celeba", "preset": "madgan-celeba"},
}
_STAND_INS = {
    "cifar10": PAPER["imagenet"] | {"data": "cifar10"},
    "scenes-gan": PAPER["celeba-gan"] | {"data": "scenes"},
    "scenes": PAPER["celeba"] | {"data": "scenes"},
}
_NARROW = {"generator_width": 8, "discriminator_width": 8, "batch_size": 16, "steps": 3_000}

EXPERIMENT = Experiment(
    __file__,
    paper=PAPER,
    cpu=cheaper(_STAND_INS, **_NARROW, **SHORT_RUN_RATES),
    measure=scores.by_features,
    claims=[
        Claim(
            "The faces are diverse: a higher recall than one generator's",
            lambda score: score("celeba", "recall") > score("celeba-gan", "recall"),
        )
    ],
)


if __name__ == "__main__":
    EXPERIMENT.main()
