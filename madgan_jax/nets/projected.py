"""Discriminators on a frozen network's features, after Projected GANs (Sauer et al., 2021)."""

import math
from collections.abc import Callable, Sequence

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from madgan_jax.core.network import Patches
from madgan_jax.nets.layers import Dropout, Leaky, batch_norm

_GRID = 4


class ProjectedDiscriminator(nn.Module):
    """A small discriminator on the pixels, and one on each feature map of a frozen network.

    Each ends in a grid of at most 4x4 cells, so every depth weighs about the same in a loss.

    Attributes:
        backbone: From images to their feature maps, such as `madgan_jax.resnet18()`. Without one,
            there is only the discriminator on pixels.
        width: The channels of the first layer on pixels. The others have up to 4 times as many.
        normalize: Whether the layers have batch norm.
        dropout: The rate after each layer.
        patches: Whether each cell is scored alone, or all of them together.
        depths: Which discriminators to keep: 0 is the one on pixels. By default all.
    """

    backbone: Callable[[Array], tuple[Array, ...]] | None = None
    width: int = 16
    normalize: bool = True
    dropout: float = 0.0
    patches: bool = True
    depths: Sequence[int] | None = None

    @nn.compact
    def __call__(self, images: Array, train: bool = True) -> Patches | Array:
        frozen = self.backbone(images) if self.backbone else ()
        cells = []
        for depth, x in enumerate((images, *frozen)):
            if self.depths is not None and depth not in self.depths:
                continue
            halvings = max(0, math.ceil(math.log2(max(x.shape[1:3]) / _GRID)))
            layers = max(2, halvings)
            for i in range(layers):
                is_first_on_pixels = depth == i == 0
                growth = 4 if depth or i == layers - 1 else min(2**i, 4)
                side, stride = (4, 2) if i >= layers - halvings else (3, 1)
                has_norm = self.normalize and not is_first_on_pixels
                x = nn.Conv(growth * self.width, (side, side), stride, use_bias=not has_norm)(x)
                x = Leaky()(batch_norm()(x, not train) if has_norm else x)
                x = Dropout(self.dropout)(x, train) if self.dropout else x
            cells.append(x.reshape(len(x), -1, x.shape[-1]))
        features = jnp.concatenate(cells, 1)
        return Patches(features, frozen) if self.patches else features
