"""k generators on one trunk, and how examples are routed through them."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from madgan_jax.adapters import Module, as_network, parts_of
from madgan_jax.core.network import (
    Network,
    Prebuilt,
    Variables,
    initialized,
    sequential,
    statistics_of,
)
from madgan_jax.core.shard import Shard
from madgan_jax.errors import MadganError
from madgan_jax.generators.classes import with_class
from madgan_jax.generators.fitted import Fitted, Move, is_fitted
from madgan_jax.generators.latent import Latent

Generator = Module
"""A whole network, copied for each generator; a trunk that they share and a head to copy; or an
entry to copy, the trunk and the head."""

# Routing gives each example a copy of its head's variables. Past this many, it is cheaper to run
# every head on the whole batch.
_LARGEST_ROUTED = 2**14

# The noise that sets copies of given weights apart, in each parameter's own deviation.
_JITTER = 0.1


@dataclasses.dataclass(frozen=True)
class Generators:
    """`count` generators. Their variables are "trunk" and, stacked, "heads" and any "entries".

    With `classes`, the networks get no condition, but a z that ends in the class.
    """

    generator: Generator
    count: int
    latent: Latent
    classes: int = 0

    def __post_init__(self) -> None:
        self._parts  # noqa: B018 (to refuse them now, and not in `init`)

    @property
    def whole(self) -> Network:
        """One generator, as one network."""
        parts = list(self._parts.values())
        whole = sequential(*parts) if len(parts) > 1 else parts[0]
        if not self.classes:
            return whole
        return Network(
            lambda key, *inputs: whole.init(key, *self._inputs(*inputs)),
            lambda own, key, *inputs, **mode: whole.apply(own, key, *self._inputs(*inputs), **mode),
        )

    def prior(self, key: Array) -> Array:
        """One z that needs no condition beside it: it ends in a class, if there are any."""
        if not self.classes:
            return self.latent(key)
        chosen = jax.random.randint(jax.random.fold_in(key, 1), (), 0, self.classes)
        z = self.latent(key)
        return jnp.concatenate([z, jax.nn.one_hot(chosen, self.classes, dtype=z.dtype)])

    @functools.cached_property
    def _parts(self) -> dict[str, Network]:
        modules = parts_of(self.generator)
        if not 1 <= len(modules) <= 3:
            raise MadganError("a generator is a network, (trunk, head) or (entry, trunk, head)")
        names = ("entries", "trunk", "heads")[-len(modules) :]
        return dict(zip(names, map(as_network, modules), strict=True))

    def init(self, key: Array, z: Array, *condition: Array) -> Variables:
        """The initial variables, different for each generator."""
        parts: dict[str, Any] = {}
        inputs = self._inputs(z, *condition)
        for name, network, own in self._keyed(key):
            init = functools.partial(initialized, network)
            if name == "trunk":
                parts[name], output = init(own, *inputs)
            else:
                init = jax.vmap(init, (0, *[None] * len(inputs)))
                parts[name], outputs = init(jax.random.split(own, self.count), *inputs)
                output = _pick(outputs, 0)
                if isinstance(network, Prebuilt):
                    parts[name]["params"] = _set_apart(parts[name]["params"], own)
            inputs = (output,)
        return Variables.of(**parts)

    def apply(
        self, variables: Variables, key: Array, z: Array, *condition: Array, **mode: Any
    ) -> tuple[Array, dict[str, Any]]:
        """Every generator's output for the same `z`, `[k, batch, ...]`, and the new statistics.

        Without entries the trunk runs once, and `vmap` fuses the heads' first layers into one.
        """
        inputs, axis, statistics = self._inputs(z, *condition), None, {}
        for name, network, own in self._keyed(key):
            apply = _in_mode(network, **mode)
            part, keys = variables.network(name), jax.random.split(own, self.count)
            if name != "trunk":
                output, statistics[name] = jax.vmap(apply, (0, 0, axis))(part, keys, inputs)
                axis = 0
            elif axis is None:
                output, statistics[name] = apply(part, own, inputs)
            else:
                # As one batch, or batch norm would remove what the entries added.
                merged = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), inputs)
                output, statistics[name] = apply(part, own, merged)
                output = jax.tree.map(lambda x: x.reshape(self.count, -1, *x.shape[1:]), output)
            inputs = (output,)
        return output, statistics

    def route(
        self,
        variables: Variables,
        key: Array,
        z: Array,
        chosen: Array,
        *condition: Array,
        **mode: Any,
    ) -> tuple[Array, dict[str, Any]]:
        """Each example from its `chosen` generator, at a cost that does not grow with k."""
        inputs, statistics = self._inputs(z, *condition), {}
        for name, network, own in self._keyed(key):
            apply, part = _in_mode(network, **mode), variables.network(name)
            if name == "trunk":
                output, statistics[name] = apply(part, own, inputs)
            else:
                output, statistics[name] = _routed(apply, part, own, inputs, chosen, self.count)
            inputs = (output,)
        return output, statistics

    def one(
        self, variables: Variables, key: Array, z: Array, generator: Array | int, *condition: Array
    ) -> Array:
        """One generator's output for `z`, with its running statistics."""
        inputs = self._inputs(z, *condition)
        for name, network, own in self._keyed(key):
            part = _own(variables, name, generator)
            inputs = (_in_mode(network, train=False)(part, own, inputs)[0],)
        return inputs[0]

    def selected(self, variables: Variables, key: Array, z: Array, chosen: Array) -> Array:
        """`route` for evaluation in plain layers: all copies of a part run, and one is kept."""
        (z,) = self._inputs(z)
        for name, network, own in self._keyed(key):
            apply, inputs = _in_mode(network, train=False), (z,)
            for i in range(1 if name == "trunk" else self.count):
                output = apply(_own(variables, name, i), own, inputs)[0]
                z = jax.tree.map(functools.partial(_where, chosen == i), output, z) if i else output
        return z

    def sample(
        self,
        variables: Variables,
        weights: Array,
        key: Array,
        n: int,
        generator: Array | int | None,
        *condition: Array,
    ) -> Array:
        """`n` examples from one generator, or from the mixture."""
        z = Shard(n).draw(jax.random.fold_in(key, 0), self.latent)
        if generator is not None:
            return self.one(variables, key, z, generator, *condition)
        return self.route(variables, key, z, makers(weights, key, n), *condition, train=False)[0]

    def restored(self, variables: Variables, generator: int) -> Any:
        """One generator as it was given, a module or a tuple of them, with these variables."""
        modules = [
            network.restored(_own(variables, name, generator))
            for name, network in self._parts.items()
        ]
        return tuple(modules) if len(modules) > 1 else modules[0]

    def moved(self, parts: dict[str, Any], move: Move) -> dict[str, Any]:
        """The generators' parameters, statistics or optimiser moments after a move."""

        def copy(stacked: Array | Fitted) -> Array | Fitted:
            if isinstance(stacked, Fitted):
                return stacked.moved(move)
            # An optimiser may keep something of another shape for a parameter.
            return move.copied(stacked) if stacked.shape[:1] == (self.count,) else stacked

        owned = {name: part for name, part in parts.items() if name != "trunk"}
        return parts | jax.tree.map(copy, owned, is_leaf=is_fitted)

    def _inputs(self, z: Array, *condition: Array) -> tuple[Array, ...]:
        return (with_class(z, self.classes, *condition),) if self.classes else (z, *condition)

    def _keyed(self, key: Array) -> Iterator[tuple[str, Network, Array]]:
        keys = jax.random.split(key, max(2, len(self._parts)))[-len(self._parts) :]
        return zip(self._parts, self._parts.values(), keys, strict=True)


def makers(weights: Array, key: Array, n: int) -> Array:
    """The generator behind each of the `n` examples that `GAN.sample` draws with this key."""
    choose = lambda key: jax.random.choice(key, len(weights), p=weights)  # noqa: E731
    return Shard(n).draw(jax.random.fold_in(key, 1), choose)


def _set_apart(copies: Any, key: Array) -> Any:
    """Stacked copies of some parameters, with a little noise on all but the first."""
    leaves, layout = jax.tree.flatten(copies)

    def jittered(leaf: Array, key: Array) -> Array:
        noise = jax.random.normal(key, leaf[1:].shape, leaf.dtype)
        return leaf.at[1:].add(_JITTER * leaf[0].std() * noise)

    return jax.tree.unflatten(layout, map(jittered, leaves, jax.random.split(key, len(leaves))))


def _where(rows: Array, new: Array, old: Array) -> Array:
    if new is old:  # An empty head.
        return old
    return jnp.where(rows.reshape(-1, *[1] * (new.ndim - 1)), new, old)


def _own(variables: Variables, name: str, generator: Array | int) -> dict[str, Any]:
    part = variables.network(name)
    return part if name == "trunk" else _pick(part, generator)


def _pick(stacked: Any, index: Array | int) -> Any:
    as_array = (lambda leaf: leaf) if isinstance(index, int) else jnp.asarray
    return jax.tree.map(lambda leaf: as_array(leaf)[index], stacked)


def _in_mode(network: Network, train: bool = True, axis_name: str | None = None) -> Any:
    """The network's `apply` as a function of `(variables, key, inputs)`, for `vmap`."""
    return lambda variables, key, inputs: network.apply(
        variables, key, *inputs, train=train, axis_name=axis_name
    )


def _routed(
    apply: Callable[..., Any], stacked: Any, key: Array, inputs: Any, chosen: Array, count: int
) -> tuple[Any, dict[str, Any]]:
    """Each example through its own copy of a network."""
    kept = statistics_of(stacked)
    size = sum(leaf.size for leaf in jax.tree.leaves(stacked)) // count
    # A network that keeps running statistics, as batch norm does, has to see a batch.
    if size > _LARGEST_ROUTED or not all(map(is_fitted, jax.tree.leaves(kept, is_fitted))):
        keys = jax.random.split(key, count)
        outputs, statistics = jax.vmap(apply, (0, 0, None))(stacked, keys, inputs)
        return jax.tree.map(lambda x: x[chosen, jnp.arange(len(chosen))], outputs), statistics
    keys = jax.random.split(key, len(chosen))
    singly = jax.tree.map(lambda x: x[:, None], inputs)
    outputs, _ = jax.vmap(apply)(_pick(stacked, chosen), keys, singly)
    return jax.tree.map(lambda x: x[:, 0], outputs), kept
