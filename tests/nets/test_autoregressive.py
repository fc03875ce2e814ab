"""The autoregressive generator draws from the very density that it reports."""

import jax
import numpy as np
import pytest
from scipy import stats

from madgan_jax.core.likelihood import Observed, Within
from madgan_jax.nets.autoregressive import Slot, autoregressive_generator

# Column 1 has three categories. Column 0 follows it, and has a spike amid its other values.
SLOTS = [
    Slot(1, np.array([[-7, -0.5], [-0.5, 1], [1, 7]]), ()),
    Slot(0, np.array([[0, 0.5]]), (0,)),
]
NET, KEY = autoregressive_generator(SLOTS, 1000, 8), jax.random.key(0)
Z = np.random.default_rng(0).normal(size=(40_000, 4)).astype(np.float32)
START = jax.jit(NET.init)(KEY, Z)
RANDOM = np.random.default_rng(1)
MOVED = jax.tree.map(lambda p: p + RANDOM.normal(0, 0.15, p.shape).astype(np.float32), START)


@jax.jit
def call(variables, given):
    return NET.apply(variables, KEY, given, train=False)[0]


def test_it_starts_at_independent_normal_scores():
    samples = np.asarray(call(START, Z))
    assert max(stats.kstest(column, "norm").statistic for column in samples.T) < 0.015
    assert abs(np.corrcoef(samples.T)[0, 1]) < 0.02


def test_the_likelihood_integrates_to_the_shares_of_samples():
    axis = np.arange(-5, 5, 0.02) + 0.01
    grid = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2).astype(np.float32)
    mass = np.exp(call(MOVED, Observed(grid))) * 0.02**2
    edges = [[-9, -1, 0, 0.2, 0.5, 1, 9], [-9, -1, -0.5, 1, 9]]
    expected = np.histogram2d(*grid.T, edges, weights=mass)[0]
    found = np.histogram2d(*np.asarray(call(MOVED, Z)).T, edges)[0] / len(Z)
    assert expected.sum() == pytest.approx(1, abs=0.01)
    np.testing.assert_allclose(found, expected, atol=0.007)


@pytest.mark.parametrize("interval", [(0, 0.5), (0.8, 1.5)])
def test_steering_a_late_column_gives_the_conditional_of_an_earlier_one(interval):
    free = np.asarray(call(MOVED, Z))
    sifted = free[(interval[0] < free[:, 0]) & (free[:, 0] < interval[1])]
    z = call(MOVED, Within(Z, np.float32([[interval], [[-np.inf, np.inf]]])))
    steered = np.asarray(call(MOVED, z))
    for a, b in zip(steered.T, sifted.T, strict=True):
        assert stats.ks_2samp(a, b).statistic < 0.03
