"""A generator of images in [-1, 1] whose input scales and shifts every layer."""

import math

import flax.linen as nn
import jax.numpy as jnp
from jax import Array, lax

from madgan_jax.nets.dcgan import dcgan_widths
from madgan_jax.nets.layers import Crop, Leaky, Shape

_STYLE, _LARGEST_NOISE = 256, 64
# Batch norm undoes this scale, which leaves the layer with a lower learning rate.
_STIFF = nn.initializers.normal(0.15)
_FAINT = nn.initializers.variance_scaling(0.01, "fan_in", "normal")


class ModulatedGenerator(nn.Module):
    """Upsampling convolutions with self-modulated batch norm (Chen et al., 2019).

    Attributes:
        shape: Of an image, with any height, width and channels.
        width: The channels of the last hidden layer. Each coarser one doubles them, up to 8 times.
    """

    shape: Shape
    width: int = 32

    @nn.compact
    def __call__(self, z: Array, train: bool = True) -> Array:
        widths = dcgan_widths(self.shape, self.width)[::-1]
        style = Leaky()(nn.Dense(_STYLE, kernel_init=nn.initializers.he_normal())(z))
        seed = (*(-(-side // 2 ** len(widths)) for side in self.shape[:2]), widths[0])
        # From the style, whose entries share a mean, every seed would soon be one of a few.
        x = nn.Dense(math.prod(seed), use_bias=False, kernel_init=_STIFF)(z).reshape(-1, *seed)
        for level, channels in enumerate(widths):
            x = UpConv(channels)(x) if level else x
            x = nn.BatchNorm(not train, momentum=0.9, use_bias=False, use_scale=False)(x)
            x = Noise()(x, z) if level and max(x.shape[1:3]) <= _LARGEST_NOISE else x
            modulation = nn.Dense(2 * channels, kernel_init=_FAINT)(style)[:, None, None]
            x = Leaky()(x * (1 + modulation[..., :channels]) + modulation[..., channels:])
        x = Crop(*self.shape[:2])(UpConv(self.shape[2], gain=0.3)(x))
        return jnp.tanh(x + self.param("bias", nn.initializers.zeros, (1, 1, 1, self.shape[2])))


class Noise(nn.Module):
    """StyleGAN's noise input, but as a fixed random projection of z, which so decides the image."""

    @nn.compact
    def __call__(self, x: Array, z: Array) -> Array:
        shape = (z.shape[1], *x.shape[1:3])
        draw = lambda: nn.initializers.normal(shape[0] ** -0.5)(self.make_rng(), shape)  # noqa: E731
        maps = jnp.tensordot(z, self.variable("noise", "maps", draw).value, 1)
        strength = self.param("strength", nn.initializers.normal(0.3), (1, 1, 1, x.shape[-1]))
        return x + strength * maps[..., None]


class UpConv(nn.Module):
    """Nearest-neighbour upsampling and a 3x3 convolution, which leave no grid on a flat input.

    It runs as the one transposed convolution that equals them, with 4/9 of their arithmetic.
    """

    channels: int
    gain: float = 1.0

    @nn.compact
    def __call__(self, x: Array) -> Array:
        init = nn.initializers.variance_scaling(self.gain**2, "fan_in", "normal")
        kernel = self.param("kernel", init, (3, 3, x.shape[-1], self.channels))
        for axis in (0, 1):  # Repeating each pixel turns taps a, b, c into a, a + b, b + c, c.
            edge = jnp.zeros_like(lax.slice_in_dim(kernel, 0, 1, axis=axis))
            kernel = jnp.concatenate([kernel, edge], axis) + jnp.concatenate([edge, kernel], axis)
        return lax.conv_transpose(x, kernel.astype(x.dtype), (2, 2), "SAME")
