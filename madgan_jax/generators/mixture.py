"""k generators on one trunk, and how examples are routed through them."""

import dataclasses
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from madgan_jax.core import network
from madgan_jax.core.network import Chain, Variables
from madgan_jax.core.shard import Shard
from madgan_jax.generators.latent import Latent

Generator = nn.Module | tuple[nn.Module, nn.Module] | tuple[nn.Module, nn.Module, nn.Module]
"""A whole network, copied for each generator; a trunk that they share and a head to copy; or an
entry to copy, the trunk and the head."""

PLACE = "place"
"""The collection in which a module keeps where the generators stand among the data."""

# Routing gives each example a copy of its head's variables. Past this many, it is cheaper to run
# every head on the whole batch.
_LARGEST_ROUTED = 2**14


class Move(NamedTuple):
    """Generator `target` becomes a copy of `source`, centred on `example` if it has a centre.

    A move with `target == source` changes nothing.
    """

    target: Array
    source: Array
    example: Array


@dataclasses.dataclass(frozen=True)
class Generators:
    """`count` generators. Their variables are "trunk" and, stacked, "heads" and any "entries"."""

    generator: Generator
    count: int
    latent: Latent

    @property
    def whole(self) -> nn.Module:
        """One generator, as one module."""
        return Chain(self.generator) if isinstance(self.generator, tuple) else self.generator

    @property
    def _parts(self) -> dict[str, nn.Module]:
        parts = self.generator if isinstance(self.generator, tuple) else (self.generator,)
        return dict(zip(("entries", "trunk", "heads")[-len(parts) :], parts, strict=True))

    def init(self, key: Array, z: Array, *condition: Array) -> Variables:
        """The initial variables, different for each generator."""
        parts: dict[str, Any] = {}
        inputs = (z, *condition)
        for (name, module), own in zip(self._parts.items(), self._keys(key), strict=True):

            def init(key: Array, module: nn.Module = module, inputs: Any = inputs) -> Any:
                return network.init(module, key, *inputs)

            shared = name == "trunk"
            parts[name] = init(own) if shared else jax.vmap(init)(jax.random.split(own, self.count))
            one = parts[name] if shared else _pick(parts[name], 0)
            inputs = (network.apply(module, one, key, *inputs)[0],)
        return Variables.of(**parts)

    def apply(
        self, variables: Variables, key: Array, z: Array, *condition: Array, **mode: Any
    ) -> tuple[Array, dict[str, Any]]:
        """Every generator's output for the same `z`, `[k, batch, ...]`, and the new statistics.

        Without entries the trunk runs once, and `vmap` fuses the heads' first layers into one.
        """
        inputs, axis, statistics = (z, *condition), None, {}
        for (name, module), own in zip(self._parts.items(), self._keys(key), strict=True):

            def apply(flax: Any, key: Array, inputs: Any, module: nn.Module = module) -> Any:
                return network.apply(module, flax, key, *inputs, **mode)

            flax, keys = variables.flax(name), jax.random.split(own, self.count)
            if name != "trunk":
                output, statistics[name] = jax.vmap(apply, (0, 0, axis))(flax, keys, inputs)
                axis = 0
            elif axis is None:
                output, statistics[name] = apply(flax, own, inputs)
            else:
                # As one batch, or batch norm would remove what the entries added.
                merged = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), inputs)
                output, statistics[name] = apply(flax, own, merged)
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
        inputs, statistics = (z, *condition), {}
        for (name, module), own in zip(self._parts.items(), self._keys(key), strict=True):
            flax = variables.flax(name)
            if name == "trunk":
                output, statistics[name] = network.apply(module, flax, own, *inputs, **mode)
            else:
                output, statistics[name] = _routed(
                    module, flax, own, inputs, chosen, self.count, mode
                )
            inputs = (output,)
        return output, statistics

    def one(
        self, variables: Variables, key: Array, z: Array, generator: Array | int, *condition: Array
    ) -> Array:
        """One generator's output for `z`, with its running statistics."""
        inputs = (z, *condition)
        for (name, module), own in zip(self._parts.items(), self._keys(key), strict=True):
            flax = variables.flax(name)
            flax = flax if name == "trunk" else _pick(flax, generator)
            inputs = (network.apply(module, flax, own, *inputs, train=False)[0],)
        return inputs[0]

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

    def moved(self, variables: Variables, move: Move) -> Variables:
        """The generators after a move."""

        def copy(path: Any, stacked: Array) -> Array:
            part, *names = (getattr(entry, "key", None) for entry in path[1:])
            if part == "trunk":
                return stacked
            row = stacked[move.source]
            if names[0] == PLACE and names[-1] == "centre":
                row = jnp.where(move.target == move.source, row, move.example)
            return stacked.at[move.target].set(row)

        return jax.tree.map_with_path(copy, variables)

    def _keys(self, key: Array) -> Array:
        return jax.random.split(key, max(2, len(self._parts)))[-len(self._parts) :]


def makers(weights: Array, key: Array, n: int) -> Array:
    """The generator behind each of the `n` examples that `GAN.sample` draws with this key."""
    choose = lambda key: jax.random.choice(key, len(weights), p=weights)  # noqa: E731
    return Shard(n).draw(jax.random.fold_in(key, 1), choose)


def _pick(stacked: Any, index: Array | int) -> Any:
    return jax.tree.map(lambda leaf: jnp.asarray(leaf)[index], stacked)


def _routed(
    module: nn.Module,
    stacked: dict[str, Any],
    key: Array,
    inputs: Any,
    chosen: Array,
    count: int,
    mode: dict[str, Any],
) -> tuple[Any, dict[str, Any]]:
    """Each example through its own copy of `module`."""

    def apply(flax: Any, key: Array, inputs: Any) -> Any:
        return network.apply(module, flax, key, *inputs, **mode)

    size = sum(leaf.size for leaf in jax.tree.leaves(stacked)) // count
    # A module that keeps statistics, as batch norm does, has to see a batch.
    if size > _LARGEST_ROUTED or stacked.keys() - {"params", PLACE}:
        keys = jax.random.split(key, count)
        outputs, statistics = jax.vmap(apply, (0, 0, None))(stacked, keys, inputs)
        return jax.tree.map(lambda x: x[chosen, jnp.arange(len(chosen))], outputs), statistics
    keys = jax.random.split(key, len(chosen))
    singly = jax.tree.map(lambda x: x[:, None], inputs)
    outputs, _ = jax.vmap(apply)(_pick(stacked, chosen), keys, singly)
    kept = {name: tree for name, tree in stacked.items() if name != "params"}
    return jax.tree.map(lambda x: x[:, 0], outputs), kept
