"""The maths of `instance`: its codes, its start, its cost and its augmentation."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import madgan_jax as mg
from madgan_jax.adversaries.augment import Augmentation, cut_out, recoloured
from madgan_jax.adversaries.instance import feature_error
from madgan_jax.core.shard import Shard
from madgan_jax.generators import codes
from tests.toys import KEY, assert_close, image_nets, point_nets

RANDOM = np.random.default_rng(0)
BLOBS = np.float32(RANDOM.normal(size=(400, 2)) + 20 * (np.arange(400) % 4 == 0)[:, None])


class Seeing(nn.Module):
    """A linear body, whose frozen network doubles the example."""

    @nn.compact
    def __call__(self, x):
        return mg.Patches(nn.Dense(3, use_bias=False)(x), (2 * x[:, None, None],))


def started(**settings):
    """With a generator that returns its code, on two blobs with shares of 3/4 and 1/4."""
    decoder = mg.Network(lambda key, z: {"params": {}}, lambda v, key, z, **_: (z[:, :2], {}))
    gan = mg.instance(decoder, Seeing(), generators=3, latent=1, instance_size=2, **settings)
    return gan, gan.parts.start(gan.init(KEY, BLOBS[:8]), BLOBS, 0)


def test_codes_are_white_and_split_between_the_parts():
    parts = [RANDOM.normal(size=(500, 6)) @ RANDOM.normal(size=(6, 6)) + 3, np.ones((500, 4))]
    code = np.asarray(codes.Encoder.fit(parts, 7)(parts))
    assert_close(np.cov(code.T, bias=True), np.diag([1, 1, 1, 1, 0, 0, 0]), 1e-3)


def test_a_descriptor_holds_the_means_of_a_grid_of_cells():
    images = np.float32(RANDOM.normal(size=(2, 16, 8, 3)))
    layout, content = codes.descriptors(images, [images * 0, images])
    assert_close(layout, images.reshape(2, 8, 2, 8, 3).mean(2).reshape(2, -1))
    assert_close(content, images.mean((1, 2)))


@pytest.mark.parametrize("count", [1, 2, 120])
def test_few_or_equal_examples_give_a_proper_gmm(count):
    gmm = codes.fit_gmm(np.zeros((count, 4)), 16, 0)
    assert gmm.weights.tolist() == [1]
    assert np.isfinite(gmm.heights).all()


def test_the_start_gives_each_blob_its_share_and_samples_follow_the_codes():
    gan, state = started()
    posterior = np.asarray(gan.parts.posterior(state, BLOBS))
    assert_close(state.weights, posterior.mean(0), 0.03)
    rare = posterior[::4].argmax(1)
    assert not set(rare) & set(posterior[1::4].argmax(1))
    assert_close(state.weights[np.unique(rare)].sum(), 0.25, 1e-3)

    encoder = state.adversaries[0].memory["encoder"]
    real, drawn = np.asarray(encoder([BLOBS, 2 * BLOBS])), np.asarray(gan.sample(state, KEY, 4000))
    assert stats.wasserstein_distance(real[:, 0], drawn[:, 0]) < 0.1


def test_the_losses_against_numpy():
    gan, state = started(prior_share=0.5, reconstruction=3.0)
    (adversary,), (own,), real = gan.parts.adversaries, state.adversaries, BLOBS[:8]
    params = own.variables.params["discriminator"]
    head = params["head"]["kernel"] = np.float32(RANDOM.normal(size=(1, 3, 4)))
    round = mg.Round(
        gan.parts.generators, state.generator, real, KEY, state.step, None, state.weights
    )

    d, play = adversary.bind(own, round)
    paired = np.arange(8) % 2 == 0
    code = np.asarray(own.memory["encoder"]([real, 2 * real]))
    fake = np.where(paired[:, None], code, play.fake)
    given = paired[:, None] * np.c_[np.ones(8), code] / np.sqrt(3)

    def logits(x):
        return (x @ params["body"]["Dense_0"]["kernel"] @ head[0] * np.c_[np.ones(8), given]).sum(1)

    hinge = np.maximum(0, 1 - logits(real)) + np.maximum(0, 1 + logits(fake))
    assert_close(adversary.discriminator_loss(d, play), hinge.mean(), 1e-3)
    errors = (np.square(fake - real) / (real.var(0) + 0.01 * real.var(0).mean())).mean(1)
    expected = -logits(fake).mean() + 3 * (paired * errors).mean()
    assert_close(adversary.generator_loss(*adversary.bind(own, round)), expected, 1e-3)


def test_the_feature_error_is_the_same_in_any_units():
    fake, real = np.float32(RANDOM.normal(size=(2, 5, 3, 3, 4)))
    errors = feature_error(fake, real, Shard(5))
    assert_close(feature_error(7 * fake + 2, 7 * real + 2, Shard(5)), errors, 1e-4)


def test_codes_refuse_a_condition_and_a_core_that_has_none():
    with pytest.raises(mg.MadganError, match="instance_size=none"):
        mg.instance(*point_nets()).init(KEY, mg.Conditioned(BLOBS[:8], BLOBS[:8]))
    with pytest.raises(mg.MadganError, match="only if it is the core too"):
        mg.cesgan(*image_nets(), core="gan", auxiliaries=["instance"])


def test_colour_changes_in_closed_form():
    images = np.float32(RANDOM.normal(size=(3, 4, 5, 3)))
    brighter, grey, flatter = recoloured(jnp.array(images), np.diag(np.float32([1, -1, -1])))
    assert_close(brighter, images[0] + 0.5)
    assert_close(grey, images[1].mean(-1, keepdims=True).repeat(3, -1))
    assert_close(flatter, (images[2] + images[2].mean()) / 2)


def test_cutout_zeroes_its_share_of_each_side():
    middle, corner = cut_out(np.ones((2, 8, 12, 1)), np.float32([[0, 0], [-1, 1]]), 0.5)[..., 0]
    assert (middle.sum(), middle[2:6, 3:9].sum()) == (96 - 24, 0)
    assert (corner.sum(), corner[:2, 9:].sum()) == (96 - 6, 0)


def test_gradients_pass_through_the_augmentation():
    images, direction = np.float32(RANDOM.normal(size=(2, 3, 8, 8, 3)))
    noise = np.float32(RANDOM.uniform(-1, 1, (3, 7)))
    augmented = jax.jit(lambda x: Augmentation(0.2, 1.0, 0.5)(x, noise))
    _, slope = jax.jvp(augmented, (images,), (direction,))
    assert_close(slope, augmented(images + direction) - augmented(images), 1e-4)
    assert np.abs(slope).mean() > 0.3
