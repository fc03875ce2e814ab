"""Modules as each library writes them train, with their dropout, batch norm and spectral norm."""

import equinox as eqx
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

import madgan_jax as mg
from madgan_jax.adapters import as_network
from tests.runs.small import same_bits
from tests.toys import KEY, SGD, assert_close, points

X = points(16) + 3


def with_nnx(inputs, outputs, rate):
    class Net(nnx.Module):
        def __init__(self, rngs):
            self.first = nnx.Linear(inputs, 6, rngs=rngs)
            if hasattr(nnx, "SpectralNorm"):
                self.first = nnx.SpectralNorm(self.first, rngs=rngs)
            self.norm, self.drop = nnx.BatchNorm(6, rngs=rngs), nnx.Dropout(rate, rngs=rngs)
            self.last = nnx.Linear(6, outputs, rngs=rngs)

        def __call__(self, x):
            return self.last(self.drop(jnp.tanh(self.norm(self.first(x)))))

    return Net(nnx.Rngs(0))


def with_equinox(inputs, outputs, rate):
    class Net(eqx.Module):
        layers: tuple

        def __init__(self, key):
            a, b, c = jax.random.split(key, 3)
            self.layers = (
                eqx.nn.SpectralNorm(eqx.nn.Linear(inputs, 6, key=a), "weight", key=b),
                eqx.nn.BatchNorm(6, axis_name="batch", mode="batch"),
                eqx.nn.Dropout(rate),
                eqx.nn.Linear(6, outputs, key=c),
            )

        def __call__(self, x, state, *, key=None):
            first, norm, drop, last = self.layers
            x, state = norm(*first(x, state))
            return last(drop(jnp.tanh(x), key=key)), state

    return eqx.nn.make_with_state(Net)(KEY)


def with_functions(inputs, outputs, rate):
    def init(key, x):
        return [jax.random.normal(key, (x.shape[1], outputs))], jnp.zeros(outputs)

    def apply(params, state, key, x, *, train, axis_name):
        x = x @ params[0]
        if not train:
            return x - state, state
        mean = jax.lax.pmean(x.mean(0), axis_name or ())
        kept = jax.random.bernoulli(key, 1.0 - rate, x.shape)
        return kept * jnp.tanh(x - mean), 0.9 * state + 0.1 * mean

    return init, apply


def with_remat(inputs, outputs, rate, **options):
    class Net(nn.Module):
        @nn.compact
        def __call__(self, x, train):
            x = nn.SpectralNorm(nn.Dense(6))(x, update_stats=train)
            x = jnp.tanh(nn.BatchNorm(use_running_average=not train)(x))
            return nn.Dense(outputs)(nn.Dropout(rate, deterministic=not train)(x))

    return nn.remat(Net, **options)()


def with_static_remat(*sizes):
    return with_remat(*sizes, static_argnums=(2,))


LIBRARIES = [with_nnx, with_equinox, with_functions, with_remat]


@pytest.mark.parametrize("make", [*LIBRARIES, with_static_remat])
def test_the_mode_decides_dropout_and_statistics(make):
    network = as_network(make(2, 4, 0.5))

    @jax.jit
    def passes():
        variables = network.init(KEY, X)
        return variables, [
            network.apply(variables, jax.random.key(seed), X, train=train, axis_name=None)
            for train in (True, False)
            for seed in (1, 2)
        ]

    variables, (first, second, still, again) = passes()
    kept = {name: variables[name] for name in first[1]}
    assert not np.allclose(first[0], second[0])
    assert not any(jax.tree.leaves(jax.tree.map(np.array_equal, first[1], kept)))
    assert same_bits((still[0], still[1]), (again[0], kept))


@pytest.mark.slow
@pytest.mark.parametrize("make", LIBRARIES)
def test_four_devices_take_the_step_of_one(make):
    def gan(**options):
        return mg.madgan(make(3, 2, 0), make(2, 4, 0), generators=2, latent=3, **SGD, **options)

    state, mesh = gan().init(KEY, X), Mesh(jax.devices(), ("batch",))
    specs = {"in_specs": (P(), P(), P("batch")), "out_specs": P(), "check_vma": False}
    sharded = jax.jit(jax.shard_map(gan(axis_name="batch").step, mesh=mesh, **specs))
    after = gan().step(state, KEY, X)[0]
    assert_close(sharded(state, KEY, X)[0], after, 1e-4)
    assert not same_bits(after.generator.params, state.generator.params)
    assert not same_bits(after.generator.statistics, state.generator.statistics)


@pytest.mark.slow
def test_a_run_is_saved_and_opened(tmp_path):
    def gan():
        generator = with_equinox(3, 4, 0.1), with_functions(4, 2, 0.1)
        return mg.balanced(generator, with_nnx(2, 4, 0.1), generators=2, latent=3)

    run = mg.train(points(40), tmp_path, gan=gan(), steps=2, batch_size=8, devices=1)
    assert same_bits(mg.load(tmp_path, gan()).state, run.state)


@pytest.mark.slow
def test_given_weights_are_kept_and_come_back_trained():
    given = eqx.nn.MLP(3, 2, 8, 1, key=KEY)
    gan = mg.madgan(given, eqx.nn.Linear(2, 4, key=KEY), generators=2, latent=3)
    state = gan.init(KEY, X)
    first, second = (gan.parts.module(state, i).layers[0].weight for i in (0, 1))
    np.testing.assert_array_equal(first, given.layers[0].weight)
    assert 0.03 < (second - first).std() / first.std() < 0.3

    state, z = gan.step(state, KEY, X)[0], np.ones((1, 3), np.float32)
    expected = gan.parts.generators.one(state.sampled, KEY, z, 1)
    assert_close(jax.vmap(gan.parts.module(state, 1))(z), expected)


def test_the_plainest_pair_is_one_generator_and_not_a_trunk_and_a_head():
    pair = (lambda key: jax.random.normal(key, (2, 2)), lambda params, x: x @ params)
    state = jax.eval_shape(mg.madgan((pair, pair), pair, latent=2).init, KEY, X)
    assert [leaf.shape for leaf in jax.tree.leaves(state.generator)] == [(3, 2, 2), (2, 2)]
    assert jax.eval_shape(mg.gan(pair, pair, latent=2).init, KEY, X).generator.params.keys() == {
        "heads"
    }


@pytest.mark.parametrize(
    ("module", "message"),
    [
        ("mlp", "not a str"),
        (eqx.nn.MLP, "not the class MLP"),
        (with_equinox(2, 2, 0)[0], r"give the pair \(model, state\)"),
        ((lambda key: 0.0, lambda params, x, y: x), "missing a required argument: 'y'"),
        ((lambda key: 0.0, lambda params, state, x: x), r"returns \(params, state\)"),
    ],
)
def test_what_is_no_network_gets_one_line(module, message):
    with pytest.raises(mg.MadganError, match=message):
        mg.gan(module, nn.Dense(2), latent=2).init(KEY, X)
