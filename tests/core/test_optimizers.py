"""Optax optimisers that need the loss or hold a key."""

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest
from optax import contrib

import madgan_jax as mg
from tests.runs.small import same_bits
from tests.toys import KEY, points


def gan(optimizer):
    both = {"generator_optimizer": optimizer, "discriminator_optimizer": optimizer}
    return mg.gan(nn.Dense(2), nn.Dense(3), latent=2, **both)


@pytest.mark.parametrize(
    "optimizer", [optax.polyak_sgd(0.1), pytest.param(optax.lbfgs(), marks=pytest.mark.slow)]
)
def test_one_that_needs_the_loss_lowers_it(optimizer):
    init, step, _ = gan(optimizer)
    state = init(KEY, points())
    after, before = step(state, KEY, points())
    again = step(state._replace(adversaries=after.adversaries), KEY, points())[1]
    assert again["discriminator_loss"] < before["discriminator_loss"]
    assert not same_bits(after.generator, state.generator)


@pytest.mark.slow
def test_one_with_a_key_and_a_best_loss_resumes_exactly(tmp_path):
    noisy = optax.chain(
        optax.noisy_sgd(0.01, key=KEY), contrib.reduce_on_plateau(accumulation_size=9)
    )
    settings = {"gan": gan(noisy), "batch_size": 8, "log_every": 2, "devices": 1}
    first = mg.train(points(), tmp_path / "a", steps=2, **settings)
    runs = [mg.train(points(), tmp_path / name, steps=4, **settings) for name in "ab"]
    assert same_bits(runs[0].state, runs[1].state)
    assert not np.array_equal(*(run.state.optimizer[0][0].rng_key for run in (first, runs[0])))


@pytest.mark.parametrize(
    ("optimizer", "message"),
    [
        (optax.adam, r"such as optax.adam\(1e-3\), not adam"),
        (optax.lookahead(optax.sgd(0.1), 2, 0.5), "needs more than plain parameters"),
        (contrib.sophia(0.1), "needs more than plain parameters.*obj_fn"),
    ],
)
def test_any_other_gets_one_line(optimizer, message):
    init, step, _ = gan(optimizer)
    with pytest.raises(mg.MadganError, match=message):
        jax.eval_shape(lambda: step(init(KEY, points()), KEY, points()))
