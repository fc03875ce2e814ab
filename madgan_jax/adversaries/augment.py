"""Changes to images that gradients pass through."""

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
