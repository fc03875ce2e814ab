"""Any Flax Linen module as a `Network`, with its batch statistics agreed across devices."""

import functools
import inspect
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import traverse_util
from flax.core.scope import LazyRng
from jax import Array

from madgan_jax.adapters.conventions import mode_keywords
from madgan_jax.core.network import Network, Path, max_pooled, statistics_of

_LINEAR = (nn.Conv, nn.ConvLocal, nn.ConvTranspose, nn.Dense, nn.DenseGeneral, nn.Einsum)
_POOLED = "pooled_layers"


class Linen(Network):
    """A module's `init` and `apply`. It draws the keys that Flax gives a submodule at `path`."""

    def __init__(self, module: nn.Module, path: Path = ()) -> None:
        super().__init__(
            functools.partial(_init, module, path), functools.partial(_apply, module, path)
        )
        self.module = module

    def at(self, path: Path) -> Network:
        return Linen(self.module, path)

    def restored(self, variables: dict[str, Any]) -> nn.Module:
        return self.module.bind(variables)

    def features(self, variables: dict[str, Any], *inputs: Array) -> Array:
        """The pooled output of each layer, in the order of the calls.

        Activations are mostly plain functions, which Flax cannot see. So a layer's output is taken
        where it arrives: at the next convolution or dense layer, or at the end of the module.
        """
        seen: list[Array] = []
        last_shape: tuple[int, ...] = ()

        def pooled(x: Any) -> Array:
            was_flattened = getattr(x, "ndim", 0) == 2 and x.size == math.prod(last_shape)
            return max_pooled(x.reshape(last_shape) if was_flattened else x)

        def record(method: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
            nonlocal last_shape
            if not isinstance(context.module, _LINEAR) or context.method_name != "__call__":
                return method(*args, **kwargs)
            x = args[0] if args else kwargs["inputs"]
            if not any(x is other for other in seen):  # Parallel branches share an input.
                # The first input is the example itself. A layer on other rows, such as a table of
                # embeddings, says nothing of it.
                if seen and x.ndim > 1 and len(x) == len(inputs[0]):
                    # Unlike a list, a collection can carry values out of `nn.remat` and its kin.
                    context.module.sow(_POOLED, str(len(seen)), pooled(x))
                seen.append(x)
            output = method(*args, **kwargs)
            last_shape = output.shape
            return output

        with nn.intercept_methods(record):
            key = jax.random.key(0)
            output, state = self.apply(variables | {_POOLED: {}}, key, *inputs, train=False)
        sown = traverse_util.flatten_dict(state[_POOLED])
        layers = [sown[place] for place in sorted(sown, key=lambda place: int(place[-1]))]
        return jnp.concatenate([*itertools.chain(*layers), pooled(output)], 1)


def call(module: Any, *inputs: Any, train: bool) -> Any:
    """Call `module`, and tell it the mode if its signature asks for it."""
    if not isinstance(module, nn.Module):
        return module(*inputs)
    names = list(inspect.signature(module).parameters)
    mode: dict[str, Any] = mode_keywords(names, train)
    if _is_lifted(type(module).__call__):
        # `static_argnums` counts positions, and `nn.vmap` drops keywords.
        mode = {name: _Untraced(value) for name, value in mode.items()}
        inputs += tuple(map(mode.pop, itertools.takewhile(mode.__contains__, names[len(inputs) :])))
    return module(*inputs, **mode)


@jax.tree_util.register_static
class _Untraced(int):
    """A flag that `nn.remat` and its kin pass on as it is, where they would trace a bool."""


def _is_lifted(method: Any) -> bool:
    is_lift = getattr(method, "__globals__", {}).get("__name__") == nn.transforms.__name__
    return is_lift or (hasattr(method, "__wrapped__") and _is_lifted(method.__wrapped__))


def _init(module: nn.Module, path: Path, key: Array, *inputs: Any) -> dict[str, Any]:
    return {"params": {}, **module.init(_rngs(key, path), *inputs, train=True, method=call)}


def _apply(
    module: nn.Module,
    path: Path,
    variables: dict[str, Any],
    key: Array,
    *inputs: Any,
    train: bool = True,
    axis_name: str | None = None,
) -> tuple[Any, dict[str, Any]]:
    def synchronise(method: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        if isinstance(context.module, nn.BatchNorm) and axis_name is not None:
            # This is the call's own bound copy, so the user's module is left as it was.
            object.__setattr__(context.module, "axis_name", axis_name)
        return method(*args, **kwargs)

    mutable = list(statistics_of(variables))
    with nn.intercept_methods(synchronise):
        output, statistics = module.apply(
            variables, *inputs, train=train, method=call, mutable=mutable, rngs=_rngs(key, path)
        )
    return output, dict(statistics)


def _rngs(key: Array, path: Path) -> Any:
    """Dropout and every other stream fall back on "params"."""
    return {"params": LazyRng.create(key, *path)}


class Chain(nn.Module):
    """Modules in sequence, like `nn.Sequential`, but each is told the mode if it asks for it."""

    layers: Sequence[Callable[..., Any]]

    def __call__(self, *inputs: Any, train: bool = True) -> Any:
        for layer in self.layers:
            inputs = (call(layer, *inputs, train=train),)
        return inputs[0]

    @nn.nowrap
    def split(self, depth: int = -1) -> tuple["Chain", "Chain"]:
        """A trunk of the first `depth` layers and a head of the rest; by default, of the last."""
        if not -len(self.layers) <= depth < len(self.layers):
            raise ValueError(f"cannot split {len(self.layers)} layers at {depth}")
        return Chain(self.layers[:depth]), Chain(self.layers[depth:])
