"""Whether a run's samples have come to be much more alike than its data."""

import numpy as np

EXAMPLES = 128
"""How many samples, and as many examples drawn at random, `diversity` should be given."""

FIRST_STEP = 1000
"""Young generators are all alike too, so they are not judged."""

COLLAPSED = 0.15
"""The `diversity` below which a run has collapsed."""

# From the nearest pairs, which show that each generator makes one point, to most of them, which
# show that all make the same.
_SHARES = np.array([0.005, 0.05, 0.15, 0.4])
_MOST_COORDINATES = 4096


def diversity(samples: np.ndarray, real: np.ndarray) -> float:
    """How far apart samples are beside real examples, at the scale where that is least; at most 1.

    Each share of the real pairs is set against twice that share of the samples' pairs. Otherwise
    a few more pairs within one mode, by chance, would look like a collapse.
    """
    are_rows = real.ndim == 2
    samples, real = (x.reshape(len(x), -1) for x in (samples, real))
    chosen = np.random.default_rng(0).permutation(real.shape[1])[:_MOST_COORDINATES]
    samples, real = (x[:, chosen].astype(np.float64) for x in (samples, real))
    spread = np.where(np.ptp(real, 0) > 0, real.std(0), np.inf) if are_rows else 1
    ours = np.quantile(_distances(samples / spread), 2 * _SHARES)
    theirs = np.quantile(_distances(real / spread), _SHARES, method="lower")
    return float(np.min(ours[theirs > 0] / theirs[theirs > 0], initial=1))


def _distances(points: np.ndarray) -> np.ndarray:
    return np.concatenate([np.linalg.norm(points[:i] - p, axis=1) for i, p in enumerate(points)])
