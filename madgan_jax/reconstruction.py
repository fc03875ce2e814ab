"""The L1 term of image-to-image translation."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from madgan_jax.play import Play


def mean_colour(images: Array) -> Array:
    return images.mean((-3, -2), keepdims=True)


def distance(left: Array, right: Array) -> Array:
    """The mean absolute difference of images."""
    return jnp.abs(left - right).mean((-3, -2, -1))


@dataclasses.dataclass(frozen=True)
class L1:
    """The sum over generators of `weight` times their mean absolute error from the real image.

    Attributes:
        weight: The papers' lambda.
        apart: How far the mean colours of two generators' answers should lie apart, as a share of
            the real image's mean deviation from its own mean colour. On a small set the trunk
            learns each answer by heart, and without this the heads end alike.
    """

    weight: float = 10.0
    apart: float = 0.0

    def __call__(self, play: Play) -> Array:
        fakes, real = play.fakes, play.real
        loss = distance(fakes, real[None]).sum(0)
        if self.apart and len(fakes) > 1:
            first, second = np.triu_indices(len(fakes), 1)
            colours = mean_colour(fakes)
            wanted = self.apart * distance(real, mean_colour(real))
            lack = jax.nn.relu(wanted[None] - distance(colours[first], colours[second]))
            # Twice the pull of the error, which it has to overcome.
            loss += 2 * len(fakes) * lack.mean(0)
        return self.weight * loss.mean()
