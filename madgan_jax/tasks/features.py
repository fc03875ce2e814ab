"""The discriminator as a feature extractor, by the protocol of Radford et al. (2016)."""

import functools
import itertools
import math
import os
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util
from jax import Array

from madgan_jax.core import network
from madgan_jax.data import Dataset
from madgan_jax.errors import MadganError
from madgan_jax.files import atomically
from madgan_jax.runs.export import refuse_overwriting, write_array, write_member
from madgan_jax.runs.run import Run
from madgan_jax.tasks.inputs import in_blocks, load_inputs

_GRID = 4
_LINEAR = (nn.Conv, nn.ConvLocal, nn.ConvTranspose, nn.Dense, nn.DenseGeneral, nn.Einsum)
_COLLECTION = "pooled_layers"


def features(run: Run, data: Any) -> np.ndarray:
    """Each layer's output, max-pooled to 4x4 and concatenated: float32 `[n, features]`.

    Args:
        run: From `train` or `load`. With several adversaries, the core's discriminator is used.
        data: A DATA string, a path or an array. Images are brought to the run's shape.
    """
    return np.concatenate(list(_stream(run, load_inputs(run, data))))


def export_features(run: Run, data: Any, path: str | os.PathLike[str]) -> None:
    """Write `features` block by block: to `.npy`, or with the data's `labels` to `.npz`."""
    path = Path(path)
    if path.suffix.lower() not in (".npy", ".npz"):
        raise MadganError(f"cannot write {path}: features go to .npy or .npz")
    dataset = load_inputs(run, data)
    for source in (dataset.source, run.config.data.source):
        refuse_overwriting(path, source)
    with atomically(path) as partial, partial.open("wb") as file:
        if path.suffix.lower() == ".npy":
            write_array(file, _stream(run, dataset), len(dataset))
            return
        with zipfile.ZipFile(file, "w") as archive:
            write_member(archive, "features", _stream(run, dataset), len(dataset))
            if dataset.labels is not None:
                write_member(archive, "labels", [dataset.labels], len(dataset))


def layer_features(body: nn.Module, variables: dict[str, Any], examples: Array) -> Array:
    """The pooled output of each layer of any module, in the order of the calls.

    Activations are mostly plain functions, which Flax cannot see. So a layer's output is taken
    where it arrives: at the next convolution or dense layer, or at the end of the module.
    """
    seen: list[Array] = []
    last_shape: tuple[int, ...] = ()

    def pooled(x: Array) -> Array:
        was_flattened = x.ndim == 2 and x.size == math.prod(last_shape)
        return _pool(x.reshape(last_shape) if was_flattened else x)

    def record(method: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        nonlocal last_shape
        if not isinstance(context.module, _LINEAR) or context.method_name != "__call__":
            return method(*args, **kwargs)
        x = args[0] if args else kwargs["inputs"]
        if not any(x is other for other in seen):  # Parallel branches share an input.
            # The first input is the example itself. A layer on other rows, such as a table of
            # embeddings, says nothing of it.
            if seen and x.ndim > 1 and len(x) == len(examples):
                # Unlike a list, a collection can carry values out of `nn.remat` and its kin.
                context.module.sow(_COLLECTION, str(len(seen)), pooled(x))
            seen.append(x)
        output = method(*args, **kwargs)
        last_shape = output.shape
        return output

    with nn.intercept_methods(record):
        output, state = network.apply(
            body, variables | {_COLLECTION: {}}, jax.random.key(0), examples, train=False
        )
    sown = traverse_util.flatten_dict(state[_COLLECTION])
    layers = [sown[place] for place in sorted(sown, key=lambda place: int(place[-1]))]
    return jnp.concatenate([*itertools.chain(*layers), pooled(output)], 1)


def _pool(x: Array) -> Array:
    """The largest value in each of 4 cells along every spatial axis that is longer; flattened."""
    for axis, size in enumerate(x.shape[1:-1], 1):
        if size > _GRID:
            edges = [(i * size // _GRID, -(-(i + 1) * size // _GRID)) for i in range(_GRID)]
            cells = [jax.lax.slice_in_dim(x, *edge, axis=axis).max(axis) for edge in edges]
            x = jnp.stack(cells, axis)
    return x.reshape(len(x), -1).astype(jnp.float32)


def _stream(run: Run, dataset: Dataset) -> Iterator[np.ndarray]:
    headed = run.state.adversaries[0].variables.flax("discriminator")
    variables = {name: tree["body"] for name, tree in headed.items() if "body" in tree}
    pooled = functools.partial(layer_features, run.gan.step.adversaries[0].body)
    return in_blocks(run, dataset, pooled, variables)
