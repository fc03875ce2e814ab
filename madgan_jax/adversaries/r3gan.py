"""R3GAN's cost (Huang et al., 2024)."""

import dataclasses

import jax
from jax import Array

from madgan_jax.adversaries.base import Adversary
from madgan_jax.core.play import Discriminator, Play


@dataclasses.dataclass(frozen=True, kw_only=True)
class Relativistic(Adversary):
    """Each real example should outscore a generated one, under the R1 and R2 penalties.

    Attributes:
        gamma: Twice the weight of the squared gradient norm, at real and at generated examples.
    """

    gamma: float = 0.05

    allows_batch_norm = False

    def discriminator_loss(self, d: Discriminator, play: Play) -> Array:
        (real, fake), (r1, r2) = d.input_gradient(play.real_and_fake)
        return (jax.nn.softplus(fake - real) + self.gamma / 2 * (r1 + r2)).mean()

    def generator_loss(self, d: Discriminator, play: Play) -> Array:
        return jax.nn.softplus(d(play.real) - d(play.fake)).mean()
