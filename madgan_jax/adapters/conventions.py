"""What the adapters share: how a module asks for the mode, and how its arrays are named."""

from collections.abc import Container, Mapping
from typing import Any

import jax

# The keywords by which modules commonly ask for the mode, and their values in training.
_MODE_FLAGS = {
    "train": True,
    "training": True,
    "is_training": True,
    "update_stats": True,
    "deterministic": False,
    "use_running_average": False,
    "inference": False,
}


def mode_keywords(parameters: Container[str], train: bool) -> dict[str, bool]:
    """The mode, under each of a function's `parameters` that asks for it."""
    return {name: value == train for name, value in _MODE_FLAGS.items() if name in parameters}


def named(tree: Any) -> dict[str, Any]:
    """A tree's leaves under their paths, so that the state holds no library's own types."""
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(tree)}


def filled[T](tree: T, leaves: Mapping[str, Any]) -> T:
    """The inverse of `named`."""
    return jax.tree.map_with_path(lambda path, _: leaves[_name(path)], tree)


def _name(path: Any) -> str:
    # NNX keeps each array in the `value` of a box.
    steps = path[:-1] if path[1:] and path[-1] == jax.tree_util.GetAttrKey("value") else path
    return jax.tree_util.keystr(steps, simple=True, separator=".")
