"""Any Flax module as a pure function, with its batch statistics agreed across devices."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

# The keywords by which modules commonly ask for the mode, and their values in training.
_MODE_FLAGS = {
    "train": True,
    "training": True,
    "is_training": True,
    "deterministic": False,
    "use_running_average": False,
}


class Variables(NamedTuple):
    """The variables of some networks, each under its name.

    Attributes:
        params: What the optimiser updates: each network's "params" collection.
        statistics: What a forward pass updates: its other collections, such as "batch_stats".
    """

    params: dict[str, Any]
    statistics: dict[str, Any]

    @classmethod
    def of(cls, **networks: dict[str, Any]) -> "Variables":
        """Gather the results of `init`."""
        return cls(
            {name: flax.get("params", {}) for name, flax in networks.items()},
            {
                name: {key: tree for key, tree in flax.items() if key != "params"}
                for name, flax in networks.items()
            },
        )

    def flax(self, name: str) -> dict[str, Any]:
        """One network's variables, as `Module.apply` takes them."""
        return {"params": self.params[name], **self.statistics[name]}


class Patches(NamedTuple):
    """What a discriminator's body returns to have each of `[batch, ..., features]` scored alone."""

    features: Array


def call(module: Any, *inputs: Any, train: bool) -> Any:
    """Call `module`, and tell it the mode if its signature asks for it."""
    keywords = inspect.signature(module).parameters if isinstance(module, nn.Module) else ()
    mode = {name: value == train for name, value in _MODE_FLAGS.items() if name in keywords}
    return module(*inputs, **mode)


def init(module: nn.Module, key: Array, *inputs: Any) -> dict[str, Any]:
    """The module's initial variables."""
    return dict(module.init(key, *inputs, train=True, method=call))


def apply(
    module: nn.Module,
    variables: dict[str, Any],
    key: Array,
    *inputs: Any,
    train: bool = True,
    axis_name: str | None = None,
) -> tuple[Any, dict[str, Any]]:
    """The module's output, and its statistics after the call.

    Given an `axis_name`, every `nn.BatchNorm` inside normalises over all devices on that axis.
    """

    def synchronise(method: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        if isinstance(context.module, nn.BatchNorm) and axis_name is not None:
            # This is the call's own bound copy, so the user's module is left as it was.
            object.__setattr__(context.module, "axis_name", axis_name)
        return method(*args, **kwargs)

    mutable = [name for name in variables if name != "params"]
    with nn.intercept_methods(synchronise):
        output, statistics = module.apply(
            variables, *inputs, train=train, method=call, mutable=mutable, rngs={"params": key}
        )
    return output, dict(statistics)


def in_groups(
    function: Callable[[Array, Array], tuple[Any, Any]], key: Array, inputs: Array, rank: int
) -> tuple[Any, Any]:
    """Map `function(key, batch) -> (output, statistics)` over the axes before a batch of `rank`.

    So each batch is normalised by itself, yet all go through the same matrix products.
    """
    if inputs.ndim == rank:
        return function(key, inputs)
    keys = jax.random.split(key, len(inputs))
    output, statistics = jax.vmap(lambda k, x: in_groups(function, k, x, rank))(keys, inputs)
    return output, jax.tree.map(lambda s: jnp.mean(s, 0).astype(s.dtype), statistics)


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
