"""The original GAN cost (Goodfellow et al., 2014)."""

import dataclasses

import jax
from jax import Array

from madgan_jax.adversaries.base import Adversary
from madgan_jax.core.play import Discriminator, Play


def binary_cross_entropy(real: Array, fake: Array) -> Array:
    """-E log D(x) - E log(1 - D(G(z))), from logits."""
    return jax.nn.softplus(-real).mean() + jax.nn.softplus(fake).mean()


def fooling_loss(fake: Array, saturating: bool = False) -> Array:
    """For each logit, -log D(G(z)), or the minimax game's log(1 - D(G(z))) if `saturating`."""
    return -jax.nn.softplus(fake) if saturating else jax.nn.softplus(-fake)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Standard(Adversary):
    """A binary discriminator. Several generators share one batch of fakes, which is MA-GAN.

    Attributes:
        saturating: Whether the generators minimise log(1 - D) rather than -log D.
    """

    saturating: bool = False

    allows_patches = True

    def discriminator_loss(self, d: Discriminator, play: Play) -> Array:
        return binary_cross_entropy(*self.realness(d, play.real_and_fake))

    def generator_loss(self, d: Discriminator, play: Play) -> Array:
        return fooling_loss(self.realness(d, play.fake), self.saturating).mean()
