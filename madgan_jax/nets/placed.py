"""Networks for a mixture with many generators, each of which owns only a few numbers.

On points, both networks work in the coordinates of a Gaussian for each generator, so that a narrow
mode is as easy as a wide one. `madgan_jax.start` fits that GMM to the data.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from madgan_jax.adapters.linen import Chain
from madgan_jax.generators.fitted import Gaussian, Gaussians
from madgan_jax.nets.mlp import mlp_discriminator, mlp_generator

_COLLECTION = "place"


def coded(generator: nn.Module, size: int = 32) -> tuple[nn.Module, nn.Module, nn.Module]:
    """Generators that share all of `generator`, and differ by a learned code that follows z."""
    return Code(size), generator, Chain(())


def placed_generator(
    columns: int, width: int = 128, depth: int = 3
) -> tuple[nn.Module, nn.Module, nn.Module]:
    """Generator i is `centre_i + axes_i (z + f(z, code_i))`. z needs at least `columns` entries."""
    hidden = mlp_generator(width, [width] * (depth - 1), nn.silu)
    return Code(16), ResidualMap(hidden, columns), Unwhiten()


def placed_discriminator(
    generators: int, width: int = 128, depth: int = 3, dropout: float = 0.0
) -> Chain:
    """An MLP that also sees each point from the Gaussians that it is likeliest under."""
    return Chain((GMMFeatures(generators), mlp_discriminator([width] * depth, None, dropout)))


class Code(nn.Module):
    """z, followed by `size` learned numbers."""

    size: int

    @nn.compact
    def __call__(self, z: Array) -> Array:
        code = self.param("code", nn.initializers.normal(1.0), (1, self.size))
        return jnp.concatenate([z, jnp.broadcast_to(code, (len(z), self.size))], 1)


class ResidualMap(nn.Module):
    """The first `columns` entries of z, plus a function of all that starts at zero."""

    hidden: nn.Module
    columns: int

    @nn.compact
    def __call__(self, z: Array) -> Array:
        residual = nn.Dense(self.columns, kernel_init=nn.initializers.zeros)
        return z[:, : self.columns] + residual(nn.silu(self.hidden(z)))


class Unwhiten(nn.Module):
    """From a generator's own coordinates to the data's."""

    @nn.compact
    def __call__(self, points: Array) -> Array:
        own = self.variable(_COLLECTION, "gmm", Gaussian.standard, points.shape[1]).value
        return own.centre[None] + jnp.matmul(points, own.axes.T, precision="highest")


class GMMFeatures(nn.Module):
    """A point, its whitened coordinates under `count` Gaussians, and their responsibilities."""

    count: int

    @nn.compact
    def __call__(self, points: Array) -> Array:
        gmm = self.variable(_COLLECTION, "gmm", Gaussians.standard, self.count, points.shape[1])
        local, posterior = gmm.value.whitened(points)
        local = (posterior[:, None] * local).sum(2)
        local *= jax.lax.rsqrt(1 + jnp.square(local / 6))  # A stray point lies very far out.
        return jnp.concatenate([points, local, posterior], 1)
