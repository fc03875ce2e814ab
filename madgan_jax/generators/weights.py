"""How the weights of a mixture change: they follow the data, fade, and return elsewhere."""

import jax.numpy as jnp
from jax import Array

# A generator fades below this share of an equal weight, and always keeps this share of the data.
_STARVED, _ALWAYS_KEPT = 0.05, 0.002


def reweighed(weights: Array, claims: Array, rate: float) -> Array:
    """One step of online EM toward `claims`, the mean posterior on real data. Zero stays zero."""
    weights += rate * (claims - weights)
    weights = jnp.where(weights < _starved(weights), 0, weights)
    return weights / weights.sum()


def move_to_missed(weights: Array, missed: Array) -> tuple[Array, Array, Array]:
    """Give a faded generator the data that another misses, if there is enough of it.

    Args:
        weights: Of the mixture.
        missed: For each generator, the share of all data that it claims but does not make.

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
