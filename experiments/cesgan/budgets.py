"""How CES-GAN's set-ups are cut down for two cores. Short runs need larger steps."""

_RATES = {"generator_rate": 5e-4, "discriminator_rate": 5e-4}

POINTS = _RATES | {"generator_width": 64, "discriminator_width": 24, "steps": 10_000, "seeds": 3}
SMALL = _RATES | {
    "generator_width": 16,
    "discriminator_width": 16,
    "batch_size": 16,
    "steps": 3_000,
}
RESNET = SMALL | {"size": 32, "steps": 1_000}
