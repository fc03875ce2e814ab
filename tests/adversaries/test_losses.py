"""Each cost against its formula, worked out in NumPy for networks that are linear or nearly so."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import madgan_jax as mg
from madgan_jax import adversaries
from madgan_jax.adversaries.ct_gan import consistency_term
from madgan_jax.core.play import Round
from tests.toys import FAINT, KEY, assert_close, points

REAL = points(6)


class Tanh(nn.Module):
    def __call__(self, x):
        return jnp.tanh(x)


class Identity(nn.Module):
    def __call__(self, x):
        return x


def affine(layer, x):
    return np.asarray(x, np.float64) @ np.asarray(layer["kernel"]) + np.asarray(layer["bias"])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def cross_entropy(real, fake):
    return -np.log(sigmoid(real)).mean() - np.log(1 - sigmoid(fake)).mean()


class Game:
    """Linear generators against `head(tanh(x))`, with NumPy versions of both."""

    def __init__(self, cost, k=1, step=0, body=None, **fields):
        self.adversary = cost(body or Tanh(), **fields)
        gan = mg.compose(nn.Dense(2), self.adversary, generators=k, latent=3)
        state = gan.init(KEY, REAL)
        (self.own,), self.generator = state.adversaries, state.generator
        self.round = Round(gan.parts.generators, state.generator, REAL, KEY, jnp.int32(step))
        self.z = np.asarray(self.bind()[1].z)
        self.fakes = self.generate(self.z)
        self.fake = self.fakes[0]
        self.params = self.own.variables.params
        head = self.params["discriminator"]["head"]
        self.head = head.get("layers_0", head)

    def bind(self):
        return self.adversary.bind(self.own, self.round)

    def generate(self, z):
        heads = jax.device_get(self.generator.params["heads"])
        return np.stack([z @ w + b for w, b in zip(heads["kernel"], heads["bias"], strict=True)])

    def score(self, x):
        return affine(self.head, np.tanh(x)).squeeze()

    def squared_slope(self, x):
        return np.square(np.asarray(self.head["kernel"])[:, 0] / np.cosh(x) ** 2).sum(-1)

    def check(self, discriminator=None, generator=None):
        if discriminator is not None:
            assert_close(self.adversary.discriminator_loss(*self.bind()), discriminator)
        if generator is not None:
            assert_close(self.adversary.generator_loss(*self.bind()), generator)


@pytest.mark.parametrize("saturating", [False, True])
def test_standard(saturating):
    game = Game(adversaries.Standard, saturating=saturating)
    d = sigmoid(game.score(game.fake))
    generator = np.log(1 - d).mean() if saturating else -np.log(d).mean()
    game.check(cross_entropy(game.score(REAL), game.score(game.fake)), generator)


def test_magan_has_one_batch_of_fakes_in_equal_shares():
    game = Game(adversaries.Standard, k=3)
    fake = game.fakes[[0, 1, 2, 0, 1, 2], np.arange(6)]
    game.check(cross_entropy(game.score(REAL), game.score(fake)))


@pytest.mark.parametrize("saturating", [False, True])
def test_madgan(saturating):
    game = Game(adversaries.Identifying, k=3, saturating=saturating)
    d = softmax(game.score(np.stack([*game.fakes, REAL])))
    each = np.log(1 - d[:3, :, 3]) if saturating else -np.log(d[:3, :, 3])
    game.check(np.mean([-np.log(d[i, :, i]) for i in range(4)]), each.mean(1).sum())


def test_madgan_can_weigh_real_data_as_k_batches():
    game = Game(adversaries.Identifying, k=3, real_weight=3.0)
    d = softmax(game.score(np.stack([*game.fakes, REAL])))
    game.check(np.mean([-np.log(d[i, :, i]) for i in (0, 1, 2, 3, 3, 3)]))


def test_mixed_batches_change_madgan_only_under_batch_norm():
    plain, mixed = (Game(adversaries.Identifying, k=3, mixed=own) for own in (False, True))
    losses = plain.adversary.discriminator_loss, plain.adversary.generator_loss
    mixed.check(*(loss(*plain.bind()) for loss in losses))


def test_madgan_sim_shows_every_generator_to_the_discriminator_at_a_batch_of_one():
    game = Game(adversaries.Competing, k=3)
    game.round = game.round.replace(batch=REAL[:1])
    game.check(cross_entropy(game.score(REAL[0]), game.score(game.fakes[:, 0])))


def dot(left, right):
    return (left * right).sum(-1)


@pytest.mark.parametrize(("constraint", "similarity"), [("mean", None), ("most-violated", dot)])
def test_madgan_sim(constraint, similarity):
    own = {"similarity": similarity} if similarity else {}
    game = Game(adversaries.Competing, k=3, weight=0.5, constraint=constraint, **own)
    play = game.bind()[1]
    z = [np.asarray(play.noise(game.round.generators.latent)) for _ in range(3)]
    assert not np.allclose(z[0], z[1])

    def cosine(a, b):
        return dot(a, b) / np.sqrt(dot(a, a) * dot(b, b))

    def term(i):
        fakes = game.generate(z[i])
        d, f = sigmoid(game.score(fakes)), np.tanh(fakes)
        rivals = [d[j] + (similarity or cosine)(f[i], f[j]) for j in range(3) if j != i]
        margin = np.mean(rivals, 0) if constraint == "mean" else np.max(rivals, 0)
        return np.mean(-np.log(d[i]) - 0.5 * np.minimum(0, d[i] - margin))

    game.check(generator=term(0) + term(1) + term(2))

    # Generator 0 follows its own term alone: the other terms hold it constant.
    def loss(params):
        trial = game.round.replace(variables=game.generator._replace(params=params))
        return game.adversary.generator_objective(game.own, trial)[0]

    slope = jax.grad(loss)(game.generator.params)["heads"]["bias"][0, 0]
    heads, ends = game.generator.params["heads"], []
    for change in (1e-3, -2e-3):
        heads["bias"] = heads["bias"].at[0, 0].add(change)
        ends.append(term(0))
    assert_close(slope, (ends[0] - ends[1]) / 2e-3, 1e-3)


@pytest.mark.parametrize(
    ("cost", "fields"),
    [(adversaries.Competing, {"weight": 0.0}), (adversaries.Identifying, {"mixed": True})],
)
def test_generators_that_take_turns_are_normalised_together(cost, fields):
    game = Game(cost, k=3, body=mg.nets.Chain((nn.BatchNorm(), Tanh())), **fields)

    def loss(params):
        trial = game.round.replace(variables=game.generator._replace(params=params))
        return game.adversary.generator_objective(game.own, trial)[0]

    # Normalised alone, a generator could not feel its own offset.
    assert np.abs(jax.grad(loss)(game.generator.params)["heads"]["bias"]).max() > 1e-3


def test_wgan_clips():
    game = Game(adversaries.Wasserstein, clip=0.01)
    game.check(
        game.score(game.fake).mean() - game.score(REAL).mean(), -game.score(game.fake).mean()
    )
    after, _ = game.adversary.update(game.own, game.round)
    assert max(np.abs(p).max() for p in jax.tree.leaves(after.variables.params)) == np.float32(0.01)


@pytest.mark.parametrize("cost", [adversaries.GradientPenalty, adversaries.Consistency])
def test_gradient_penalty(cost, monkeypatch):
    share = np.linspace(0, 1, 6, dtype=np.float32)[:, None]
    monkeypatch.setattr(mg.Play, "noise", lambda self, sample: share)
    game = Game(cost, body=nn.Sequential([Tanh(), nn.Dropout(FAINT, deterministic=False)]))
    norm = np.sqrt(game.squared_slope(share * REAL + (1 - share) * game.fake))
    game.check(
        game.score(game.fake).mean() - game.score(REAL).mean() + 10 * np.mean((norm - 1) ** 2)
    )


def test_gradient_penalty_is_safe_at_zero():
    game = Game(adversaries.GradientPenalty)
    flat = jax.tree.map(jnp.zeros_like, game.own)
    after, loss = game.adversary.update(flat, game.round)
    assert_close(loss, 10, 1e-4)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(after))


def test_consistency_term():
    scores = jnp.array([[1.0, 0.0], [0.0, 0.0]])
    features = jnp.array([[[1.0, 3.0], [1.0, 0.0]], [[0.0, 0.0], [0.0, 0.0]]])
    assert_close(consistency_term(scores, features, 0), ((2 + 0.2 * 5) + 0.2 * 0.5) / 2)
    assert_close(consistency_term(scores, features, 1), (2 + 0.2 * 5 - 1) / 2)


def test_ct_gan_compares_two_dropout_masks():
    game = Game(adversaries.Consistency, body=nn.Dropout(0.5), penalty=0)
    d, play = game.bind()
    scores, h = jax.device_get(d.with_features(jnp.stack([REAL, REAL, play.fake])))
    term = np.mean(2 * (scores[0] - scores[1]) ** 2 + 0.2 * np.mean((h[0] - h[1]) ** 2, -1))
    assert term > 0.1
    game.check(scores[2].mean() - scores[0].mean() + term)


@pytest.mark.parametrize("balance", [0.0, 0.3])
def test_began(balance):
    game = Game(adversaries.Equilibrium)
    game.own.memory["balance"] = jnp.float32(balance)
    decoder = game.params["discriminator"]["head"]["layers_1"]
    real, fake = (np.abs(affine(decoder, game.score(x)) - x).mean() for x in (REAL, game.fake))
    game.check(real - balance * fake, fake)
    after, _ = game.adversary.update(game.own, game.round)
    assert_close(after.memory["balance"], max(0, balance + 0.001 * (0.5 * real - fake)), 1e-6)


@pytest.mark.parametrize("step", [4, 5])
def test_gogan(step):
    game = Game(adversaries.Margin, step=step, second_stage=5)
    first = jax.tree.map(lambda p: 2 * p, game.own.memory["first_stage"])
    game.own.memory["first_stage"] = first
    real = game.score(REAL)
    hinge = np.maximum(0, game.score(game.fake) + 1 - real).mean()
    ranking = np.maximum(0, 2 * game.score(2 * game.fake) + 2 - real).mean()
    game.check(hinge + 0.5 * ranking * (step == 5), -game.score(game.fake).mean())
    kept = game.adversary.update(game.own, game.round)[0].memory["first_stage"]
    assert_close(kept, first if step == 5 else jax.tree.map(lambda p: p / 2, first))


def test_unrolled_differentiates_through_the_discriminators_updates():
    game = Game(adversaries.Unrolled, body=Identity(), lookahead=2, optimizer=optax.sgd(0.5))
    keys = jax.random.split(jax.random.fold_in(KEY, 2**31), 2)
    z = [np.asarray(game.adversary.bind(game.own, game.round.replace(key=k))[1].z) for k in keys]

    def unrolled(shift):
        """Logistic regression takes two steps against the shifted generator."""
        w, b = np.float64(game.head["kernel"])[:, 0], 0.0
        for fake in (game.generate(each)[0] + shift for each in z):
            on_real, on_fake = sigmoid(REAL @ w + b) - 1, sigmoid(fake @ w + b)
            w, b = (
                w - 0.5 * (on_real @ REAL + on_fake @ fake) / 6,
                b - 0.5 * np.mean(on_real + on_fake),
            )
        return -np.log(sigmoid((game.fake + shift) @ w + b)).mean()

    def loss(params):
        trial = game.round.replace(variables=game.generator._replace(params=params))
        return game.adversary.generator_objective(game.own, trial)[0]

    value, gradient = jax.jit(jax.value_and_grad(loss))(game.generator.params)
    assert_close(value, unrolled(0))
    slopes = [(unrolled(h) - unrolled(-h)) / 2e-4 for h in 1e-4 * np.eye(2)]
    assert_close(gradient["heads"]["bias"][0], np.array(slopes), 1e-4)


def test_modereg():
    game = Game(adversaries.ModeRegularized)
    again = game.generate(affine(game.params["encoder"]["head"], np.tanh(REAL)))[0]
    extra = 0.01 * np.mean(((REAL - again) ** 2).sum(1) - np.log(sigmoid(game.score(again))))
    plain = cross_entropy(game.score(REAL), game.score(game.fake))
    game.check(plain + extra, -np.log(sigmoid(game.score(game.fake))).mean() + extra)

    # The regulariser trains the encoder, and leaves the discriminator to its own loss.
    sgd = Game(adversaries.ModeRegularized, optimizer=optax.sgd(1))
    after = sgd.adversary.update(sgd.own, sgd.round)[0].variables.params
    standard = Game(adversaries.Standard, optimizer=optax.sgd(1))
    expected = standard.adversary.update(standard.own, standard.round)[0].variables.params
    assert_close(after["discriminator"], expected["discriminator"])
    assert not np.allclose(
        after["encoder"]["head"]["kernel"], sgd.params["encoder"]["head"]["kernel"]
    )


def test_infogan():
    game = Game(adversaries.Information, codes=4)
    code = game.z[:, 3:]
    assert set(code.ravel()) == {0, 1}
    assert (code.sum(1) == 1).all()
    real, fake = game.score(REAL), game.score(game.fake)
    information = -np.log(softmax(fake[:, 1:])[code == 1]).mean()
    game.check(
        cross_entropy(real[:, 0], fake[:, 0]) + information,
        -np.log(sigmoid(fake[:, 0])).mean() + information,
    )


def test_infogan_with_a_separate_q():
    game = Game(adversaries.Information, codes=4, separate_q=True)
    real, fake = game.score(REAL), game.score(game.fake)
    guess = affine(game.params["q"]["head"], np.tanh(game.fake))
    information = -np.log(softmax(guess)[game.z[:, 3:] == 1]).mean()
    game.check(cross_entropy(real, fake) + information, -np.log(sigmoid(fake)).mean() + information)


def test_r3gan():
    game = Game(adversaries.Relativistic, gamma=3.0)
    gap = game.score(game.fake) - game.score(REAL)
    penalties = game.squared_slope(REAL) + game.squared_slope(game.fake)
    game.check(np.mean(np.log1p(np.exp(gap)) + 1.5 * penalties), np.log1p(np.exp(-gap)).mean())
