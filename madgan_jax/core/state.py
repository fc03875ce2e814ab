"""Everything that training changes. A leaf's path in it is its name in a checkpoint."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from madgan_jax.core.network import Variables
from madgan_jax.core.selection import SelectionState

Info = dict[str, Array]


class AdversaryState(NamedTuple):
    """An adversary's networks, their optimiser's state, and whatever else its cost remembers."""

    variables: Variables
    optimizer: optax.OptState
    memory: dict[str, Any]


class State(NamedTuple):
    """Everything that training changes, as a plain pytree.

    Attributes:
        step: The number of steps taken.
        generator: The variables of the "trunk" and of the stacked "heads".
        optimizer: The state of the generators' optimiser; a tuple if each adversary has its own.
        average: The exponential moving average (EMA) of `generator`, if one is kept.
        weights: Each generator's share of the mixture.
        adversaries: Their states, the core's first.
        selection: The selector's state, if there are auxiliaries.
        classes: With classes as a condition, the share of the training examples that falls to each
            generator and class, `[k, classes]`.
    """

    step: Array
    generator: Variables
    optimizer: optax.OptState
    average: Variables | None
    weights: Array
    adversaries: tuple[AdversaryState, ...]
    selection: SelectionState | None
    classes: Array | None = None

    @property
    def sampled(self) -> Variables:
        """The generators that samples come from."""
        return self.generator if self.average is None else self.average

    def generators_only(self) -> "State":
        """All that sampling needs."""
        return State(self.step, self.sampled, (), None, self.weights, (), None, self.classes)


def by_class(weights: Any, classes: Any) -> Any:
    """P(generator | class), `[k, classes]`, from the mixture's weights and `State.classes`."""
    joint = weights[:, None] * (classes / (classes.sum(1, keepdims=True) + 1e-12) + 1e-9)
    return joint / joint.sum(0, keepdims=True)


def cast_like[T](new: T, old: T) -> T:
    """`new`, with each float as wide as the one it replaces, which float64 data would widen."""
    before = dict(jax.tree.leaves_with_path(old))

    def cast(path: Any, leaf: Any) -> Any:
        dtypes = [jnp.result_type(x) for x in (before.get(path, leaf), leaf)]
        are_floats = all(jnp.issubdtype(dtype, jnp.floating) for dtype in dtypes)
        return jnp.asarray(leaf, dtypes[0]) if are_floats else leaf

    return jax.tree.map_with_path(cast, new)


def stack[T](trees: list[T]) -> T:
    """Trees of one structure as one, with a new leading axis."""
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)
