"""Generators, sampling, averaging and conditions, with a user's own modules."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import madgan_jax as mg
from madgan_jax.core.play import Round
from tests.toys import FAINT, KEY, SGD, Hidden, assert_close, image_nets, point_nets, points

BATCH = points()


@pytest.fixture(scope="module")
def trained():
    gan = mg.madgan(*point_nets(normalize=True), generators=3, latent=4, average=0.5, **SGD)
    states = [gan.init(KEY, BATCH)]
    for key in jax.random.split(KEY, 12):
        states.append(gan.step(states[-1], key, BATCH)[0])
    return gan, states


def test_a_sample_does_not_depend_on_how_many_are_drawn(trained):
    gan, (*_, state) = trained
    assert_close(gan.sample(state, KEY, 50)[:1], gan.sample(state, KEY, 1), 1e-6)


def test_the_mixture_follows_its_weights(trained):
    gan, (*_, state) = trained
    state = state._replace(weights=jnp.array([0.8, 0.0, 0.2]))
    chosen = mg.makers(state.weights, KEY, 2000)
    np.testing.assert_allclose(np.bincount(chosen) / 2000, state.weights, atol=0.03)
    each = np.stack([gan.sample(state, KEY, 2000, i) for i in range(3)])
    assert not np.allclose(each[0], each[2])
    assert_close(gan.sample(state, KEY, 2000), each[chosen, np.arange(2000)])
    with pytest.raises(ValueError, match="between 0 and 2"):
        gan.sample(state, KEY, 1, 3)


def test_the_average_starts_short_and_settles_at_its_decay(trained):
    _, states = trained
    assert_close(states[1].average, states[1].generator, 1e-7)
    expected = jax.tree.map(lambda a, b: (a + b) / 2, states[-2].average, states[-1].generator)
    assert_close(states[-1].average, expected, 1e-6)


def test_each_batch_is_normalised_by_itself(trained):
    gan, (state, *_) = trained
    round = Round(gan.parts.generators, state.generator, BATCH, KEY, state.step)
    d, _ = gan.parts.adversaries[0].bind(state.adversaries[0], round)
    assert_close(d(jnp.stack([BATCH, 9 * BATCH + 5]))[0], d(BATCH))


@pytest.mark.parametrize(("depth", "shared"), [(None, 0), (1, 1), (-1, 2)])
def test_sharing_stops_at_any_depth(depth, shared):
    whole = mg.nets.Chain((Hidden(), Hidden(normalize=True, dropout=0.5), nn.Dense(2)))
    gan = mg.madgan(whole if depth is None else whole.split(depth), Hidden(), generators=5)
    state = jax.eval_shape(lambda: gan.step(gan.init(KEY, BATCH), KEY, BATCH)[0])
    assert len(state.generator.params.get("trunk", {})) == shared
    assert len(state.generator.params["heads"]) == 3 - shared
    assert {leaf.shape[0] for leaf in jax.tree.leaves(state.generator.params["heads"])} == {5}


def test_a_critic_takes_a_new_batch_for_each_step():
    gan = mg.wgan(*point_nets(), discriminator_steps=2, **SGD)
    state, other = gan.init(KEY, BATCH), BATCH + 1
    alone, twice, mixed = (gan.step(state, KEY, b)[0] for b in (BATCH, [BATCH] * 2, [other, BATCH]))
    assert gan.step.batches == 2
    assert_close(alone, twice, 1e-7)
    with pytest.raises(AssertionError):
        assert_close(alone, mixed)


def test_a_schedule_counts_steps_not_updates():
    once = mg.scheduled(optax.sgd(0.1), lambda step: step == 1)
    gan = mg.wgan_gp(*point_nets(), discriminator_optimizer=once)
    state, moved = gan.init(KEY, BATCH), []
    for _ in range(3):
        before, (state, _) = state.adversaries, gan.step(state, KEY, BATCH)
        moved.append(bool(optax.tree.norm(optax.tree.sub(state.adversaries, before)) > 0))
    assert moved == [False, True, False]


def test_a_condition_reaches_both_networks():
    class Joined(nn.Module):
        outputs: int

        @nn.compact
        def __call__(self, x, condition):
            return nn.Dense(self.outputs)(nn.relu(nn.Dense(16)(jnp.hstack([x, condition]))))

    condition = np.tile(np.float32([[-1], [1]]), (16, 1))
    batch = mg.Conditioned(condition + 0.3 * points(32)[:, :1], condition)
    fast = {
        "generator_optimizer": optax.adam(2e-3, 0.5),
        "discriminator_optimizer": optax.adam(5e-3, 0.5),
    }
    gan = mg.madgan(Joined(1), Joined(16), generators=2, latent=2, **fast)
    keys = jax.random.split(KEY, 800)
    state, _ = jax.lax.scan(lambda s, k: gan.step(s, k, batch), gan.init(KEY, batch), keys)
    samples = gan.sample(state, KEY, 32, condition=condition)
    np.testing.assert_allclose(samples.reshape(16, 2).mean(0), [-1, 1], atol=0.35)


# ct-semi's generator matches features, of which these nets have fewer than pixels; autoregressive
# is for tables.
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=() if name in ("balanced", "madgan") else pytest.mark.slow)
        for name in mg.METHODS
        if name not in ("ct-semi", "autoregressive")
    ],
)
def test_every_method_learns_images(name):
    """From grey to the pattern in the data."""
    pattern = np.where(np.indices((4, 4, 1)).sum(0) % 3, -0.7, 0.7).astype(np.float32)
    batch = pattern + np.random.default_rng(0).normal(0, 0.3, (16, 4, 4, 1)).astype(np.float32)
    rates = {
        "generator_optimizer": optax.adam(optax.linear_schedule(1e-2, 0, 1000), 0.0),
        "discriminator_optimizer": optax.adam(1e-2, 0.0),
    }
    # An autoencoder needs a bottleneck, or it reconstructs anything.
    own = {"code": 1} if name == "began" else {}
    gan = mg.METHODS[name](*image_nets(FAINT), latent=4, discriminator_steps=1, **rates, **own)

    @jax.jit
    def train():
        start = gan.init(KEY, batch)
        end, _ = jax.lax.scan(
            lambda s, k: gan.step(s, k, batch), start, jax.random.split(KEY, 1000)
        )
        return gan.sample(end, KEY, 64).mean(0)

    assert np.abs(train() - pattern).mean() < 0.6 * np.abs(pattern).mean()


def test_mistakes_are_named():
    generator, body = point_nets()
    with pytest.raises(ValueError, match=r"shape \(2,\), but the data's have shape \(3,\)"):
        mg.gan(generator, body).init(KEY, np.zeros((4, 3), np.float32))
    with pytest.raises(ValueError, match="unknown cost 'wgan_gp'; did you mean 'wgan-gp'"):
        mg.cesgan(generator, body, core="wgan_gp")
    with pytest.raises(mg.MadganError, match="unknown setting 'penalty'"):
        mg.gan(generator, body, penalty=1)
