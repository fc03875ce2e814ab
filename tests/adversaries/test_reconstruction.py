"""The L1 term's winner-takes-all weights, and the U-Net's roll."""

import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import madgan_jax as mg
from madgan_jax.adapters import as_network
from madgan_jax.nets.unet import UNet

KEY = jax.random.key(0)


def loss(term, fakes, real, step=0):
    """The term on images of one pixel, given as `[k, batch]` and `[batch]`."""
    fakes, real = (jnp.asarray(x, float)[..., None, None, None] for x in (fakes, real))
    round = types.SimpleNamespace(step=step)
    return term(types.SimpleNamespace(fakes=fakes, real=real, round=round))


def test_by_default_every_generator_counts_alike():
    assert_allclose(loss(mg.L1(), [[1], [2], [4]], [0]), 70)


@pytest.mark.parametrize(
    ("anneal", "step", "share"), [(0, 0, 0.2), (10, 0, 1), (10, 5, 0.6), (10, 99, 0.2)]
)
def test_the_losers_share_falls_to_relax(anneal, step, share):
    value = loss(mg.L1(1, relax=0.2, anneal=anneal), [[2], [1], [4]], [0], step)
    assert_allclose(value, 3 * (1 + share * 6) / (1 + 2 * share), rtol=1e-6)


def test_a_loser_that_is_nearly_right_keeps_more_than_relax():
    real = jnp.zeros((1, 12, 12, 1)).at[:, 6:, 6:].set(4)  # a contrast of 1
    fakes = jnp.stack([real + 0.01, real + 0.05, real + 1])
    play = types.SimpleNamespace(fakes=fakes, real=real, round=types.SimpleNamespace(step=0))
    expected = 3 * np.average([0.01, 0.05, 1], weights=[1, 0.75, 0.1])
    assert_allclose(mg.L1(1, relax=0.1)(play), expected, rtol=1e-5)


def test_each_pair_has_its_own_winner_so_a_batch_may_be_split():
    term, (*fakes, real) = mg.L1(relax=0.1), np.random.default_rng(0).normal(size=(4, 8))
    singly = [loss(term, np.array(fakes)[:, [i]], real[[i]]) for i in range(8)]
    assert_allclose(loss(term, fakes, real), np.mean(singly), rtol=1e-6)


@pytest.mark.parametrize("count", [1, 3])
def test_generators_that_agree_have_the_papers_loss(count):
    assert_allclose(loss(mg.L1(relax=0.1), [[2]] * count, [0]), 20 * count, rtol=1e-6)


@pytest.mark.parametrize(
    ("relax", "answers", "found"),
    [(0.1, [-1, 0, 1], [-1, 0, 1]), (0.1, [1, 1, 1], [1, 1, 1]), (1, [-1, 0, 1], [0, 0, 0])],
)
def test_the_minimum_is_at_the_datas_own_answers(relax, answers, found):
    term = mg.L1(1, relax=relax, anneal=100)
    gradient = jax.grad(lambda x, step: loss(term, jnp.tile(x[:, None], (1, 3)), answers, step))
    descend = lambda step, x: x - 0.005 * gradient(x, step)  # noqa: E731
    outputs = jax.lax.fori_loop(0, 2_000, descend, jnp.array([0.3, 0.4, 0.5]))
    assert_allclose(np.sort(outputs), found, atol=0.02)


def test_the_unet_rolls_only_in_training_and_keeps_features_in_place():
    images = jax.random.normal(KEY, (8, 12, 16, 1))
    plain, rolling = (UNet((4, 4), 0.0, roll) for roll in (0.0, 0.25))
    z = jnp.zeros((8, 0))
    variables = as_network(plain).init(KEY, z, images)

    def features(trunk, train):
        apply = as_network(trunk).apply
        return jax.jit(lambda v: apply(v, KEY, z, images, train=train, axis_name=None))(variables)

    (expected, _), _ = features(plain, True)
    (rolled, _), _ = features(rolling, True)
    assert_allclose(features(rolling, False)[0][0], expected)
    assert not np.allclose(rolled[..., :4], expected[..., :4], atol=0.01)
    # The first skip is one convolution, which differs only along the edges and the seams.
    assert np.isclose(rolled[..., 4:], expected[..., 4:], atol=1e-6).all(-1).mean() > 0.25
