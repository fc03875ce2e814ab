"""How Optax optimisers are driven."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import jax
import optax
from jax import Array

from madgan_jax.errors import MadganError, first_line

ADAM = optax.adam(2e-4, b1=0.5)
"""DCGAN's optimiser, the default for generators and discriminators."""


def initial_state(optimizer: optax.GradientTransformation, params: Any) -> optax.OptState:
    """The optimiser's state, with the data of any key in place of the key, as checkpoints need."""
    if not all(callable(getattr(optimizer, name, None)) for name in ("init", "update")):
        found = getattr(optimizer, "__name__", type(optimizer).__name__)
        raise MadganError(f"an optimiser is one of Optax's, such as optax.adam(1e-3), not {found}")
    with _refusing():
        return _without_keys(optimizer.init(params))


def descend(
    optimizer: optax.GradientTransformation,
    state: Any,
    params: Any,
    gradient: Any,
    step: Array | None = None,
    value: Array | None = None,
    loss: Any = None,
) -> tuple[Any, optax.OptState]:
    """One update: the new parameters, and the optimiser's new state.

    The GAN's `step`, the loss's `value` and the `loss` itself are for optimisers that ask for them.
    """

    def value_fn(params: Any, gan_step: Any = None) -> Array:  # A line search passes that on.
        return loss(params)

    def with_key(like: Any, leaf: Array) -> Array:
        return jax.random.wrap_key_data(leaf) if _is_key(like) else leaf

    like = jax.eval_shape(optimizer.init, params)
    if any(map(_is_key, jax.tree.leaves(like))):
        state = jax.tree.map(with_key, like, state)
    with _refusing():
        updates, state = optax.with_extra_args_support(optimizer).update(
            gradient, state, params, grad=gradient, gan_step=step, value=value, value_fn=value_fn
        )
        return optax.apply_updates(params, updates), _without_keys(state)


def _is_key(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(getattr(leaf, "dtype", float), jax.dtypes.prng_key)


def _without_keys(state: optax.OptState) -> optax.OptState:
    return jax.tree.map(lambda leaf: jax.random.key_data(leaf) if _is_key(leaf) else leaf, state)


@contextlib.contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except (TypeError, AttributeError, ValueError) as error:
        raise MadganError(
            "the optimiser needs more than plain parameters, their gradient and the loss: "
            f"{first_line(error)}"
        ) from error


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
