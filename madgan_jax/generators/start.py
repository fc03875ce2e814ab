"""A start for the generators that follows from the data."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from madgan_jax.core.step import State
from madgan_jax.generators import gmm as gaussians
from madgan_jax.generators.mixture import PLACE

# Enough points to place a mode of 0.1%, and fewer of many columns, for a fit of a second or two.
_MOST_POINTS, _MOST_VALUES = 2**15, 2**19


def is_placed(state: State) -> bool:
    """Whether the generators have a place that `start` can set."""
    return any(PLACE in collections for collections in state.generator.statistics.values())


def start(state: State, rows: np.ndarray, seed: int = 0) -> State:
    """Stand each generator of `nets.placed_generator` on a part of standardised `rows`.

    The result is a Gaussian mixture, which training then bends. Generators that it does not need
    get the weight 0. This runs on the host, and so not under `jit`.
    """
    count = min(len(rows), _MOST_POINTS, _MOST_VALUES // rows.shape[1])
    chosen = np.sort(np.random.default_rng(seed).choice(len(rows), count, replace=False))
    k = len(state.weights)
    fitted = gaussians.fit(np.asarray(rows[chosen], np.float64), k, seed)
    # The spare generators wait as copies of those in use.
    order = np.arange(k) % len(fitted.weights)
    weights = np.where(order == np.arange(k), fitted.weights[order], 0)
    mixture = gaussians.Gaussians(weights, fitted.centres[order], fitted.axes[order])
    places = {
        "centre": mixture.centres,
        "axes": mixture.axes,
        "centres": mixture.centres,
        "inverses": np.linalg.inv(mixture.axes),
        "heights": mixture.heights,
    }

    def place(path: Any, leaf: Any) -> Any:
        names = [getattr(entry, "key", "") for entry in path]
        return jnp.array(places[names[-1]], leaf.dtype) if PLACE in names else leaf

    return jax.tree.map_with_path(place, state)._replace(weights=jnp.array(weights, jnp.float32))
