"""Maximum likelihood, for generators that know theirs, with an adversarial term beside it."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from madgan_jax.adversaries.base import Adversary
from madgan_jax.adversaries.gan import binary_cross_entropy
from madgan_jax.core.batch import Batch
from madgan_jax.core.likelihood import Observed, Tractable
from madgan_jax.core.network import Variables
from madgan_jax.core.play import Discriminator, Play, Round
from madgan_jax.core.state import AdversaryState
from madgan_jax.errors import MadganError


@dataclasses.dataclass(frozen=True, kw_only=True)
class Likelihood(Adversary):
    """The generators minimise -log p(x) on real data, and follow a binary discriminator on fakes.

    No gradient passes through a drawn category, so the second term is the score-function estimate
    (REINFORCE) with the discriminator's logit for a reward. The best discriminator's logit is
    log p_data - log p, which makes the two terms the two directions of the KL divergence.

    Attributes:
        adversarial: The weight of that term. At 0 the discriminator only watches.
        watch_every: The steps between the discriminator's updates while it only watches.
    """

    adversarial: float = 0.0
    watch_every: int = 8

    def initial_memory(self, variables: Variables, round: Round) -> dict[str, Any]:
        if not isinstance(round.generators.whole, Tractable):
            raise MadganError(
                "the autoregressive method needs the autoregressive nets, which know their "
                "likelihood; for other nets choose another method, such as balanced"
            )
        return {"loss": jnp.zeros((), jnp.float32)}

    def take_turn(
        self, state: AdversaryState, round: Round, key: Array, batches: list[Batch]
    ) -> tuple[AdversaryState, Array]:
        def turn() -> AdversaryState:
            # On the generators' own noise, XLA draws the fakes once for both updates.
            own, loss = Adversary.take_turn(self, state, round, round.key, batches)
            return own._replace(memory={"loss": jnp.float32(loss)})

        is_due = round.step % self.watch_every == 0
        own = turn() if self.adversarial else lax.cond(is_due, turn, lambda: state)
        return own, own.memory["loss"]

    def discriminator_loss(self, d: Discriminator, play: Play) -> Array:
        return binary_cross_entropy(*d(play.real_and_fake))

    def generator_loss(self, d: Discriminator, play: Play) -> Array:
        loss = -log_likelihood(play, play.real).mean()
        if self.adversarial:
            fake = lax.stop_gradient(play.fake)
            advantage = (reward := d(fake)) - play.round.shard.mean(reward.mean())
            own = log_likelihood(play, fake)
            loss -= self.adversarial * (advantage * (own - lax.stop_gradient(own))).mean()
        return loss / play.real[0].size


def log_likelihood(play: Play, examples: Array) -> Array:
    """Of each example under the mixture, `[batch]`."""
    round, observed = play.round, Observed(examples)
    each, _ = round.generators.apply(
        round.variables,
        round.shard.local(play.key()),
        observed,  # type: ignore[arg-type]
        *round.condition,
    )
    return jax.nn.logsumexp(each + jnp.log(round.mixture_weights)[:, None], 0)
