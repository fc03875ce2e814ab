"""The scores, on samples whose faults are known."""

import numpy as np
import pytest

from madgan_jax.data.mixtures import MIXTURES
from madgan_jax.metrics import points
from madgan_jax.metrics.triples import triple_scores

GRID = MIXTURES["grid"]


def test_histogram_scores_by_hand():
    data = np.repeat([0.05, 0.15], [4, 4])
    scores = points.histogram_scores(np.repeat([0.05, 0.15, 50.05], [1, 3, 4]), data)
    kl = 0.25 * np.log(0.5) + 0.75 * np.log(1.5)
    assert scores == pytest.approx({"chi2": 9 / 4 + 1 / 4, "kl": kl, "off_support": 0.5})
    assert points.histogram_scores(np.array([99.0]), data)["kl"] == np.inf


def test_the_floor_of_the_1d_mixture():
    scores = points.histogram_scores(*(MIXTURES["gmm1d"].sample(65_536, seed) for seed in (1, 2)))
    assert 1_000 < scores["chi2"] < 1_800
    assert 0.008 < scores["kl"] < 0.014


def test_true_samples_have_the_true_quality_and_spread():
    scores = points.mode_scores(GRID.sample(50_000, 1), GRID.centres, 0.05)
    inside = 1 - np.exp(-4.5)
    spread = np.sqrt(1 - 4.5 * np.exp(-4.5) / inside)
    assert scores == pytest.approx(
        {"modes": 25, "high_quality": inside, "spread": spread, "reverse_kl": 0}, abs=0.005
    )


def test_collapse_and_narrow_modes_are_exposed():
    scores = points.mode_scores(np.repeat(GRID.centres[:5] + 0.01, 9, 0), GRID.centres, 0.05)
    assert scores == pytest.approx(
        {"modes": 5, "high_quality": 1, "spread": 0, "reverse_kl": np.log(5)}
    )


def test_sliced_wasserstein_of_a_shift():
    x = np.random.default_rng(0).normal(size=(50, 1))
    assert points.sliced_wasserstein(x[::-1] + 3, x) == pytest.approx(3)


def test_triples_by_hand():
    sure, unsure = np.eye(2), np.array([0.6, 0.4])
    probabilities = np.array(
        [sure[[0, 0, 1]], sure[[0, 0, 1]], [unsure, sure[1], sure[1]], sure[[0, 1, 1]]]
    )
    scores = triple_scores(probabilities, np.array([0.5, 0.5]))
    assert scores == pytest.approx({"modes": 2, "kl": np.log(4), "sure": 0.75})
