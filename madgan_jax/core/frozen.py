"""Pretrained weights that are read only when a computation needs their values."""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

_SHAPES_ONLY = contextvars.ContextVar("shapes_only", default=False)


class Frozen:
    """A network that is not trained, averaged or saved. Call it on a batch of images.

    `GAN.init` needs only the shapes of its weights, so a run opens and samples without them.

    Args:
        apply: `apply(weights, images)` gives a feature map for each depth, the shallowest first.
        load: Reads the weights. It is called at most once.
        like: A pytree with their shapes.
    """

    def __init__(
        self, apply: Callable[[Any, Array], tuple[Array, ...]], load: Callable[[], Any], like: Any
    ) -> None:
        self._apply, self._load, self._like = apply, functools.cache(load), like

    def __call__(self, images: Array) -> tuple[Array, ...]:
        if _SHAPES_ONLY.get():
            return self._apply(jax.tree.map(jnp.zeros_like, self._like), images)
        return self._apply(self._load(), images)


@contextlib.contextmanager
def shapes_only() -> Iterator[None]:
    """In this block a `Frozen` network has zeros for weights."""
    token = _SHAPES_ONLY.set(True)
    try:
        yield
    finally:
        _SHAPES_ONLY.reset(token)
