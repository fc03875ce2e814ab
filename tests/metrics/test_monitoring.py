"""The scores that are logged with each checkpoint."""

import numpy as np
import pytest
from scipy import ndimage

from madgan_jax.data.mixtures import MIXTURES
from madgan_jax.metrics import monitoring
from madgan_jax.metrics.monitoring import COLLAPSED


def test_what_counts_as_a_collapse():
    chance, n = np.random.default_rng(0), 128

    def draw(examples):
        return examples[chance.integers(len(examples), size=n)]

    def diversity(samples, real):
        both = monitoring.standardized(samples, real) if real.ndim == 2 else (samples, real)
        return monitoring.diversity(*both)

    ring, grid = (MIXTURES[name].sample(5000, 0) for name in ("ring", "grid"))
    images = chance.integers(256, size=(500, 8, 8, 3), dtype=np.uint8)
    table = np.stack([chance.normal(0, 1e9, 500), chance.integers(2, size=500), [0.1] * 500], 1)
    for real in (ring, grid, images, table, images[:1], images[:3], table[:150], table[:, 1:]):
        assert min(diversity(draw(real), draw(real)) for _ in range(10)) > 0.5
    for samples, real in [
        (ring[ring[:, 0] > 0.9], ring),
        (ring[abs(ring[:, 0]) > 0.9], ring),
        (grid[grid[:, 0] > 3], grid),
        (images[:16], images),
        (images[:1], images[:3]),
        (images[0] * 0.9 + images * 0.1, images),
    ]:
        assert diversity(draw(samples), draw(real)) < COLLAPSED


def test_the_score_of_rows_sees_lost_blurred_and_narrowed_modes():
    ring, random = MIXTURES["ring"], np.random.default_rng(0)
    real, fresh, many = ring.sample(1024, 1), ring.sample(1024, 2), ring.sample(4096, 3)

    def score(samples):
        return monitoring.log_energy_distance(*monitoring.standardized(samples[:1024], real))

    assert score(real) == pytest.approx(0, abs=1e-9)
    blurred, narrowed = fresh + random.normal(0, 0.03, fresh.shape), np.tile(ring.centres, (128, 1))
    assert min(map(score, [many[many[:, 0] < 0.9], blurred, narrowed])) > 3 * score(fresh) > 0


@pytest.mark.parametrize("shape", [(24, 17, 3), (50, 2), (10, 10, 10, 1)])
def test_the_score_of_grids_sees_blur_noise_and_collapse(shape):
    random, space = np.random.default_rng(0), [0, *[1] * (len(shape) - 1), 0]
    real, fresh = (ndimage.gaussian_filter(random.normal(size=(256, *shape)), space) for _ in "ab")
    worse = [
        ndimage.gaussian_filter(fresh, space),
        fresh + fresh.std() * random.normal(size=fresh.shape),
        fresh[:2].repeat(128, 0),
    ]
    floor = monitoring.multiscale_distance(fresh, real)
    assert min(monitoring.multiscale_distance(x, real) for x in worse) > 2 * floor > 0
