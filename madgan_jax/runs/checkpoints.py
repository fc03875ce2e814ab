"""States on disk. Orbax is used nowhere else, and is imported only when it is needed.

A checkpoint is a flat dictionary of arrays under their paths in the state, with no trace of the
devices that wrote it.
"""

import contextlib
import logging
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from madgan_jax.core.step import State
from madgan_jax.errors import MadganError, first_line

_KEPT = 2


def latest(folder: Path) -> int | None:
    """The step of the newest checkpoint. Orbax gives one its name only when it is whole."""
    return max(saved_steps(folder), default=None)


def save(folder: Path, state: State) -> None:
    """Write a state that is on the host, then remove older checkpoints.

    A write that fails raises OSError, and leaves the checkpoints as they were.
    """
    _remove_unfinished(folder)
    try:
        with _without_tracebacks(), _checkpointer() as checkpointer:
            checkpointer.save(folder.resolve() / str(state.step), _flat(state))
    except (OSError, ValueError) as error:  # TensorStore's errors are ValueErrors.
        _remove_unfinished(folder)
        code = re.search(r"os_error_code='(\d+)'", str(error))
        if code is None:
            raise OSError(first_line(error)) from error
        raise OSError(int(code[1]), os.strerror(int(code[1]))) from error
    for step in sorted(saved_steps(folder))[:-_KEPT]:
        shutil.rmtree(folder / str(step))


def restore(folder: Path, step: int, like: State) -> State:
    """Read a state onto the host. `like` gives its structure and shapes."""
    path = folder.resolve() / str(step)
    try:
        with _checkpointer() as checkpointer:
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


def _checkpointer() -> Any:
    """One that waits for no other host: each has the whole state."""
    import orbax.checkpoint as ocp

    host = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=host, active_processes={host})
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


@contextlib.contextmanager
def _without_tracebacks() -> Iterator[None]:
    """Each of Orbax's threads would log pages about the error that it then raises."""

    def keep(record: logging.LogRecord) -> bool:
        return not record.exc_info

    logger = logging.getLogger("absl")
    logger.addFilter(keep)
    try:
        yield
    finally:
        logger.removeFilter(keep)


def _remove_unfinished(folder: Path) -> None:
    for path in folder.glob("*orbax-checkpoint-tmp*"):
        shutil.rmtree(path, ignore_errors=True)


def saved_steps(folder: Path) -> list[int]:
    """The steps that have a checkpoint, in no order."""
    return [int(path.name) for path in folder.glob("*") if path.name.isdigit()]


def _flat(state: State) -> dict[str, Any]:
    # Orbax refuses empty arrays.
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(state) if leaf.size}


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")
