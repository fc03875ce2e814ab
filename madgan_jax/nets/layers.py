"""What the networks are built from. A network is a `Chain` of layers, so it can be split at any."""

import dataclasses
import functools
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from madgan_jax.adapters.linen import Chain

Activation = Callable[[Array], Array]
Shape = tuple[int, ...]

DCGAN_INIT = nn.initializers.normal(0.02)


@dataclasses.dataclass(frozen=True)
class Leaky:
    """The leaky rectifier."""

    slope: float = 0.2

    def __call__(self, x: Array) -> Array:
        return nn.leaky_relu(x, self.slope)


@dataclasses.dataclass(frozen=True)
class Maxout:
    """The largest of every `pieces` features."""

    pieces: int

    def __call__(self, x: Array) -> Array:
        return functools.reduce(jnp.maximum, jnp.split(x, self.pieces, -1))


@dataclasses.dataclass(frozen=True)
class Reshape:
    """Gives each example this shape."""

    shape: Shape

    def __call__(self, x: Array) -> Array:
        return x.reshape(len(x), *self.shape)


@dataclasses.dataclass(frozen=True)
class Crop:
    """The centre of each image."""

    height: int
    width: int

    def __call__(self, x: Array) -> Array:
        top, left = (x.shape[1] - self.height) // 2, (x.shape[2] - self.width) // 2
        return x[:, top : top + self.height, left : left + self.width]


def batch_norm() -> nn.Module:
    """Batch norm whose running statistics keep up with a generator in training."""
    return nn.BatchNorm(momentum=0.9)


def block(
    *linear: Callable[[Array], Array],
    activation: Activation,
    normalize: bool = False,
    dropout: float = 0.0,
) -> Chain:
    """One layer: a linear map, batch norm if asked for, the activation, dropout if asked for."""
    before = [batch_norm()] if normalize else []
    after = [Dropout(dropout)] if dropout else []
    return Chain((*linear, *before, activation, *after))


class Dropout(nn.Module):
    """Dropout with a rate rounded to 1/256, which takes a quarter of the random bits."""

    rate: float

    def __call__(self, x: Array, train: bool = True) -> Array:
        if not train:
            return x
        threshold = round(self.rate * 256)
        words = jax.random.bits(self.make_rng("dropout"), (-(-x.size // 4),), jnp.uint32)
        noise = jax.lax.bitcast_convert_type(words, jnp.uint8).ravel()[: x.size].reshape(x.shape)
        return jnp.where(noise >= threshold, x * (256 / (256 - threshold)), 0)
