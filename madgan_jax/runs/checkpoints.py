"""States in a run's folder, and which of them are kept. Orbax is used nowhere else.

A checkpoint is a flat dictionary of arrays under their paths in the state, with no trace of the
devices that wrote it. Orbax works on a local copy, since it renames folders, which a mounted bucket
cannot do, and takes brackets in a path for a pattern.
"""

import contextlib
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from madgan_jax.core.state import State
from madgan_jax.errors import MadganError, first_line
from madgan_jax.runs.config import migration
from madgan_jax.runs.config.schema import Config
from madgan_jax.runs.folder import Folder, Row

_FOLDER = "checkpoints"
# One of Orbax's files. It is written last and removed first, and so marks a whole checkpoint.
_MARKER = "_CHECKPOINT_METADATA"
_POSITION = "stream.json"


class DamagedError(MadganError):
    """A checkpoint cannot be read."""


def steps(folder: Folder) -> list[int]:
    """The steps that have a checkpoint, in order."""
    names = filter(str.isdecimal, folder.names(_FOLDER))
    return sorted(int(name) for name in names if folder.exists(f"{_FOLDER}/{name}/{_MARKER}"))


def best(rows: list[Row], among: list[int]) -> Row | None:
    """The row with the lowest score of those steps; of equals, the latest."""
    scored = (row for row in reversed(rows) if "score" in row and row["step"] in among)
    return min(scored, key=lambda row: row["score"], default=None)


def save(folder: Folder, state: State, position: bytes | None = None) -> None:
    """Write a state that is on the host, and any stream's `position`.

    A failure raises OSError, and harms no earlier one.
    """
    with _orbax() as (checkpointer, local):
        try:
            checkpointer.save(local, _flat(state))
        except ValueError as error:  # from TensorStore
            raise OSError(first_line(error)) from error
        _remove(folder, str(state.step))
        if position:
            folder.write(f"{_FOLDER}/{state.step}/{_POSITION}", position)
        for path in sorted(filter(Path.is_file, local.rglob("*")), key=lambda p: p.name == _MARKER):
            name = path.relative_to(local).as_posix()
            folder.write(f"{_FOLDER}/{state.step}/{name}", path.read_bytes())


def position(folder: Folder, step: int) -> bytes | None:
    """Where the stream stood at a checkpoint, if it could tell."""
    return folder.read(f"{_FOLDER}/{step}/{_POSITION}")


def prune(folder: Folder, config: Config, rows: list[Row]) -> None:
    """Keep the newest few up to the log's end, the best, and the end of each finished stretch."""
    saved = steps(folder)
    reached = [step for step in saved if step <= rows[-1]["step"]]
    kept = {*reached[-config.training.keep_checkpoints :], *config.finished}
    kept.add((best(rows, saved) or rows[-1])["step"])
    # One beyond the log's end could not be read on resuming, and waits until it is passed.
    kept.update(saved[len(reached) :])
    for name in folder.names(_FOLDER):
        if int(name) not in kept if name.isdecimal() else "orbax-checkpoint-tmp" in name:
            _remove(folder, name)


def restore(folder: Folder, step: int, like: State) -> State:
    """Read a state onto the host. `like` gives its structure and shapes."""
    path, expected = folder.path / _FOLDER / str(step), _flat(like)
    with _orbax() as (checkpointer, local):
        files = dict(folder.read_all(f"{_FOLDER}/{step}"))
        for name, content in migration.checkpoint_files(files).items():
            (local / name).parent.mkdir(parents=True, exist_ok=True)
            (local / name).write_bytes(content)
        try:
            stored = migration.checkpoint_arrays(checkpointer.restore(local), expected)
        except Exception as error:  # Orbax and TensorStore raise many kinds.
            raise DamagedError(f"the checkpoint {path} is damaged") from error
    for name in sorted(expected.keys() | stored.keys()):
        theirs, ours = (getattr(tree.get(name), "shape", "absent") for tree in (stored, expected))
        if theirs != ours:
            raise MadganError(
                f"{path} is not of this GAN: {name} is {theirs} there and {ours} here"
            )

    def fill(path: Any, leaf: Any) -> Any:
        return np.asarray(stored[_name(path)] if leaf.size else np.zeros(leaf.shape), leaf.dtype)

    return jax.tree.map_with_path(fill, like)


def _remove(folder: Folder, name: str) -> None:
    folder.remove(f"{_FOLDER}/{name}/{_MARKER}")
    folder.remove(f"{_FOLDER}/{name}")


@contextlib.contextmanager
def _orbax() -> Iterator[tuple[Any, Path]]:
    """A checkpointer that waits for no other host, since each has the whole state; and its path."""
    import orbax.checkpoint as ocp  # It is slow to import.

    host = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=host, active_processes={host})
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    with contextlib.ExitStack() as held:
        # Each of its threads would log pages about the error that it then raises.
        for logger in map(logging.getLogger, ("absl", "asyncio")):
            logger.addFilter(quiet := lambda record: not record.exc_info)
            held.callback(logger.removeFilter, quiet)
        scratch = held.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        checkpointer = held.enter_context(ocp.Checkpointer(handler, multiprocessing_options=alone))
        yield checkpointer, Path(scratch, "state").resolve()


def _flat(state: State) -> dict[str, Any]:
    # Orbax refuses empty arrays.
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(state) if leaf.size}


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")
