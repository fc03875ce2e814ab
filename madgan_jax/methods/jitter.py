"""pix2pix's augmentation: both images of a pair are enlarged, cropped and mirrored alike."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from madgan_jax.core.batch import Batch
from madgan_jax.core.gan import GAN
from madgan_jax.core.shard import Shard, ambient_axis
from madgan_jax.core.state import Info, State


def jittered(batch: Batch, key: Array, shard: Shard, mirror: bool, zoom: float) -> Batch:
    """Each pair, cropped at random from `zoom` times its size; if `mirror`, half are mirrored."""
    assert batch.condition is not None
    pairs = jnp.concatenate([batch.real, batch.condition], -1)
    size = jnp.array(pairs.shape[1:3])
    larger = jnp.rint(zoom * size)

    def one(pair: Array, noise: Array) -> Array:
        if zoom > 1:
            corner = jnp.floor(noise[:2] * (larger - size + 1))
            crop = larger / size, -corner
            pair = jax.image.scale_and_translate(pair, pair.shape, (0, 1), *crop, "linear")
        return jnp.where(mirror & (noise[2] < 0.5), pair[:, ::-1], pair)

    noise = shard.draw(key, lambda key: jax.random.uniform(key, (3,), jnp.float32))
    real, condition = jnp.split(jax.vmap(one)(pairs, noise), [batch.real.shape[-1]], -1)
    return batch._replace(real=real, condition=condition)


def with_jitter(gan: GAN, mirror: bool, zoom: float) -> GAN:
    """The same GAN, which trains on `jittered` pairs."""
    if not mirror and zoom == 1:
        return gan

    def step(state: State, key: Array, batch: Any) -> tuple[State, Info]:
        batches = batch if isinstance(batch, list) else [batch]
        shard = Shard(len(batches[0].real), gan.parts.axis_name or ambient_axis())
        key, *keys = jax.random.split(key, 1 + len(batches))
        both = zip(batches, keys, strict=True)
        return gan.step(state, key, [jittered(b, own, shard, mirror, zoom) for b, own in both])

    return gan._replace(step=step)
