"""Weights as a part, and all that follows a generator when it moves."""

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest

import madgan_jax as mg
from madgan_jax.adversaries import Balancing, Standard
from tests.toys import KEY, assert_close, pick, point_nets, points

BATCH = points()


@pytest.mark.parametrize("moves", [True, False])
def test_moments_and_the_discriminators_gmm_follow_a_move(moves):
    body = mg.nets.placed_discriminator(3, 4, 1)
    gan = mg.compose(
        mg.nets.placed_generator(2, 4, 1),
        Balancing(body, move_every=1, weight_rate=0),
        [Standard(body, optimizer=optax.adafactor(0.1))],
        generators=3,
        latent=2,
        selection=mg.Selection(optimizers="separate"),
    )
    random, like = np.random.default_rng(0), gan.init.eval_shape(KEY, BATCH)
    before = jax.tree.map(lambda x: random.random(x.shape).astype(x.dtype), like)
    before = before._replace(weights=np.float32([0.5, 0.5, 0]))
    memory = before.adversaries[0].memory
    memory["missed"] = np.float32([0.1 * moves, 0, 0])

    @jax.jit
    def update(state):
        round = mg.Round(gan.parts.generators, None, BATCH, KEY, state.step, None, state.weights)
        return gan.parts.weighting.update(state, round, gan.parts.adversaries[0])[0]

    after = update(before)
    if not moves:
        assert_close(after, before, 0)
        return

    def owned(state):
        moments = [tree for adam, _ in state.optimizer for tree in (adam.mu, adam.nu)]
        return [
            tree["entries"] for tree in (state.generator.params, state.average.params, *moments)
        ]

    def heads(state):
        own = state.adversaries[0]
        trees = own.variables.params, own.optimizer[0].mu, own.optimizer[0].nu
        return [tree["discriminator"]["head"] for tree in trees]

    assert_close(after.weights, np.array([0.4, 0.5, 0.1]))
    assert_close(owned(after), pick(owned(before), [0, 1, 0]), 0)
    assert_close(heads(after), pick(heads(before), (..., [0, 1, 2, 1, 4, 5, 4])), 0)
    assert_close(after.optimizer[0][0].nu["trunk"], before.optimizer[0][0].nu["trunk"], 0)
    own = after.generator.statistics["heads"]["place"]["gmm"]
    assert_close((own.centre[2], own.axes[2]), (memory["example"], own.axes[0]), 0)
    for adversary in after.adversaries:
        gmm = adversary.variables.statistics["discriminator"]["place"]["body"]["layers_0"]["gmm"]
        assert_close(pick(gmm, 2), type(gmm)(memory["example"], gmm.inverses[0], gmm.heights[0]), 0)


def test_the_weighting_can_be_chosen():
    def info(gan):
        return jax.eval_shape(lambda: gan.step(gan.init(KEY, BATCH), KEY, BATCH)[1])

    assert "weights" not in info(mg.balanced(*point_nets(), weighting=mg.FixedWeights()))
    with pytest.raises(mg.MadganError, match="Standard cannot learn weights"):
        info(mg.gan(*point_nets(), weighting=mg.LearnedWeights()))


def test_the_work_of_a_step_grows_no_faster_than_the_generators():
    def flops(k):
        gan, batch = mg.balanced(nn.Dense(2), nn.Dense(2), generators=k, latent=2), points(512)
        step = jax.jit(gan.step).lower(gan.init.eval_shape(KEY, batch), KEY, batch)
        return step.cost_analysis()["flops"]

    assert flops(500) < 11 * flops(50)
