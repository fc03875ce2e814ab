"""GMM initialisation: a start for the generators that follows from the data."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from madgan_jax.core.state import State
from madgan_jax.errors import MadganError
from madgan_jax.generators import gmm
from madgan_jax.generators.fitted import Fitted, is_fitted, map_fitted

# Enough points to find a mode of 0.1%, and fewer of many columns, for a fit of a second or two.
_MOST_POINTS, _MOST_VALUES = 2**15, 2**19


def start(state: State, rows: Any, seed: int = 0) -> State:
    """Initialise each generator of `nets.placed_generator` from one component of a fitted GMM.

    `rows` are standardised. Generators that the GMM does not need get the weight 0. With nets that
    hold no GMM, the state stays as it is. This runs on the host, and so not under `jit`.
    """
    return GMMStart()(state, rows, seed)


@dataclasses.dataclass(frozen=True)
class GMMStart:
    """`start`, as a part. Where training holds the weights equal, it must not set them."""

    sets_weights: bool = True

    def __call__(self, state: State, rows: Any, seed: int = 0) -> State:
        if not (nodes := _fitted_in(state)):
            return state
        columns = nodes[0].columns
        count = min(len(rows), _MOST_POINTS, _MOST_VALUES // columns)
        chosen = np.sort(np.random.default_rng(seed).choice(len(rows), count, replace=False))
        points = np.asarray(rows[chosen], np.float64)
        if not count or points.shape[1:] != (columns,) or not np.isfinite(points).all():
            raise MadganError(f"the start needs rows of {columns} finite numbers each")
        return with_gmm(state, gmm.fit(points, len(state.weights), seed), self.sets_weights)


def with_gmm(state: State, found: gmm.GMM, sets_weights: bool = True) -> State:
    """Put a GMM into each node that holds one. Spare generators wait as copies of those in use."""
    k = len(state.weights)
    order = np.arange(k) % len(found.weights)
    weights = np.where(order == np.arange(k), found.weights[order], 0)
    padded = gmm.GMM(weights, found.centres[order], found.axes[order])
    if sets_weights and _fitted_in(state.generator):
        state = state._replace(weights=jnp.array(weights, jnp.float32))
    return map_fitted(lambda node: node.fitted(padded), state)


def _fitted_in(tree: Any) -> list[Fitted]:
    return list(filter(is_fitted, jax.tree.leaves(tree, is_fitted)))
