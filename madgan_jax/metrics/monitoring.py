"""Scores that are cheap enough for every checkpoint: a distance, and a test for mode collapse."""

from typing import Any

import numpy as np

from madgan_jax.metrics.points import sliced_wasserstein

COLLAPSED = 0.15
"""The `diversity` below which a run has collapsed."""

# From the nearest pairs, which show that each generator makes one point, to most of them, which
# show that all make the same.
_SHARES = np.array([0.005, 0.05, 0.15, 0.4])
_EXAMPLES, _MOST_COORDINATES = 128, 4096
_THUMBNAIL, _PATCH, _PATCHES = 8, 4, 32


def standardized(samples: np.ndarray, real: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both sets of rows in the real ones' standard deviations. Constant columns become 0."""
    mean, scale = real.mean(0), np.where(np.ptp(real, 0) > 0, real.std(0), np.inf)
    return (samples - mean) / scale, (real - mean) / scale


def diversity(samples: np.ndarray, real: np.ndarray) -> float:
    """How far apart samples are beside real examples, at the scale where that is least; at most 1.

    Each share of the real pairs is set against twice that share of the samples' pairs. Otherwise
    a few more pairs within one mode, by chance, would look like a collapse.
    """
    from scipy.spatial.distance import pdist  # It is slow to import.

    chosen = np.random.default_rng(0).permutation(real[0].size)[:_MOST_COORDINATES]
    ours, theirs = (pdist(x.reshape(len(x), -1)[:_EXAMPLES, chosen]) for x in (samples, real))
    ours, theirs = np.quantile(ours, 2 * _SHARES), np.quantile(theirs, _SHARES, method="lower")
    return float(np.min(ours[theirs > 0] / theirs[theirs > 0], initial=1))


def log_energy_distance(samples: np.ndarray, real: np.ndarray) -> float:
    """The energy distance of rows with log |x - y| for |x - y|, which weighs all scales alike."""

    def cost(x: np.ndarray, y: np.ndarray) -> float:
        squares = np.square(x).sum(1)[:, None] + np.square(y).sum(1) - 2 * x @ y.T
        return float(np.log(squares.clip(0) + 1e-4).mean() / 2)

    return 2 * cost(samples, real) - cost(samples, samples) - cost(real, real)


def multiscale_distance(samples: np.ndarray, real: np.ndarray) -> float:
    """The mean sliced Wasserstein distance over a pyramid of `[n, *space, channels]`.

    Patches at each level show blur and artefacts (after Karras et al., 2018), and the whole
    thumbnails at the top show lost modes. Each distance is in units of the real set's deviation.
    """
    both, views = np.stack([samples, real], dtype=np.float32), []
    axes, random = range(2, both.ndim - 1), np.random.default_rng(0)
    while long := [axis for axis in axes if both.shape[axis] > _THUMBNAIL]:
        sides = [min(_PATCH, both.shape[axis]) for axis in axes]
        windows = np.lib.stride_tricks.sliding_window_view(both, sides, tuple(axes))  # type: ignore[call-overload]
        corners: Any = (random.integers(windows.shape[axis], size=_PATCHES) for axis in axes)
        patches = windows[:, :, *corners].reshape(2, -1, both.shape[-1], np.prod(sides))
        views.append(patches - patches.mean(-1, keepdims=True))
        for axis in long:
            even = np.arange(0, both.shape[axis] - 1, 2)
            both = (both.take(even, axis) + both.take(even + 1, axis)) / 2
    distances = [sliced_wasserstein(a, b, 64) / (b.std(0).mean() + 1e-6) for a, b in [*views, both]]
    return float(np.mean(distances))
