"""The formulas that compare two sets of features. Pairs are taken a block of rows at a time."""

from collections.abc import Iterator

import numpy as np

NEIGHBOURS, COVERING = 3, 5
"""The k of precision and recall, and that of coverage."""

_ROWS = 512


def frechet_distance(
    mean: np.ndarray, covariance: np.ndarray, other_mean: np.ndarray, other_covariance: np.ndarray
) -> float:
    """FID (Heusel et al., 2017): |m - m'|^2 + tr(C + C' - 2 sqrt(C C')).

    With C = R R^T, the trace of that root is the sum of the singular values of R^T R'. They are
    real even when there are fewer examples than features, where a matrix square root is not.
    """
    root, other_root = _root(covariance), _root(other_covariance)
    shared = np.linalg.svd(root.T @ other_root, compute_uv=False).sum()
    spread = np.trace(covariance) + np.trace(other_covariance) - 2 * shared
    return float(np.square(mean - other_mean).sum() + max(spread, 0))


def kernel_distance(features: np.ndarray, others: np.ndarray) -> float:
    """KID (Binkowski et al., 2018): the unbiased squared MMD under the kernel (x.y / d + 1)^3.

    It takes all pairs, which is the value that the usual mean over random subsets converges to.
    """
    x, y = np.asarray(features, np.float64), np.asarray(others, np.float64)

    def total(products: np.ndarray) -> float:
        base = products / x.shape[1] + 1
        return float(np.vdot(base * base, base))

    def between(a: np.ndarray, b: np.ndarray) -> float:
        return sum(total(rows @ b.T) for rows in _row_blocks(a))

    def within(a: np.ndarray) -> float:
        return (between(a, a) - total(_squares(a))) / (len(a) * (len(a) - 1))

    return within(x) + within(y) - 2 * between(x, y) / (len(x) * len(y))


def precision_recall(generated: np.ndarray, real: np.ndarray) -> tuple[float, float]:
    """The share of each set that lies on the other's manifold (Kynkaanniemi et al., 2019).

    A manifold is a ball around each example that reaches its third nearest neighbour.
    """
    x, y = np.asarray(generated, np.float64), np.asarray(real, np.float64)
    generated_radii, real_radii = _radii(x), _radii(y)
    precise, recalled = 0, np.zeros(len(y), bool)
    for distances, radii in zip(_distances(x, y), _row_blocks(generated_radii), strict=True):
        precise += int((distances <= real_radii).any(1).sum())
        recalled |= (distances <= radii[:, None]).any(0)
    return precise / len(x), float(recalled.mean())


def coverage(generated: np.ndarray, real: np.ndarray) -> float:
    """The share of real examples with a sample among their five nearest (Naeem et al., 2020).

    Unlike recall, it gains nothing from stray samples with wide balls.
    """
    x, y = np.asarray(generated, np.float64), np.asarray(real, np.float64)
    nearest = np.concatenate([distances.min(1) for distances in _distances(y, x)])
    return float(np.mean(nearest <= _radii(y, COVERING)))


def _root(covariance: np.ndarray) -> np.ndarray:
    """Without the eigenvalues that are only rounding, whose roots would be far above it."""
    values, vectors = np.linalg.eigh(covariance)
    kept = values > max(values[-1], 0) * len(values) * np.finfo(np.float64).eps
    return vectors[:, kept] * np.sqrt(values[kept])


def _radii(x: np.ndarray, k: int = NEIGHBOURS) -> np.ndarray:
    """Squared. The margin covers the rounding of `_distances`, so that copies find each other."""
    nearest = [np.partition(d, k)[:, k].copy() for d in _distances(x, x)]
    return np.concatenate(nearest) + 1e-12 * _squares(x)


def _distances(x: np.ndarray, y: np.ndarray) -> Iterator[np.ndarray]:
    """Squared, from some rows of `x` at a time to all of `y`."""
    squares = _squares(y)
    for rows in _row_blocks(x):
        yield _squares(rows)[:, None] + squares - 2 * rows @ y.T


def _squares(x: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", x, x)


def _row_blocks(x: np.ndarray) -> Iterator[np.ndarray]:
    return (x[start : start + _ROWS] for start in range(0, len(x), _ROWS))
