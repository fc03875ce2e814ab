"""A cost for a mixture whose weights are learned, by EM with a GAN as its M-step.

Learning a prior over generators this way goes back to Khayatkhoei, Singh and Elgammal (2018), who
train a separate encoder for it. Here MAD-GAN's discriminator, which names the generator, does that
work.
"""

import dataclasses
import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from madgan_jax.adversaries.augment import shifted
from madgan_jax.adversaries.base import Adversary
from madgan_jax.adversaries.gan import fooling_loss
from madgan_jax.core.batch import Batch
from madgan_jax.core.network import Variables
from madgan_jax.core.optimizers import map_moments
from madgan_jax.core.play import Discriminator, Play, Round
from madgan_jax.core.shard import Shard
from madgan_jax.core.state import AdversaryState
from madgan_jax.errors import MadganError
from madgan_jax.generators.fitted import Move
from madgan_jax.generators.weights import move_to_missed, reclassed, reweighed

# An example is missed if its log density ratio exceeds this, plus as many times the typical size
# of the generated examples' own, which grows when the discriminator merely has the upper hand.
_MISSED = 3.0

# Agreement means nothing until the generators differ, so its weight rises over these steps.
_AGREEMENT_RAMP = 2000

_HEAD = tuple(map(jax.tree_util.DictKey, ("discriminator", "head")))


class Logits(NamedTuple):
    """The discriminator's two kinds of logits, each `[batch, k]`.

    Attributes:
        generators: log p_i(x), up to a constant for each example.
        scores: log p_data(x | i) - log p_i(x), where generator i's part of the data is the data
            weighted by its responsibilities.
    """

    generators: Array
    scores: Array

    @classmethod
    def of(cls, output: Array) -> "Logits":
        """From a shared score, k generator logits, and k corrections of that score."""
        k = output.shape[-1] // 2
        return cls(output[..., 1 : 1 + k], output[..., :1] + output[..., 1 + k :])

    def log_posterior(self, prior: Array) -> Array:
        """log P(generator | x)."""
        return jax.nn.log_softmax(self.generators + jnp.log(prior + 1e-30)[None])

    def posterior(self, prior: Array) -> Array:
        """P(generator | x), as a constant."""
        return lax.stop_gradient(jnp.exp(self.log_posterior(prior)))


def agreement_loss(first: Logits, second: Logits, weights: Array, shard: Shard) -> Array:
    """The cross-entropy of one view's posterior from the other's, made sharper.

    Sinkhorn's iteration holds the targets to the weights, or one generator would come to take all.
    """
    targets = jnp.square(first.posterior(weights))
    for _ in range(3):
        targets *= (weights / (shard.mean(targets.mean(0)) + 1e-8))[None]
        targets /= targets.sum(1, keepdims=True) + 1e-12
    return -(targets * second.log_posterior(weights)).sum(1).mean()


def near_missed(real: Array, excess: Array, fakes: Array, is_own: Array, otherwise: Array) -> Array:
    """A point near the real one with the most `excess`, if any has some.

    It lies as far off as a fake of one generator, whose fakes `is_own` marks, does from their mean.
    So the state holds no real point, and that generator's spread still reaches it.
    """
    mean = (is_own[:, None] * fakes).sum(0) / is_own.sum().clip(1)
    point = real[excess.argmax()] + fakes[is_own.argmax()] - mean
    return jnp.where((excess.max() > 0) & (is_own.sum() > 1), point, otherwise)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Balancing(Adversary):
    """The discriminator divides the data among the generators, and judges each against its part.

    It learns to classify generated examples by their generator. Its posterior on real examples,
    EM's responsibilities, then gives each generator its part of the data, and its weight.

    Attributes:
        weight_rate: How far the weights move toward that posterior in one step.
        rivalry: How much the heavier of two generators is favoured where the discriminator cannot
            tell them apart, so that the other fades.
        move_every: The steps between two chances for a faded generator to move to missed data.
        evenness: The share of a batch that is dealt equally among the generators in use, rather
            than by weight. It helps rare modes, but would show in a batch norm's statistics.
        separation: The weight of a term that asks each generator to be recognisable.
        gamma: Twice the weight of the squared gradient norm at real examples (R1).
        shift: The largest random shift of the images that the discriminator sees, as a share of
            their side.
        agreement: The weight of a term that gives two shifts of a real image the same generator.
    """

    weight_rate: float = 0.003
    rivalry: float = 0.05
    move_every: int = 250
    evenness: float = 0.0
    separation: float = 0.1
    gamma: float = 0.0
    shift: float = 0.0
    agreement: float = 0.0

    learns_weights = True

    def __post_init__(self) -> None:
        for name in ("weight_rate", "evenness", "shift"):
            if not 0 <= getattr(self, name) <= 1:
                raise MadganError(f"{name} must lie between 0 and 1, not {getattr(self, name)}")

    def head(self, round: Round) -> nn.Module:
        # From zeros, the posterior starts as the prior, and so leaves the weights where they are.
        return nn.Dense(1 + 2 * round.generators.count, kernel_init=nn.initializers.zeros)

    def initial_memory(self, variables: Variables, round: Round) -> dict[str, Any]:
        k = round.generators.count
        shapes = {
            "claims": (k,),  # the mean responsibilities
            "missed": (k,),
            "example": round.real.shape[1:],
            "confusion": (k + 1, k + 1),
        }
        if round.generators.classes:
            shapes["classes"] = (k, round.generators.classes)
        return {name: jnp.zeros(shape, jnp.float32) for name, shape in shapes.items()}

    def take_turn(
        self, state: AdversaryState, round: Round, key: Array, batches: list[Batch]
    ) -> tuple[AdversaryState, Array]:
        # On the generators' own noise, XLA computes their forward pass once for both updates.
        return super().take_turn(state, round, round.key, batches)

    def realness(self, d: Discriminator, examples: Array) -> Array:
        logits = Logits.of(d(examples))
        return (jax.nn.softmax(logits.generators) * logits.scores).sum(-1)

    def posterior(self, d: Discriminator, examples: Array, weights: Array) -> Array:
        return Logits.of(d(examples)).posterior(weights)

    def discriminator_loss(self, d: Discriminator, play: Play) -> Array:
        weights, shares = play.round.mixture_weights, self._shares(play.round)
        fakes, makers = play.route(shares)
        made = jax.nn.one_hot(makers, len(weights), dtype=jnp.float32)
        views = [
            self._augmented(x, play)
            for x in [play.real, fakes] + [play.real] * bool(self.agreement)
        ]
        if self.gamma:
            others = list(d(jnp.stack(views[1:])))
            output, pull_back = d.vjp(play.mark_real(views[0]))
        else:
            output, *others = d(play.mark_real(jnp.stack(views), 0))
        real, fake = Logits.of(output), Logits.of(others[0])

        # Each generator's part of the data weighs as much as its own examples do.
        parts = real.posterior(weights)
        balance = shares / jnp.maximum(weights, 1e-9)
        on_real = parts * balance[None] * jax.nn.softplus(-real.scores)
        on_fake = made * (jax.nn.softplus(fake.scores) - fake.log_posterior(shares))
        loss = (on_real + on_fake).sum(1).mean()
        if self.gamma:
            (slope,) = pull_back(jax.grad(lambda o: (parts * Logits.of(o).scores).sum())(output))
            loss += self.gamma / 2 * jnp.square(slope).sum() / len(slope)
        if self.agreement:
            gap = agreement_loss(real, Logits.of(others[1]), weights, play.round.shard)
            loss += self.agreement * jnp.minimum(1, play.round.step / _AGREEMENT_RAMP) * gap
        self._remember(play, *lax.stop_gradient((real, fake, fakes)), makers)
        return loss

    def generator_loss(self, d: Discriminator, play: Play) -> Array:
        shares = self._shares(play.round)
        fakes, makers = play.route(shares)
        fake = Logits.of(d(self._augmented(fakes, play)))
        losses = fooling_loss(fake.scores) - self.separation * fake.log_posterior(shares)
        return (jax.nn.one_hot(makers, len(shares), dtype=jnp.float32) * losses).sum(1).mean()

    def rebalance(self, state: AdversaryState, round: Round) -> tuple[AdversaryState, Array, Move]:
        memory, k = state.memory, round.generators.count
        weights = reweighed(round.mixture_weights, memory["claims"], self.weight_rate)
        is_time = (round.step + 1) % self.move_every == 0
        weights, target, source = move_to_missed(weights, is_time * memory["missed"])

        # Copy the source generator's head columns to the revived one.
        def copy(path: Any, leaf: Array) -> Array:
            # An optimiser may keep something of another shape for a parameter.
            if path[:2] != _HEAD or leaf.shape[-1:] != (1 + 2 * k,):
                return leaf
            columns = jnp.array([1, 1 + k])
            return leaf.at[..., columns + target].set(leaf[..., columns + source])

        moved = functools.partial(jax.tree.map_with_path, copy)
        state = AdversaryState(
            state.variables._replace(params=moved(state.variables.params)),
            map_moments(moved, state.optimizer, state.variables.params),
            memory | {"missed": jnp.where(is_time, 0, memory["missed"])},
        )
        return state, weights, Move(target, source, memory["example"])

    def report(self, state: AdversaryState) -> dict[str, Array]:
        return {"confusion": state.memory["confusion"]}

    def _shares(self, round: Round) -> Array:
        """The generators' shares of a batch."""
        weights = round.mixture_weights
        equal = (weights > 0) / (weights > 0).sum()
        return weights + self.evenness * (equal - weights)

    def _augmented(self, examples: Array, play: Play) -> Array:
        if not self.shift or examples.ndim != 4:
            return examples
        offsets = play.noise(lambda key: jax.random.uniform(key, (2,), jnp.float32, minval=-1))
        return shifted(examples, self.shift * min(examples.shape[1:3]) * offsets)

    def _remember(
        self, play: Play, real: Logits, fake: Logits, fakes: Array, makers: Array
    ) -> None:
        """Keep what `rebalance` and `report` need of this batch."""
        memory, shard, weights = play.memory, play.round.shard, play.round.mixture_weights
        made = jax.nn.one_hot(makers, len(weights), dtype=jnp.float32)
        responsibilities = real.posterior(weights ** (1 + self.rivalry))
        memory["claims"] = shard.mean(responsibilities.mean(0))
        if play.round.classes is not None:
            memory["classes"] = reclassed(play.round, responsibilities, self.weight_rate)

        real_scores, fake_scores = (
            (responsibilities * real.scores).sum(1),
            (made * fake.scores).sum(1),
        )
        typical = jnp.sqrt(shard.mean(jnp.square(fake_scores).mean()))
        excess = real_scores - _MISSED * (1 + typical)
        memory["missed"] += (
            shard.mean((responsibilities * (excess > 0)[:, None]).mean(0)) / self.move_every
        )

        if play.real.ndim == 2:  # Only generators of points have a centre to move.
            source = memory["missed"].argmax()
            theirs = jnp.where(responsibilities.argmax(1) == source, excess, 0)
            rows, theirs, fakes, own = map(
                shard.gather, (play.real, theirs, fakes, makers == source)
            )
            memory["example"] = shard.mean(near_missed(rows, theirs, fakes, own, memory["example"]))

        def predictions(scores: Array, posterior: Array) -> Array:
            is_real = jax.nn.sigmoid(scores)[:, None]
            return jnp.concatenate([(1 - is_real) * posterior, is_real], 1)

        on_fakes = predictions(fake_scores, fake.posterior(self._shares(play.round)))
        rows = shard.mean(jax.ops.segment_sum(on_fakes, makers, len(weights)))
        last = shard.mean(predictions(real_scores, responsibilities).mean(0, keepdims=True))
        memory["confusion"] = jnp.concatenate([rows / (rows.sum(1, keepdims=True) + 1e-9), last])
