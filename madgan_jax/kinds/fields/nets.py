"""Strided convolutional networks along any number of axes, with a linear output."""

import math

import flax.linen as nn
from jax import Array

from madgan_jax.methods.model import Body, Shape
from madgan_jax.nets import Chain
from madgan_jax.nets.layers import DCGAN_INIT, Leaky, Reshape, block


def generator(shape: Shape, width: int) -> Chain:
    """From z to `[*space, channels]`, doubling each axis from at most 4 entries."""
    *space, channels = shape
    levels = _levels(shape, width)[::-1]
    seed = [-(-side // math.prod(s[i] for _, s in levels)) for i, side in enumerate(space)]
    start = (*seed, levels[0][0])
    dense = nn.Dense(math.prod(start), use_bias=False, kernel_init=DCGAN_INIT)
    layers = [block(dense, Reshape(start), activation=nn.relu, normalize=True)]
    for (_, strides), (finer, _) in zip(levels, [*levels[1:], (width, ())], strict=True):
        linear = nn.ConvTranspose(
            finer, [2 * s for s in strides], strides, use_bias=False, kernel_init=DCGAN_INIT
        )
        layers.append(block(linear, activation=nn.relu, normalize=True))

    def crop(x: Array) -> Array:
        return x[(slice(None), *map(slice, space))]

    # A last layer at full resolution can smooth out the grid that strides leave.
    return Chain((*layers, Chain((nn.Conv(channels, [3] * len(space)), crop))))


def discriminator(body: Body) -> Chain:
    """The generator's mirror image. The first layer has no batch norm, which would hide scale."""
    layers = []
    for level, (width, strides) in enumerate(_levels(body.shape, body.width)):
        norm, kernel = body.norm and level > 0, [2 * s for s in strides]
        linear = nn.Conv(width, kernel, strides, use_bias=not norm, kernel_init=DCGAN_INIT)
        layers.append(block(linear, activation=Leaky(), normalize=norm, dropout=body.dropout))
    return Chain(tuple(layers))


def _levels(shape: Shape, width: int) -> list[tuple[int, list[int]]]:
    """The width and strides of each level from the finest. An axis of 4 is not halved again."""
    halvings = [math.ceil(math.log2(side / 4)) for side in shape[:-1]]
    return [
        (width * min(2**level, 8), [1 + (level < n) for n in halvings])
        for level in range(max(1, *halvings))
    ]
