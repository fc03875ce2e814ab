"""CT-GAN's cost (Wei et al., 2018), the core of CES-GAN."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

from madgan_jax.adversaries.wgan_gp import GradientPenalty, gradient_penalty
from madgan_jax.core.play import Discriminator, Play


def consistency_term(scores: Array, features: Array, margin: float) -> Array:
    """E max(0, 2 (D' - D'')^2 + 0.2 mean (h' - h'')^2 - M), for two stacked dropout passes."""
    score_gap = jnp.square(scores[0] - scores[1])
    feature_gap = jnp.square(features[0] - features[1]).mean(-1)
    return jax.nn.relu(2 * score_gap + 0.2 * feature_gap - margin).mean()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Consistency(GradientPenalty):
    """WGAN-GP's critic, which must also answer alike under two dropout masks on real data.

    Attributes:
        margin: The paper's M, the disagreement that goes unpunished.
    """

    margin: float = 0.0

    needs_dropout = True

    def without_dropout(self) -> str:
        return 'use wgan-gp (in cesgan, core="wgan-gp")'

    def discriminator_loss(self, d: Discriminator, play: Play) -> Array:
        batches = play.mark_real(jnp.stack([play.real, play.real, play.fake]), 0)
        scores, features = d.with_features(batches)
        return (
            scores[2].mean()
            - scores[0].mean()
            + self.penalty * gradient_penalty(d, play)
            + consistency_term(scores[:2], features[:2], self.margin)
        )
