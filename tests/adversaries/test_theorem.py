"""MAD-GAN's Theorem 1 and its corollary, on distributions over a few points.

A batch lists each point as often as its probability says, so every mean is an exact expectation.
"""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import madgan_jax as mg
from madgan_jax.adversaries.gan import fooling_loss
from madgan_jax.adversaries.madgan import identification_loss, real_logit
from tests.toys import KEY, SGD, assert_close, point_nets, points

POINTS = 4


def draw_counts(seed, sources):
    """How often each source gives each point, out of 24."""
    return 1 + np.random.default_rng(seed).multinomial(20, np.ones(POINTS) / POINTS, sources)


def as_batches(counts):
    return np.stack([np.repeat(np.arange(POINTS), row) for row in counts])


def generators_objective(counts):
    """E log D_real(x) + sum_i E log(1 - D_real(G_i z)), against the best discriminator."""
    logits = real_logit(np.log(counts.T / counts.sum(1))[as_batches(counts)])
    return (
        -fooling_loss(logits[-1]).mean() + fooling_loss(logits[:-1], saturating=True).mean(1).sum()
    )


def kl(p, q):
    return np.sum(p * np.log(p / q))


@pytest.mark.parametrize("k", [1, 2, 5])
def test_descent_reaches_the_corollarys_discriminator(k):
    counts = draw_counts(k, k + 1)
    gradient = jax.grad(lambda table: identification_loss(table[as_batches(counts)]))
    table = jax.lax.fori_loop(0, 2000, lambda _, t: t - 4 * gradient(t), jnp.zeros((POINTS, k + 1)))
    assert_close(jax.nn.softmax(table), (counts / counts.sum(0)).T)


@pytest.mark.parametrize("k", [1, 2, 5])
def test_the_objective_is_two_divergences_above_its_minimum(k):
    minimum = -(k + 1) * np.log(k + 1) + k * np.log(k)
    for seed in range(5):
        counts = draw_counts(seed, k + 1)
        data, mixture, average = counts[-1] / 24, counts[:-1].mean(0) / 24, counts.mean(0) / 24
        assert_close(
            generators_objective(counts), kl(data, average) + k * kl(mixture, average) + minimum
        )
        assert generators_objective(counts) > minimum

        # The generators differ, yet their mixture is the data.
        matched = np.vstack([k * counts[:-1], counts[:-1].sum(0)])
        assert_close(generators_objective(matched), minimum)


def test_one_generator_is_the_ordinary_gan():
    """With one head's logit held at zero, the two are the same game."""
    batch, (generator, body) = points(), point_nets()
    settings = SGD | {
        "generators": 1,
        "discriminator_optimizer": mg.scheduled(SGD["generator_optimizer"], lambda _: 0),
    }
    madgan, gan = (method(generator, body, **settings) for method in (mg.madgan, mg.gan))
    ours, theirs = madgan.init(KEY, batch), gan.init(KEY, batch)
    head = theirs.adversaries[0].variables.params["discriminator"]["head"]["layers_0"]
    ours.adversaries[0].variables.params["discriminator"]["head"] = jax.tree.map(
        lambda p: jnp.concatenate([0 * p, p], -1), head
    )
    (ours, info), (theirs, their_info) = madgan.step(ours, KEY, batch), gan.step(theirs, KEY, batch)
    assert_close(ours.generator, theirs.generator)
    assert_close(2 * info["discriminator_loss"], their_info["discriminator_loss"])
