"""The settings that follow from the data and the method when nobody gives them."""

import math
from typing import Any

from madgan_jax.data import Dataset
from madgan_jax.runs import devices

_COMMON = {
    "preset": None,
    "size": None,
    "seed": 0,
    "standardize": True,
    "labels": None,
    "devices": None,
    "latent": "normal",
    # MAD-GAN's generators divide the data among them only if they have layers of their own, and if
    # no batch norm hides from the discriminator how one's batch differs from another's.
    "shared_layers": 0,
    "code_size": 0,
    "discriminator_norm": False,
    "optimizer": "adam",
    "beta1": 0.0,
    "beta2": 0.99,
    "schedule": "cosine",
    "discriminator_steps": None,
    "average": 0.999,
    "l1": 0.0,
    "apart": 0.0,
}

_POINTS = {
    "generators": 8,
    "nets": "relu",
    "generator_width": 64,
    "discriminator_width": 128,
    "dropout": 0.02,
    "generator_rate": 3e-4,
    "discriminator_rate": 2e-3,
    "batch_size": 128,
    "steps": 10_000,
    # Eight bits of mantissa cannot place a point within a narrow mode.
    "precision": "float32",
}

# A gradient penalty keeps the modes, so its methods can bear sharper eyes and larger steps. Without
# one, Fourier features trap the generators on the modes that they meet first.
_PENALISED = ("wgan-gp", "ct-gan", "r3gan", "cesgan")
_PENALISED_POINTS = {
    "nets": "fourier",
    "generator_width": 128,
    "generator_rate": 3e-3,
    "discriminator_rate": 3e-3,
    "beta1": 0.5,
    "penalty": 0.15,
    "steps": 20_000,
}

# Fitting Gaussians takes the cube of the columns.
_MOST_PLACED_COLUMNS = 128

_LABELLED_POINTS = {"core": "ct-semi", "nets": "relu", "dropout": 0.1, "steps": 5_000}

_IMAGES = {
    "generators": 3,
    "nets": "dcgan",
    "generator_width": 32,
    "discriminator_width": 32,
    "dropout": 0.5,
    "latent_size": 128,
    "generator_rate": 2e-4,
    "discriminator_rate": 1e-3,
    "batch_size": 32,
}

_BALANCED_IMAGES = {
    "generators": 16,
    "code_size": 32,
    "discriminator_norm": True,
    "generator_rate": 1.5e-3,
    "discriminator_rate": 1.5e-3,
    "gamma": 0.1,
}

# A discriminator learns a set of fewer images than this by heart, unless they are shifted.
_FEW_IMAGES = 20_000
_BALANCED_FEW_IMAGES = {"shift": 0.1, "agreement": 0.5}

_PAIRS = {
    "nets": "unet",
    "discriminator_width": 16,
    "latent_size": 0,
    "codes": 3,
    "auxiliaries": ["gan"],
    "generator_rate": 4e-4,
    "discriminator_rate": 4e-4,
    "beta1": 0.5,
    "batch_size": 8,
    "l1": 10.0,
    "apart": 0.25,
}

_LABELLED_IMAGES = {
    "core": "ct-semi",
    "generator_width": 16,
    "dropout": 0.3,
    "generator_rate": 1e-3,
    "beta1": 0.5,
    "consistency": 30.0,
}

REQUIRED_BY_METHOD: dict[str, dict[str, Any]] = {
    "wgan": {"optimizer": "rmsprop"},
    "gogan": {"optimizer": "rmsprop"},
    "r3gan": {"beta1": 0.0},
}
"""What belongs to a method, and so overrides a preset that was written for another."""


def method_for(settings: dict[str, Any], is_pairs: bool) -> str:
    """The method that `settings` name, or else the best for their task."""
    best = "ct-semi" if settings.get("labels") else "madgan" if is_pairs else "balanced"
    return settings.get("method", best)


def from_data(dataset: Dataset, method: str, labelled: bool) -> dict[str, Any]:
    """The defaults for this data and method."""
    own = _for_images if dataset.is_images else _for_points
    return _COMMON | {"method": method} | own(dataset, method, labelled)


def _for_points(dataset: Dataset, method: str, labelled: bool) -> dict[str, Any]:
    rows, (columns,) = len(dataset), dataset.shape
    settings = _POINTS | {"latent_size": max(4, 2 * columns)}
    if labelled:
        return settings | _LABELLED_POINTS
    if method != "balanced":
        return settings | (_PENALISED_POINTS if method in _PENALISED else {})
    is_wide = columns > _MOST_PLACED_COLUMNS
    return settings | {
        "nets": "relu" if is_wide else "placed",
        "code_size": 16 if is_wide else 0,
        # Each generator's Gaussian costs the discriminator the square of the columns.
        "generators": min(32, max(4, 2**13 // columns**2)),
        "generator_width": 128,
        "generator_rate": 1e-3,
        "batch_size": 256,
        "evenness": 0.5,
        "separation": 0.0,
        # The penalty blurs the data, and is the squared error that a kernel estimate would make.
        "gamma": float(f"{rows ** (-4 / (columns + 4)):.2g}"),
        # On a small table, long training learns the rows.
        "steps": min(max(200, round(rows**2 // 150, -2)), 8_000 if columns <= 2 else 12_000),
    }


def _for_images(dataset: Dataset, method: str, labelled: bool) -> dict[str, Any]:
    def steps(factor: float, most: int) -> dict[str, int]:
        """A larger set gets more steps but fewer epochs."""
        return {"steps": min(max(2_000, int(round(factor * math.sqrt(len(dataset)), -3))), most)}

    settings = _IMAGES | {"precision": "bfloat16" if devices.has_bfloat16() else "float32"}
    if dataset.inputs:
        return settings | _PAIRS | steps(250, 100_000)
    if labelled:
        return settings | _LABELLED_IMAGES | steps(40, 50_000)
    if method != "balanced":
        return settings | steps(90, 50_000)
    is_few = len(dataset) < _FEW_IMAGES
    return (
        settings | _BALANCED_IMAGES | (_BALANCED_FEW_IMAGES if is_few else {}) | steps(80, 50_000)
    )


def intervals(settings: dict[str, Any], dataset: Dataset, batches: int) -> dict[str, int]:
    """How often to log, draw and save. The steps between two rows of the log run as one call."""
    values = batches * settings["batch_size"] * math.prod(dataset.shape)
    log_every = settings.get("log_every") or _round_down(min(200, 4e6 / values))
    often = log_every * _round_down(settings["steps"] / log_every / 10)
    return {"log_every": log_every, "sample_every": often, "checkpoint_every": often}


def _round_down(limit: float) -> int:
    """The largest of 1, 2, 5, 10, 20, 50... within `limit`."""
    power = 10 ** math.floor(math.log10(max(1, limit)))
    return max(n * power for n in (1, 2, 5) if n * power <= max(1, limit))
