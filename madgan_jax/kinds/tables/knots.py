"""A column's quantile function, from no number that fewer than five of its rows hold.

A knot is a value that so many rows share, an atom, or else the mean of so many rows.
"""

import itertools

import numpy as np
import scipy  # Its submodules load on first use, and sampling needs none.

from madgan_jax.settings import FEWEST_ROWS

_MOST_ATOMS = 512
# Where atoms hold all rows but this share, samples take no other value.
_STRAYS = 0.005
# A gap is left empty if it is this many times as wide as the bulk, or as its neighbours together.
_GAP, _NEIGHBOURS = 5, 12


def quantiles(
    distinct: np.ndarray, counts: np.ndarray, step: float, spacing: float, coded: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Rising values, and the share of rows below each. An atom comes twice, as does a gap's share.

    Args:
        distinct: The column's values.
        counts: How many rows hold each.
        step: What they are multiples of, or 0.
        spacing: Between knots, in normal scores.
        coded: Whether values between the atoms mean nothing.
    """
    is_atom = counts >= FEWEST_ROWS
    is_atom[np.argsort(-counts, kind="stable")[_MOST_ATOMS:]] = False
    if is_atom.any() and (coded or counts[~is_atom].sum() <= _STRAYS * counts.sum()):
        return atoms(distinct[is_atom], counts[is_atom])
    parts = np.r_[0, np.cumsum(_gaps(distinct, step))]
    kept = np.bincount(parts, counts)[parts] >= FEWEST_ROWS  # The others are outliers.
    if not kept.any():
        kept[:], parts[:] = True, 0
    distinct, counts, is_atom, parts = (x[kept] for x in (distinct, counts, is_atom, parts))

    wanted = scipy.special.ndtr(np.arange(-6, 6, spacing)) * counts.sum()
    starts = np.flatnonzero(is_atom[1:] | is_atom[:-1] | (np.diff(parts) > 0)) + 1
    knots: list[tuple[float, float]] = []
    below = 0
    for start, stop in itertools.pairwise([0, *starts, len(distinct)]):
        rows = distinct[start:stop].repeat(counts[start:stop])
        if is_atom[start]:
            knots += [(float(rows[0]), rank) for rank in (below, below + len(rows))]
        else:
            # The atoms that this run of rarer values lies between, with no gap.
            left = distinct[start - 1] if start and parts[start - 1] == parts[start] else None
            right = distinct[stop] if stop < len(parts) and parts[stop] == parts[start] else None
            own = _run(rows, left, right, wanted - below, step)
            if not own:
                continue
            knots += [(value, below + rank) for value, rank in own]
        below += len(rows)
    values, ranks = np.array(knots).T
    return np.maximum.accumulate(values), ranks / below


def atoms(distinct: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same for a column that takes no other values than these."""
    above = np.cumsum(counts)
    return distinct.repeat(2), np.stack([above - counts, above], 1).ravel() / above[-1]


def has_outliers(distinct: np.ndarray) -> bool:
    """Whether some values lie so far out that scaling would squeeze the rest into a point."""
    return bool((np.diff(distinct) > _GAP * _bulk(distinct)).any())


def _bulk(distinct: np.ndarray) -> float:
    cut = min(max(FEWEST_ROWS, len(distinct) // 200), (len(distinct) - 1) // 4)
    return distinct[-1 - cut] - distinct[cut]


def _gaps(distinct: np.ndarray, step: float) -> np.ndarray:
    widths, padded = np.diff(distinct), np.pad(distinct, _NEIGHBOURS, "edge")
    around = padded[2 * _NEIGHBOURS + 1 :] - padded[: -2 * _NEIGHBOURS - 1] - widths
    return widths > _GAP * np.minimum(around, _bulk(distinct)).clip(step)


def _run(
    rows: np.ndarray, left: float | None, right: float | None, wanted: np.ndarray, step: float
) -> list[tuple[float, float]]:
    """Values and ranks for sorted rows. Too few at an open end have none."""
    count = len(rows)
    if left is None and right is None and count < 2 * FEWEST_ROWS:
        return [(rows.mean() - rows.std() / 3, 0.5), (rows.mean() + rows.std() / 3, count - 0.5)]
    if count < FEWEST_ROWS:
        if left is None or right is None:
            return []
        return [(left + 0.49 * step, 0), (right - 0.49 * step, count)]
    starts = [0]
    for start in wanted[(wanted > 0) & (wanted <= count - 2 * FEWEST_ROWS)].astype(int).tolist():
        if start >= starts[-1] + FEWEST_ROWS:
            starts.append(start)
    if count >= 2 * FEWEST_ROWS:
        starts.append(count - FEWEST_ROWS)
    groups = rows[np.array(starts, int)[:, None] + np.arange(FEWEST_ROWS)]
    means = groups.mean(1)
    # A mean may happen to be one row's value.
    is_held = (abs(groups - means[:, None]) <= 1e-3 * step).any(1) & (groups[:, 0] < groups[:, -1])
    knots = list(zip(means + 0.1 * step * is_held, np.add(starts, FEWEST_ROWS / 2), strict=True))
    knots = [(knots[0][0], 0), *knots[1:]] if left is None else [(left + 0.49 * step, 0), *knots]
    if right is None:
        return [*knots[:-1], (knots[-1][0], count)]
    return [*knots, (right - 0.49 * step, count)]
