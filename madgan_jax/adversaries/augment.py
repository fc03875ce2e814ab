"""Changes to images that gradients pass through."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array


def shifted(images: Array, offsets: Array) -> Array:
    """Move each image down and right by its `offsets`, rounded to pixels, repeating its edge.

    Each axis is moved by a product with a matrix of ones and zeros, since the gradient of a gather
    is a scatter, which is slow.
    """

    def matrices(side: int, offset: Array) -> Array:
        places = jnp.arange(side)[None]
        sources = jnp.clip(places - jnp.rint(offset)[:, None], 0, side - 1)
        return (sources[..., None] == places[None]).astype(images.dtype)

    count, height, width, channels = images.shape
    moved = matrices(height, offsets[:, 0]) @ images.reshape(count, height, width * channels)
    return jnp.einsum("nvw,nhwc->nhvc", matrices(width, offsets[:, 1]), moved.reshape(images.shape))


def recoloured(images: Array, changes: Array) -> Array:
    """Add `changes[:, 0] / 2` to each image, then scale its saturation and its contrast.

    The factors are `1 + changes[:, 1]` and `1 + changes[:, 2] / 2`.
    """
    brightness, saturation, contrast = changes.T[..., None, None, None]
    images = images + brightness / 2
    images += saturation * (images - images.mean(3, keepdims=True))
    return images + contrast / 2 * (images - images.mean((1, 2, 3), keepdims=True))


def cut_out(images: Array, centres: Array, share: float) -> Array:
    """Zero a rectangle of this `share` of each side, whose `centres` run from -1 to 1."""
    rows, columns = (
        jnp.abs((2 * jnp.arange(side)[None] + 1) / side - 1 - centre[:, None]) < share
        for side, centre in zip(images.shape[1:3], centres.T, strict=True)
    )
    return jnp.where(rows[:, :, None, None] & columns[:, None, :, None], 0, images)


class Augmentation(NamedTuple):
    """DiffAugment (Zhao et al., 2020), for what a discriminator sees of real and generated images.

    Attributes:
        shift: The largest translation, as a share of the side.
        colour: The strength of the changes of brightness, saturation and contrast; 1 in the paper.
        cutout: The side of the rectangle that is zeroed, as a share of the image's.
    """

    shift: float = 0.0
    colour: float = 0.0
    cutout: float = 0.0

    def __call__(self, images: Array, noise: Array) -> Array:
        """Change each image by its 7 numbers of `noise` in [-1, 1]. Other examples stay alike."""
        if images.ndim != 4:
            return images
        if self.colour:
            images = recoloured(images, self.colour * noise[:, :3])
        if self.shift:
            images = shifted(images, self.shift * min(images.shape[1:3]) * noise[:, 3:5])
        return cut_out(images, noise[:, 5:7], self.cutout) if self.cutout else images
