"""GoGAN's cost (Juefei-Xu et al., 2017)."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from madgan_jax.adversaries.wgan import Wasserstein
from madgan_jax.core.network import Variables
from madgan_jax.core.play import Discriminator, Play, Round


@dataclasses.dataclass(frozen=True, kw_only=True)
class Margin(Wasserstein):
    """A clipped critic with a hinge loss. Its second stage must also outrank its frozen first.

    Attributes:
        margin: By how much real examples should outscore generated ones.
        second_stage: The step at which the first stage is frozen: half of the run.
    """

    margin: float = 1.0
    second_stage: int = 10_000

    def initial_memory(self, variables: Variables, round: Round) -> dict[str, Any]:
        return {"first_stage": (variables.network("discriminator"), round.variables)}

    def discriminator_loss(self, d: Discriminator, play: Play) -> Array:
        real, fake = d(play.real_and_fake)
        # Until the second stage begins, the stored first stage follows the current networks.
        first_d, first_g = play.memory["first_stage"] = jax.tree.map(
            lambda now, kept: jnp.where(play.round.step < self.second_stage, now, kept),
            lax.stop_gradient((d.variables, play.round.variables)),
            play.memory["first_stage"],
        )
        first_fake = lax.cond(
            play.round.step < self.second_stage,
            lambda: jnp.full_like(real, -jnp.inf),
            lambda: d.using(first_d)(play.pool(play.generate(play.z, first_g))).astype(real.dtype),
        )
        ranking = jax.nn.relu(first_fake + 2 * self.margin - real).mean()
        return jax.nn.relu(fake + self.margin - real).mean() + 0.5 * ranking
