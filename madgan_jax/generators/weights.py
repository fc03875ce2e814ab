"""How the weights of a mixture change: they follow the data, fade, and return elsewhere."""

import dataclasses
import functools

import jax.numpy as jnp
from jax import Array

from madgan_jax.core.network import Variables
from madgan_jax.core.optimizers import map_moments
from madgan_jax.core.parts import Opponent
from madgan_jax.core.play import Round
from madgan_jax.core.state import Info, State
from madgan_jax.generators.fitted import map_fitted

# A generator fades below this share of an equal weight, and always keeps this share of the data.
_STARVED, _ALWAYS_KEPT = 0.05, 0.002


@dataclasses.dataclass(frozen=True)
class FixedWeights:
    """The generators have equal weights, and take turns in a batch of fakes."""

    def shares(self, weights: Array) -> None:
        return None

    def update(self, state: State, round: Round, core: Opponent) -> tuple[State, Info]:
        return state, {}


@dataclasses.dataclass(frozen=True)
class FittedWeights:
    """The generators keep the weights that the start from the data gave them."""

    def shares(self, weights: Array) -> Array:
        return weights

    def update(self, state: State, round: Round, core: Opponent) -> tuple[State, Info]:
        return state, {}


@dataclasses.dataclass(frozen=True)
class LearnedWeights:
    """After each step the core's `rebalance` weighs the generators, and may move one that faded."""

    def shares(self, weights: Array) -> Array:
        return weights

    def update(self, state: State, round: Round, core: Opponent) -> tuple[State, Info]:
        own, weights, move = core.rebalance(state.adversaries[0], round)
        moved = functools.partial(round.generators.moved, move=move)
        return state._replace(
            classes=None if state.classes is None else move.copied(own.memory["classes"]),
            generator=Variables(*map(moved, state.generator)),
            optimizer=map_moments(moved, state.optimizer, state.generator.params),
            average=state.average and Variables(*map(moved, state.average)),
            weights=weights,
            adversaries=tuple(
                each._replace(variables=map_fitted(lambda gmm: gmm.moved(move), each.variables))
                for each in (own, *state.adversaries[1:])
            ),
        ), {"weights": weights}


def reweighed(weights: Array, responsibilities: Array, rate: float) -> Array:
    """One step of online EM toward the mean responsibilities on real data. Zero stays zero."""
    weights += rate * (responsibilities - weights)
    weights = jnp.where(weights < _starved(weights), 0, weights)
    return weights / weights.sum()


def reclassed(round: Round, responsibilities: Array, rate: float) -> Array:
    """The same for `State.classes`. A generator takes up no class that it has never had."""
    assert round.classes is not None
    found = round.shard.mean(responsibilities.T @ round.condition[0] / len(responsibilities))
    return round.classes + rate * (jnp.where(round.classes > 0, found, 0) - round.classes)


def move_to_missed(weights: Array, missed: Array) -> tuple[Array, Array, Array]:
    """Give a faded generator the data that another misses, if there is enough of it.

    Args:
        weights: Of the mixture.
        missed: For each generator, the share of all data that is its part but that it misses.

    Returns:
        The new weights, the generator that moves, and the one it takes over from. Those two are the
        same if none moves.
    """
    target, source = weights.argmin(), missed.argmax()
    share = jnp.minimum(missed[source], weights[source] / 2)
    moves = (weights[target] == 0) & (share > 2 * _starved(weights))
    share = jnp.where(moves, share, 0)
    weights = weights.at[source].add(-share).at[target].add(share)
    return weights, jnp.where(moves, target, source), source


def _starved(weights: Array) -> float:
    return min(_STARVED / len(weights), _ALWAYS_KEPT)
