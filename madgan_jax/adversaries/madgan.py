"""MAD-GAN's cost (Ghosh et al., 2018): the discriminator must name the generator."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from madgan_jax.adversaries.base import Adversary
from madgan_jax.adversaries.gan import fooling_loss
from madgan_jax.adversaries.turns import in_turns
from madgan_jax.core.network import Variables
from madgan_jax.core.play import Discriminator, Play, Round
from madgan_jax.core.state import AdversaryState


def identification_loss(logits: Array, real_weight: float = 1.0) -> Array:
    """The cross-entropy of `[source, batch, class]` logits, where source j belongs to class j.

    The last source, the real data, counts as `real_weight` of the others.
    """
    losses = -jnp.diagonal(jax.nn.log_softmax(logits), axis1=0, axis2=-1).mean(0)
    return (losses[:-1].sum() + real_weight * losses[-1]) / (len(losses) - 1 + real_weight)


def real_logit(logits: Array) -> Array:
    """log D_{k+1} - log(1 - D_{k+1}): the binary logit that the k + 1 classes amount to."""
    return logits[..., -1] - jax.nn.logsumexp(logits[..., :-1], axis=-1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Identifying(Adversary):
    """A discriminator with a class for each of the k generators, and a last one for real data.

    Attributes:
        saturating: Whether generator i minimises log(1 - D_{k+1}(G_i(z))), as in the paper, rather
            than -log D_{k+1}(G_i(z)), as in its authors' code.
        real_weight: How much the real batch counts beside one generator's. The paper has 1. Its
            authors' scripts for images show the discriminator k real batches, which is k.
        mixed: Whether the generators take turns in each batch of fakes, so that batch norm does
            not remove what sets one generator's batch apart.
    """

    saturating: bool = False
    real_weight: float = 1.0
    mixed: bool = False

    allows_patches = True

    def head(self, round: Round) -> nn.Module:
        return nn.Dense(round.generators.count + 1)

    def realness(self, d: Discriminator, examples: Array) -> Array:
        return real_logit(d(examples))

    def posterior(self, d: Discriminator, examples: Array, weights: Array) -> Array:
        return jax.nn.softmax(d(examples)[:, :-1])

    def initial_memory(self, variables: Variables, round: Round) -> dict[str, Any]:
        return {"confusion": jnp.zeros((round.generators.count + 1,) * 2, jnp.float32)}

    def report(self, state: AdversaryState) -> dict[str, Array]:
        return {"confusion": state.memory["confusion"]}

    def discriminator_loss(self, d: Discriminator, play: Play) -> Array:
        if self.mixed:
            logits = jnp.concatenate([self._of_fakes(d, play), d(play.real)[None]])
        else:
            logits = d(play.mark_real(jnp.concatenate([play.fakes, play.real[None]]), -1))
        play.memory["confusion"] = play.round.shard.mean(jax.nn.softmax(logits).mean(1))
        return identification_loss(logits, self.real_weight)

    def generator_loss(self, d: Discriminator, play: Play) -> Array:
        # A sum over generators: each head gets its own loss's gradient, and the trunk gets all.
        return fooling_loss(real_logit(self._of_fakes(d, play)), self.saturating).mean(1).sum()

    def _of_fakes(self, d: Discriminator, play: Play) -> Array:
        return in_turns(d, play, play.fakes[None])[0][0] if self.mixed else d(play.fakes)
