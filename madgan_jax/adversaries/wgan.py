"""The Wasserstein cost with weight clipping (Arjovsky et al., 2017)."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from madgan_jax.adversaries.base import Adversary
from madgan_jax.core.play import Discriminator, Play


@dataclasses.dataclass(frozen=True, kw_only=True)
class Critic(Adversary):
    """What the Wasserstein costs share. They differ in how they keep the critic Lipschitz."""

    steps: int = 5

    def discriminator_loss(self, d: Discriminator, play: Play) -> Array:
        real, fake = d(play.real_and_fake)
        return fake.mean() - real.mean()

    def generator_loss(self, d: Discriminator, play: Play) -> Array:
        return -d(play.fake).mean()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Wasserstein(Critic):
    """A critic whose parameters stay within a box.

    Attributes:
        clip: The largest magnitude of a parameter.
    """

    clip: float = 0.1

    def constrain(self, params: dict[str, Any]) -> dict[str, Any]:
        return jax.tree.map(lambda p: jnp.clip(p, -self.clip, self.clip), params)
