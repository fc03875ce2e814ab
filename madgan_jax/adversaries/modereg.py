"""The mode-regularised GAN's cost (Che et al., 2017)."""

import dataclasses

import flax.linen as nn
import jax.numpy as jnp
from jax import Array, lax

from madgan_jax.adversaries.gan import Standard, fooling_loss
from madgan_jax.core.network import Network
from madgan_jax.core.play import Discriminator, Play, Round


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModeRegularized(Standard):
    """An encoder E, and generators that must bring each real example back from E(x).

    The encoder has the architecture of the discriminator's body. It learns in the discriminator's
    turn, from the same term as the generators.

    Attributes:
        weight: The weight of both regularisers.
    """

    weight: float = 0.01

    allows_patches = False

    def networks(self, round: Round) -> dict[str, Network]:
        # Without z, as on pairs, the generators must bring x back from its condition alone.
        size = round.latent_size
        head = nn.Dense(size) if size else nn.Sequential([lambda features: features[:, :0]])
        return super().networks(round) | {"encoder": self.headed(head)}

    def discriminator_loss(self, d: Discriminator, play: Play) -> Array:
        fixed = d.using(lax.stop_gradient(d.variables))
        return super().discriminator_loss(d, play) + self.weight * _regularizer(fixed, play)

    def generator_loss(self, d: Discriminator, play: Play) -> Array:
        return super().generator_loss(d, play) + self.weight * _regularizer(d, play)


def _regularizer(d: Discriminator, play: Play) -> Array:
    """E |x - G(E x)|^2 - log D(G(E x))."""
    again = play.pool(play.generate(play.networks["encoder"](play.real)))
    return jnp.square(play.real - again).sum() / len(again) + fooling_loss(d(again)).mean()
