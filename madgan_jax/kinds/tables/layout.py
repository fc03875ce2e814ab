"""In which order the autoregressive generator draws the columns, and what it takes for tokens."""

import itertools
from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np
import scipy

from madgan_jax.kinds.tables.columns import Column

if TYPE_CHECKING:
    from madgan_jax.nets.autoregressive import Slot

_MOST_TOKENS, _MOST_SPIKES = 32, 63
# A token has this share and twice that of the next possible values, or else the larger share.
_SPIKE, _MASS = 0.001, 0.1
_RARER_OUTCOME = 0.1  # the least share of each of its two values
# Of all columns together; each has at least the fewest.
_PARENTS, _FEWEST_PARENTS = 2048, 4
_BLOCK = 256  # columns whose correlations are held at once


def drawing_order(columns: tuple[Column, ...], coded: Collection[int]) -> tuple[int, ...]:
    """Discrete columns first, from the coarsest, so a subgroup is settled before any amount."""

    def rank(i: int) -> tuple[bool, float]:
        is_discrete = _is_all_tokens(columns[i], i in coded)
        return is_outcome(columns[i]), len(columns[i].atoms[0]) if is_discrete else np.inf

    return tuple(sorted(range(len(columns)), key=rank))


def is_outcome(column: Column) -> bool:
    """Whether it has two common values, like the columns that classifiers are trained to predict.

    Those are drawn last: one network learns their odds better than later columns would imply them.
    """
    masses = np.diff(scipy.special.ndtr(column.atoms[1]))
    return bool(column.is_discrete and len(masses) == 2 and masses.min() >= _RARER_OUTCOME)


def parents_of(scores: np.ndarray, order: tuple[int, ...]) -> tuple[tuple[int, ...], ...] | None:
    """In a table too wide for all, the earlier slots that each is most correlated with."""
    if (most := _most_parents(len(order))) >= len(order) - 1:
        return None
    views = [scores[:, order].T, np.square(scores[:, order].T)]
    views = [(x - x.mean(1, keepdims=True)) / (x.std(1, keepdims=True) + 1e-9) for x in views]
    blocks = (
        np.sum([np.abs(x[i : i + _BLOCK] @ x[: i + _BLOCK].T) for x in views], 0)
        for i in range(0, len(order), _BLOCK)
    )
    strengths = itertools.chain.from_iterable(blocks)
    strongest = (np.argsort(-own[:i])[:most] for i, own in enumerate(strengths))
    return tuple(tuple(sorted(own.tolist())) for own in strongest)


def slots(
    columns: tuple[Column, ...],
    coded: Collection[int],
    order: tuple[int, ...] | None,
    parents: tuple[tuple[int, ...], ...] | None,
) -> list["Slot"]:
    from madgan_jax.nets.autoregressive import Slot

    most = _most_parents(len(columns))
    parents = parents or tuple(tuple(range(j)[-most:]) for j in range(len(columns)))
    return [
        Slot(i, tokens(columns[i], i in coded), parents[j])
        for j, i in enumerate(order or drawing_order(columns, coded))
    ]


def _most_parents(count: int) -> int:
    return max(_FEWEST_PARENTS, _PARENTS // count)


def _is_all_tokens(column: Column, is_coded: bool) -> bool:
    return column.is_discrete and (is_coded or len(column.atoms[0]) <= _MOST_TOKENS)


def tokens(column: Column, is_coded: bool) -> np.ndarray:
    """The missing cell, and the categories or else the spikes."""
    values, ends = column.atoms
    if len(values) and not _is_all_tokens(column, is_coded):
        mass = np.diff(scipy.special.ndtr(ends))[:, 0]
        touches = np.diff(values) < 1.5 * 10.0 ** -(column.decimals or 0)
        beside = np.maximum(np.r_[0, mass[:-1] * touches], np.r_[mass[1:] * touches, 0])
        is_spike = (mass > _MASS) | (mass > np.maximum(2 * beside, _SPIKE))
        is_spike[np.argsort(-mass)[_MOST_SPIKES:]] = False
        ends = ends[is_spike]
    missing = [[-np.inf, column.missing_below]] * (column.missing > 0)
    return np.concatenate([np.reshape(missing, (-1, 2)), ends])
