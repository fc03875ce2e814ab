"""Whether samples can be told from real rows, where they differ, and whether they are copies.

Rows are floats with NaN for a missing cell. `coded` lists the columns whose values are categories.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from madgan_jax.metrics.neighbours import nearest

RARE = 0.01
_BINS, _PAIR_BINS, _MOST_LEVELS = 20, 6, 255
_MOST_AXES = 2048  # of all categories together


def two_sample_accuracy(samples: np.ndarray, rows: np.ndarray, coded: Sequence[int] = ()) -> float:
    """How often gradient boosting names the set of a row that it was not fitted on. Best at 0.5."""
    from sklearn.model_selection import StratifiedKFold, cross_val_score  # It is slow to import.

    both, is_real = _pooled(samples, rows)
    folds = StratifiedKFold(min(5, len(both) // 2), shuffle=True, random_state=0)
    with one_thread():
        return float(cross_val_score(booster(both, coded), both, is_real, cv=folds).mean())


def giveaways(samples: np.ndarray, rows: np.ndarray, coded: Sequence[int] = ()) -> np.ndarray:
    """For each column, the accuracy that such a classifier loses when that column is shuffled."""
    from sklearn.inspection import permutation_importance

    both, is_real = _pooled(samples, rows)
    with one_thread():
        model, test = booster(both, coded).fit(both[::2], is_real[::2]), (both[1::2], is_real[1::2])
        found = permutation_importance(model, *test, n_repeats=2, random_state=0)
    return found.importances_mean


def booster(rows: np.ndarray, coded: Sequence[int]) -> Any:
    """The classifier of these scores, for rows like these."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    few = [i for i in coded if len(np.unique(rows[:, i])) < _MOST_LEVELS]
    return HistGradientBoostingClassifier(categorical_features=few or None, random_state=0)


def one_thread() -> Any:
    """Boosting's threads spin as they wait for each other: for minutes, if the cores are busy."""
    import sklearn.ensemble  # noqa: F401 (Only a library that is loaded can be limited.)
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, "openmp")


def copy_scores(
    samples: np.ndarray, rows: np.ndarray, coded: Sequence[int] = ()
) -> dict[str, float]:
    """How near `samples` come to the training `rows`, in standardised columns.

    Returns:
        "copied", the share of samples that equal a row; and "too_near", the share that are less
        than half as far from their nearest row as that row is from the next one.
    """
    rows, samples = _points(coded, rows, samples)
    return nearest(samples, rows).scores


def nearer_to_training(
    samples: np.ndarray, trained: np.ndarray, held_out: np.ndarray, coded: Sequence[int] = ()
) -> float:
    """The share of samples nearer to a training row than to one of as many others. Best at 0.5."""
    from sklearn.metrics import pairwise_distances_argmin

    count = min(len(trained), len(held_out))
    *sets, own = _points(coded, trained[:count], held_out[:count], samples)
    a, b = (np.linalg.norm(own - x[pairwise_distances_argmin(own, x)], axis=1) for x in sets)
    return float(np.where(np.isclose(a, b, 1e-9, 0), 0.5, a < b).mean())


def rare_ratios(
    samples: np.ndarray, rows: np.ndarray, coded: Sequence[int]
) -> dict[tuple[int, float], float]:
    """By column and value, for each category under 1% of rows: its share of samples over that."""
    return {
        (i, value): float((samples[:, i] == value).mean() * len(rows) / count)
        for i in coded
        for value, count in zip(*np.unique(rows[:, i], return_counts=True), strict=True)
        if count < RARE * len(rows) and not np.isnan(value)
    }


def rare_kept(samples: np.ndarray, rows: np.ndarray, coded: Sequence[int]) -> float | None:
    """The share of those categories that get from half to double their share, if there are any."""
    ratios = np.array(list(rare_ratios(samples, rows, coded).values()))
    return float(((ratios > 0.4999) & (ratios < 2.0001)).mean()) if len(ratios) else None


def column_distances(samples: np.ndarray, rows: np.ndarray, coded: Sequence[int]) -> np.ndarray:
    """For each column, the total variation between two histograms: from 0 for alike, to 1."""
    cells = (binned(samples[:, i], rows[:, i], i in coded, _BINS) for i in range(rows.shape[1]))
    return np.array([_total_variation(*both) for both in cells])


def pair_distances(
    samples: np.ndarray, rows: np.ndarray, coded: Sequence[int], columns: Sequence[int]
) -> dict[tuple[int, int], float]:
    """The same for each pair of `columns`, on a coarser grid. The worst comes first."""
    cells = {i: binned(samples[:, i], rows[:, i], i in coded, _PAIR_BINS) for i in columns}
    distances = {}
    for a, b in itertools.combinations(columns, 2):
        joint = (x * (_PAIR_BINS + 1) + y for x, y in zip(cells[a], cells[b], strict=True))
        distances[a, b] = _total_variation(*joint)
    return dict(sorted(distances.items(), key=lambda item: -item[1]))


def binned(samples: np.ndarray, real: np.ndarray, is_coded: bool, bins: int) -> list[np.ndarray]:
    """Each cell's bin: a quantile of the real ones, or a common category; `bins` if missing."""
    present = real[~np.isnan(real)] if not np.isnan(real).all() else np.zeros(1)
    if is_coded:
        values, counts = np.unique(present, return_counts=True)
        common = np.sort(values[np.argsort(-counts, kind="stable")[: bins - 1]])
        found = [
            np.where(np.isin(x, common), common.searchsorted(x), len(common))
            for x in (samples, real)
        ]
    else:
        edges = np.unique(np.quantile(present, np.arange(1, bins) / bins, method="lower"))
        found = [edges.searchsorted(x) for x in (samples, real)]
    return [np.where(np.isnan(x), bins, own) for x, own in zip((samples, real), found, strict=True)]


def _total_variation(a: np.ndarray, b: np.ndarray) -> float:
    size = max(a.max(), b.max()) + 1
    shares = [np.bincount(x, minlength=size) / len(x) for x in (a, b)]
    return float(np.abs(shares[0] - shares[1]).sum() / 2)


def _pooled(samples: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count = min(len(samples), len(rows))
    both = np.concatenate([samples[:count], rows[:count]])
    both[:, np.isnan(both).all(0)] = 0
    return both, np.arange(2 * count) >= count


def _points(coded: Sequence[int], *sets: np.ndarray) -> list[np.ndarray]:
    """In the first set's deviations. Two categories, or a cell and a missing one, lie 1 apart."""
    every, parts = np.concatenate(sets), []
    for i, column in enumerate(every.T):
        is_missing = np.isnan(column)
        if i in coded:
            _, codes = np.unique(column, return_inverse=True)
            # Past so many, categories share an axis and differ in how far out they lie.
            laps, axes = np.divmod(codes, min(64, max(1, _MOST_AXES // len(coded))))
            parts.append(np.eye(axes.max() + 1)[axes] * (1 + laps[:, None]) / np.sqrt(2))
            continue
        own = column[: len(sets[0])][~is_missing[: len(sets[0])]]
        origin, scale = (own.mean(), own.std()) if len(own) and np.ptp(own) else (0, 1)
        parts.append(np.nan_to_num((column - origin) / scale)[:, None])
        parts += [is_missing[:, None]] * bool(is_missing.any())
    return np.split(np.hstack(parts), np.cumsum([len(x) for x in sets[:-1]]))
