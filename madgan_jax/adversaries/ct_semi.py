"""CT-GAN's semi-supervised cost (Wei et al., 2018, after Salimans et al., 2016)."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from madgan_jax.adversaries.augment import shifted
from madgan_jax.adversaries.base import Adversary
from madgan_jax.adversaries.gan import binary_cross_entropy
from madgan_jax.core.play import Discriminator, Play, Round


def disagreement(logits: Array, features: Array) -> Array:
    """0.5 MSE(softmax', softmax'') + 0.05 MSE(h', h''), for two stacked passes."""
    beliefs = jax.nn.softmax(logits)
    gap = lambda pair: jnp.square(pair[0] - pair[1]).mean()  # noqa: E731
    return 0.5 * gap(beliefs) + 0.05 * gap(features)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Classifying(Adversary):
    """A classifier whose logits also say, by their log-sum-exp, whether an example is real.

    It learns the classes from a `Labelled` batch. The generators match its features.

    Attributes:
        classes: The number of classes.
        unlabelled: The weight of all terms without labels. At 0 it trains on the labels alone.
        consistency: The weight, within those, of agreement between two passes over real examples.
        jitter: The largest random shift of an image, in pixels.
        flip: Whether half of the images are mirrored, which suits photographs but not writing.
    """

    classes: int = 10
    unlabelled: float = 1.0
    consistency: float = 1.0
    jitter: float = 2.0
    flip: bool = False

    needs_dropout = True

    def without_dropout(self) -> str | None:
        return "set consistency=0" if self.unlabelled and self.consistency else None

    def head(self, round: Round) -> nn.Module:
        return nn.Dense(self.classes)

    def realness(self, d: Discriminator, examples: Array) -> Array:
        return jax.nn.logsumexp(d(examples), -1)

    def discriminator_loss(self, d: Discriminator, play: Play) -> Array:
        loss, batch = jnp.zeros((), jnp.float32), play.round.batch
        if batch.examples is not None:
            logits = d(play.mark_real(self._augmented(batch.examples, play)))
            loss += optax.softmax_cross_entropy_with_integer_labels(logits, batch.labels).mean()
        if self.unlabelled:
            views = [self._augmented(x, play) for x in (play.real, play.real, play.fake)]
            logits, features = d.with_features(play.mark_real(jnp.stack(views), 0))
            real, _, fake = jax.nn.logsumexp(logits, -1)
            loss += self.unlabelled * (
                0.5 * binary_cross_entropy(real, fake)
                + self.consistency * disagreement(logits[:2], features[:2])
            )
        return loss

    def generator_loss(self, d: Discriminator, play: Play) -> Array:
        def mean_features(examples: Array) -> Array:
            return play.round.shard.mean(
                d.with_features(self._augmented(examples, play))[1].mean(0)
            )

        real = lax.stop_gradient(mean_features(play.real))
        return jnp.abs(mean_features(play.fake) - real).mean()

    def _augmented(self, examples: Array, play: Play) -> Array:
        if examples.ndim != 4:
            return examples
        noise = play.noise(lambda key: jax.random.uniform(key, (3,), jnp.float32, minval=-1))
        if self.flip:
            examples = jnp.where(noise[:, 2, None, None, None] < 0, examples[:, :, ::-1], examples)
        return shifted(examples, (self.jitter + 0.5) * noise[:, :2]) if self.jitter else examples
