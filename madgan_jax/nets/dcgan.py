"""Strided convolutional networks for images in [-1, 1], of any height, width and channels."""

import math
from collections.abc import Sequence

import flax.linen as nn
import jax.numpy as jnp

from madgan_jax.adapters.linen import Chain
from madgan_jax.nets.layers import DCGAN_INIT, Crop, Leaky, Reshape, Shape, block


def dcgan_widths(shape: Shape, width: int = 64) -> list[int]:
    """The channels at each resolution from the finest to at most 4x4: doubling, up to 8 `width`."""
    halvings = max(1, math.ceil(math.log2(max(shape[:2]) / 4)))
    return [width * min(2**level, 8) for level in range(halvings)]


def dcgan_generator(
    shape: Shape, width: int = 64, kernel: int = 4, normalize: bool = True
) -> Chain:
    """DCGAN's generator (Radford et al., 2016). `width` is that of its last hidden layer.

    With `kernel=5` it is CT-GAN's small generator.
    """
    widths = dcgan_widths(shape, width)[::-1]
    output = nn.ConvTranspose(shape[2], (kernel, kernel), (2, 2), kernel_init=DCGAN_INIT)
    hidden = _upward(shape, len(widths), widths, kernel, normalize)
    return Chain((*hidden, Chain((output, Crop(*shape[:2]), jnp.tanh))))


def dcgan_discriminator(
    shape: Shape,
    width: int = 64,
    kernel: int = 4,
    normalize: bool = True,
    dropout: float = 0.0,
    leak: float = 0.2,
) -> Chain:
    """DCGAN's discriminator. `width` is that of its first layer, which has no batch norm.

    With `kernel=5, normalize=False, dropout=0.5` it is CT-GAN's small critic.
    """
    layers = []
    for level, channels in enumerate(dcgan_widths(shape, width)):
        norm = normalize and level > 0
        linear = nn.Conv(channels, (kernel, kernel), 2, use_bias=not norm, kernel_init=DCGAN_INIT)
        layers.append(block(linear, activation=Leaky(leak), normalize=norm, dropout=dropout))
    return Chain(tuple(layers))


def small_generator(shape: Shape = (32, 32, 3), width: int = 8) -> Chain:
    """The generator for Stacked MNIST in MAD-GAN's Table 6."""
    widths = [8 * width, 4 * width, 2 * width, width]
    output = nn.Conv(shape[2], (3, 3), kernel_init=DCGAN_INIT)
    hidden = _upward(shape, 3, widths, kernel=3, normalize=True)
    return Chain((*hidden, Chain((output, Crop(*shape[:2]), jnp.tanh))))


def small_discriminator(
    shape: Shape = (32, 32, 3), width: int = 4, normalize: bool = True, dropout: float = 0.0
) -> Chain:
    """The discriminator for Stacked MNIST in MAD-GAN's Table 7."""
    return dcgan_discriminator(shape, width, 3, normalize, dropout, leak=0.3)


def _upward(
    shape: Shape, doublings: int, widths: Sequence[int], kernel: int, normalize: bool
) -> list[Chain]:
    """z as an image that reaches `shape` after `doublings`, then a doubling for each next width."""
    seed = (-(-shape[0] // 2**doublings), -(-shape[1] // 2**doublings), widths[0])
    dense = nn.Dense(math.prod(seed), use_bias=not normalize, kernel_init=DCGAN_INIT)
    layers = [block(dense, Reshape(seed), activation=nn.relu, normalize=normalize)]
    for channels in widths[1:]:
        linear = nn.ConvTranspose(
            channels, (kernel, kernel), (2, 2), use_bias=not normalize, kernel_init=DCGAN_INIT
        )
        layers.append(block(linear, activation=nn.relu, normalize=normalize))
    return layers
