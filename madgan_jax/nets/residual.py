"""Residual networks for images: MAD-GAN's discriminator, and CT-GAN's pair."""

import math
from typing import Literal

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from madgan_jax.adapters.linen import Chain, call
from madgan_jax.nets.dcgan import dcgan_widths
from madgan_jax.nets.layers import (
    DCGAN_INIT,
    Crop,
    Dropout,
    Leaky,
    Reshape,
    Shape,
    batch_norm,
    block,
)


def residual_discriminator(width: int = 64, normalize: bool = True, dropout: float = 0.0) -> Chain:
    """The discriminator of MAD-GAN's Tables 11 and 12, for images of 64 pixels.

    Its first layer has no batch norm, which would hide a batch's mean colour and contrast.
    """

    def convolution(multiple: int, kernel: int, stride: int, norm: bool = normalize) -> nn.Conv:
        return nn.Conv(
            multiple * width, (kernel, kernel), stride, 1, use_bias=not norm, kernel_init=DCGAN_INIT
        )

    def strided(multiple: int, kernel: int = 3, norm: bool = normalize) -> Chain:
        linear = convolution(multiple, kernel, 2, norm)
        return block(linear, activation=Leaky(), normalize=norm, dropout=dropout)

    def residual() -> Residual:
        first = block(convolution(8, 3, 1), activation=nn.relu, normalize=normalize)
        return Residual(
            Chain((first, convolution(8, 3, 1), *([batch_norm()] if normalize else [])))
        )

    halvings = [strided(1, kernel=7, norm=False), *map(strided, (1, 2, 4, 8, 8, 8))]
    return Chain((*halvings, residual(), residual(), residual()))


def resnet_generator(shape: Shape, width: int = 128) -> Chain:
    """CT-GAN's residual generator, with one block for each doubling from about 4x4."""
    doublings = len(dcgan_widths(shape))
    seed = (-(-shape[0] // 2**doublings), -(-shape[1] // 2**doublings), width)
    blocks = [_resnet_block(width, "up") for _ in range(doublings)]
    return Chain(
        (
            Chain((nn.Dense(math.prod(seed)), Reshape(seed))),
            *blocks,
            block(activation=nn.relu, normalize=True),
            Chain((nn.Conv(shape[2], (3, 3)), Crop(*shape[:2]), jnp.tanh)),
        )
    )


def resnet_discriminator(shape: Shape, width: int = 128, dropout: float = 0.5) -> Chain:
    """CT-GAN's residual critic. It halves down to about 8x8; the first dropout is 0.4 `dropout`."""
    first = Residual(
        Chain((_convolution(width), nn.relu, _convolution(width), _halve)),
        Chain((_halve, nn.Conv(width, (1, 1)))),
    )
    layers = [first, *(_resnet_block(width, "down") for _ in dcgan_widths(shape)[2:])]
    if dropout:
        layers.append(Dropout(0.4 * dropout))
    for _ in range(2):
        layers += [_resnet_block(width, "same"), *([Dropout(dropout)] if dropout else [])]
    return Chain((*layers, nn.relu, lambda x: x.mean((1, 2))))


class Residual(nn.Module):
    """`branch(x) + shortcut(x)`; without a shortcut, `branch(x) + x`."""

    branch: nn.Module
    shortcut: nn.Module | None = None

    def __call__(self, x: Array, train: bool = True) -> Array:
        skipped = x if self.shortcut is None else call(self.shortcut, x, train=train)
        return call(self.branch, x, train=train) + skipped


def _resnet_block(width: int, resample: Literal["up", "down", "same"]) -> nn.Module:
    before, after = (block(activation=nn.relu, normalize=resample == "up") for _ in range(2))
    first, second = _convolution(width), _convolution(width)
    # A 1x1 convolution commutes with resampling, so each shortcut's runs on the smaller image.
    if resample == "up":
        branch = Chain((before, _double, first, after, second))
        return Residual(branch, Chain((nn.Conv(width, (1, 1)), _double)))
    if resample == "down":
        branch = Chain((before, first, after, second, _halve))
        return Residual(branch, Chain((_halve, nn.Conv(width, (1, 1)))))
    return Residual(Chain((before, first, after, second)))


def _convolution(width: int) -> nn.Conv:
    return nn.Conv(width, (3, 3), kernel_init=nn.initializers.he_uniform())


def _double(images: Array) -> Array:
    return images.repeat(2, 1).repeat(2, 2)


def _halve(images: Array) -> Array:
    batch, height, width, channels = images.shape
    even = jnp.pad(images, [(0, 0), (0, height % 2), (0, width % 2), (0, 0)])
    # XLA's CPU backend takes longer over a mean of four than over the convolution before it.
    upper, lower = jnp.unstack(even.reshape(batch, -(-height // 2), 2, -1, 2 * channels), axis=2)
    left, right = jnp.split(upper + lower, 2, -1)
    return (left + right) / 4
