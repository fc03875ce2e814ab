"""Runs that took no step. Their random generators already make varied, distinct examples."""

import functools
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

import madgan_jax as mg
from madgan_jax.runs.config import resolve
from madgan_jax.runs.run import Run

SHAPE = (12, 12, 3)


class Painter(nn.Module):
    @nn.compact
    def __call__(self, z):
        return jnp.tanh(nn.Dense(np.prod(SHAPE))(nn.elu(nn.Dense(24)(z)))).reshape(-1, *SHAPE)


def images(n, seed=0, shape=SHAPE):
    return np.random.default_rng(seed).integers(256, size=(n, *shape), dtype=np.uint8)


def untrained(data, gan=None, **settings):
    _, config = resolve.new(data, settings, gan)
    gan = gan or config.build()
    batch = np.zeros((2, *config.data.shape), np.float32)
    return Run(Path("run"), config, gan, gan.init(jax.random.key(0), batch))


@functools.cache
def painter(generators=3, latent=8):
    body = nn.Sequential([nn.Conv(2, (3, 3)), nn.relu, nn.Conv(3, (3, 3), 2), nn.relu])
    return untrained(images(4), mg.madgan(Painter(), body, generators=generators, latent=latent))


@functools.cache
def tabular():
    rows = np.random.default_rng(0).normal([1000, -5, 0, 0, 7], [10, 0.1, 1, 1, 0], (2000, 5))
    return untrained(rows, mg.madgan(nn.Dense(5), nn.Dense(4), generators=2, latent=2))
