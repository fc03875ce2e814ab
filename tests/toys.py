"""Tiny networks, written as a user would write them."""

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

from madgan_jax.nets.autoregressive import Slot, autoregressive_generator

KEY = jax.random.key(0)
# Adam would hide a gradient of the wrong scale.
SGD = {"generator_optimizer": optax.sgd(0.05), "discriminator_optimizer": optax.sgd(0.05)}
# Some costs ask for dropout. This much drops nothing, so devices and references still agree.
FAINT = 1e-9


class Hidden(nn.Module):
    normalize: bool = False
    dropout: float = 0.0

    @nn.compact
    def __call__(self, x, *condition, train):
        x = nn.Dense(6)(jnp.hstack([x, *condition]))
        if self.normalize:
            x = nn.BatchNorm(use_running_average=not train)(x)
        return nn.Dropout(self.dropout, deterministic=not train)(jnp.tanh(x))


def point_nets(normalize=False, dropout=0.0):
    """A shared trunk with a head, and a discriminator's body, for two columns."""
    return (Hidden(normalize), nn.Dense(2)), Hidden(normalize, dropout)


def tractable():
    """An autoregressive generator for two columns, the second with a spike."""
    slots = [Slot(0, np.zeros((0, 2)), ()), Slot(1, np.array([[0, 0.5]]), (0,))]
    return autoregressive_generator(slots, 1000, 4)


def image_nets(dropout=0.0):
    """The same for 4x4 images of one channel."""
    trunk = nn.Sequential([nn.Dense(8), jnp.tanh, lambda x: x.reshape(-1, 2, 2, 2)])
    body = nn.Sequential(
        [nn.Conv(2, (3, 3), 2), jnp.tanh, nn.Dropout(dropout, deterministic=False)]
    )
    return (trunk, nn.ConvTranspose(1, (2, 2), (2, 2))), body


def points(n=8, seed=0):
    return np.random.default_rng(seed).normal(size=(n, 2)).astype(np.float32)


def assert_close(actual, expected, tolerance=2e-5):
    chex.assert_trees_all_close(*jax.device_get((actual, expected)), atol=tolerance, rtol=tolerance)


def pick(tree, index):
    return jax.tree.map(lambda leaf: np.asarray(leaf)[index], tree)
