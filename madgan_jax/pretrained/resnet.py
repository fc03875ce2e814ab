"""The first three stages of ResNet-18 (He et al., 2016), for discriminators to look through."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from madgan_jax.core.frozen import Frozen
from madgan_jax.errors import MadganError
from madgan_jax.pretrained.downloads import HubFile, fetch
from madgan_jax.pretrained.weights import load_variables

PUBLISHED = HubFile(
    "timm/resnet18.a1_in1k",
    "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
)

_WIDTHS = (64, 128, 256)
_MEAN = np.array([[[[0.485, 0.456, 0.406]]]], np.float32)
_DEVIATION = np.array([[[[0.229, 0.224, 0.225]]]], np.float32)
_EPSILON = 1e-5
_WAYS_OUT = (
    "give a copy of its model.safetensors with --set backbone=FILE, "
    "or train without it with --set backbone=none"
)

Layer = Callable[[Array, str, str, int, int, int], Array]
"""`layer(x, convolution, norm, channels, side, stride)`: one convolution and its batch norm."""


def resnet18(weights: str | os.PathLike[str] | None = None) -> Frozen:
    """ResNet-18 as trained on ImageNet: from images in [-1, 1] to features at three depths.

    Their sides are a quarter, an eighth and a sixteenth of the image's.

    Args:
        weights: A `.safetensors` or `.pth` file with timm's or torchvision's layer names. By
            default timm's are downloaded, when they are first needed.
    """

    def load() -> dict[str, Any]:
        if weights is None:
            return _folded(load_variables(ResNet18(), fetch(PUBLISHED, "ResNet-18", _WAYS_OUT)))
        if not (path := Path(weights).expanduser()).is_file():
            raise MadganError(f"the backbone {path} is not a file; {_WAYS_OUT}")
        return _folded(load_variables(ResNet18(), path))

    return Frozen(_apply, load, _shapes())


class ResNet18(nn.Module):
    """The network as its files have it, with the batch norms apart."""

    @nn.compact
    def __call__(self, images: Array) -> tuple[Array, ...]:
        def layer(x: Array, name: str, norm: str, channels: int, side: int, stride: int) -> Array:
            x = nn.Conv(channels, (side, side), stride, side // 2, use_bias=False, name=name)(x)
            return nn.BatchNorm(True, epsilon=_EPSILON, name=norm)(x)

        return _stages(layer, images)


def _stages(layer: Layer, images: Array) -> tuple[Array, ...]:
    x = ((images + 1) / 2 - _MEAN) / _DEVIATION  # Grey spreads over the three channels.
    x = nn.relu(_max_pooled(layer(x, "conv1", "bn1", _WIDTHS[0], 7, 2)))
    stages = []
    for stage, width in enumerate(_WIDTHS, 1):
        for block in range(2):
            at, stride = f"layer{stage}.{block}.", 2 if stage > 1 and not block else 1
            hidden = nn.relu(layer(x, at + "conv1", at + "bn1", width, 3, stride))
            if stride > 1:
                x = layer(x, at + "downsample.0", at + "downsample.1", width, 1, stride)
            x = nn.relu(x + layer(hidden, at + "conv2", at + "bn2", width, 3, 1))
        stages.append(x)
    return tuple(stages)


def _max_pooled(x: Array) -> Array:
    """3x3 windows at a stride of 2. The gradient of `nn.max_pool` is a scatter, which is slow."""
    for axis in (1, 2):
        padding = [(1, 1) if i == axis else (0, 0) for i in range(x.ndim)]
        size, x = x.shape[axis], jnp.pad(x, padding, constant_values=-jnp.inf)
        taps = (lax.slice_in_dim(x, i, i + size, 2, axis) for i in range(3))
        x = functools.reduce(jnp.maximum, taps)
    return x


def _apply(weights: dict[str, Any], images: Array) -> tuple[Array, ...]:
    def layer(x: Array, name: str, norm: str, channels: int, side: int, stride: int) -> Array:
        kernel, bias = weights[name]
        padding, layout = [(side // 2,) * 2] * 2, ("NHWC", "HWIO", "NHWC")
        x = lax.conv_general_dilated(x, kernel, (stride,) * 2, padding, dimension_numbers=layout)
        return x + bias

    return _stages(layer, images.astype(jnp.float32))


def _folded(variables: dict[str, Any]) -> dict[str, Any]:
    """For each convolution, the kernel and the bias that do its batch norm's work too."""
    params, folded = variables["params"], {}
    for norm, statistics in variables["batch_stats"].items():
        name = norm.replace("bn", "conv").replace("downsample.1", "downsample.0")
        scale = params[norm]["scale"] / np.sqrt(statistics["var"] + _EPSILON)
        bias = params[norm]["bias"] - scale * statistics["mean"]
        folded[name] = (params[name]["kernel"] * scale, bias[None, None, None])
    return folded


@functools.cache
def _shapes() -> dict[str, Any]:
    shapes = {}

    def layer(x: Array, name: str, norm: str, channels: int, side: int, stride: int) -> Array:
        sizes = (side, side, x.shape[-1], channels), (1, 1, 1, channels)
        shapes[name] = tuple(jax.ShapeDtypeStruct(size, np.float32) for size in sizes)
        return jnp.zeros((1, 1, 1, channels))

    jax.eval_shape(functools.partial(_stages, layer), np.zeros((1, 1, 1, 3), np.float32))
    return shapes
