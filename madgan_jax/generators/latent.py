"""Priors over the generators' input."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

Latent = Callable[[Array], Array]
"""Draws one latent vector from a key."""


@dataclasses.dataclass(frozen=True)
class Normal:
    """z ~ N(0, I)."""

    size: int

    def __call__(self, key: Array) -> Array:
        return jax.random.normal(key, (self.size,), jnp.float32)


@dataclasses.dataclass(frozen=True)
class Uniform:
    """z ~ U(-1, 1)."""

    size: int

    def __call__(self, key: Array) -> Array:
        return jax.random.uniform(key, (self.size,), jnp.float32, minval=-1, maxval=1)
