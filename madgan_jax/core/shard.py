"""One device's part in a data-parallel step."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

BATCH_AXIS = "madgan_batch"
"""A reserved name. Under a `shard_map` along it, a step with no `axis_name` takes this one."""


def ambient_axis() -> str | None:
    """`BATCH_AXIS`, if the caller is being traced under it."""
    return BATCH_AXIS if BATCH_AXIS in jax.sharding.get_abstract_mesh().manual_axes else None


@dataclasses.dataclass(frozen=True)
class Shard:
    """This device's `size` examples of a batch that is split along `axis_name`, if there is one."""

    size: int
    axis_name: str | None = None

    @property
    def total(self) -> int:
        """The number of examples on all devices together."""
        return self.size * (1 if self.axis_name is None else lax.axis_size(self.axis_name))

    @property
    def positions(self) -> Array:
        """Where this device's examples stand in the whole batch."""
        device = 0 if self.axis_name is None else lax.axis_index(self.axis_name)
        return device * self.size + jnp.arange(self.size, dtype=jnp.int32)

    def draw[T](self, key: Array, sample: Callable[[Array], T]) -> T:
        """Noise for each example, which depends on its position but not on the batch or devices."""
        return jax.vmap(lambda i: sample(jax.random.fold_in(key, i)))(self.positions)

    def local(self, key: Array) -> Array:
        """A key that differs between devices."""
        return key if self.axis_name is None else jax.random.fold_in(key, self.positions[0])

    def mean[T](self, tree: T) -> T:
        """The mean over devices. Counters are equal on all of them, and stay integers."""
        if self.axis_name is None:
            return tree
        means = lax.pmean(tree, self.axis_name)
        return jax.tree.map(lambda mean, leaf: mean.astype(leaf.dtype), means, tree)

    def gather(self, examples: Array) -> Array:
        """The examples of all devices."""
        if self.axis_name is None:
            return examples
        return lax.all_gather(examples, self.axis_name, tiled=True)

    def whole[T](self, loss: Callable[[T], tuple[Array, Any]]) -> Callable[[T], Array]:
        """`loss` over the whole batch, whose gradient is that of `gradient`: for a line search."""

        @jax.custom_vjp
        def value(params: T) -> Array:
            return self.mean(loss(params)[0])

        value.defvjp(
            lambda params: self.gradient(loss, params)[1::-1],
            lambda gradient, scale: (jax.tree.map(lambda leaf: scale * leaf, gradient),),
        )
        return value

    def gradient[T](
        self, loss: Callable[[T], tuple[Array, Any]], params: T
    ) -> tuple[T, Array, Any]:
        """The gradient of `loss` over the whole batch, that loss, and its second result."""

        # Only a mean on both sides of `grad` is right under pmap and in both modes of shard_map.
        def whole_loss(params: T) -> tuple[Array, Any]:
            value, extra = loss(params)
            return self.mean(value), extra

        (value, extra), gradient = jax.value_and_grad(whole_loss, has_aux=True)(params)
        return self.mean(gradient), value, extra
