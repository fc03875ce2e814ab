"""Batches in which the generators take turns, so that batch norm sees how they differ."""

import jax.numpy as jnp
from jax import Array

from madgan_jax.core.play import Discriminator, Play


def in_turns(d: Discriminator, play: Play, fakes: Array) -> tuple[Array, Array]:
    """`d.with_features` of `[n, k, batch, ...]`, dealt into k mixed batches and then dealt back."""
    k, shard = fakes.shape[1], play.round.shard

    def dealt(examples: Array, direction: int) -> Array:
        turns = (jnp.arange(k)[:, None] + direction * shard.positions[None]) % k
        rows = examples.reshape(*examples.shape[:2], shard.size, -1)  # with any patches
        return rows[:, turns, jnp.arange(shard.size)[None]].reshape(examples.shape)

    logits, features = d.with_features(dealt(fakes, 1))
    return dealt(logits, -1), dealt(features, -1)
