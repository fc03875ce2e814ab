"""Routing examples through generators, and their GMM initialisation."""

import chex
import flax.linen as nn
import jax
import numpy as np
import pytest

import madgan_jax as mg
from madgan_jax.generators import gmm
from madgan_jax.generators.mixture import Generators
from tests.toys import KEY, Hidden, assert_close, points

Z, CHOSEN = points(6), np.array([2, 0, 0, 1, 2, 1])


@pytest.mark.parametrize(
    "generator",
    [
        nn.Dense(2),
        (Hidden(), nn.Dense(2)),
        (Hidden(), Hidden(normalize=True)),
        mg.nets.coded(Hidden(normalize=True), 3),
    ],
    ids=["whole", "head", "normalised head", "entry"],
)
def test_routing_gives_what_each_generator_would(generator):
    generators = Generators(generator, 3, mg.Normal(2))

    @jax.jit
    def three_ways(key):
        variables = generators.init(key, Z)
        every, _ = generators.apply(variables, key, Z, train=False)
        routed, _ = generators.route(variables, key, Z, CHOSEN, train=False)
        return every, routed, generators.one(variables, key, Z, 1)

    every, routed, second = three_ways(KEY)
    assert_close(routed, every[CHOSEN, np.arange(6)])
    assert_close(second, every[1])
    assert not np.allclose(every[0], every[1])


@pytest.mark.parametrize("columns", [1, 5])
def test_the_start_finds_as_many_gaussians_as_there_are(columns):
    random, shares = np.random.default_rng(columns), np.array([0.7, 0.295, 0.005])
    centres, deviations = np.array([-1.0, 1, 3]), np.array([0.1, 0.2, 0.01])
    modes = random.choice(3, 8_000, p=shares)
    rows = random.normal(centres[modes, None], deviations[modes, None], (8_000, columns))
    fitted = gmm.fit(rows, 8)
    np.testing.assert_allclose(fitted.weights, np.bincount(modes) / 8_000, atol=1e-3)
    np.testing.assert_allclose(fitted.centres[:, 0], centres, atol=0.02)
    np.testing.assert_allclose(fitted.axes[:2, 0, 0], deviations[:2], rtol=0.05)
    assert len(gmm.fit(rows, 2).weights) == 2


@pytest.mark.parametrize("rows", [np.zeros((1, 2)), np.ones((40, 3)), points(3)])
def test_the_start_bears_too_few_or_equal_rows(rows):
    fitted = gmm.fit(rows.astype(float), 4)
    assert fitted.weights.tolist() == [1]
    assert np.isfinite(np.linalg.inv(fitted.axes)).all()


def placed(method, **settings):
    nets = mg.nets.placed_generator(2, 4, 1), mg.nets.placed_discriminator(3, 4, 1)
    gan = method(*nets, generators=3, latent=2, **settings)
    like = gan.init.eval_shape(KEY, Z)
    return gan, jax.tree.map(lambda leaf: np.full(leaf.shape, 1 / 3, leaf.dtype), like)


SIDES = np.where(np.arange(200)[:, None] < 160, -1, 1) + 0.1 * points(200)


@pytest.mark.usefixtures("x64")
def test_no_gaussian_stands_on_a_few_rows():
    rows = np.random.default_rng(0).normal(0, 0.01, (400, 2))
    rows[:2] += 3
    rows[2:8] -= 3
    assert_close(gmm.fit(rows, 8).centres, np.array([[0, 0], [-3, -3]]), 0.02)


def test_the_start_sets_the_weights_only_where_they_are_learned():
    for method, weights in [(mg.balanced, [0.8, 0.2, 0]), (mg.began, [1 / 3] * 3)]:
        gan, state = placed(method)
        started = gan.parts.start(state, SIDES, 0)
        chex.assert_trees_all_equal_shapes_and_dtypes(started, state)
        assert_close(started.weights, np.array(weights))
        centres = started.average.statistics["heads"]["place"]["gmm"].centre
        assert_close(centres[:, 0], np.array([-1.0, 1, -1]), 0.05)


@pytest.mark.parametrize("rows", [SIDES[:0], SIDES[:, :1], SIDES * np.nan])
def test_the_start_refuses_other_rows(rows):
    with pytest.raises(mg.MadganError, match="rows of 2 finite numbers"):
        mg.start(placed(mg.balanced)[1], rows)
