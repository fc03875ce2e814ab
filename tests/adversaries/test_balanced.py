"""The maths of `balanced`: its cost, its weights, and how generators fade and move."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.sharding import Mesh, PartitionSpec
from scipy import special

import madgan_jax as mg
from madgan_jax.adversaries.augment import shifted
from madgan_jax.adversaries.balanced import Logits, agreement_loss
from madgan_jax.core.play import Round
from madgan_jax.core.shard import Shard
from madgan_jax.generators.weights import move_to_missed, reweighed
from tests.toys import KEY, SGD, assert_close, image_nets, point_nets, points


def test_the_losses_against_numpy():
    weights, real = np.array([0.75, 0.25, 0], np.float32), points(8)
    settings = {"evenness": 1.0, "separation": 0.3, "gamma": 2.0, "generators": 3, "latent": 3}
    gan = mg.balanced(point_nets()[0], nn.Dense(4), **settings)
    state, (adversary,) = gan.init(KEY, real), gan.parts.adversaries
    own = state.adversaries[0]
    body = own.variables.params["discriminator"]["body"]
    head = own.variables.params["discriminator"]["head"]
    head["kernel"] = np.random.default_rng(0).normal(size=(4, 7)).astype(np.float32)
    round = Round(gan.parts.generators, state.generator, real, KEY, state.step, weights=weights)
    d, play = adversary.bind(own, round)
    fakes, makers = map(np.asarray, play.route(np.float32([0.5, 0.5, 0])))
    assert makers.tolist() == [0] * 4 + [1] * 4

    matrix = np.asarray(body["kernel"]) @ head["kernel"]
    slopes = matrix[:, :1] + matrix[:, 4:6]
    parts = special.softmax(real @ matrix[:, 1:3] + np.log(weights[:2]), 1)
    on_real = (parts * (0.5 / weights[:2]) * np.logaddexp(0, -real @ slopes)).sum(1).mean()
    scores = (fakes @ slopes)[range(8), makers]
    naming = -special.log_softmax(fakes @ matrix[:, 1:3], 1)[range(8), makers].mean()
    penalty = np.square(parts @ slopes.T).sum(1).mean()
    expected = on_real + np.logaddexp(0, scores).mean() + naming + penalty
    assert_close(adversary.discriminator_loss(d, play), expected, 1e-4)
    expected = np.logaddexp(0, -scores).mean() + 0.3 * naming
    assert_close(adversary.generator_loss(d, play), expected, 1e-4)


def test_the_weights_converge_to_the_true_shares_and_a_useless_generator_fades():
    random = np.random.default_rng(0)
    data = random.normal(random.choice([0, 3], 20_000, p=[0.9, 0.1]))
    densities = Logits(-np.square(data[:, None] - np.array([0, 3, 30])) / 2, None)

    def step(weights, _):
        return reweighed(weights, densities.posterior(weights).mean(0), 0.3), None

    weights, _ = jax.lax.scan(step, jnp.full(3, 1 / 3), length=100)
    np.testing.assert_allclose(weights[:2], [0.9, 0.1], atol=0.01)
    assert weights[2] == 0


@pytest.mark.parametrize(
    ("weights", "missed", "after", "moved"),
    [
        ([0.5, 0, 0.5], [0, 0, 0.1], [0.5, 0.1, 0.4], True),
        ([0.5, 0, 0.5], [0, 0, 1e-4], [0.5, 0, 0.5], False),
        ([0.5, 0.1, 0.4], [0, 0, 0.1], [0.5, 0.1, 0.4], False),
    ],
)
def test_only_a_faded_generator_moves_and_only_to_missed_data(weights, missed, after, moved):
    weights, target, source = move_to_missed(jnp.array(weights), jnp.array(missed))
    assert_close(weights, np.array(after))
    assert (target != source) == moved


def test_training_finds_a_mode_that_the_start_did_not_see():
    random = np.random.default_rng(0)
    is_far = random.random((500, 64, 1)) < 0.2
    batches = (0.1 * random.normal(size=is_far.shape) + 2 * is_far).astype(np.float32)
    gan = mg.balanced(
        mg.nets.placed_generator(1, width=4),
        mg.nets.placed_discriminator(3, width=16),
        generators=3,
        latent=2,
        generator_optimizer=optax.adam(1e-4),
        discriminator_optimizer=optax.adam(1e-2, 0.0),
        weight_rate=0.02,
        move_every=100,
    )
    state = mg.start(gan.init(KEY, batches[0]), batches[~is_far][:2000, None])
    assert state.weights.tolist() == [1, 0, 0]
    step = lambda state, batch: gan.step(state, jax.random.fold_in(KEY, state.step), batch)  # noqa: E731
    state, info = jax.lax.scan(step, state, batches)
    assert np.mean(abs(gan.sample(state, KEY, 4000) - 2) < 0.5) == pytest.approx(0.2, abs=0.03)
    assert gan.step.posterior(state, np.array([[0.0], [2.0]])).argmax(1).tolist() == [0, 1]
    assert_close(info["weights"].sum(1), np.ones(500))
    centre = state.generator.statistics["heads"]["place"]["gmm"].centre[1]
    assert not np.isin([centre, state.adversaries[0].memory["example"]], batches).any()


def test_agreement_is_least_for_equal_views_and_does_not_reward_a_monopoly():
    even, split = jnp.full(2, 0.5), Logits(8 * jnp.eye(2)[jnp.array([0, 1, 0, 1])], None)
    swapped, monopoly = (
        Logits(split.generators[:, ::-1], None),
        Logits(split.generators[:1].repeat(4, 0), None),
    )
    losses = [agreement_loss(a, b, even, Shard(4)) for a, b in [(split, split), (split, swapped)]]
    assert losses[0] < 0.01 < 7 < losses[1]
    mild = Logits(monopoly.generators / 4, None)
    assert agreement_loss(mild, mild, even, Shard(4)) > np.log(2)


def test_a_shift_moves_each_image_and_repeats_its_edge():
    images = np.random.default_rng(0).normal(size=(2, 4, 5, 3)).astype(np.float32)
    padded = np.pad(images, [(0, 0), (2, 2), (2, 2), (0, 0)], "edge")
    expected = np.stack([padded[0, 1:5, 4:9], padded[1, 2:6, 2:7]])
    assert_close(shifted(images, np.array([[1.2, -2], [0.4, 0]])), expected)


@pytest.mark.slow
def test_every_part_agrees_across_devices():
    settings = SGD | {"generators": 3, "latent": 3, "gamma": 0.5, "shift": 0.3, "agreement": 500.0}
    trunk, head = image_nets()[0]
    nets = (mg.nets.coded(mg.nets.Chain((trunk, head)), 2), image_nets()[1])
    images = np.random.default_rng(0).normal(size=(8, 4, 4, 1)).astype(np.float32)

    def steps(gan):
        return lambda state, batch: jax.lax.scan(
            lambda s, _: gan.step(s, KEY, batch), state, length=3
        )

    one, many = (mg.balanced(*nets, **settings, axis_name=name) for name in (None, "i"))
    state, mesh, whole = (
        one.init(KEY, images),
        Mesh(np.array(jax.devices()), ("i",)),
        PartitionSpec(),
    )
    split = jax.shard_map(
        steps(many), mesh=mesh, in_specs=(whole, PartitionSpec("i")), out_specs=whole
    )
    assert_close(jax.jit(split)(state, images), jax.jit(steps(one))(state, images))
