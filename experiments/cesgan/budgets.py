"""How CES-GAN's set-ups are cut down for two cores."""

from experiments.harness import SHORT_RUN_RATES

POINTS = SHORT_RUN_RATES | {
    "generator_width": 64,
    "discriminator_width": 24,
    "steps": 10_000,
    "seeds": 3,
}
SMALL = SHORT_RUN_RATES | {
    "generator_width": 16,
    "discriminator_width": 16,
    "batch_size": 16,
    "steps": 3_000,
}
RESNET = SMALL | {"size": 32, "steps": 600}
