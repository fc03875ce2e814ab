"""What a cost asks of its body, and where the body's running statistics come from."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import madgan_jax as mg
from madgan_jax import adversaries, nets
from tests.toys import KEY, Hidden, assert_close, point_nets, points

REAL = points() + 50
GENERATOR = point_nets()[0]


class Normed(nn.Module):
    def __call__(self, x, train):
        return self.norm(x, use_running_average=not train)

    def setup(self):
        self.norm = nn.BatchNorm(momentum=0.5)


@dataclasses.dataclass(frozen=True)
class Unmarked(adversaries.Standard):
    """A user's cost, which does not say which of its batches is real."""

    def discriminator_loss(self, d, play):
        return d(jnp.stack([play.fake, 2 * play.real])).mean() + d(play.fake).mean()


@dataclasses.dataclass(frozen=True)
class Apart(adversaries.Standard):
    def discriminator_loss(self, d, play):
        return d(play.real).mean() - d(play.fake).mean()


COSTS = [getattr(adversaries, name) for name in adversaries.__all__ if "Adversary" not in name]
COSTS.remove(adversaries.Likelihood)  # It takes only its own generator.
SETTINGS = {adversaries.Classifying: {"consistency": 0}}


@pytest.mark.parametrize(
    "adversary",
    [
        *(cost(Normed(), **SETTINGS.get(cost, {})) for cost in COSTS if cost.allows_batch_norm),
        adversaries.Balancing(Normed(), gamma=1.0),
        Unmarked(Normed()),
        Apart(Normed()),
    ],
    ids=lambda adversary: type(adversary).__name__,
)
def test_running_statistics_come_from_real_data_alone(adversary):
    gan = mg.compose(nn.Dense(2), adversary, generators=2, latent=2)

    @jax.jit
    def means(real):
        state = gan.init(KEY, real)
        round = mg.Round(gan.parts.generators, state.generator, real, KEY, state.step)
        statistics = adversary.update(state.adversaries[0], round)[0].variables.statistics
        return [own["batch_stats"]["body"]["norm"]["mean"] for own in statistics.values()]

    for mean in means(REAL):
        assert_close(mean, REAL.mean(0) / 2)


@pytest.mark.parametrize(
    ("method", "body", "way_out"),
    [
        *((name, Hidden(True, 0.5), "layer norm") for name in ("wgan-gp", "ct-gan", "r3gan")),
        ("ct-gan", Hidden(), "add some, or use wgan-gp"),
        ("cesgan", Hidden(), 'core="wgan-gp"'),
        ("ct-semi", Hidden(), "consistency=0"),
    ],
)
def test_a_body_that_would_change_the_cost_is_refused(method, body, way_out):
    with pytest.raises(mg.MadganError, match=way_out):
        mg.METHODS[method](GENERATOR, body).init(KEY, REAL)


def test_spectral_norm_is_not_batch_norm():
    class Spectral(nn.Module):
        @nn.compact
        def __call__(self, x, train):
            return nn.SpectralNorm(nn.Dense(3))(x, update_stats=train)

    state = mg.r3gan(GENERATOR, Spectral()).init.eval_shape(KEY, REAL)
    assert state.adversaries[0].variables.statistics["discriminator"]["batch_stats"]


@pytest.mark.parametrize("method", ["began", "modereg", "balanced"])
def test_costs_with_more_networks_trace_on_pairs_without_z(method):
    images = np.zeros((2, 4, 4, 1), np.float32)
    pair = nets.unet_generator((4, 4, 1), 2), nets.PatchDiscriminator(1, False, patches=False)
    gan, batch = mg.METHODS[method](*pair, latent=0), mg.Conditioned(images, images)
    state, _ = jax.eval_shape(lambda: gan.step(gan.init(KEY, batch), KEY, batch))
    assert jax.eval_shape(gan.parts.features, state, batch).shape[0] == 2
