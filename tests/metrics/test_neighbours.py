"""Generators that repeat themselves, and samples that repeat the data."""

import numpy as np
import pytest

from madgan_jax.metrics import neighbours

RANDOM = np.random.default_rng(0)
# Four parts, whose widths span a factor of 27.
CENTRES, WIDTHS = 200 * RANDOM.normal(size=(4, 20)), 3.0 ** np.arange(4)


def draw(n, widths=WIDTHS):
    parts = RANDOM.choice(4, n, p=[0.5, 0.3, 0.1, 0.1])
    return CENTRES[parts] + widths[parts, None] * RANDOM.normal(size=(n, 20)), parts


def test_each_generator_is_judged_against_its_own_part():
    real, _ = draw(2048)
    assert list(neighbours.variety(*draw(512), real).values()) == pytest.approx([1.1] * 4, abs=0.15)
    # The widest, narrowed, is still wider than any other.
    narrowed = neighbours.variety(*draw(512, WIDTHS * [1, 0, 1, 0.35]), real)
    assert list(narrowed.values()) == pytest.approx([1.1, 0, 1.1, 0.4], abs=0.15)


def test_too_few_samples_or_distinct_examples_are_not_judged():
    samples, parts = draw(512)
    assert list(neighbours.variety(samples, np.arange(512) // 505, draw(2048)[0])) == [0]
    assert neighbours.variety(samples, parts, draw(10)[0].repeat(100, 0)) == {}


def test_copies_are_traced_to_their_examples():
    (real, _), (fresh, _) = draw(300), draw(20)
    samples = np.concatenate([real[:10], real[10:20] + 0.01, fresh])
    found = neighbours.nearest(samples, np.concatenate([real, real]))
    assert found.example[:20].tolist() == list(range(20))
    assert found.scores == {"copied": 0.25, "too_near": 0.5}


def test_thumbnails_are_means_over_cells():
    grids = RANDOM.integers(256, size=(2, 32, 5, 3), dtype=np.uint8)
    expected = grids.reshape(2, 16, 2, 5, 3).mean(2).reshape(2, -1)
    np.testing.assert_allclose(neighbours.thumbnails(grids), expected)
    np.testing.assert_allclose(neighbours.thumbnails(np.full((1, 37, 21, 1), 255, np.uint8)), 255)
