"""A GAN's open parts, and a step that is wrapped."""

import jax
import numpy as np
from jax.sharding import Mesh, PartitionSpec

import madgan_jax as mg
from madgan_jax.core.shard import BATCH_AXIS
from tests.toys import KEY, SGD, assert_close, point_nets, points

BATCH = points()
GAN = mg.madgan(*point_nets(normalize=True), generators=2, latent=3, **SGD)


def test_it_unpacks_and_keeps_its_parts():
    init, step, sample = GAN
    assert (init, step, sample) == (GAN.init, GAN.step, GAN.sample)
    assert GAN._replace(step=print).parts is mg.GAN(init, step, sample).parts is GAN.parts
    state = init(KEY, BATCH)
    assert_close(GAN.parts.posterior(state, mg.Batch(BATCH)), GAN.step.posterior(state, BATCH), 0)
    assert GAN.parts.features(state, BATCH).shape == (8, 6)


def test_nets_with_nothing_to_fit_do_not_read_the_data():
    state = GAN.init(KEY, BATCH)
    assert GAN.parts.start(state, None, 0) is state


def test_a_wrapped_step_finds_the_reserved_axis():
    wrapped, state = jax.jit(lambda *given: GAN.step(*given)), GAN.init(KEY, BATCH)
    # Traced first on one device, for a batch of the size that each of four will get.
    wrapped.eval_shape(state, KEY, BATCH[:2])
    mesh, whole = Mesh(np.array(jax.devices()), (BATCH_AXIS,)), PartitionSpec()
    specs = (whole, whole, PartitionSpec(BATCH_AXIS))
    split = jax.shard_map(wrapped, mesh=mesh, in_specs=specs, out_specs=whole, check_vma=False)
    assert_close(jax.jit(split)(state, KEY, BATCH), wrapped(state, KEY, BATCH))
