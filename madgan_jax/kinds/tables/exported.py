"""`Column.restore` in float32 and in operations that every runtime has."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from madgan_jax.kinds.tables.columns import Column


def restored(column: Column, packed: Array) -> Array:
    """Values for scores."""
    values, scores = np.array(column.values), np.array(column.scores)
    low, high = column.bounds
    low, high = -np.inf if low is None else low, np.inf if high is None else high
    if column.is_linear:
        found = values[0] + (packed - scores[0]) * (np.ptp(values) / np.ptp(scores))
        found = 2 * found.clip(low, high) - found
    else:
        # Each piece between two knots gives its own line; a sum of rises would lose the atoms.
        edges = np.r_[-np.inf, scores[1:-1], np.inf].astype(np.float32)[None]
        is_inside = (edges[:, :-1] <= packed[:, None]) & (packed[:, None] < edges[:, 1:])
        along = (packed[:, None] - scores[None, :-1]) / np.diff(scores).clip(1e-9)[None]
        lines = values[None, :-1] + along.clip(0, 1) * np.diff(values)[None]
        found = jnp.where(is_inside, lines, 0).sum(1)
    if column.decimals is not None:
        found = jnp.round(found * 10.0**column.decimals) / 10.0**column.decimals
    found = found.clip(low, high)
    return jnp.where(packed < column.missing_below, jnp.nan, found) if column.missing else found
