"""From a file of PyTorch's weights to the variables of a Flax module with the same layer names."""

from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np
import safetensors.numpy
from flax import traverse_util

from madgan_jax.errors import MadganError, first_line
from madgan_jax.pretrained.pth import read_pth

_TORCH_NAMES = {"kernel": "weight", "scale": "weight", "mean": "running_mean", "var": "running_var"}


def load_variables(module: nn.Module, path: Path) -> dict[str, Any]:
    """The variables of a module of RGB images, from a `.safetensors` or a `.pth` file."""
    tensors = _read_safetensors(path) if path.suffix == ".safetensors" else read_pth(path)
    like = jax.eval_shape(module.init, jax.random.key(0), np.zeros((1, 8, 8, 3), np.uint8))

    def variable(place: tuple[Any, ...], wanted: jax.ShapeDtypeStruct) -> np.ndarray:
        _collection, *layers, kind = place
        name = ".".join([*layers, _TORCH_NAMES.get(kind, kind)])
        problem = f"{path} does not hold the weights of {type(module).__name__}"
        if name not in tensors:
            raise MadganError(f"{problem}: it has no {name}")
        tensor = tensors[name]
        if kind == "kernel" and tensor.ndim >= 2:  # from [outputs, inputs, *space]
            tensor = tensor.transpose(*range(2, tensor.ndim), 1, 0)
        if tensor.shape != wanted.shape:
            raise MadganError(f"{problem}: its {name} has shape {tensors[name].shape}")
        return np.ascontiguousarray(tensor, np.float32)

    return dict(traverse_util.path_aware_map(variable, like))


def _read_safetensors(path: Path) -> dict[str, np.ndarray]:
    try:
        return safetensors.numpy.load_file(path)
    except safetensors.SafetensorError as error:
        raise MadganError(f"cannot read {path}: {first_line(error)}") from error
