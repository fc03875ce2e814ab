"""A network is a pair of pure functions, and networks compose."""

import dataclasses
import functools
import zlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from madgan_jax.errors import MadganError

Path = tuple[str, ...]

_POOLED_SIDE = 4


class Patches(NamedTuple):
    """What a discriminator's body returns to have each of `[batch, ..., features]` scored alone.

    If it looked through a frozen network, `frozen` holds that one's feature maps.
    """

    features: Array
    frozen: tuple[Array, ...] = ()


@dataclasses.dataclass(frozen=True)
class Network:
    """A network as two pure functions. What they close over is never trained, averaged or saved.

    Attributes:
        init: `init(key, *inputs) -> variables`, a dictionary. The optimiser trains its "params".
            Any other entries are statistics, which a forward pass updates.
        apply: `apply(variables, key, *inputs, train, axis_name) -> (output, statistics)`, on a
            batch. It returns those other entries, and `{}` if there are none. With an `axis_name`,
            the batch is split along it.
    """

    init: Callable[..., dict[str, Any]]
    apply: Callable[..., tuple[Any, dict[str, Any]]]

    def at(self, path: Path) -> "Network":
        """The same network as a part of a larger one, where its path sets its keys apart."""
        own = functools.partial(jax.random.fold_in, data=zlib.crc32("/".join(path).encode()) // 2)
        return Network(
            lambda key, *inputs: self.init(own(key), *inputs),
            lambda variables, key, *inputs, **mode: self.apply(
                variables, own(key), *inputs, **mode
            ),
        )

    def features(self, variables: dict[str, Any], *inputs: Array) -> Array:
        """The pooled output of each layer that can be seen, which here is only the last."""
        output, _ = self.apply(variables, jax.random.key(0), *inputs, train=False, axis_name=None)
        return max_pooled(output)

    def restored(self, variables: dict[str, Any]) -> Any:
        """The library's own module with these variables. Plain functions have only the latter."""
        return variables


class Prebuilt(Network):
    """A module that comes with its weights, so that `init` gives the same for every key."""

    # The fields are its own methods, so comparing those would never end.
    __eq__, __hash__, __repr__ = object.__eq__, object.__hash__, object.__repr__


class Variables(NamedTuple):
    """The variables of some networks, each under its name.

    Attributes:
        params: What the optimiser updates: each network's "params".
        statistics: What a forward pass updates: its other entries, such as "batch_stats".
    """

    params: dict[str, Any]
    statistics: dict[str, Any]

    @classmethod
    def of(cls, **networks: dict[str, Any]) -> "Variables":
        """Gather the results of `init`."""
        return cls(
            {name: variables["params"] for name, variables in networks.items()},
            {name: statistics_of(variables) for name, variables in networks.items()},
        )

    def network(self, name: str) -> dict[str, Any]:
        """One network's variables, as its `apply` takes them."""
        return {"params": self.params[name], **self.statistics[name]}


def statistics_of(variables: dict[str, Any]) -> dict[str, Any]:
    """All of a network's variables but its parameters."""
    return {name: tree for name, tree in variables.items() if name != "params"}


def initialized(network: Network, key: Array, *inputs: Any) -> tuple[dict[str, Any], Any]:
    """A network's first variables, and its output with them."""
    variables = network.init(key, *inputs)
    if not isinstance(variables, Mapping) or "params" not in variables:
        raise MadganError('a Network\'s init must return a dictionary, such as {"params": ...}')
    result = network.apply(variables, key, *inputs, train=True, axis_name=None)
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)):
        raise MadganError("a Network's apply must return (output, statistics), such as (y, {})")
    if result[1].keys() != statistics_of(variables).keys():
        raise MadganError("a Network's apply must return all that its init does, but the params")
    return dict(variables), result[0]


class Composite(Network):
    """Named parts, which `forward(call, *inputs)` joins by `call(name, *inputs)`.

    Each entry of its variables holds the parts' own by their names, as in `params["head"]`.
    """

    def __init__(self, forward: Callable[..., Any], path: Path = (), **parts: Network) -> None:
        super().__init__(self._init, self._apply)
        self._forward, self._path, self._parts = forward, path, parts

    # The fields are its own methods, so comparing those would never end.
    __eq__, __hash__, __repr__ = object.__eq__, object.__hash__, object.__repr__

    def at(self, path: Path) -> Network:
        return Composite(self._forward, path, **self._parts)

    def features(self, variables: dict[str, Any], *inputs: Array) -> Array:
        """Those of its first part."""
        name, first = next(iter(self._parts.items()))
        return first.features(part_of(variables, name), *inputs)

    def _init(self, key: Array, *inputs: Any) -> dict[str, Any]:
        variables = {}

        def call(name: str, *inputs: Any) -> Any:
            variables[name], output = initialized(self._placed(name), key, *inputs)
            return output

        self._forward(call, *inputs)
        return _joined(variables)

    def _apply(self, variables: dict[str, Any], key: Array, *inputs: Any, **mode: Any) -> Any:
        statistics = {}

        def call(name: str, *inputs: Any) -> Any:
            apply = self._placed(name).apply
            output, statistics[name] = apply(part_of(variables, name), key, *inputs, **mode)
            return output

        return self._forward(call, *inputs), _joined(statistics)

    def _placed(self, name: str) -> Network:
        return self._parts[name].at((*self._path, name))


def part_of(variables: dict[str, Any], name: str) -> dict[str, Any]:
    """The variables of one part of a `Composite`."""
    return {entry: parts[name] for entry, parts in variables.items() if name in parts}


def _joined(parts: dict[str, dict[str, Any]]) -> dict[str, Any]:
    entries = dict.fromkeys(entry for variables in parts.values() for entry in variables)
    return {entry: part_of(parts, entry) for entry in entries}


def Headed(body: Network, head: Network) -> Network:
    """A discriminator's body with a cost's head on its flattened features. It returns both.

    Given `Patches`, it answers for each patch as if it were an example of a larger batch.
    """

    def forward(call: Callable[..., Any], *inputs: Array) -> tuple[Array, Array]:
        features = call("body", *inputs)
        if isinstance(features, Patches):
            features = features.features.reshape(-1, features.features.shape[-1])
        features = features.reshape(len(features), -1)
        return call("head", features), features

    return Composite(forward, body=body, head=head)


def sequential(*networks: Network, condition: tuple[Array, ...] = ()) -> Network:
    """Networks in sequence. Each after the first takes the output before it, and `condition`."""
    parts = {f"layers_{i}": network for i, network in enumerate(networks)}

    def forward(call: Callable[..., Any], *inputs: Any) -> Any:
        for name in parts:
            inputs = (call(name, *inputs), *condition)
        return inputs[0]

    return Composite(forward, (), **parts)


def in_groups(function: Callable[[Array, Array], Any], key: Array, inputs: Array, rank: int) -> Any:
    """Map `function(key, batch)` over the axes before a batch of `rank`.

    So each batch is normalised by itself, yet all go through the same matrix products.
    """
    if inputs.ndim == rank:
        return function(key, inputs)
    keys = jax.random.split(key, len(inputs))
    return jax.vmap(lambda k, x: in_groups(function, k, x, rank))(keys, inputs)


def max_pooled(output: Array | Patches) -> Array:
    """The largest value in each of 4 cells along every spatial axis that is longer; flattened."""
    x, cells = output.features if isinstance(output, Patches) else output, _POOLED_SIDE
    for axis, size in enumerate(x.shape[1:-1], 1):
        if size > cells:
            edges = [(i * size // cells, -(-(i + 1) * size // cells)) for i in range(cells)]
            maxima = [jax.lax.slice_in_dim(x, *edge, axis=axis).max(axis) for edge in edges]
            x = jnp.stack(maxima, axis)
    return x.reshape(len(x), -1).astype(jnp.float32)
