"""The files of a run."""

import contextlib
import json
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from madgan_jax.data.manifest import Manifest
from madgan_jax.errors import MadganError
from madgan_jax.files import PARTIAL
from madgan_jax.runs.config.schema import Config
from madgan_jax.runs.storage import Storage

Row = dict[str, Any]

CONFIG, LOG, REPORT, MANIFEST = "config.json", "metrics.jsonl", "report.html", "data.manifest"
_TRAINER = ".trainer"


class Folder(Storage):
    """A run's folder, which need not exist yet."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        super().__init__(location)
        self.path: Any = self.root if self.scheme else Path(self.root)
        self._token = uuid.uuid4().hex.encode()

    def read_config(self) -> Config | None:
        """The config, if a run has begun here."""
        text = self.read(CONFIG)
        return None if text is None else Config.parse(text, self.path / CONFIG)

    def config(self) -> Config:
        """The config of a run that must exist."""
        if config := self.read_config():
            return config
        problem = f"is not a run: it has no {CONFIG}" if self.exists() else "does not exist"
        raise MadganError(f"{self.path} {problem}")

    def manifest(self, config: Config) -> Manifest:
        """What the run knows of its data's files."""
        with contextlib.suppress(MadganError):  # Format 1 has none.
            return Manifest.from_bytes(self.read(MANIFEST) or b"")
        return Manifest(config.data.fingerprint, config.data.count)

    def pictures(self) -> dict[int, str]:
        """The names of the pictures of samples by step, in order."""
        stems = (name.removesuffix(".png") for name in self.names("samples"))
        return {step: picture(step) for step in sorted(int(s) for s in stems if s.isdecimal())}

    def read_log(self) -> list[Row]:
        """The rows of the log, less any that a crash or a full disk cut short."""
        rows = []
        for line in (self.read(LOG) or b"").split(b"\n")[:-1]:
            with contextlib.suppress(ValueError):
                rows.append(json.loads(line))
        return rows

    def append_log(self, row: Row) -> None:
        self.append(LOG, _line(row))

    def rewind(self, step: int) -> list[Row]:
        """Remove what came after `step`, which training is about to make again. Returns the log."""
        rows = [row for row in self.read_log() if row["step"] <= step]
        self.write(LOG, b"".join(map(_line, rows)))
        stale = [name for drawn, name in self.pictures().items() if drawn > step]
        for folder in (".", "samples"):
            stale += [f"{folder}/{name}" for name in self.names(folder) if name.startswith(PARTIAL)]
        for name in stale:
            self.remove(name)
        return rows

    def refuse_if_occupied(self) -> None:
        """A new run does not move in with someone's other files."""
        is_file = not self.scheme and self.path.is_file()
        if is_file or any(not name.startswith(".") for name in self.names()):
            raise MadganError(
                f"{self.path} holds other files and is not a run; choose another folder"
            )

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only trainer here.

        The system releases a `flock` if the process dies. Without one, as in a bucket, no lock
        could tell a dead trainer from a live one, so the newest takes over: see `check_lock`.
        """
        with contextlib.ExitStack() as held:
            if not self.scheme:
                self.path.mkdir(parents=True, exist_ok=True)
                lock = filelock.FileLock(self.path / ".lock", timeout=0, fallback_to_soft=False)
                try:
                    held.enter_context(lock)
                except filelock.Timeout:
                    raise MadganError(f"another process is training in {self.path}") from None
                except (OSError, NotImplementedError):
                    pass
            self.write(_TRAINER, self._token)
            yield

    def check_lock(self) -> None:
        """Stop before writing, if another trainer has begun here since `locked`."""
        if self.read(_TRAINER) not in (self._token, None):
            raise MadganError(f"another process has taken over {self.path}, so this one stops")


def picture(step: int) -> str:
    return f"samples/{step:08}.png"


def scalars(row: Row) -> dict[str, float]:
    """The measurements in a row of the log that are single numbers."""
    return {name: value for name, value in row.items() if type(value) is float and name != "time"}


def _line(row: Row) -> bytes:
    return json.dumps(row).encode() + b"\n"
