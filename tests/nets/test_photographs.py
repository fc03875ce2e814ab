"""The modulated generator, and the discriminators on a frozen network."""

import jax
import numpy as np
import pytest
from jax import lax

import madgan_jax as mg
from madgan_jax.core.frozen import Frozen
from madgan_jax.nets.modulated import UpConv
from tests.toys import KEY, assert_close

IMAGES = np.float32(np.random.default_rng(0).normal(size=(2, 5, 6, 3)))


def test_the_upsampling_convolution_is_repetition_and_a_convolution():
    output, variables = UpConv(4).init_with_output(KEY, IMAGES)
    repeated, layout = IMAGES.repeat(2, 1).repeat(2, 2), ("NHWC", "HWIO", "NHWC")
    kernel = variables["params"]["kernel"]
    assert_close(
        output, lax.conv_general_dilated(repeated, kernel, (1, 1), "SAME", None, None, layout)
    )


@pytest.mark.parametrize("shape", [(3, 3, 1), (28, 28, 1), (40, 90, 3), (256, 256, 3)])
def test_any_size_has_a_few_patches_for_each_depth(shape):
    discriminator = mg.nets.ProjectedDiscriminator(mg.resnet18("not-read.safetensors"), 4)
    gan = mg.instance(mg.nets.ModulatedGenerator(shape, 4), discriminator)
    state = gan.init.eval_shape(KEY, np.zeros((2, *shape), np.float32))
    patches, *_ = state.adversaries[0].variables.params["discriminator"]["head"]["kernel"].shape
    assert 4 <= patches <= 64


@pytest.mark.parametrize("method", ["instance", "gan", "madgan", "r3gan"])
def test_a_frozen_network_is_read_once_to_train_and_is_no_part_of_the_state(method):
    reads = []
    like = jax.ShapeDtypeStruct((3, 13), np.float32)
    load = lambda: reads.append(1) or np.ones(like.shape, np.float32)  # noqa: E731
    backbone = Frozen(lambda weights, images: (images @ weights,), load, like)
    cost = mg.METHODS[method].cost
    discriminator = mg.nets.ProjectedDiscriminator(
        backbone, 2, cost.allows_batch_norm, patches=cost.allows_patches
    )
    gan = mg.METHODS[method](mg.nets.ModulatedGenerator((5, 6, 3), 2), discriminator, latent=2)
    state = gan.init.eval_shape(KEY, IMAGES)
    jax.eval_shape(lambda state: gan.sample(state, KEY, 2), state)
    assert not reads
    jax.eval_shape(gan.step, state, KEY, IMAGES)
    assert reads == [1]
    assert like.shape not in {leaf.shape for leaf in jax.tree.leaves(state)}
