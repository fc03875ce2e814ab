"""The networks have the papers' sizes, and fit any image."""

import jax
import numpy as np
import pytest

import madgan_jax as mg
from madgan_jax import nets
from madgan_jax.adapters import as_network
from madgan_jax.generators.latent import Normal
from madgan_jax.generators.mixture import Generators
from madgan_jax.kinds import KINDS
from madgan_jax.methods.model import Body
from madgan_jax.nets.classifier import WeightNormalized
from madgan_jax.nets.layers import Dropout, Maxout
from madgan_jax.nets.residual import _halve
from tests.toys import KEY, assert_close

OWNERS = {name: kind for kind in KINDS.values() for name in kind.architectures()}
NETS = {name: kind.architectures()[name] for name, kind in OWNERS.items()}


def kernels(module, *shape):
    params = jax.eval_shape(lambda: as_network(module).init(KEY, np.zeros((2, *shape), np.float32)))
    return [leaf.shape for leaf in jax.tree.leaves(params["params"]) if leaf.ndim > 1]


def test_the_papers_tables():
    assert kernels(nets.mlp_generator(1), 64) == [(64, 128), (128, 128), (128, 1)]
    small = [(256, 1024), (3, 3, 64, 32), (3, 3, 32, 16), (3, 3, 16, 8), (3, 3, 8, 3)]
    assert kernels(nets.small_generator(), 256) == small
    assert kernels(nets.small_discriminator(), 32, 32, 3) == [
        (3, 3, 3, 4),
        (3, 3, 4, 8),
        (3, 3, 8, 16),
    ]
    shape = (64, 64, 3)
    assert [k[-1] for k in kernels(nets.dcgan_generator(shape), 100)] == [
        4 * 4 * 512,
        256,
        128,
        64,
        3,
    ]
    assert [k[-1] for k in kernels(nets.dcgan_discriminator(shape), *shape)] == [64, 128, 256, 512]
    residual = kernels(nets.residual_discriminator(), *shape)
    assert [k[-1] for k in residual] == [64, 64, 128, 256] + [512] * 9
    assert residual[0] == (7, 7, 3, 64)
    classifier = kernels(nets.ct_classifier((32, 32, 3)), 32, 32, 3)
    assert sorted(k[-1] for k in classifier) == [128] * 4 + [256] * 4 + [512]


def test_a_weight_normalised_layer_ignores_the_length_of_its_kernel():
    layer, x = WeightNormalized(3, 1, 1, 0), np.random.default_rng(0).normal(size=(2, 1, 1, 4))
    params = jax.device_get(layer.init(KEY, x))["params"]
    kernel = params["Conv_0"]["kernel"][0, 0]
    unit = kernel / np.linalg.norm(kernel, axis=0)
    assert_close(layer.apply({"params": params}, x), x @ unit * params["gain"][None, None, None])


@pytest.mark.parametrize(
    ("name", "own_masks"), [("unet", False), ("unet-masked", True), ("unet-whole", True)]
)
def test_which_generators_have_their_own_dropout_mask(name, own_masks):
    z, image = np.zeros((1, 0), np.float32), np.random.default_rng(0).random((1, 4, 4, 1), "f")
    generators = Generators(NETS[name].generator((4, 4, 1), 2), 2, Normal(0))
    shapes = jax.eval_shape(generators.init, KEY, z, image)
    assert ("trunk" in shapes.params) == (name != "unet-whole")
    alike = jax.tree.map(lambda leaf: np.full(leaf.shape, 0.1, leaf.dtype), shapes)
    first, second = jax.jit(generators.apply)(alike, KEY, z, image)[0]
    assert np.array_equal(first, second) != own_masks


@pytest.mark.parametrize(
    ("name", "shape"),
    [("dcgan", (side, side, 3)) for side in (1, 32, 128, 256)]
    + [
        (name, (3,) if kind.family == "tables" else (28, 45, 1))
        for name, kind in OWNERS.items()
        if name != "autoregressive"
    ],  # That one is made for a table.
)
def test_a_pair_fits_the_data(name, shape):
    pair, real = NETS[name], np.zeros((2, *shape), np.float32)
    gan = mg.madgan(
        pair.generator(shape, 4),
        pair.discriminator(Body(shape, 4, True, 0.5, True, 3)),
        latent=pair.smallest_latent(shape),
    )
    condition = real if OWNERS[name].family == "pairs" else None
    state = jax.eval_shape(gan.init, KEY, real if condition is None else mg.Conditioned(real, real))
    assert (
        jax.eval_shape(lambda s: gan.sample(s, KEY, 2, None, condition), state).shape == real.shape
    )


def test_dropout_keeps_the_mean():
    ones = np.ones((101, 999), np.float32)
    dropped = np.asarray(Dropout(0.2).apply({}, ones, rngs={"dropout": KEY}))
    assert abs((dropped == 0).mean() - 0.2) < 0.01
    assert abs(dropped.mean() - 1) < 0.01
    assert (Dropout(0.2).apply({}, ones, train=False) == 1).all()


def test_maxout_takes_one_feature_from_each_piece():
    x = np.random.default_rng(0).normal(size=(4, 15)).astype(np.float32)
    np.testing.assert_array_equal(Maxout(5)(x), x.reshape(4, 5, 3).max(1))


def test_halving_is_the_mean_of_four_with_zeros_beyond_an_odd_edge():
    x = np.random.default_rng(0).normal(size=(2, 5, 4, 3)).astype(np.float32)
    padded = np.pad(x, [(0, 0), (0, 1), (0, 0), (0, 0)])
    np.testing.assert_allclose(_halve(x), padded.reshape(2, 3, 2, 2, 2, 3).mean((2, 4)), atol=1e-6)


@pytest.mark.parametrize("name", ["small", "dcgan", "dcgan-residual"])
def test_no_batch_norm_hides_the_pixels_from_a_discriminator(name):
    images = np.zeros((2, 64, 64, 3), np.float32)
    body = NETS[name].discriminator(Body(images.shape[1:], 4, True, 0.0, False, 1))
    first = jax.eval_shape(lambda: as_network(body).init(KEY, images))["params"]["layers_0"]
    assert [set(layer) for layer in first.values()] == [{"kernel", "bias"}]
