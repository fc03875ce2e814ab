"""InfoGAN's cost (Chen et al., 2016)."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array

from madgan_jax.adversaries.base import Adversary
from madgan_jax.adversaries.gan import binary_cross_entropy, fooling_loss
from madgan_jax.core.network import Network
from madgan_jax.core.play import Discriminator, Play, Round
from madgan_jax.generators.latent import Latent


@dataclasses.dataclass(frozen=True, kw_only=True)
class Information(Adversary):
    """z ends in a one-hot code, which a head Q on the discriminator's body must recover.

    Attributes:
        codes: The number of values that the code takes.
        weight: The weight of the mutual-information bound.
        separate_q: Whether Q has a body of its own.
    """

    codes: int = 10
    weight: float = 1.0
    separate_q: bool = False

    allows_patches = True

    def latent(self, prior: Latent) -> Latent:
        def with_code(key: Array) -> Array:
            noise_key, code_key = jax.random.split(key)
            code = jax.random.randint(code_key, (), 0, self.codes, jnp.int32)
            z = prior(noise_key)
            return jnp.concatenate([z, jax.nn.one_hot(code, self.codes, dtype=z.dtype)])

        return with_code

    def variations(self, z: Array) -> Array:
        return (
            jnp.tile(z, (self.codes, 1))
            .at[:, -self.codes :]
            .set(jnp.eye(self.codes, dtype=z.dtype))
        )

    def head(self, round: Round) -> nn.Module:
        return nn.Dense(1 if self.separate_q else 1 + self.codes)  # D's logit, then Q's

    def networks(self, round: Round) -> dict[str, Network]:
        own = {"q": self.headed(nn.Dense(self.codes))} if self.separate_q else {}
        return super().networks(round) | own

    def realness(self, d: Discriminator, examples: Array) -> Array:
        return d(examples)[..., 0]

    def discriminator_loss(self, d: Discriminator, play: Play) -> Array:
        real, fake = d(play.real_and_fake)
        return binary_cross_entropy(real[:, 0], fake[:, 0]) + self._code_loss(fake, play)

    def generator_loss(self, d: Discriminator, play: Play) -> Array:
        fake = d(play.fake)
        return fooling_loss(fake[:, 0]).mean() + self._code_loss(fake, play)

    def _code_loss(self, logits: Array, play: Play) -> Array:
        """-E log Q(c | G(z, c))."""
        code = play.z[:, -self.codes :]
        guess = play.networks["q"](play.fake) if self.separate_q else logits[:, 1:]
        guess = guess.reshape(len(code), -1, self.codes).mean(1)  # over any patches
        return self.weight * optax.losses.softmax_cross_entropy(guess, code).mean()
