"""How one column of a table is shown to the networks, and how their output is brought back."""

import dataclasses

import numpy as np
import scipy  # Its submodules load on first use, and sampling needs none.

# A value that this share of the rows hold comes back exactly.
_ATOM = 0.005
# One with this share is a spike, if it has more than twice the rows of the next possible values.
_SPIKE = 0.05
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
    """

    values: tuple[float, ...]
    scores: tuple[float, ...]
    bounds: tuple[float | None, float | None]
    decimals: int | None

    @classmethod
    def of(cls, column: np.ndarray, standardize: bool = True) -> "Column":
        """Measure a column.

        Its values become normal scores, which takes skew, tails, bounds and ties out of the
        networks' way. A column with separate modes is only scaled, since that would close the gaps
        between them, unless it also has a spike, which a generator could not hit otherwise.
        """
        ordered = np.sort(column)
        low, high = float(ordered[0]), float(ordered[-1])
        places = range(_MOST_DECIMALS + 1)
        decimals = next((n for n in places if np.array_equal(ordered.round(n), ordered)), None)
        if low == high:
            # Standardised, it is noise to the networks: a spike would be too easy to tell.
            knots = ((low, low), (-6.0, 6.0)) if standardize else ((0.0, 1.0), (0.0, 1.0))
            return cls(*knots, (low, low), decimals)
        if not standardize:
            return cls((0.0, 1.0), (0.0, 1.0), (0.0 if low >= 0 else None, None), decimals)
        distinct, counts = np.unique(ordered, return_counts=True)
        if _has_valley(distinct, counts) and not _has_spike(distinct, counts, decimals):
            scores = (np.array([low, high]) - ordered.mean()) / ordered.std()
            return cls((low, high), tuple(scores.tolist()), (low, high), decimals)
        values, scores = _normal_scores(distinct, counts)
        return cls(tuple(values.tolist()), tuple(scores.tolist()), (low, high), decimals)

    def pack(self, column: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Scores for values. `noise`, uniform on [0, 1), spreads equal values over their scores."""
        values, scores = np.array(self.values), np.array(self.scores)
        if self._is_linear:
            step = 0.0 if self.decimals is None else 10.0**-self.decimals
            return _line(column + step * (noise - 0.5), values, scores)
        packed = np.interp(column, values, scores)
        first, after = np.searchsorted(values, column), np.searchsorted(values, column, "right")
        tied = after - first > 1
        below, above = (
            scipy.special.ndtr(scores[first[tied]]),
            scipy.special.ndtr(scores[after[tied] - 1]),
        )
        packed[tied] = scipy.special.ndtri(below + noise[tied] * (above - below))
        return packed

    def restore(self, packed: np.ndarray) -> np.ndarray:
        """Values for scores."""
        values, scores = np.array(self.values), np.array(self.scores)
        low = -np.inf if self.bounds[0] is None else self.bounds[0]
        high = np.inf if self.bounds[1] is None else self.bounds[1]
        column = (_line if self._is_linear else np.interp)(packed, scores, values)
        if self.decimals is not None:
            column = column.round(self.decimals)
        if self._is_linear:
            # Mirrored at the bounds, since clipping would pile samples up on them.
            column = 2 * column.clip(low, high) - column
            column = column if self.decimals is None else column.round(self.decimals)
        return column.clip(low, high) + 0.0  # That sum turns -0.0 into 0.0.

    @property
    def _is_linear(self) -> bool:
        return len(self.values) == 2 and self.values[0] < self.values[1]


def _line(x: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    return ys[0] + (x - xs[0]) * ((ys[1] - ys[0]) / (xs[1] - xs[0]))


def _knots(counts: np.ndarray, spacing: float, fewest: int) -> np.ndarray:
    """Indices of distinct values, `spacing` apart in normal scores and `fewest` rows apart."""
    ranks = np.cumsum(counts)
    wanted = scipy.special.ndtr(np.arange(-6, 6, spacing)) * ranks[-1]
    kept = [0]
    for index in np.unique(np.searchsorted(ranks, wanted)):
        if min(ranks[index] - ranks[kept[-1]], ranks[-1] - ranks[index]) >= fewest:
            kept.append(index)
    return np.array([*kept, len(counts) - 1])


def _has_valley(distinct: np.ndarray, counts: np.ndarray) -> bool:
    knots = _knots(counts, 0.02, _FEWEST_IN_A_STRETCH)
    density = np.diff(np.cumsum(counts)[knots]) / np.diff(distinct[knots])
    left, right = np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1]
    return bool((np.minimum(left, right) > _VALLEY * density).any())


def _has_spike(distinct: np.ndarray, counts: np.ndarray, decimals: int | None) -> bool:
    step = 0.0 if decimals is None else 10.0**-decimals
    touches = np.diff(distinct) < 1.5 * step
    beside = np.maximum(np.r_[0, counts[:-1] * touches], np.r_[counts[1:] * touches, 0])
    return bool((counts > np.maximum(2 * beside, max(1, _SPIKE * counts.sum()))).any())


def _normal_scores(distinct: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The knots of the column's quantile function."""
    total, above = counts.sum(), np.cumsum(counts)
    is_atom = counts >= max(2, _ATOM * total)
    is_atom |= len(counts) <= min(32, total / 2)
    # An atom's neighbours are knots too, or the gap beside it would be filled.
    is_knot = np.convolve(is_atom, np.ones(3))[1:-1] > 0
    is_knot[_knots(counts, 0.15, 4)] = True
    shares = np.stack([above - counts, above], 1) / total
    shares[~is_atom] = shares[~is_atom].mean(1, keepdims=True)
    kept = np.stack([is_knot, is_atom], 1)
    scores = scipy.special.ndtri(shares.clip(1e-9, 1 - 1e-9)).round(6)
    return distinct.repeat(2).reshape(-1, 2)[kept], scores[kept]
