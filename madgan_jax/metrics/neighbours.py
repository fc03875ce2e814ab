"""Scores from nearest neighbours: a generator that repeats itself, and copies of the data."""

from typing import NamedTuple

import numpy as np

COLLAPSED = 0.5
"""The `variety` below which one generator has collapsed."""

_FEWEST, _MOST = 8, 128  # of one generator's samples
_THUMBNAIL = 16


class Nearest(NamedTuple):
    """For each sample, its nearest example.

    Attributes:
        example: That one's index.
        closeness: The distance to it, over the distance from it to the next distinct example.
    """

    example: np.ndarray
    closeness: np.ndarray

    @property
    def scores(self) -> dict[str, float]:
        """The shares of samples that equal an example, and that are under half as far as that."""
        shares = {"copied": self.closeness == 0, "too_near": self.closeness <= 0.5}
        return {name: float(share.mean()) for name, share in shares.items()}


def nearest(samples: np.ndarray, examples: np.ndarray) -> Nearest:
    """Compare `[n, d]` samples with all `[m, d]` examples."""
    from sklearn.neighbors import NearestNeighbors  # It is slow to import.

    distinct, places = np.unique(examples, return_index=True, axis=0)
    index = NearestNeighbors().fit(distinct)
    found = index.kneighbors(samples, 1, return_distance=False)[:, 0]
    distance = np.linalg.norm(samples - distinct[found], axis=1)
    spacing = index.kneighbors(distinct[found], min(2, len(distinct)))[0][:, -1]
    return Nearest(places[found], distance / np.maximum(spacing, 1e-30))


def variety(samples: np.ndarray, makers: np.ndarray, real: np.ndarray) -> dict[int, float]:
    """How far each generator's `[n, d]` samples lie from each other, against its part of the data.

    That part is as many distinct real examples, matched one to one with the samples at the least
    total distance. The result is the ratio of the median distances to the nearest neighbour within
    each set, which is 1 or a little more for a healthy generator, since matching favours central
    examples. One with too few samples is left out.
    """
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    def spacing(points: np.ndarray) -> float:
        return float(np.median(np.sort(cdist(points, points))[:, 1]))

    real, ratios = np.unique(real, axis=0), {}
    for generator in np.unique(makers).tolist():
        is_own = makers == generator
        # More than its share of the real examples would reach into other generators' parts.
        own = samples[is_own][: min(_MOST, int(is_own.mean() * len(real) / 2))]
        if len(own) >= _FEWEST:
            part = real[linear_sum_assignment(cdist(own, real))[1]]
            ratios[generator] = round(spacing(own) / spacing(part), 3)
    return ratios


def thumbnails(grids: np.ndarray) -> np.ndarray:
    """`[n, *space, channels]` as float32 rows, each axis averaged down to at most 16 cells."""
    for axis, side in enumerate(grids.shape[1:-1], 1):
        edges = np.unique(np.arange(_THUMBNAIL) * side // _THUMBNAIL)
        sizes = np.diff(edges, append=side).astype(np.float32)
        sums = np.add.reduceat(grids, edges, axis, np.float32)
        grids = sums / sizes.reshape(-1, *[1] * (grids.ndim - axis - 1))
    return grids.reshape(len(grids), -1)
