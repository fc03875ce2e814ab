"""The built-in point sets: mixtures of Gaussians with equal weights."""

import dataclasses
import itertools

import numpy as np


@dataclasses.dataclass(frozen=True)
class Mixture:
    """Round Gaussians at `centres`, `[modes, columns]`, with one standard deviation each."""

    centres: np.ndarray
    deviations: np.ndarray
    training_size: int

    def sample(self, n: int, seed: int) -> np.ndarray:
        """`n` points. Seed 0 gives the training set."""
        # The legacy generator's stream is frozen, so the training set outlives NumPy's releases.
        random = np.random.RandomState(seed)
        modes = random.randint(len(self.centres), size=n)
        noise = random.standard_normal((n, self.centres.shape[1]))
        # Rounding hides last-bit differences between maths libraries from the fingerprint.
        return (self.centres[modes] + self.deviations[modes, None] * noise).round(6)


_ANGLES = np.arange(8) * np.pi / 4

MIXTURES = {
    "gmm1d": Mixture(
        np.array([[10.0], [20], [60], [80], [110]]), np.array([3.0, 3, 2, 2, 1]), 200_000
    ),
    "ring": Mixture(np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], 1), np.full(8, 0.01), 100_000),
    "grid": Mixture(
        np.array(list(itertools.product([-4.0, -2, 0, 2, 4], repeat=2))), np.full(25, 0.05), 100_000
    ),
}
