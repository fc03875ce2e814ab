"""Pairs of plain functions as networks."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import madgan_jax as mg
from madgan_jax.core.network import sequential
from tests.toys import KEY, Hidden, assert_close, points

BATCH = points()
FROZEN = np.random.default_rng(0).normal(size=(2, 7)).astype(np.float32)


def linear(outputs, frozen=None):
    """A product, after a fixed one if there is any. It counts its passes in training."""

    def fixed(x):
        return x if frozen is None else jnp.tanh(x @ frozen)

    def init(key, x):
        return {"params": jax.random.normal(key, (fixed(x).shape[1], outputs)), "passes": 0}

    def apply(variables, key, x, train, axis_name):
        return fixed(x) @ variables["params"], {"passes": variables["passes"] + train}

    return mg.Network(init, apply)


def test_plain_functions_train_and_what_they_close_over_is_no_part_of_the_state():
    decay = optax.adamw(0.1, weight_decay=1.0)
    nets = (linear(3, FROZEN), nn.Dense(2)), linear(4, FROZEN)
    gan = mg.madgan(*nets, latent=2, generator_optimizer=decay, discriminator_optimizer=decay)
    start = gan.init(KEY, BATCH)
    state, _ = gan.step(start, KEY, BATCH)
    assert FROZEN.shape not in [leaf.shape[-2:] for leaf in jax.tree.leaves(state)]
    assert not np.allclose(*(s.generator.params["trunk"] for s in (start, state)))
    own = state.adversaries[0].variables
    assert own.statistics["discriminator"] == {"passes": {"body": 1}}
    expected = np.tanh(BATCH @ FROZEN) @ own.params["discriminator"]["body"]
    assert_close(gan.parts.features(state, BATCH), expected)
    assert gan.sample(state, KEY, 5).shape == (5, 2)


def test_each_part_draws_its_own_numbers():
    params = sequential(linear(2), linear(2)).init(KEY, BATCH)["params"]
    assert not np.allclose(params["layers_0"], params["layers_1"])


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (np.tanh, r"or a pair \(init, apply\), not a ufunc"),
        (Hidden, "not the class Hidden"),
        (mg.Network(lambda key, x: {"w": 1.0}, None), 'a dictionary, such as {"params"'),
        (mg.Network(lambda key, x: {"params": {}}, lambda v, k, x, **_: x), "output, statistics"),
        (mg.Network(linear(2).init, lambda v, k, x, **_: (x, {})), "all that its init does"),
    ],
)
def test_anything_else_gets_one_line(network, message):
    for generator, body in [(network, Hidden()), (nn.Dense(2), network)]:
        with pytest.raises(mg.MadganError, match=message):
            mg.compose(generator, mg.adversaries.Standard(body)).init.eval_shape(KEY, BATCH)
