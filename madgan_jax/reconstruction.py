"""The L1 term of image-to-image translation."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from madgan_jax.play import Play

_BLOCKS = 8


def distance(left: Array, right: Array) -> Array:
    """The mean absolute difference of images."""
    return jnp.abs(left - right).mean((-3, -2, -1))


@dataclasses.dataclass(frozen=True)
class L1:
    """The sum over generators of `weight` times their mean absolute error from the real image.

    Attributes:
        weight: The papers' lambda.
        apart: How far two generators' answers should lie apart, as a share of the mean absolute
            deviation of the real image from its own mean colour. It is measured on 8x8 blocks, so
            that noise does not count. On a small set the trunk learns each answer by heart, and
            without this the heads end alike.
    """

    weight: float = 10.0
    apart: float = 0.0
    best: float = 0.0

    def __call__(self, play: Play) -> Array:
        fakes, real = play.fakes, play.real
        e = distance(fakes, real[None])
        loss = (1 - self.best) * e.sum(0) + self.best * len(e) * e.min(0)
        if self.apart and len(fakes) > 1:
            block = tuple(max(1, side // _BLOCKS) for side in real.shape[1:3])
            coarse = nn.avg_pool(fakes, block, block)
            first, second = np.triu_indices(len(fakes), 1)
            wanted = self.apart * distance(real, real.mean((1, 2), keepdims=True))
            lack = jax.nn.relu(wanted[None] - distance(coarse[first], coarse[second]))
            # Twice the pull of the error, which it has to overcome.
            loss += 2 * len(fakes) * lack.mean(0)
        return self.weight * loss.mean()
