"""Equal computations are merged, and no others."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import madgan_jax as mg
from tests.toys import assert_close

X = np.float32(np.random.default_rng(0).normal(size=(4, 4)))


def products(function):
    return str(jax.make_jaxpr(mg.lowered(function))(X)).count("dot_general")


def layers(x, scale=1.0):
    return jnp.tanh(jax.nn.relu(x @ (X * np.float32(scale))) @ x).sum()


def test_a_gradient_shares_the_forward_pass_of_another_loss():
    both = lambda x: (layers(x), jax.value_and_grad(layers)(x))  # noqa: E731
    assert products(both) == products(jax.value_and_grad(layers))
    assert_close(mg.lowered(both)(X), both(X))


def test_what_is_not_used_is_dropped():
    assert products(lambda x: (x @ x, x + 1)[1]) == 0


@pytest.mark.parametrize(
    "pair",
    [
        lambda x: (layers(x), layers(x, 2.0)),
        lambda x: (x.sum(0), x.sum(1)),
        lambda x: (jnp.copysign(x, 0.0), jnp.copysign(x, -0.0)),
        lambda x: tuple(
            jax.lax.scan(lambda c, row, s=s: (c + s * row, 0), x[0], x)[0] for s in (1, 2)
        ),
    ],
    ids=["constants", "parameters", "zeros", "loops"],
)
def test_near_twins_stay_apart(pair):
    first, second = mg.lowered(pair)(X)
    assert_close((first, second), pair(X))
    assert not np.array_equal(first, second)


def test_effects_all_happen():
    calls = []

    def twice(x):
        for _ in range(2):
            jax.debug.callback(calls.append, x)

    mg.lowered(twice)(X)
    jax.effects_barrier()
    assert len(calls) == 2


def test_equal_sums_over_devices_are_merged_too():
    def twice(x):
        return tuple(jax.lax.psum(x, "i") @ X for _ in range(2))

    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("i",))
    mapped = jax.shard_map(mg.lowered(twice), mesh=mesh, in_specs=jax.P("i"), out_specs=jax.P())
    assert str(jax.make_jaxpr(mapped)(X)).count("dot_general") == 1
    assert_close(mapped(X), (X.sum(0, keepdims=True) @ X,) * 2)
