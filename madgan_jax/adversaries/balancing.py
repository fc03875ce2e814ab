"""MAD-GAN's cost for a mixture whose weights are learned.

Learning a prior over generators by EM goes back to Khayatkhoei, Singh and Elgammal (2018), who
train a separate encoder for it. Here the discriminator's own posterior does that work.
"""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from madgan_jax.adversaries.base import Adversary, AdversaryState
from madgan_jax.adversaries.standard import binary_cross_entropy, fooling_loss
from madgan_jax.augment import shifted
from madgan_jax.mixture import Move
from madgan_jax.network import Variables
from madgan_jax.play import Discriminator, Play, Round

# A generator's weight falls to zero from this share of an equal weight.
_STARVED = 0.02

# An example is missed if its log density ratio exceeds the batch's mean by this much.
_MISSED = 3.0


def log_posterior(names: Array, prior: Array) -> Array:
    """log P(generator | x), from logits that estimate log p_i(x) up to a constant."""
    return jax.nn.log_softmax(names + _log(prior))


def log_ratio(score: Array, names: Array, weights: Array, shares: Array) -> Array:
    """log p_data - log sum_i w_i p_i, from a `score` learned against the mixture at `shares`."""
    mixed = lambda prior: jax.nn.logsumexp(names + _log(prior), -1)  # noqa: E731
    return score + mixed(shares) - mixed(weights)


def _log(prior: Array) -> Array:
    return jnp.log(prior + 1e-30).reshape(1, -1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Balancing(Adversary):
    """A discriminator that says whether an example is real and, if not, whose it is.

    Its posterior over the generators on real data moves their weights, which is a step of EM.

    Attributes:
        weight_rate: How far the weights move toward that posterior in one step.
        rivalry: How much the heavier of two generators is favoured where the discriminator cannot
            tell them apart, so that the other fades.
        separation: The weight of a term that asks each generator to be recognisable.
        move_every: The steps between two chances for a faded generator to move to missed data.
        shift: The largest random shift of the images that the discriminator sees, as a share of
            their side.
    """

    weight_rate: float = 0.003
    rivalry: float = 0.05
    separation: float = 0.0
    move_every: int = 250
    shift: float = 0.0
    gamma: float = 0.0
    cells: bool = False
    naming: float = 1.0
    even: float = 0.5
    agree: float = 0.0
    lecam: float = 0.0
    match: float = 0.0

    learns_weights = True

    def head(self, round: Round) -> nn.Module:
        # From zeros, the posterior starts as the prior, and so leaves the weights where they are.
        k = round.generators.count
        return nn.Dense(1 + k * (1 + self.cells), kernel_init=nn.initializers.zeros)

    def initial_memory(self, variables: Variables, round: Round) -> dict[str, Any]:
        k = round.generators.count
        return {
            "claims": jnp.zeros(k),
            "missed": jnp.zeros(k),
            "example": jnp.zeros(round.real.shape[1:]),
            "ratio": jnp.zeros(()),
            "confusion": jnp.zeros((k + 1, k + 1)),
            "anchors": jnp.zeros(2),
        }

    def realness(self, d: Discriminator, examples: Array) -> Array:
        return d(examples)[..., 0]

    def posterior(self, d: Discriminator, examples: Array, weights: Array) -> Array:
        return jnp.exp(log_posterior(d(examples)[:, 1 : 1 + len(weights)], weights))

    def discriminator_loss(self, d: Discriminator, play: Play) -> Array:
        weights, shares = self._mixtures(play)
        k = len(weights)
        fakes, makers = play.route(shares)
        seen = [self._seen(play.real, play), self._seen(fakes, play)]
        if self.agree:
            seen.append(self._seen(play.real, play))
        real, fake, *again = d(jnp.stack(seen))
        named = log_posterior(fake[:, 1 : k + 1], shares)
        loss = -self.naming * _own(named, makers).mean()
        posterior = lax.stop_gradient(jnp.exp(log_posterior(real[:, 1 : k + 1], weights)))
        if self.cells:
            scores = real[:, :1] + real[:, k + 1 :]
            own = fake[:, 0] + _own(fake[:, k + 1 :], makers)
            scale = (shares / jnp.maximum(weights, 1e-9))[None]
            loss += (posterior * scale * jax.nn.softplus(-scores)).sum(1).mean()
            loss += jax.nn.softplus(own).mean()
            ratio = (posterior * scores).sum(1)
        else:
            loss += binary_cross_entropy(real[:, 0], fake[:, 0])
            ratio = log_ratio(real[:, 0], real[:, 1:], weights, shares)
        if self.agree:
            # Sharpened, evenly spread targets from one view for the other.
            t = lax.stop_gradient(jax.nn.softmax(2 * log_posterior(real[:, 1 : k + 1], weights)))
            for _ in range(3):
                t = t / (t.sum(0, keepdims=True) + 1e-6) * weights[None]
                t = t / (t.sum(1, keepdims=True) + 1e-12)
            other = log_posterior(again[0][:, 1 : k + 1], weights)
            loss -= self.agree * jnp.minimum(1, play.round.step / 2000) * (t * other).sum(1).mean()
        if self.lecam:
            a = play.memory["anchors"]
            loss += self.lecam * (jnp.square(real[:, 0] - a[1]) + jnp.square(fake[:, 0] - a[0])).mean()
            play.memory["anchors"] = a + 0.01 * (lax.stop_gradient(jnp.stack([real[:, 0].mean(), fake[:, 0].mean()])) - a)
        if self.gamma:
            g = jax.grad(lambda x: d.using(d.variables)(x)[:, 0].sum())(seen[0])
            loss += self.gamma / 2 * jnp.square(g).sum() / len(g)
        self._remember(play, *lax.stop_gradient((real, ratio, fake, named)), makers)
        return loss

    def generator_loss(self, d: Discriminator, play: Play) -> Array:
        weights, shares = self._mixtures(play)
        k = len(weights)
        fakes, makers = play.route(shares)
        fake, features = d.with_features(self._seen(fakes, play))
        if self.cells:
            ratio = fake[:, 0] + _own(fake[:, k + 1 :], makers)
        else:
            ratio = log_ratio(fake[:, 0], fake[:, 1:], weights, shares)
        loss = fooling_loss(ratio).mean()
        if self.separation:
            loss -= self.separation * _own(log_posterior(fake[:, 1 : k + 1], shares), makers).mean()
        if self.match:
            # Importance weights: more pull on the samples that look most real.
            loss += -self.match * (jax.nn.logsumexp(ratio) - jnp.log(len(ratio)))
        return loss

    def rebalance(self, state: AdversaryState, round: Round) -> tuple[AdversaryState, Array, Move]:
        memory, (weights, _) = state.memory, self._mixtures(self.bind(state, round)[1])
        starved = _STARVED / len(weights)
        weights += self.weight_rate * (memory["claims"] - weights)
        weights = jnp.where(weights < starved, 0, weights)

        source, target = memory["missed"].argmax(), weights.argmin()
        is_time = (round.step + 1) % self.move_every == 0
        moves = is_time & (weights[target] == 0) & (memory["missed"][source] > 2 * starved)
        moves &= weights[source] > 4 * starved
        target = jnp.where(moves, target, source)
        share = jnp.where(moves, jnp.minimum(memory["missed"][source], weights[source] / 2), 0)
        weights = weights.at[source].add(-share).at[target].add(share)

        # The discriminator takes the copy for its source, until they part.
        def copy(leaf: Array) -> Array:
            return leaf.at[..., 1 + target].set(leaf[..., 1 + source])

        own = state.variables.params["discriminator"]
        params = {"discriminator": own | {"head": jax.tree.map(copy, own["head"])}}
        state = state._replace(
            variables=state.variables._replace(params=params),
            memory=memory | {"missed": jnp.where(is_time, 0, memory["missed"])},
        )
        return state, weights / weights.sum(), Move(target, source, memory["example"])

    def report(self, state: AdversaryState) -> dict[str, Array]:
        return {"confusion": state.memory["confusion"]}

    def _mixtures(self, play: Play) -> tuple[Array, Array]:
        """The weights, and the generators' shares of a batch, in which the light ones get more."""
        weights = play.round.mixture_weights
        in_use = weights > 0
        return weights, (1 - self.even) * weights + self.even * in_use / in_use.sum()

    def _seen(self, examples: Array, play: Play) -> Array:
        if not self.shift or examples.ndim != 4:
            return examples
        offsets = play.noise(lambda key: jax.random.uniform(key, (2,), minval=-1))
        return shifted(examples, self.shift * offsets)

    def _remember(
        self, play: Play, real: Array, ratio: Array, fake: Array, named: Array, makers: Array
    ) -> None:
        """Keep what `rebalance` needs of this batch."""
        memory, shard, weights = play.memory, play.round.shard, play.round.mixture_weights
        k = len(weights)
        claims = jnp.exp(log_posterior(real[:, 1 : k + 1], weights ** (1 + self.rivalry)))
        memory["claims"] = shard.mean(claims.mean(0))
        excess = ratio - shard.mean(ratio.mean())
        missed = shard.mean((claims * (excess > _MISSED)[:, None]).mean(0))
        memory["missed"] += missed / self.move_every

        # The most missed example, of late, among those of the generator that misses the most.
        theirs = jnp.where(claims.argmax(1) == memory["missed"].argmax(), excess, 0)
        best = shard.gather(theirs.max()[None])
        example = shard.gather(play.real[theirs.argmax()][None])[best.argmax()]
        memory["example"] = jnp.where(best.max() > _MISSED, example, memory["example"])

        def verdicts(score: Array, names: Array) -> Array:
            is_real = jax.nn.sigmoid(score)[:, None]
            return jnp.concatenate([(1 - is_real) * names, is_real], 1)

        made = jax.nn.one_hot(makers, k)
        rows = shard.mean(made.T @ verdicts(fake[:, 0], jnp.exp(named)))
        last = shard.mean(verdicts(real[:, 0], claims).mean(0, keepdims=True))
        memory["confusion"] = jnp.concatenate([rows / (rows.sum(1, keepdims=True) + 1e-9), last])


def _own(by_generator: Array, makers: Array) -> Array:
    """Each example's entry for the generator that made it."""
    return (by_generator * jax.nn.one_hot(makers, by_generator.shape[1])).sum(1)
