"""The Inception graph of 2015-12-05 (Szegedy et al., 2016), on which FID and IS are defined.

It differs from later Inception-v3s: 1,008 classes, average pools that leave out their padding, and
a max pool in the last block. The layers have the names that pytorch-fid's weights give them.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

_SIDE = 299
_CLASSES = 1008

Layer = tuple[int, int, int]
"""A convolution's channels, and its kernel's height and width."""


class Inception(nn.Module):
    """From uint8 RGB images of any size to 2,048 features, and the logits that IS uses."""

    @nn.compact
    def __call__(self, images: Array) -> tuple[Array, Array]:
        size = (len(images), _SIDE, _SIDE, 3)
        x = jax.image.resize(images / 127.5 - 1, size, "bilinear", antialias=False)
        x = _Unit((32, 3, 3), 2, "VALID", name="Conv2d_1a_3x3")(x)
        x = _Unit((32, 3, 3), 1, "VALID", name="Conv2d_2a_3x3")(x)
        x = _halve(_Unit((64, 3, 3), name="Conv2d_2b_3x3")(x))
        x = _Unit((80, 1, 1), name="Conv2d_3b_1x1")(x)
        x = _halve(_Unit((192, 3, 3), 1, "VALID", name="Conv2d_4a_3x3")(x))
        for name, pooled in [("5b", 32), ("5c", 64), ("5d", 64)]:
            x = _at_35(f"Mixed_{name}.branch", x, pooled)
        x = _to_17("Mixed_6a.branch", x)
        for name, width in [("6b", 128), ("6c", 160), ("6d", 160), ("6e", 192)]:
            x = _at_17(f"Mixed_{name}.branch", x, width)
        x = _to_8("Mixed_7a.branch", x)
        x = _at_8("Mixed_7b.branch", x, _average(x))
        x = _at_8("Mixed_7c.branch", x, nn.max_pool(x, (3, 3), padding="SAME"))
        features = x.mean((1, 2))
        # The code that defined IS left out the bias, and published scores follow it.
        return features, nn.Dense(_CLASSES, use_bias=False, name="fc")(features)


class _Unit(nn.Module):
    layer: Layer
    stride: int = 1
    padding: str = "SAME"

    @nn.compact
    def __call__(self, x: Array) -> Array:
        channels, *kernel = self.layer
        x = nn.Conv(channels, kernel, self.stride, self.padding, use_bias=False, name="conv")(x)
        return nn.relu(nn.BatchNorm(use_running_average=True, epsilon=1e-3, name="bn")(x))


def _branch(name: str, x: Array, *layers: Layer, halve: bool = False) -> Array:
    """Units in sequence, numbered if there are several. With `halve`, the last has stride 2."""
    for number, layer in enumerate(layers, 1):
        stride, padding = (2, "VALID") if halve and number == len(layers) else (1, "SAME")
        x = _Unit(layer, stride, padding, name=f"{name}_{number}" if layers[1:] else name)(x)
    return x


def _at_35(name: str, x: Array, pooled: int) -> Array:
    return _join(
        _branch(f"{name}1x1", x, (64, 1, 1)),
        _branch(f"{name}5x5", x, (48, 1, 1), (64, 5, 5)),
        _branch(f"{name}3x3dbl", x, (64, 1, 1), (96, 3, 3), (96, 3, 3)),
        _branch(f"{name}_pool", _average(x), (pooled, 1, 1)),
    )


def _to_17(name: str, x: Array) -> Array:
    return _join(
        _branch(f"{name}3x3", x, (384, 3, 3), halve=True),
        _branch(f"{name}3x3dbl", x, (64, 1, 1), (96, 3, 3), (96, 3, 3), halve=True),
        _halve(x),
    )


def _at_17(name: str, x: Array, width: int) -> Array:
    point, row, column = (width, 1, 1), (width, 1, 7), (width, 7, 1)
    return _join(
        _branch(f"{name}1x1", x, (192, 1, 1)),
        _branch(f"{name}7x7", x, point, row, (192, 7, 1)),
        _branch(f"{name}7x7dbl", x, point, column, row, column, (192, 1, 7)),
        _branch(f"{name}_pool", _average(x), (192, 1, 1)),
    )


def _to_8(name: str, x: Array) -> Array:
    return _join(
        _branch(f"{name}3x3", x, (192, 1, 1), (320, 3, 3), halve=True),
        _branch(f"{name}7x7x3", x, (192, 1, 1), (192, 1, 7), (192, 7, 1), (192, 3, 3), halve=True),
        _halve(x),
    )


def _at_8(name: str, x: Array, pooled: Array) -> Array:
    def fork(name: str, x: Array) -> Array:
        return _join(_branch(f"{name}a", x, (384, 1, 3)), _branch(f"{name}b", x, (384, 3, 1)))

    return _join(
        _branch(f"{name}1x1", x, (320, 1, 1)),
        fork(f"{name}3x3_2", _branch(f"{name}3x3_1", x, (384, 1, 1))),
        fork(f"{name}3x3dbl_3", _branch(f"{name}3x3dbl", x, (448, 1, 1), (384, 3, 3))),
        _branch(f"{name}_pool", pooled, (192, 1, 1)),
    )


def _join(*branches: Array) -> Array:
    return jnp.concatenate(branches, -1)


def _halve(x: Array) -> Array:
    return nn.max_pool(x, (3, 3), (2, 2))


def _average(x: Array) -> Array:
    return nn.avg_pool(x, (3, 3), padding="SAME", count_include_pad=False)
