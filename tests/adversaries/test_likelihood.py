"""The likelihood cost, and the gradient of its adversarial term."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import madgan_jax as mg
from madgan_jax.adversaries import Likelihood
from madgan_jax.core.likelihood import Observed, Tractable
from tests.toys import KEY, Hidden, point_nets, points


def apply(variables, key, given, **_):
    """A Gaussian with a learned mean."""
    mean = variables["params"]["mean"][None]
    if isinstance(given, Observed):
        return -jnp.square(given.examples - mean).sum(1) / 2, {}
    return given + mean, {}


SHIFTED = Tractable(lambda key, z: {"params": {"mean": jnp.zeros(2)}}, apply)


@pytest.mark.parametrize("weight", [0.0, 0.5])
def test_the_score_function_gradient_is_the_pathwise_one(weight):
    cost, real, slope = (
        Likelihood(Hidden(), adversarial=weight),
        points(20_000) + 1,
        np.array([2, -1]),
    )
    gan = mg.compose(SHIFTED, cost, latent=2)
    state = gan.init(KEY, real[:2])

    def loss(params):
        variables = state.generator._replace(params=params)
        round = mg.Round(gan.parts.generators, variables, real, KEY, state.step)
        return cost.generator_loss(lambda x: x @ slope, cost.bind(state.adversaries[0], round)[1])

    (gradient,) = jax.tree.leaves(jax.jit(jax.grad(loss))(state.generator.params))
    np.testing.assert_allclose(gradient[0], -(real.mean(0) + weight * slope) / 2, atol=0.02)


def test_a_generator_with_no_likelihood_is_refused():
    with pytest.raises(mg.MadganError, match="know their likelihood"):
        mg.autoregressive(*point_nets(), latent=2).init(KEY, points())
