"""Strided convolutional networks along any number of axes, with a linear output."""

import math

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from madgan_jax.adapters.linen import call
from madgan_jax.kinds.fields.scores import bands
from madgan_jax.methods.model import Body, Shape
from madgan_jax.nets import Chain
from madgan_jax.nets.layers import DCGAN_INIT, Leaky, Reshape, batch_norm, block

# z begins with this many entries for the layout. At most so many more are noise for the details.
_LAYOUT, _MOST_NOISE = 128, 2**13
_MOST_SPECTRA = 32  # channels

Carry = tuple[Array, Array]
"""A generator's features, and the noise that its later layers will take."""


def latent_size(shape: Shape) -> int:
    """A field's details vary independently all over it, which a short z could not express."""
    return _LAYOUT + sum(math.prod(noise) for _, _, noise in _upward(shape, 1))


def generator(shape: Shape, width: int) -> Chain:
    """From z to `[*space, channels]`, doubling each axis from at most 4 entries."""
    *space, channels = shape
    levels = _upward(shape, width)
    seed = [side // stride for side, stride in zip(levels[0][2], levels[0][1], strict=False)]
    start, end = (*seed, _levels(shape, width)[-1][0]), latent_size(shape)
    dense = nn.Dense(math.prod(start), use_bias=False, kernel_init=DCGAN_INIT)

    def crop(x: Array) -> Array:
        return x[(slice(None), *map(slice, space))]

    # A last layer at full resolution can smooth out the grid that strides leave.
    last = Chain((lambda carry: carry[0], nn.Conv(channels, [3] * len(space)), crop))
    first = Layout(block(dense, Reshape(start), activation=nn.relu, normalize=True), end)
    return Chain((first, *(Doubling(*level) for level in levels), last))


def discriminator(body: Body) -> nn.Module:
    """The generator's mirror image. The first layer has no batch norm, which would hide scale."""
    layers = []
    for level, (width, strides) in enumerate(_levels(body.shape, body.width)):
        norm, kernel = body.norm and level > 0, [2 * s for s in strides]
        linear = nn.Conv(width, kernel, strides, use_bias=not norm, kernel_init=DCGAN_INIT)
        layers.append(block(linear, activation=Leaky(), normalize=norm, dropout=body.dropout))
    return WithSpectrum(Chain(tuple(layers)))


class Layout(nn.Module):
    """The first layer, on all of z but the noise, which ends at `end`."""

    layer: nn.Module
    end: int

    def __call__(self, z: Array, train: bool = True) -> Carry:
        layout = jnp.concatenate([z[:, :_LAYOUT], z[:, self.end :]], 1)
        return call(self.layer, layout, train=train), z[:, _LAYOUT : self.end]


class Doubling(nn.Module):
    """A transposed convolution, with maps of `noise` of this shape mixed in, as in StyleGAN."""

    width: int
    strides: tuple[int, ...]
    noise: Shape

    @nn.compact
    def __call__(self, carry: Carry, train: bool = True) -> Carry:
        (x, noise), size = carry, math.prod(self.noise)
        kernel = [2 * stride for stride in self.strides]
        x = nn.ConvTranspose(
            self.width, kernel, self.strides, use_bias=False, kernel_init=DCGAN_INIT
        )(x)
        x = batch_norm()(x, not train)
        if size:
            mix = nn.Dense(self.width, False, kernel_init=nn.initializers.normal(0.2))
            x += mix(noise[:, :size].reshape(len(x), *self.noise))
        return nn.leaky_relu(x, 0.2), noise[:, size:]


class WithSpectrum(nn.Module):
    """A body's features, beside each channel's log power in half octaves.

    Convolutions hardly see a band that holds little of the variance.
    """

    body: nn.Module

    @nn.compact
    def __call__(self, x: Array, train: bool = True) -> Array:
        space = x.shape[1:-1]
        members = bands(space).ravel()[:, None] == np.unique(bands(space))[None]
        power = jnp.moveaxis(x[..., :_MOST_SPECTRA], -1, 1).astype(jnp.complex64)
        for axis in range(2, x.ndim):
            power = jnp.fft.fft(power, axis=axis, norm="ortho")
        power = (jnp.square(power.real) + jnp.square(power.imag)).reshape(*power.shape[:2], -1)
        density = jnp.matmul(power, np.float32(members / members.sum(0)), precision="highest")
        spectrum = jnp.log(density + 1e-4).reshape(len(x), -1)
        features = call(self.body, x, train=train).reshape(len(x), -1)
        return jnp.concatenate([features, Leaky()(nn.Dense(128)(spectrum))], 1)


def _levels(shape: Shape, width: int) -> list[tuple[int, tuple[int, ...]]]:
    """The width and strides of each level from the finest. An axis of 4 is not halved again."""
    halvings = [math.ceil(math.log2(side / 4)) for side in shape[:-1]]
    return [
        (width * min(2**level, 8), tuple(1 + (level < n) for n in halvings))
        for level in range(max(1, *halvings))
    ]


def _upward(shape: Shape, width: int) -> list[tuple[int, tuple[int, ...], Shape]]:
    """The fields of each `Doubling`. The coarse ones get their noise first."""
    levels, left, found = _levels(shape, width)[::-1], _MOST_NOISE, []
    factors = np.prod([strides for _, strides in levels], 0)
    space = -(-np.array(shape[:-1]) // factors)
    for (_, strides), (finer, _) in zip(levels, [*levels[1:], (width, ())], strict=True):
        space = space * strides
        maps = min(shape[-1], left // int(space.prod()))
        left -= maps * int(space.prod())
        found.append((finer, strides, (*space.tolist(), maps)))
    return found
