"""CT-GAN's semi-supervised classifier (Wei et al., 2018, after Salimans et al., 2016)."""

import math
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array, lax

from madgan_jax.adapters.linen import Chain
from madgan_jax.nets.layers import Dropout, Leaky, Shape, block

# With kernels of unit norm, this gain keeps the variance through a leaky rectifier. It stands in
# for the original's initialisation from a batch of data.
_GAIN = math.sqrt(2 / (1 + Leaky().slope ** 2))


def ct_classifier(shape: Shape, width: int = 128, dropout: float = 0.5) -> Chain:
    """Nine weight-normalised convolutions and a global mean. The image has 0.4 `dropout`."""

    def layer(multiple: int, kernel: int = 3, stride: int = 1, padding: int = 1) -> Chain:
        linear = WeightNormalized(multiple * width, kernel, stride, padding)
        return block(linear, activation=Leaky(), dropout=dropout * (stride > 1))

    halvings = [layer(multiple, stride=stride) for multiple in (1, 2) for stride in (1, 1, 2)]
    unpadded = layer(4, padding=int(min(shape[:2]) <= 8))  # unless nothing would be left
    layers = *halvings, unpadded, layer(2, 1, padding=0), layer(1, 1, padding=0)
    noise = [Dropout(0.4 * dropout)] if dropout else []
    return Chain((*noise, *layers, lambda x: x.mean((1, 2))))


class WeightNormalized(nn.Module):
    """A convolution whose kernel for each output is a learned gain times a unit vector."""

    features: int
    kernel: int
    stride: int
    padding: int

    @nn.compact
    def __call__(self, x: Array) -> Array:
        gain = self.param("gain", nn.initializers.constant(_GAIN), (self.features,), jnp.float32)

        def convolve(x: Array, kernel: Array, *arguments: Any, **keywords: Any) -> Array:
            scale = gain * lax.rsqrt(jnp.square(kernel).sum((0, 1, 2)))
            kernel *= scale[None, None, None]
            return lax.conv_general_dilated(x, kernel, *arguments, **keywords)

        return nn.Conv(
            self.features,
            (self.kernel, self.kernel),
            self.stride,
            self.padding,
            kernel_init=nn.initializers.normal(0.05),
            conv_general_dilated=convolve,
        )(x)
