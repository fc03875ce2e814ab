"""pix2pix's augmentation of the data: images are enlarged, cropped and mirrored."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from madgan_jax.core.batch import Batch, as_batches
from madgan_jax.core.gan import GAN
from madgan_jax.core.shard import Shard, ambient_axis
from madgan_jax.core.state import Info, State


def jittered(batch: Batch, key: Array, shard: Shard, mirror: bool, zoom: float) -> Batch:
    """Each image, cropped at random from `zoom` times its size; if `mirror`, half are mirrored.

    A condition that is an image changes alike.
    """

    def one(image: Array, noise: Array) -> Array:
        if zoom > 1:
            size = jnp.array(image.shape[:2])
            larger = jnp.rint(zoom * size)
            corner = jnp.floor(noise[:2] * (larger - size + 1))
            crop = larger / size, -corner
            image = jax.image.scale_and_translate(image, image.shape, (0, 1), *crop, "linear")
        return jnp.where(mirror & (noise[2] < 0.5), image[:, ::-1], image)

    noise = shard.draw(key, lambda key: jax.random.uniform(key, (3,), jnp.float32))
    if batch.condition is not None and batch.condition.ndim == batch.real.ndim:
        batch = batch._replace(condition=jax.vmap(one)(batch.condition, noise))
    return batch._replace(real=jax.vmap(one)(batch.real, noise))


def with_jitter(gan: GAN, mirror: bool, zoom: float) -> GAN:
    """The same GAN, which trains on `jittered` images."""
    if not mirror and zoom == 1:
        return gan

    def step(state: State, key: Array, batch: Any) -> tuple[State, Info]:
        batches = as_batches(batch)
        shard = Shard(len(batches[0].real), gan.parts.axis_name or ambient_axis())
        key, *keys = jax.random.split(key, 1 + len(batches))
        both = zip(batches, keys, strict=True)
        return gan.step(state, key, [jittered(b, own, shard, mirror, zoom) for b, own in both])

    return gan._replace(step=step)
