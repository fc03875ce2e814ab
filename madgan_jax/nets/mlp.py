"""Networks for points and tables."""

from collections.abc import Sequence

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from madgan_jax.adapters.linen import Chain
from madgan_jax.nets.layers import Activation, Leaky, Maxout, block

XAVIER = nn.initializers.xavier_normal()


def mlp_generator(
    columns: int,
    widths: Sequence[int] = (128, 128),
    activation: Activation = nn.elu,
    normalize: bool = False,
) -> Chain:
    """Hidden layers and a linear output. The defaults are MAD-GAN's, for its 1D mixture."""
    hidden = [
        block(_dense(width, bias=not normalize), activation=activation, normalize=normalize)
        for width in widths
    ]
    return Chain((*hidden, _dense(columns)))


def mlp_discriminator(
    widths: Sequence[int] = (128, 128), activation: Activation | None = None, dropout: float = 0.0
) -> Chain:
    """Hidden layers, by default leaky. The defaults are MAD-GAN's, for its 1D mixture."""
    activation = activation or Leaky(0.1)
    return Chain(tuple(block(_dense(w), activation=activation, dropout=dropout) for w in widths))


def maxout_discriminator(width: int = 200, depth: int = 3, dropout: float = 0.0) -> Chain:
    """The discriminator of the grid and ring benchmarks (Lin et al., 2018): five-piece maxout."""
    return mlp_discriminator([5 * width] * depth, Maxout(5), dropout)


def fourier_discriminator(width: int = 128, depth: int = 2, dropout: float = 0.0) -> Chain:
    """An MLP on Fourier features, which can tell narrow modes from their surroundings."""
    return Chain((FourierFeatures(width // 2), mlp_discriminator([width] * depth, None, dropout)))


class FourierFeatures(nn.Module):
    """Standardised points, beside their sines and cosines at fixed random frequencies.

    The frequencies are spread evenly over the octaves from 1 to `highest`. Each wave's height is
    the inverse of its frequency, so that all weigh alike in a gradient penalty.
    """

    count: int
    highest: float = 16.0

    def __call__(self, points: Array) -> Array:
        directions = np.random.RandomState(0).standard_normal((points.shape[-1], self.count))
        lengths = np.geomspace(1, self.highest, self.count, dtype=np.float32)
        frequencies = directions / np.linalg.norm(directions, axis=0) * lengths
        phases = jnp.matmul(points, frequencies.astype(np.float32), precision="highest")
        heights = 1 / lengths[None]
        return jnp.concatenate([points, heights * jnp.sin(phases), heights * jnp.cos(phases)], -1)


def _dense(width: int, bias: bool = True) -> nn.Dense:
    return nn.Dense(width, use_bias=bias, kernel_init=XAVIER)
