"""How Optax optimisers are driven."""

from collections.abc import Callable
from typing import Any

import jax
import optax
from jax import Array

ADAM = optax.adam(2e-4, b1=0.5)
"""DCGAN's optimiser, the default for generators and discriminators."""


def descend(
    optimizer: optax.GradientTransformation, state: Any, params: Any, gradient: Any, **extra: Any
) -> tuple[Any, optax.OptState]:
    """One update: the new parameters, and the optimiser's new state."""
    updates, state = optax.with_extra_args_support(optimizer).update(
        gradient, state, params, **extra
    )
    return optax.apply_updates(params, updates), state


def map_moments(change: Callable[[Any], Any], state: optax.OptState, params: Any) -> optax.OptState:
    """Apply `change` to each tree in an optimiser's state that mirrors the dictionary `params`."""

    def mirrors(node: Any) -> bool:
        return isinstance(node, dict) and node.keys() == params.keys()

    return jax.tree.map(
        lambda node: change(node) if mirrors(node) else node, state, is_leaf=mirrors
    )


def scheduled(
    optimizer: optax.GradientTransformation, schedule: optax.Schedule
) -> optax.GradientTransformation:
    """Scale an optimiser's updates by `schedule(state.step)`.

    Optax's own schedules count updates, which a critic makes several of in each step and a dropped
    auxiliary none. This one keeps all networks on the same clock.
    """

    def scale(updates: Any, state: Any, params: Any = None, *, gan_step: Array, **_: Any) -> Any:
        return optax.tree.scale(schedule(gan_step), updates), state

    by_step = optax.GradientTransformationExtraArgs(lambda params: optax.EmptyState(), scale)
    return optax.chain(optimizer, by_step)
