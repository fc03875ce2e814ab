"""What every method in the table promises."""

import functools

import chex
import jax
import numpy as np
import pytest
from jax.sharding import Mesh, PartitionSpec

import madgan_jax as mg
from tests.toys import FAINT, KEY, SGD, assert_close, pick, point_nets, points, tractable

BATCH = points()
KEYS = jax.random.split(KEY, 2)

# Batch norm is slow to compile. These meet it in each way: in groups, in a head, under a penalty.
NORMALIZED = ("madgan", "began", "balanced")


def make(name, **settings):
    nets = point_nets(name in NORMALIZED, FAINT * (name in ("ct-gan", "ct-semi", "cesgan")))
    if name == "autoregressive":  # It needs a generator that knows its likelihood.
        settings |= {"generators": 2, "latent": 4, "adversarial": 0.1}
        return mg.autoregressive(tractable(), nets[1], **SGD, **settings)
    own = {"gogan": {"second_stage": 1}, "balanced": {"gamma": 0.1}}.get(name, {})
    return mg.METHODS[name](*nets, generators=2, latent=3, **SGD, **own, **settings)


def for_a_condition(name):
    return make(name, **{"instance": {"instance_size": None}}.get(name, {}))


def two_steps(gan, state, batch):
    return jax.lax.scan(lambda state, key: gan.step(state, key, batch), state, KEYS)


@functools.cache
def reference(name):
    """Two steps under plain `jit`, which must compile once and accept a donated state."""
    gan = make(name)
    chex.clear_trace_counter()
    step = jax.jit(chex.assert_max_traces(lambda *a: gan.step(*a), n=1), donate_argnums=0)
    state = gan.init(KEY, BATCH)
    start, infos = jax.tree.map(np.array, state), []
    for key in KEYS:
        state, info = step(state, key, BATCH)
        infos.append(info)
    return gan, start, jax.device_get((state, jax.tree.map(lambda *x: np.stack(x), *infos)))


def on_two_seeds(gan):
    """`scan` inside `vmap`, where each seed has its own data."""
    return jax.jit(jax.vmap(functools.partial(two_steps, gan), (None, 0)))


def sharded(name):
    """`scan` inside `shard_map`, which checks as it traces that all devices end up alike."""
    split = functools.partial(two_steps, make(name, axis_name="i"))
    mesh, whole = Mesh(np.array(jax.devices()), ("i",)), PartitionSpec()
    return jax.jit(
        jax.shard_map(split, mesh=mesh, in_specs=(whole, PartitionSpec("i")), out_specs=whole)
    )


@pytest.mark.parametrize("name", mg.METHODS)
def test_a_step_trains_and_every_transformation_traces(name):
    gan, start, expected = reference(name)
    state, info = expected
    chex.assert_trees_all_equal_shapes_and_dtypes(start, state)
    chex.assert_tree_all_finite(info)
    assert state.step == 2
    for before, after in [
        (start.generator, state.generator),
        (start.adversaries[0].variables, state.adversaries[0].variables),
    ]:
        assert any(
            map(np.any, jax.tree.leaves(jax.tree.map(np.not_equal, before.params, after.params)))
        )

    chex.assert_trees_all_equal_shapes_and_dtypes(sharded(name).eval_shape(start, BATCH), expected)
    chex.assert_tree_shape_prefix(on_two_seeds(gan).eval_shape(start, np.stack([BATCH] * 2)), (2,))


@pytest.mark.parametrize("name", mg.METHODS)
@pytest.mark.usefixtures("x64")
def test_a_condition_and_labels_trace_and_keep_their_types_under_x64(name):
    wide = BATCH.astype(np.float64)
    gan, batch = for_a_condition(name), mg.Batch(wide, wide[:, :1], wide, np.arange(8))
    state = gan.init.eval_shape(KEY, batch)
    after, _ = jax.eval_shape(gan.step, state, KEY, batch)
    chex.assert_trees_all_equal_shapes_and_dtypes(state, after)
    assert {leaf.dtype.name for leaf in jax.tree.leaves(state)} == {"float32", "int32"}


@pytest.mark.slow
@pytest.mark.parametrize("name", mg.METHODS)
def test_a_step_trains_with_a_condition_and_labels(name):
    gan, batch = for_a_condition(name), mg.Batch(BATCH, BATCH[:, :1], BATCH, np.arange(8))
    start = gan.init(KEY, batch)
    state, info = gan.step(start, KEY, batch)
    before, after = (gan.sample(s, KEY, 8, condition=batch.condition) for s in (start, state))
    chex.assert_tree_all_finite((info, after))
    assert not np.array_equal(before, after)


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=() if n == "balanced" else pytest.mark.slow) for n in mg.METHODS]
)
def test_every_transformation_gives_the_same_numbers(name):
    gan, start, expected = reference(name)
    both = on_two_seeds(gan)(start, np.stack([BATCH, points(seed=1)]))
    assert_close(pick(both, 0), expected)
    assert not np.allclose(both[1]["discriminator_loss"][0], both[1]["discriminator_loss"][1])

    split = functools.partial(two_steps, make(name, axis_name="i"))
    on_each = jax.pmap(split, "i", in_axes=(None, 0))(start, BATCH.reshape(4, -1, 2))
    for device in range(4):
        assert_close(pick(on_each, device), expected)
    assert_close(sharded(name)(start, BATCH), expected)
