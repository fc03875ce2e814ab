"""The L1 term of image-to-image translation."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from madgan_jax.core.play import Play

# How much a difference in brightness counts, beside one in hue. Heads that are only pushed apart
# take the easiest way, which is lighter and darker.
_BRIGHTNESS = 0.5

# An error below this share of the real image's contrast is imprecision, and no other answer.
_TOLERANCE = 0.2


def distance(left: Array, right: Array) -> Array:
    """The mean absolute difference of images."""
    return jnp.abs(left - right).mean((-3, -2, -1))


def salience(images: Array) -> Array:
    """How far each pixel lies from its image's median colour, which is that of any background."""
    median = jnp.median(images[:, ::4, ::4], (1, 2), keepdims=True)
    return jnp.abs(images - median).mean(-1, keepdims=True)


def tint(images: Array, mask: Array) -> Array:
    """The mean colour under `mask`, with less of its brightness unless that is all there is."""
    colour = (images * mask).mean((-3, -2), keepdims=True)
    if colour.shape[-1] == 1:
        return colour
    return colour - (1 - _BRIGHTNESS) * colour.mean(-1, keepdims=True)


def winner_takes_all(errors: Array, relax: Array | float) -> Array:
    """Weights for `[k, batch]` errors: 1 for an example's least, `relax` for the rest; mean 1."""
    is_winner = jnp.arange(len(errors))[:, None] == errors.argmin(0)[None]
    weights = jnp.where(is_winner, 1.0, relax)
    return weights / weights.mean(0, keepdims=True)


@dataclasses.dataclass(frozen=True)
class L1:
    """The sum over generators of `weight` times their mean absolute error from the real image.

    Attributes:
        weight: The papers' lambda.
        apart: How far the colours of two generators' answers should lie apart, as a share of the
            real image's mean distance from its median colour. Pixels of that colour are left
            alone. It forces variety whether or not the data has any, so masks get false colours.
        relax: How much the other generators' errors count beside that of the one nearest to the
            real image. 1 is the papers' loss, which pulls all to one answer. Less is a relaxed
            winner-takes-all loss, under which they part where an input has several answers.
            An output that is nearly right counts nearly in full all the same.
        anneal: The number of steps over which that share falls from 1 to `relax`. Generators that
            part at once divide the answers among them, and never learn which the input calls for.
    """

    weight: float = 10.0
    apart: float = 0.0
    _: dataclasses.KW_ONLY
    relax: float = 1.0
    anneal: int = 0

    def __call__(self, play: Play) -> Array:
        fakes, real = play.fakes, play.real
        errors = distance(fakes, real[None])
        if self.relax < 1:
            share = optax.linear_schedule(1.0, self.relax, self.anneal)(play.round.step)
            contrast = salience(real).mean((1, 2, 3))[None] + 1e-6
            nearness = 1 - jax.lax.stop_gradient(errors) / (_TOLERANCE * contrast)
            share = jnp.maximum(share if self.anneal else self.relax, nearness)
            errors *= winner_takes_all(errors, share)
        loss = errors.sum(0)
        if self.apart and len(fakes) > 1:
            first, second = np.triu_indices(len(fakes), 1)
            salient = salience(real)
            scale = salient.mean((1, 2, 3), keepdims=True)
            tints = tint(fakes, jnp.minimum(salient / (scale + 1e-6), 1)[None])
            lack = self.apart * scale.ravel()[None] - distance(tints[first], tints[second])
            # Twice the pull of the error, which it has to overcome.
            loss += 2 * len(fakes) * jax.nn.relu(lack).mean(0)
        return self.weight * loss.mean()
