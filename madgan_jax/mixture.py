"""k generators on one trunk, and sampling from their mixture."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from madgan_jax import network
from madgan_jax.latent import Latent
from madgan_jax.network import Chain, Variables
from madgan_jax.shard import Shard

Generator = nn.Module | tuple[nn.Module, nn.Module]
"""A whole network, copied for each generator, or a trunk that they share and a head to copy."""


@dataclasses.dataclass(frozen=True)
class Generators:
    """`count` generators. Their variables are "trunk" and, stacked on a leading axis, "heads"."""

    generator: Generator
    count: int
    latent: Latent

    @property
    def whole(self) -> nn.Module:
        """One generator, as one module."""
        return Chain(self.generator) if isinstance(self.generator, tuple) else self.generator

    @property
    def _head(self) -> nn.Module:
        return self.generator[1] if isinstance(self.generator, tuple) else self.generator

    def init(self, key: Array, z: Array, *condition: Array) -> Variables:
        """The initial variables, different for each head."""
        trunk_key, heads_key = jax.random.split(key)
        trunk = {}
        if isinstance(self.generator, tuple):
            trunk = network.init(self.generator[0], trunk_key, z, *condition)
        hidden, _ = self._trunk(Variables.of(trunk=trunk), key, z, *condition)
        keys = jax.random.split(heads_key, self.count)
        heads = jax.vmap(lambda key: network.init(self._head, key, *hidden))(keys)
        return Variables.of(trunk=trunk, heads=heads)

    def apply(
        self, variables: Variables, key: Array, z: Array, *condition: Array, **mode: Any
    ) -> tuple[Array, dict[str, Any]]:
        """Every generator's output for the same `z`, `[k, batch, ...]`, and the new statistics.

        The trunk runs once, and `vmap` fuses the heads' first layers into one.
        """
        trunk_key, heads_key = jax.random.split(key)
        hidden, trunk = self._trunk(variables, trunk_key, z, *condition, **mode)
        keys = jax.random.split(heads_key, self.count)
        fakes, heads = jax.vmap(lambda v, key: network.apply(self._head, v, key, *hidden, **mode))(
            variables.flax("heads"), keys
        )
        return fakes, {"trunk": trunk, "heads": heads}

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
        if generator is None:
            fakes, _ = self.apply(variables, key, z, *condition, train=False)
            return fakes[assign(weights, key, n), jnp.arange(n)]
        return self.one(variables, key, z, generator, *condition)

    def one(
        self, variables: Variables, key: Array, z: Array, generator: Array | int, *condition: Array
    ) -> Array:
        """One generator's output for `z`, with its running statistics."""
        hidden, _ = self._trunk(variables, key, z, *condition, train=False)
        head = jax.tree.map(
            lambda stacked: jnp.asarray(stacked)[generator], variables.flax("heads")
        )
        return network.apply(self._head, head, key, *hidden, train=False)[0]

    def _trunk(
        self, variables: Variables, key: Array, *inputs: Array, **mode: Any
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The heads' arguments, and the trunk's new statistics."""
        if not isinstance(self.generator, tuple):
            return inputs, {}
        trunk = self.generator[0]
        hidden, statistics = network.apply(trunk, variables.flax("trunk"), key, *inputs, **mode)
        return (hidden,), statistics


def assign(weights: Array, key: Array, n: int) -> Array:
    """The generator behind each of the `n` examples that `GAN.sample` draws with this key."""
    choose = lambda key: jax.random.choice(key, len(weights), p=weights)  # noqa: E731
    return Shard(n).draw(jax.random.fold_in(key, 1), choose)
