"""How one column of a table is shown to the networks, and how their output is brought back."""

import dataclasses
import functools

import numpy as np
import scipy  # Its submodules load on first use, and sampling needs none.

from madgan_jax.data.schema import Field
from madgan_jax.kinds.tables import knots
from madgan_jax.settings import FEWEST_ROWS

# A value with this share is a spike, if it has more than twice the rows of the next possible ones.
_SPIKE, _FEWEST_IN_A_SPIKE = 0.005, 20
_TAIL, _ENDS = 1e-9, [(0, 1), (-1, -2)]
# A column has separate modes if a stretch of it is this much thinner than one on either side.
_VALLEY = 4.0
_FEWEST_IN_A_STRETCH = 24
_MOST_DECIMALS = 6


@dataclasses.dataclass(frozen=True)
class Column:
    """A rising map, linear between knots, from `values` in the data to the networks' `scores`.

    A value that is given twice owns all scores between its two.

    Attributes:
        values: The knots in the data's own units.
        scores: The knots in the networks'.
        bounds: What samples stay within, where there is a bound.
        decimals: What samples are rounded to, if the data is.
        missing: The share of missing cells, which are NaN and own the lowest scores.
    """

    values: tuple[float, ...]
    scores: tuple[float, ...]
    bounds: tuple[float | None, float | None]
    decimals: int | None
    missing: float = 0.0

    @classmethod
    def of(
        cls,
        column: np.ndarray,
        standardize: bool = True,
        *,
        field: Field = Field(),  # noqa: B008 (frozen)
        ranked: bool = False,
        spacing: float = 0.15,
    ) -> "Column":
        """Measure a column.

        Its values become normal scores, which takes skew, tails, bounds and ties out of the
        networks' way. Unless it must be `ranked`, a column with separate modes is only scaled,
        since scores would close the gaps between them. That takes it to have no spike, which a
        generator could not hit, and no outliers. `spacing` is that of the knots, in scores.
        """
        present = column[~np.isnan(column)]
        missing = 1 - len(present) / len(column)
        distinct, counts = np.unique(present if len(present) else [0.0], return_counts=True)
        decimals = _decimals(distinct)
        step = 0.0 if decimals is None else 10.0**-decimals
        if not standardize:
            low = float(distinct[0])
            bounds = (low, low) if len(distinct) == 1 else (0.0 if low >= 0 else None, None)
            return cls((0.0, 1.0), (0.0, 1.0), bounds, decimals)
        if field.labels or len(distinct) == 1:
            # A constant becomes noise to the networks: a spike would be too easy to tell.
            values, shares = knots.atoms(distinct, counts)
        else:
            values, shares = knots.quantiles(distinct, counts, step, spacing, field.is_discrete)
        ends = float(values[0]), float(values[-1])
        is_plain = not (ranked or missing or field.is_discrete or ends[0] == ends[1])
        is_plain &= int(counts.min()) < FEWEST_ROWS  # Otherwise all its values may be codes.
        if is_plain and _is_for_scaling(distinct, counts, step):
            scores = (np.array(ends) - present.mean()) / present.std()
            return cls(ends, tuple(scores.tolist()), ends, decimals)
        # An atom at either end owns the whole tail. Rows past another knot there are few.
        margins = [_TAIL if values[i] == values[j] else 0.5 / len(column) for i, j in _ENDS]
        shares = (missing + (1 - missing) * shares).clip(margins[0], 1 - margins[1])
        shares[0] += margins[0] * (missing > 0 and values[0] < values[1])
        scores = np.maximum.accumulate(scipy.special.ndtri(shares).round(7))
        return cls(tuple(values.tolist()), tuple(scores.tolist()), ends, decimals, missing)

    def pack(self, column: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Scores for values. `noise`, uniform on [0, 1), spreads equal values over their scores."""
        values, scores = self._arrays
        if self.is_linear:
            step = 0.0 if self.decimals is None else 10.0**-self.decimals
            return np.nan_to_num(_line(column + step * (noise - 0.5), values, scores))
        column = column.clip(values[0], values[-1])
        packed = np.interp(column, values, scores)
        first, after = np.searchsorted(values, column), np.searchsorted(values, column, "right")
        tied = after - first > 1
        below, above = (
            scipy.special.ndtr(scores[first[tied]]),
            scipy.special.ndtr(scores[after[tied] - 1]),
        )
        packed[tied] = scipy.special.ndtri(below + noise[tied] * (above - below))
        # A run that met no missing cell takes one for a middling value.
        is_missing = np.isnan(column)
        shares = self.missing * (0.001 + 0.998 * noise[is_missing]) if self.missing else 0.5
        packed[is_missing] = scipy.special.ndtri(shares)
        return packed

    def restore(self, packed: np.ndarray) -> np.ndarray:
        """Values for scores."""
        values, scores = self._arrays
        low = -np.inf if self.bounds[0] is None else self.bounds[0]
        high = np.inf if self.bounds[1] is None else self.bounds[1]
        column = (_line if self.is_linear else np.interp)(packed, scores, values)
        if self.decimals is not None:
            column = column.round(self.decimals)
        if self.is_linear:
            # Mirrored at the bounds, since clipping would pile samples up on them.
            column = 2 * column.clip(low, high) - column
        if self.missing:
            column[packed < self.missing_below] = np.nan
        return self.rounded(column.clip(low, high))

    def rounded(self, column: np.ndarray) -> np.ndarray:
        # The sum turns -0.0 into 0.0.
        return (column if self.decimals is None else column.round(self.decimals)) + 0.0

    @functools.cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.values), np.array(self.scores)

    @functools.cached_property
    def atoms(self) -> tuple[np.ndarray, np.ndarray]:
        """The values that come back exactly, and the scores that each owns: `[atoms, 2]`."""
        values, scores = self._arrays
        distinct, first, counts = np.unique(values, return_index=True, return_counts=True)
        ends = np.stack([scores[first], scores[first + counts - 1]], 1)
        is_atom = ends[:, 0] < ends[:, 1]
        return distinct[is_atom], ends[is_atom]

    @functools.cached_property
    def is_discrete(self) -> bool:
        """Whether it has no values but its atoms."""
        return np.diff(scipy.special.ndtr(self.atoms[1])).sum() + self.missing > 1 - 1e-5

    @property
    def missing_below(self) -> float:
        """The score under which a cell is missing."""
        return float(scipy.special.ndtri(self.missing))

    @property
    def is_linear(self) -> bool:
        return len(self.values) == 2 and self.values[0] < self.values[1] and not self.missing


def _line(x: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    return ys[0] + (x - xs[0]) * ((ys[1] - ys[0]) / (xs[1] - xs[0]))


def _stretches(counts: np.ndarray, spacing: float, fewest: int) -> np.ndarray:
    """Indices of distinct values, `spacing` apart in normal scores and `fewest` rows apart."""
    ranks = np.cumsum(counts)
    wanted = scipy.special.ndtr(np.arange(-6, 6, spacing)) * ranks[-1]
    kept = [0]
    for index in np.unique(np.searchsorted(ranks, wanted)):
        if min(ranks[index] - ranks[kept[-1]], ranks[-1] - ranks[index]) >= fewest:
            kept.append(index)
    return np.array([*kept, len(counts) - 1])


def _has_valley(distinct: np.ndarray, counts: np.ndarray) -> bool:
    ends = _stretches(counts, 0.02, _FEWEST_IN_A_STRETCH)
    density = np.diff(np.cumsum(counts)[ends]) / np.diff(distinct[ends])
    left, right = np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1]
    return bool((np.minimum(left, right) > _VALLEY * density).any())


def _has_spike(distinct: np.ndarray, counts: np.ndarray, step: float) -> bool:
    touches = np.diff(distinct) < 1.5 * step
    beside = np.maximum(np.r_[0, counts[:-1] * touches], np.r_[counts[1:] * touches, 0])
    least = max(_SPIKE * counts.sum(), min(_FEWEST_IN_A_SPIKE, 0.05 * counts.sum()), 1)
    return bool((counts > np.maximum(2 * beside, least)).any())


def _is_for_scaling(distinct: np.ndarray, counts: np.ndarray, step: float) -> bool:
    is_awkward = _has_spike(distinct, counts, step) or knots.has_outliers(distinct)
    return _has_valley(distinct, counts) and not is_awkward


def _decimals(distinct: np.ndarray) -> int | None:
    """How many the values have, in float32 if that holds them all."""
    with np.errstate(over="ignore"):
        dtype = np.float32 if (distinct.astype(np.float32) == distinct).all() else np.float64
        places = range(_MOST_DECIMALS + 1)
        return next(
            (n for n in places if (distinct.round(n).astype(dtype) == distinct).all()), None
        )
