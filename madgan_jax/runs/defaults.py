"""The settings that follow from the data and the method when nobody gives them."""

import math
from typing import Any

from madgan_jax.data import Dataset
from madgan_jax.runs import devices

METHOD = "madgan"

_COMMON = {
    "preset": None,
    "method": METHOD,
    "size": None,
    "seed": 0,
    "standardize": True,
    "devices": None,
    "shared_layers": -1,
    "latent": "normal",
    "optimizer": "adam",
    "discriminator_steps": None,
    "average": 0.999,
}

_POINTS = {
    "generators": 8,
    "nets": "points",
    "generator_width": 128,
    "discriminator_width": 128,
    "dropout": 0.1,
    "generator_rate": 1e-3,
    "discriminator_rate": 1e-3,
    "beta1": 0.5,
    "beta2": 0.99,
    "schedule": "cosine",
    "batch_size": 128,
    "steps": 10_000,
    # Eight bits of mantissa cannot place a point within a narrow mode.
    "precision": "float32",
}

_IMAGES = {
    "generators": 3,
    "nets": "dcgan",
    "generator_width": 32,
    "discriminator_width": 32,
    "dropout": 0.5,
    "latent_size": 128,
    "generator_rate": 5e-4,
    "discriminator_rate": 5e-4,
    "beta1": 0.5,
    "beta2": 0.99,
    "schedule": "cosine",
    "batch_size": 64,
}

REQUIRED_BY_METHOD: dict[str, dict[str, Any]] = {
    "wgan": {"optimizer": "rmsprop"},
    "gogan": {"optimizer": "rmsprop"},
    "r3gan": {"beta1": 0.0},
}
"""What belongs to a method, and so overrides a preset that was written for another."""


def from_data(dataset: Dataset) -> dict[str, Any]:
    """The defaults for this data."""
    if not dataset.is_images:
        return _COMMON | _POINTS | {"latent_size": max(16, 2 * dataset.shape[0])}
    # A larger set gets more steps but fewer epochs.
    steps = min(max(2_000, int(round(100 * math.sqrt(len(dataset)), -3))), 50_000)
    precision = "bfloat16" if devices.has_bfloat16() else "float32"
    return _COMMON | _IMAGES | {"steps": steps, "precision": precision}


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
