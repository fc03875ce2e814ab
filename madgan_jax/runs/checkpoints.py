"""States on disk. Orbax is used nowhere else, and is imported only when it is needed.

A checkpoint is a flat dictionary of arrays under their paths in the state, with no trace of the
devices that wrote it.
"""

import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np

from madgan_jax.errors import MadganError, first_line
from madgan_jax.step import State

_KEPT = 2


def latest(folder: Path) -> int | None:
    """The step of the newest checkpoint. Orbax gives one its name only when it is whole."""
    return max(_steps(folder), default=None)


def save(folder: Path, state: State) -> None:
    """Write a state that is on the host, then remove older and unfinished checkpoints."""
    import orbax.checkpoint as ocp

    with ocp.Checkpointer(ocp.PyTreeCheckpointHandler()) as checkpointer:
        checkpointer.save(folder.resolve() / str(state.step), _flat(state))
    old = [folder / str(step) for step in sorted(_steps(folder))[:-_KEPT]]
    for path in [*old, *folder.glob("*orbax-checkpoint-tmp*")]:
        shutil.rmtree(path)


def restore(folder: Path, step: int, like: State) -> State:
    """Read a state onto the host. `like` gives its structure and shapes."""
    import orbax.checkpoint as ocp

    path = folder.resolve() / str(step)
    try:
        with ocp.Checkpointer(ocp.PyTreeCheckpointHandler()) as checkpointer:
            stored = checkpointer.restore(path)
    except Exception as error:  # Orbax and TensorStore raise many kinds.
        raise MadganError(f"cannot read the checkpoint {path}: {first_line(error)}") from error
    expected = _flat(like)
    for name in sorted(expected.keys() | stored.keys()):
        theirs, ours = (getattr(tree.get(name), "shape", "absent") for tree in (stored, expected))
        if theirs != ours:
            raise MadganError(
                f"{path} is not of this GAN: {name} is {theirs} there and {ours} here"
            )

    def fill(path: Any, leaf: Any) -> Any:
        return stored[_name(path)] if leaf.size else np.zeros(leaf.shape, leaf.dtype)

    return jax.tree.map_with_path(fill, like)


def _steps(folder: Path) -> list[int]:
    return [int(path.name) for path in folder.glob("*") if path.name.isdigit()]


def _flat(state: State) -> dict[str, Any]:
    # Orbax refuses empty arrays.
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(state) if leaf.size}


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")
