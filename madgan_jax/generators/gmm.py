"""A Gaussian mixture model (GMM) with as few components as some points need.

The points are cut into many small cells, which finds rare modes. Cells are then merged as far as
the Bayesian information criterion favours, and EM finishes the fit.
"""

import warnings
from typing import NamedTuple

import numpy as np

from madgan_jax.settings import FEWEST_ROWS

_CELLS_PER_GAUSSIAN = 4
_EM_STEPS = 20


class GMM(NamedTuple):
    """`weights` `[k]`, `centres` `[k, d]`, and `axes` `[k, d, d]`: roots of the covariances."""

    weights: np.ndarray
    centres: np.ndarray
    axes: np.ndarray

    @classmethod
    def of(cls, weights: np.ndarray, centres: np.ndarray, covariances: np.ndarray) -> "GMM":
        """With the heaviest component first."""
        order = np.argsort(-weights, kind="stable")
        # The symmetric root keeps each generator's own coordinates closest to the data's columns.
        variances, vectors = np.linalg.eigh(covariances[order])
        axes = vectors * np.sqrt(variances.clip(1e-12))[:, None] @ vectors.swapaxes(1, 2)
        return cls(weights[order] / weights.sum(), centres[order], axes)

    @property
    def heights(self) -> np.ndarray:
        """The log density of each weighted Gaussian at its centre, up to a constant."""
        return np.log(self.weights + 1e-300) - np.linalg.slogdet(self.axes)[1]


def fit(points: np.ndarray, most: int, seed: int = 0) -> GMM:
    """At most `most` Gaussians for `[n, d]` points of about unit variance, the heaviest first."""
    from sklearn.cluster import kmeans_plusplus
    from sklearn.metrics import pairwise_distances_argmin

    count = max(1, min(_CELLS_PER_GAUSSIAN * max(most, 16), len(points) // 8))
    # With more trials, each seed would go where most points are, and not to rare modes.
    seeds, _ = kmeans_plusplus(points, count, random_state=seed % 2**32, n_local_trials=1)
    cells = pairwise_distances_argmin(points, seeds)
    lifted = np.hstack([points, np.ones((len(points), 1))])
    moments = np.stack([lifted[cells == i].T @ lifted[cells == i] for i in np.unique(cells)])
    # One imagined point in each Gaussian, as far out as points lie in their cells, keeps it whole.
    prior = np.diag(np.diag(_scatter(moments).sum(0)).clip(0) / len(points) + 1e-10)
    moments = _merged(moments, most, prior)
    if len(moments) > 1:
        responsibilities = _em(points, moments, prior).T
        fewest = min(FEWEST_ROWS - 0.5, responsibilities.sum(1).max())
        moments = np.stack([lifted.T * r @ lifted for r in responsibilities if r.sum() >= fewest])
    return _from_moments(moments, prior)


def _em(points: np.ndarray, moments: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The responsibilities, `[n, k]`, after EM from the groups with these moments."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    # In units of the prior, its floor under the covariances is one number for all columns.
    units, counts = np.sqrt(np.diag(prior)), moments[:, -1, -1]
    precisions = np.linalg.inv(_covariances(moments, prior) / np.outer(units, units))
    mixture = GaussianMixture(
        len(moments),
        tol=0,
        reg_covar=len(moments) / len(points),
        max_iter=_EM_STEPS,
        weights_init=counts / counts.sum(),
        means_init=moments[:, :-1, -1] / counts[:, None] / units,
        precisions_init=(precisions + precisions.swapaxes(1, 2)) / 2,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return mixture.fit(points / units).predict_proba(points / units)


def _scatter(moments: np.ndarray) -> np.ndarray:
    """`moments` are sums of `[x, 1] [x, 1]^T`, so those of two groups add."""
    sums = moments[..., :-1, -1:]
    return moments[..., :-1, :-1] - sums * sums.swapaxes(-1, -2) / moments[..., -1:, -1:]


def _covariances(moments: np.ndarray, prior: np.ndarray) -> np.ndarray:
    return (_scatter(moments) + prior) / moments[..., -1:, -1:]


def _merged(moments: np.ndarray, most: int, prior: np.ndarray) -> np.ndarray:
    """Merge the cheapest pair of groups again and again, and keep the best stage."""
    columns = len(prior)
    worth = np.log(moments[:, -1, -1].sum()) * (columns + 1) * (columns + 2) / 4  # by the BIC

    def likelihood(moments: np.ndarray) -> np.ndarray:
        n = moments[..., -1, -1]
        return n * (np.log(n) - np.linalg.slogdet(_covariances(moments, prior))[1] / 2)

    def costs_with(i: int) -> np.ndarray:
        row = np.full(len(moments), np.inf)
        others = np.flatnonzero(alive & (np.arange(len(moments)) != i))
        row[others] = own[i] + own[others] - likelihood(moments[i] + moments[others])
        return row

    moments, own, alive = moments.copy(), likelihood(moments), np.ones(len(moments), bool)
    costs = np.stack([costs_with(i) for i in range(len(moments))])
    best, best_score, cheapest = moments, -np.inf, costs.min(1)
    # A merge that loses can lead to others that win, so all are tried.
    for count in range(len(moments), 0, -1):
        if count <= most and (score := own[alive].sum() - worth * count) > best_score:
            best, best_score = moments[alive], score
        if count > 1:
            j = costs[i := int(cheapest.argmin())].argmin()
            stale = alive & (np.minimum(costs[i], costs[j]) == cheapest)
            moments[i] += moments[j]
            own[i], alive[j] = likelihood(moments[i]), False
            costs[j] = costs[:, j] = np.inf
            costs[i] = costs[:, i] = costs_with(i)
            cheapest = np.minimum(cheapest, costs[i])
            cheapest[stale] = costs[stale].min(1)
    return best


def _from_moments(moments: np.ndarray, prior: np.ndarray) -> GMM:
    counts = moments[:, -1, -1]
    return GMM.of(counts, moments[:, :-1, -1] / counts[:, None], _covariances(moments, prior))
