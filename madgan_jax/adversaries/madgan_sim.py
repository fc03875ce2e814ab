"""MAD-GAN-Sim's cost (Ghosh et al., 2018, appendix B): similar generators must compete."""

import dataclasses
from collections.abc import Callable
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from madgan_jax.adversaries.gan import Standard, binary_cross_entropy, fooling_loss
from madgan_jax.adversaries.turns import in_turns
from madgan_jax.core.play import Discriminator, Play


def cosine(left: Array, right: Array) -> Array:
    """The cosine of the angle between two feature vectors."""
    return optax.losses.cosine_similarity(left, right, epsilon=1e-12)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Competing(Standard):
    """Each generator must outscore the others on the same z, by as much as it resembles them.

    Attributes:
        weight: The paper's lambda.
        constraint: Whether to enforce the mean of a generator's k - 1 constraints, or the most
            violated one.
        similarity: Takes the discriminator's feature vectors of two examples to one number.
    """

    weight: float = 1e-3
    constraint: Literal["mean", "most-violated"] = "mean"
    similarity: Callable[[Array, Array], Array] = cosine

    def discriminator_loss(self, d: Discriminator, play: Play) -> Array:
        if play.round.shard.total >= play.round.generators.count:
            return super().discriminator_loss(d, play)
        # One batch cannot hold every generator, as with the paper's single pair.
        return binary_cross_entropy(d(play.real), in_turns(d, play, play.fakes[None])[0])

    def generator_loss(self, d: Discriminator, play: Play) -> Array:
        k = play.round.generators.count
        if k == 1:
            return super().generator_loss(d, play)
        # Each generator's term has its own z, so that the constraints cannot contradict each other.
        z = jnp.stack([play.noise(play.round.generators.latent) for _ in range(k)])
        fakes = play.generate(z)  # [term, generator, batch, ...]
        term = np.arange(k)
        fakes = fakes[term, (term[:, None] + term) % k]  # [itself and then each rival, term, ...]
        # In turns, as the discriminator learns them: its batch norm would see one's differently.
        logits, features = in_turns(d, play, fakes[:1])
        rival_logits, rival_features = in_turns(d, play, jax.lax.stop_gradient(fakes[1:]))
        similarity = jnp.vectorize(self.similarity, signature="(n),(n)->()")
        margins = jax.nn.sigmoid(rival_logits) + similarity(features, rival_features)
        margin = {"mean": margins.mean(0), "most-violated": margins.max(0)}[self.constraint]
        violation = jax.nn.relu(margin - jax.nn.sigmoid(logits[0]))
        return (fooling_loss(logits[0], self.saturating) + self.weight * violation).mean(1).sum()
