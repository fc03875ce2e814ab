"""The papers' set-ups. Where a paper is silent, docs/methods.md says what was chosen."""

from typing import Any

_PAPER = {
    "shared_layers": -1,
    "code_size": 0,
    "discriminator_norm": True,
    "dropout": 0.5,
    "schedule": "constant",
    "average": 0.0,
    "optimizer": "adam",
    "latent": "normal",
    "wgan-gp": {"penalty": 10.0},
    "ct-gan": {"penalty": 10.0},
}

_MADGAN = _PAPER | {
    "method": "madgan",
    "generators": 3,
    "generator_rate": 2e-4,
    "discriminator_rate": 2e-4,
    "beta1": 0.5,
    "beta2": 0.999,
}

_CESGAN = _PAPER | {
    "method": "cesgan",
    "cesgan": {"selection": "paper"},
    "generators": 1,
    "latent_size": 128,
    "generator_rate": 1e-4,
    "discriminator_rate": 1e-4,
    "beta1": 0.5,
    "beta2": 0.9,
    "batch_size": 64,
}

_CESGAN_POINTS = _CESGAN | {
    "nets": "maxout",
    "generator_width": 400,
    "discriminator_width": 200,
    "standardize": False,
    "batch_size": 100,
    "steps": 400_000,
}

_CESGAN_MNIST = _CESGAN | {"nets": "ct-small", "generator_width": 64, "discriminator_width": 64}

_MADGAN_64 = _MADGAN | {
    "nets": "dcgan-residual",
    "size": 64,
    "generator_width": 64,
    "discriminator_width": 64,
    "latent_size": 100,
    "batch_size": 64,
}

_MADGAN_PAIRS = _MADGAN | {
    "nets": "unet",
    "size": 256,
    "generator_width": 64,
    "discriminator_width": 64,
    "latent_size": 0,
    "l1": 10.0,
    "relax": 1.0,
    "roll": 0.0,
    "mirror": True,
    "zoom": 286 / 256,
    "infogan": {"codes": 3},
    "batch_size": 1,
    "steps": 500_000,
}

_CESGAN_RESNET = _CESGAN | {
    "nets": "resnet",
    "generator_width": 128,
    "discriminator_width": 128,
    "generator_rate": 2e-4,
    "discriminator_rate": 2e-4,
    "beta1": 0.0,
    "schedule": "linear",
    "steps": 100_000,
}

PRESETS: dict[str, dict[str, Any]] = {
    "madgan-gmm1d": _MADGAN
    | {
        "generators": 4,
        "nets": "mlp",
        "generator_width": 128,
        "discriminator_width": 128,
        "latent": "uniform",
        "latent_size": 64,
        "generator_rate": 1e-4,
        "discriminator_rate": 1e-4,
        "standardize": False,
        "batch_size": 128,
        "steps": 200_000,
        "infogan": {"codes": 5},
        "began": {"code": 32},
    },
    "madgan-stacked-mnist": _MADGAN
    | {
        "nets": "small",
        "generator_width": 8,
        "discriminator_width": 4,
        "latent_size": 256,
        "batch_size": 128,
        "steps": 50_000,
        "infogan": {"codes": 156},
    },
    "madgan-compositional-mnist": _MADGAN
    | {
        "nets": "dcgan",
        "generator_width": 64,
        "discriminator_width": 64,
        "latent_size": 100,
        "batch_size": 128,
        "steps": 30_000,
        "infogan": {"codes": 156},
    },
    "madgan-svhn": _MADGAN
    | {
        "nets": "dcgan",
        "size": 32,
        "generator_width": 128,
        "discriminator_width": 128,
        "latent_size": 100,
        "batch_size": 64,
        "steps": 30_000,
        "madgan-sim": {"weight": 1e-4},
    },
    "madgan-places": _MADGAN_64 | {"shared_layers": 0, "steps": 50_000},
    "madgan-celeba": _MADGAN_64 | {"steps": 80_000},
    "madgan-imagenet": _MADGAN_64 | {"steps": 200_000},
    "madgan-edges2handbags": _MADGAN_PAIRS,
    "madgan-night2day": _MADGAN_PAIRS,
    "cesgan-grid": _CESGAN_POINTS,
    "cesgan-ring": _CESGAN_POINTS,
    "cesgan-mnist": _CESGAN_MNIST | {"batch_size": 50, "steps": 50_000},
    "cesgan-stacked-mnist": _CESGAN_MNIST | {"steps": 100_000},
    "cesgan-cifar10": _CESGAN
    | {
        "nets": "ct-small",
        "size": 32,
        "generator_width": 128,
        "discriminator_width": 128,
        "steps": 50_000,
    },
    "cesgan-cifar10-resnet": _CESGAN_RESNET | {"size": 32},
    "cesgan-cifar10-semi": _CESGAN
    | {
        "nets": "ct-classifier",
        "size": 32,
        "generator_width": 128,
        "discriminator_width": 128,
        "labels": 4_000,
        "ct-semi": {"consistency": 1.0, "flip": True},
        "generator_rate": 3e-4,
        "discriminator_rate": 3e-4,
        "schedule": "linear",
        "batch_size": 100,
        "steps": 500_000,
    },
    "cesgan-imagenet": _CESGAN_RESNET | {"size": 64},
    "cesgan-celeba": _CESGAN_RESNET | {"size": 128, "batch_size": 32},
    "cesgan-celeba-hq": _CESGAN_RESNET
    | {"size": 256, "generator_width": 64, "discriminator_width": 64, "batch_size": 16},
}
"""Settings by preset. A method's own stand under its name, and reach no other."""
