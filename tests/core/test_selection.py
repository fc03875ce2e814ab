"""CES-GAN's stacked selection, against Algorithm 1 as it is printed."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

import madgan_jax as mg
from madgan_jax.core.play import Round
from madgan_jax.core.shard import Shard
from tests.toys import FAINT, KEY, SGD, assert_close, point_nets, points

BATCH = points(16) + 1
ADAM = optax.adam(0.02)


def make(**settings):
    nets = point_nets(normalize=True)[0], point_nets(dropout=FAINT)[1]
    optimizers = {"generator_optimizer": ADAM, "discriminator_optimizer": optax.adam(1e-4)}
    return mg.cesgan(*nets, latent=3, discriminator_steps=1, **optimizers | settings)


class Sequential:
    """Apply an update, measure it, and restore the generator if it fails."""

    def __init__(self, gan, state):
        self.step, self.rule = gan.step, gan.parts.selection
        self.generator, self.optimizer, self.states = (
            state.generator,
            state.optimizer,
            list(state.adversaries),
        )
        self.smallest, self.failures = np.inf, [0, 0, 0]

    def round(self, generator, key):
        return Round(self.step.generators, generator, BATCH, key, jnp.int32(0))

    @functools.partial(jax.jit, static_argnums=(0, 1))
    def train(self, i, state, generator, key):
        return self.step.adversaries[i].update(state, self.round(generator, key))[0]

    @functools.partial(jax.jit, static_argnums=(0, 1))
    def descend(self, i, state, generator, optimizer, key):
        def loss(params):
            round = self.round(generator._replace(params=params), key)
            return self.step.adversaries[i].generator_objective(state, round)

        gradient, statistics = jax.grad(loss, has_aux=True)(generator.params)
        updates, optimizer = ADAM.update(gradient, optimizer)
        return type(generator)(
            optax.apply_updates(generator.params, updates), statistics
        ), optimizer

    @functools.partial(jax.jit, static_argnums=0)
    def measure(self, core, generator, key):
        d, play = self.step.adversaries[0].bind(core, self.round(generator, key))
        return d(play.real).mean() - d(play.fake).mean()

    def iterate(self, key):
        adversary_key, generator_key, judge_key, coin_key = jax.random.split(key, 4)
        alive = [i for i in range(3) if self.failures[i] < self.rule.patience]
        for i in alive:
            self.states[i] = self.train(
                i, self.states[i], self.generator, jax.random.fold_in(adversary_key, i)
            )
        cores_turn = jax.random.bernoulli(jax.random.split(coin_key)[0], self.rule.core_probability)
        for i in [0] if cores_turn else [*alive[1:], 0]:
            saved = self.generator, self.optimizer
            self.generator, self.optimizer = self.descend(i, self.states[i], *saved, generator_key)
            distance = self.measure(self.states[0], self.generator, judge_key)
            if i == 0 or distance <= self.smallest:
                self.smallest, self.failures[i] = min(self.smallest, distance), 0
                return i
            self.generator, self.optimizer = saved
            self.failures[i] += 1
        raise AssertionError("the core's update is always taken")


def test_same_choices_and_parameters_as_algorithm_1():
    gan = make(selection="paper", patience=3, core_probability=0.3, auxiliaries=["began", "gan"])
    state, seen = gan.init(KEY, BATCH), set()
    plain = Sequential(gan, state)
    for seed in range(4):
        state = gan.init(jax.random.key(seed), BATCH)
        plain.__init__(gan, state)
        for key in jax.random.split(jax.random.key(seed), 25):
            state, info = gan.step(state, key, BATCH)
            assert info["choice"] == plain.iterate(key)
            assert info["active"].tolist() == [n < 3 for n in plain.failures]
            seen |= {int(info["choice"]), tuple(info["active"].tolist())}
        # A bias before batch norm has no gradient, so Adam moves it by rounding errors alone.
        for generator in (state.generator, plain.generator):
            del generator.params["trunk"]["Dense_0"]["bias"]
            del generator.statistics["trunk"]["batch_stats"]["BatchNorm_0"]["mean"]
        assert_close(state.generator, plain.generator, 1e-3)
        assert_close(state.adversaries[:2], tuple(plain.states[:2]), 1e-3)
        assert_close(state.selection.smallest, plain.smallest, 1e-3)
    assert seen >= {0, 1, 2, (True, False, False)}


def test_a_dropped_auxiliary_is_not_run():
    calls = []

    @dataclasses.dataclass(frozen=True)
    class Watched(mg.adversaries.Standard):
        def discriminator_loss(self, d, play):
            jax.debug.callback(lambda: calls.append("discriminator"))
            return super().discriminator_loss(d, play)

        def generator_loss(self, d, play):
            jax.debug.callback(lambda: calls.append("generator"))
            return super().generator_loss(d, play)

    gan = make(core="madgan", generators=2, auxiliaries=[Watched(point_nets(dropout=FAINT)[1])])
    state = gan.init(KEY, BATCH)
    jax.block_until_ready(gan.step(state, KEY, BATCH))
    jax.effects_barrier()
    assert sorted(calls) == ["discriminator", "generator"]

    dropped = state._replace(selection=state.selection._replace(failures=jnp.array([0, 200])))
    after, info = jax.block_until_ready(gan.step(dropped, KEY, BATCH))
    jax.effects_barrier()
    assert len(calls) == 2
    assert info["choice"] == 0
    assert_close(after.adversaries[1], state.adversaries[1], 0)


def choices(rule, steps, current=0.0):
    state, chosen = rule.init(len(steps[0])), []
    for distances in steps:
        choice, state = rule.choose(state, KEY, jnp.array(distances), current)
        chosen.append(int(choice))
    return chosen


@pytest.mark.parametrize(
    ("fields", "steps", "expected"),
    [
        ({}, [[5.0, 3, 1], [1, 4, 2], [1, 4, 4], [0, 1.5, 1.5]], [1, 2, 0, 0]),
        ({"core_probability": 1.0}, [[5.0, 3, 1]], [0]),
        ({"reference": "current"}, [[-9.0, 1, -1], [9, 1, 1]], [2, 0]),
        ({"reference": "core"}, [[-9.0, 1, -1], [9, 1, 1]], [0, 1]),
        ({"reference": "core", "memory": 0.9}, [[0.0, -5], [0, 1], [0, 9]], [1, 1, 0]),
        ({"reference": "core", "patience": 1}, [[0.0, 1]] + [[0.0, -1]] * 3, [0, 0, 0, 0]),
        (
            {"reference": "core", "patience": 1, "rest": 2},
            [[0.0, 1]] + [[0.0, -1]] * 3,
            [0, 0, 0, 1],
        ),
        ({"reference": "none"}, [[0.0, 9]], [1]),
        ({"reference": "core"}, [[0.0, np.nan]], [0]),
    ],
)
def test_rules(fields, steps, expected):
    assert choices(mg.Selection(**{"core_probability": 0.0} | fields), steps) == expected


@pytest.mark.parametrize("optimizers", ["separate", "normalized"])
def test_the_distance_can_be_swapped(optimizers):
    def mean_gap(real, fake, critics, shard):
        assert len(critics) == 2
        return jnp.abs(real.mean() - fake.mean())

    sgd = optax.sgd(0.1)
    gan = make(
        auxiliaries=["gan"], distance=mean_gap, optimizers=optimizers, generator_optimizer=sgd
    )
    before = gan.init(KEY, BATCH)
    after, info = gan.step(before, KEY, BATCH)
    round = Round(
        gan.parts.generators, after.generator, BATCH, jax.random.split(KEY, 4)[2], before.step
    )
    fake = gan.parts.adversaries[0].bind(after.adversaries[0], round)[1].fake
    assert_close(info["distances"][info["choice"]], abs(BATCH.mean() - fake.mean()))
    if optimizers == "normalized":
        assert_close(
            optax.tree.norm(optax.tree.sub(after.generator.params, before.generator.params)), 0.1
        )


def test_a_fixed_batch_is_the_first_examples_and_gives_one_generator_one_distance():
    still = {"generator_optimizer": optax.sgd(0.0)}
    gan = make(selection="steady", auxiliaries=["gan"], fixed_batch=24, **still)
    batches, state, distances = [points(16, i) for i in range(4)], gan.init(KEY, BATCH[:2]), []
    for i, batch in enumerate(batches):
        state, info = gan.step(state, jax.random.key(i), batch)
        distances.append(info["distances"][0])
    np.testing.assert_array_equal(state.selection.fixed.real, np.concatenate(batches)[:24])
    assert distances[0] != distances[1] == distances[2] == distances[3] == state.selection.smallest


@pytest.mark.slow
def test_a_fixed_batch_is_the_same_on_several_devices():
    settings = {"selection": "steady", "auxiliaries": ["gan"], "fixed_batch": 24, **SGD}
    whole, split = make(**settings), make(axis_name="i", **settings)
    mesh, state = Mesh(np.array(jax.devices()), ("i",)), whole.init(KEY, BATCH)
    step = jax.shard_map(split.step, mesh=mesh, in_specs=(P(), P(), P("i")), out_specs=P())
    assert_close(jax.jit(step)(state, KEY, BATCH), whole.step(state, KEY, BATCH), 1e-3)


@pytest.mark.parametrize(
    ("name", "cost"), [("energy", lambda d: d), ("log-energy", lambda d: np.log(d * d + 1e-4) / 2)]
)
def test_energy_distances(name, cost):
    x, y = points(9, 1), points(9, 2) + 1

    def mean(a, b):
        return cost(np.linalg.norm(a[:, None] - b, axis=-1)).mean()

    distance = mg.distances.DISTANCES[name]
    assert_close(distance(x, y, [], Shard(9)), 2 * mean(x, y) - mean(x, x) - mean(y, y), 1e-3)
    assert_close(distance(x, x, [], Shard(9)), 0.0, 1e-3)
