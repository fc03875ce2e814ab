"""The files of a run."""

import contextlib
import dataclasses
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from madgan_jax.errors import MadganError
from madgan_jax.files import PARTIAL, atomically
from madgan_jax.runs.config import Config


@dataclasses.dataclass(frozen=True)
class Folder:
    """A run's folder, which need not exist yet."""

    path: Path

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def events(self) -> Path:
        return self.path / "tensorboard" / "events.out.tfevents.madgan"

    def picture(self, step: int) -> Path:
        return self.path / "samples" / f"{step:08}.png"

    def pictures(self) -> dict[int, Path]:
        """The pictures of samples by step, in order."""
        paths = (path for path in self.path.glob("samples/*.png") if path.stem.isdecimal())
        return dict(sorted((int(path.stem), path) for path in paths))

    def read_config(self) -> Config | None:
        """The config, if a run has begun here."""
        return Config.read(self._config) if self._config.is_file() else None

    def write_config(self, config: Config) -> None:
        with atomically(self._config) as partial:
            partial.write_text(config.text, encoding="utf-8")

    def refuse_if_occupied(self) -> None:
        """A new run does not move in with someone's other files."""
        if self.path.exists() and (not self.path.is_dir() or any(self.path.glob("[!.]*"))):
            raise MadganError(
                f"{self.path} holds other files and is not a run; choose another folder"
            )

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only trainer here. The system releases the lock if the process dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(timeout=0)
        except filelock.Timeout:
            raise MadganError(f"another process is training in {self.path}") from None
        with lock:
            yield

    def read_log(self) -> list[dict[str, Any]]:
        """The rows of `metrics.jsonl`, less any that a crash or a full disk cut short."""
        return [row for row, _ in self._rows()]

    def append_log(self, row: dict[str, Any]) -> None:
        with self._log.open("a") as log:
            log.write(json.dumps(row) + "\n")

    def rewind(self, step: int) -> None:
        """Remove what came after `step`, which training is about to make again."""
        length = max((end for row, end in self._rows() if row["step"] <= step), default=0)
        with self._log.open("ab") as log:
            log.truncate(length)
        for drawn, path in self.pictures().items():
            if drawn > step:
                path.unlink()
        for path in [*self.path.glob(f"{PARTIAL}*"), *self.path.glob(f"samples/{PARTIAL}*")]:
            shutil.rmtree(path)

    def _rows(self) -> Iterator[tuple[dict[str, Any], int]]:
        """Each whole row of the log, with the offset at which it ends."""
        if not self._log.exists():
            return
        with self._log.open("rb") as log:
            for line in log:
                with contextlib.suppress(ValueError):
                    if line.endswith(b"\n"):
                        yield json.loads(line), log.tell()

    @property
    def _config(self) -> Path:
        return self.path / "config.json"

    @property
    def _log(self) -> Path:
        return self.path / "metrics.jsonl"


def scalars(row: dict[str, Any]) -> dict[str, float]:
    """The measurements in a row of the log that are single numbers."""
    return {name: value for name, value in row.items() if type(value) is float and name != "time"}
