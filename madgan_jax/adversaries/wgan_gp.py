"""WGAN-GP's cost (Gulrajani et al., 2017)."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

from madgan_jax.adversaries.wgan import Critic
from madgan_jax.core.play import Discriminator, Play


def gradient_penalty(d: Discriminator, play: Play) -> Array:
    """E (|grad D(x)| - 1)^2, at points drawn on the lines between real and generated examples."""
    share = play.noise(
        lambda key: jax.random.uniform(key, (1,) * (play.real.ndim - 1), jnp.float32)
    )
    _, squared_norm = d.input_gradient(share * play.real + (1 - share) * play.fake)
    # The square root has no derivative at zero.
    return jnp.square(jnp.sqrt(squared_norm + 1e-12) - 1).mean()


@dataclasses.dataclass(frozen=True, kw_only=True)
class GradientPenalty(Critic):
    """A critic pulled toward gradients of norm 1. Its body must not use batch norm.

    Attributes:
        penalty: The weight of the gradient penalty.
    """

    penalty: float = 10.0

    allows_batch_norm = False

    def discriminator_loss(self, d: Discriminator, play: Play) -> Array:
        return super().discriminator_loss(d, play) + self.penalty * gradient_penalty(d, play)
