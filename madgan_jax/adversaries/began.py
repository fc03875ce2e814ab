"""BEGAN's cost (Berthelot et al., 2017)."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array, lax

from madgan_jax.adapters import Module, as_network
from madgan_jax.adversaries.base import Adversary
from madgan_jax.core.network import Variables, sequential
from madgan_jax.core.play import Discriminator, Play, Round


@dataclasses.dataclass(frozen=True, kw_only=True)
class Equilibrium(Adversary):
    """An autoencoder that should reconstruct real examples better than generated ones.

    Attributes:
        decoder: Takes a code to an example. By default it has the generator's architecture,
            and so takes any condition too.
        code: The size of the code; by default that of z, or 64 if there is no z.
        gamma: The ratio of the two reconstruction errors that the balance aims for.
        rate: How fast the balance, the paper's k, moves.
    """

    decoder: Module | None = None
    code: int | None = None
    gamma: float = 0.5
    rate: float = 0.001

    def head(self, round: Round) -> Module:
        encoder = as_network(nn.Dense(self.code or round.latent_size or 64))
        if self.decoder:
            return sequential(encoder, as_network(self.decoder))
        return sequential(encoder, round.generators.whole, condition=round.condition)

    def initial_memory(self, variables: Variables, round: Round) -> dict[str, Any]:
        return {"balance": jnp.zeros((), jnp.float32)}

    def realness(self, d: Discriminator, examples: Array) -> Array:
        """Minus the L1 error of each example's reconstruction."""
        error = jnp.abs(d(examples) - examples)
        return -error.mean(tuple(range(1 - d.rank, 0)))

    def discriminator_loss(self, d: Discriminator, play: Play) -> Array:
        real, fake = -self.realness(d, play.real_and_fake).mean(1)
        balance = play.memory["balance"]
        drift = play.round.shard.mean(lax.stop_gradient(self.gamma * real - fake))
        play.memory["balance"] = jnp.clip(balance + self.rate * drift, 0, 1)
        return real - balance * fake

    def generator_loss(self, d: Discriminator, play: Play) -> Array:
        return -self.realness(d, play.fake).mean()
