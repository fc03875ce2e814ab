"""pix2pix's networks (Isola et al., 2017), for images of any size.

The papers train on batches of one, where batch norm is instance norm. These use the latter, so an
output never depends on the rest of its batch.
"""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from madgan_jax.adapters.linen import Chain
from madgan_jax.core.network import Patches
from madgan_jax.nets.layers import DCGAN_INIT, Dropout, Shape

_MOST_LEVELS = 8
_PATCH_FEATURES = 16


def unet_generator(
    shape: Shape, width: int = 64, dropout: float = 0.5, *, roll: float = 0.0
) -> tuple[nn.Module, nn.Module]:
    """A U-Net from `(z, image)` to an image of `shape`, as a trunk and its last layer.

    In training, the trunk sees each image rolled by up to `roll` times its height and width, and
    its features are rolled back. That keeps it from learning the answers of a small set by heart.
    """
    levels = min(_MOST_LEVELS, max(1, int(math.log2(min(shape[:2])))))
    widths = tuple(width * min(2**i, 8) for i in range(levels))
    return UNet(widths, dropout, roll), UNetHead(shape[2])


def whole_unet(shape: Shape, width: int = 64, *, roll: float = 0.0) -> nn.Module:
    """The same as one network, so that each generator has a U-Net and a dropout mask of its own."""
    return WholeUNet(*unet_generator(shape, width, roll=roll))


def masked_unet(shape: Shape, width: int = 64, *, roll: float = 0.0) -> tuple[nn.Module, ...]:
    """The same with a dropout mask for each generator, which costs each a pass of the trunk."""
    trunk, head = unet_generator(shape, width, roll=roll)
    # What follows an entry runs on every generator's examples, even if all entries are alike.
    return Chain((_with_planes,)), OnPlanes(trunk), head


class WholeUNet(nn.Module):
    """A trunk and its last layer. Unlike a `Chain`, it is not to be split."""

    trunk: nn.Module
    head: nn.Module

    def __call__(self, z: Array, image: Array, train: bool = True) -> Array:
        return self.head(self.trunk(z, image, train))


class OnPlanes(nn.Module):
    """A trunk for an image that already has z among its channels."""

    trunk: nn.Module

    def __call__(self, image: Array, train: bool = True) -> tuple[Array, Array]:
        return self.trunk(jnp.zeros((len(image), 0), image.dtype), image, train)


class UNet(nn.Module):
    """All of a U-Net but its last layer. Each entry of z, if it has any, is an input channel."""

    widths: tuple[int, ...]
    dropout: float
    roll: float = 0.0

    @nn.compact
    def __call__(self, z: Array, image: Array, train: bool = True) -> tuple[Array, Array]:
        x, skips = _with_planes(z, image), []
        if rolls := train and self.roll:
            # In pixels of the features, which have half the image's size.
            most = jnp.rint(self.roll * jnp.array([image.shape[1:3]]) / 2).astype(int)
            offsets = jax.random.randint(self.make_rng("dropout"), (len(x), 2), -most, most + 1)
            x = _rolled(x, 2 * offsets)
        for level, width in enumerate(self.widths):
            normalize = 0 < level < len(self.widths) - 1
            x = nn.leaky_relu(x, 0.2) if level else x
            x = nn.Conv(width, (4, 4), 2, use_bias=not normalize, kernel_init=DCGAN_INIT)(x)
            skips.append(x := _instance_norm(x) if normalize else x)
        for level, skip in enumerate(reversed(skips[:-1])):
            x = _instance_norm(_doubled(nn.relu(x), skip, skip.shape[-1], bias=False))
            if self.dropout and level < 3:
                x = Dropout(self.dropout)(x, train)
            x = jnp.concatenate([x, skip], -1)
        return nn.relu(_rolled(x, -offsets) if rolls else x), image


class UNetHead(nn.Module):
    """A U-Net's last layer."""

    channels: int

    @nn.compact
    def __call__(self, hidden: tuple[Array, Array]) -> Array:
        return jnp.tanh(_doubled(*hidden, self.channels))


class PatchDiscriminator(nn.Module):
    """Features of each 70x70 patch of an image and its condition: C64-C128-C256-C512 at width 64.

    The papers' last convolution is split in two, both linear: this one's, and the cost's head.

    Attributes:
        patches: Whether the cost scores each patch. If not, it gets all features as one vector.
    """

    width: int = 64
    normalize: bool = True
    dropout: float = 0.0
    patches: bool = True

    @nn.compact
    def __call__(self, image: Array, condition: Array, train: bool = True) -> Array | Patches:
        x = jnp.concatenate([image, condition], -1)
        for level, stride in enumerate([2, 2, 2, 1]):
            normalize = self.normalize and level > 0
            x = _patch_convolution(x, self.width * 2**level, stride, bias=not normalize)
            x = nn.leaky_relu(_instance_norm(x) if normalize else x, 0.2)
            x = Dropout(self.dropout)(x, train) if self.dropout else x
        x = _patch_convolution(x, _PATCH_FEATURES, 1, bias=False)
        return Patches(x) if self.patches else x


def _with_planes(z: Array, image: Array) -> Array:
    planes = jnp.broadcast_to(z[:, None, None], (*image.shape[:3], z.shape[1]))
    return jnp.concatenate([image, planes], -1)


def _patch_convolution(x: Array, width: int, stride: int, bias: bool) -> Array:
    padding = 1 if min(x.shape[1:3]) > 2 else "SAME"
    return nn.Conv(width, (4, 4), stride, padding, use_bias=bias, kernel_init=DCGAN_INIT)(x)


def _doubled(x: Array, like: Array, channels: int, bias: bool = True) -> Array:
    """`x` at the height and width of `like`, which are twice its own or one less."""
    x = nn.ConvTranspose(channels, (4, 4), (2, 2), use_bias=bias, kernel_init=DCGAN_INIT)(x)
    return x[:, : like.shape[1], : like.shape[2]]


def _rolled(images: Array, offsets: Array) -> Array:
    return jax.vmap(lambda image, offset: jnp.roll(image, offset, (0, 1)))(images, offsets)


def _instance_norm(x: Array) -> Array:
    return nn.InstanceNorm(epsilon=1e-5)(x)
