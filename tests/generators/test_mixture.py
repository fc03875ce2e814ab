"""Routing examples through generators, and placing those on the data."""

import flax.linen as nn
import jax
import numpy as np
import pytest

import madgan_jax as mg
from madgan_jax.generators import gmm as gaussians
from madgan_jax.generators.mixture import Generators, Move
from tests.toys import KEY, Hidden, assert_close, pick, points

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


def test_a_move_copies_a_generator_to_an_example():
    generators = Generators(mg.nets.placed_generator(2, width=4), 3, mg.Normal(2))
    before, example = jax.jit(generators.init)(KEY, Z), np.array([5, 6], np.float32)
    assert_close(generators.moved(before, Move(1, 1, example)), before, 0)
    after = generators.moved(before, Move(2, 0, example))
    assert_close(pick(after.params["entries"], 2), pick(before.params["entries"], 0), 0)
    assert_close(
        generators.one(after, KEY, Z, 2), generators.one(before, KEY, Z, 0) + example[None]
    )


@pytest.mark.parametrize("columns", [1, 5])
def test_the_start_finds_as_many_gaussians_as_there_are(columns):
    random, shares = np.random.default_rng(columns), np.array([0.7, 0.295, 0.005])
    centres, deviations = np.array([-1.0, 1, 3]), np.array([0.1, 0.2, 0.01])
    modes = random.choice(3, 8_000, p=shares)
    rows = random.normal(centres[modes, None], deviations[modes, None], (8_000, columns))
    fitted = gaussians.fit(rows, 8)
    np.testing.assert_allclose(fitted.weights, np.bincount(modes) / 8_000, atol=1e-3)
    np.testing.assert_allclose(fitted.centres[:, 0], centres, atol=0.02)
    np.testing.assert_allclose(fitted.axes[:2, 0, 0], deviations[:2], rtol=0.05)
    assert len(gaussians.fit(rows, 2).weights) == 2


@pytest.mark.parametrize("rows", [np.zeros((1, 2)), np.ones((40, 3)), points(3)])
def test_the_start_bears_too_few_or_equal_rows(rows):
    fitted = gaussians.fit(rows.astype(float), 4)
    assert fitted.weights.tolist() == [1]
    assert np.isfinite(np.linalg.inv(fitted.axes)).all()
