"""The settings that follow from the data and the method when nobody gives them."""

import math
from typing import Any

from madgan_jax.data import Dataset
from madgan_jax.runs import devices

METHOD = "balanced"

_COMMON = {
    "preset": None,
    "method": METHOD,
    "size": None,
    "seed": 0,
    "standardize": True,
    "devices": None,
    "latent": "normal",
    # Generators divide the data among them only if they have layers of their own, and if no batch
    # norm hides from the discriminator how one's batch differs from another's.
    "shared_layers": 0,
    "code_size": 0,
    "discriminator_norm": False,
    "optimizer": "adam",
    "beta1": 0.0,
    "beta2": 0.99,
    "schedule": "cosine",
    "discriminator_steps": None,
    "average": 0.999,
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

_BALANCED_POINTS = {
    "generators": 32,
    "nets": "placed",
    "generator_width": 128,
    "generator_rate": 2e-4,
    "discriminator_rate": 2e-3,
    "batch_size": 256,
    "steps": 6_000,
}

_BALANCED_IMAGES = {"generators": 16, "code_size": 32, "separation": 0.1}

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

REQUIRED_BY_METHOD: dict[str, dict[str, Any]] = {
    "wgan": {"optimizer": "rmsprop"},
    "gogan": {"optimizer": "rmsprop"},
    "r3gan": {"beta1": 0.0},
}
"""What belongs to a method, and so overrides a preset that was written for another."""


def from_data(dataset: Dataset, method: str) -> dict[str, Any]:
    """The defaults for this data and method."""
    if not dataset.is_images:
        penalised = _PENALISED_POINTS if method in _PENALISED else {}
        penalised = _BALANCED_POINTS if method == "balanced" else penalised
        return _COMMON | _POINTS | penalised | {"latent_size": max(4, 2 * dataset.shape[0])}
    # A larger set gets more steps but fewer epochs.
    steps = min(max(2_000, int(round(90 * math.sqrt(len(dataset)), -3))), 50_000)
    precision = "bfloat16" if devices.has_bfloat16() else "float32"
    return _COMMON | _IMAGES | (_BALANCED_IMAGES if method == "balanced" else {}) | {"steps": steps, "precision": precision}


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
