"""The files of a run."""

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from madgan_jax.errors import MadganError
from madgan_jax.files import atomically
from madgan_jax.runs.config import Config


@dataclasses.dataclass(frozen=True)
class Folder:
    """A run's folder, which need not exist yet."""

    path: Path

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    def picture(self, step: int) -> Path:
        return self.path / "samples" / f"{step:08}.png"

    def read_config(self) -> Config | None:
        """The config, if a run has begun here."""
        return Config.read(self._config) if self._config.is_file() else None

    def write_config(self, config: Config) -> None:
        with atomically(self._config) as partial:
            partial.write_text(config.model_dump_json(indent=2) + "\n", encoding="utf-8")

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
        """The rows of `metrics.jsonl`, less a last one that was cut short."""
        text = self._log.read_text() if self._log.exists() else ""
        return [json.loads(line) for line in text.split("\n")[:-1]]

    def append_log(self, row: dict[str, Any]) -> None:
        with self._log.open("a") as log:
            log.write(json.dumps(row) + "\n")

    def rewind_log(self, step: int) -> None:
        """Drop the rows after `step`, which training is about to make again."""
        rows = [json.dumps(row) + "\n" for row in self.read_log() if row["step"] <= step]
        with atomically(self._log) as partial:
            partial.write_text("".join(rows))

    @property
    def _config(self) -> Path:
        return self.path / "config.json"

    @property
    def _log(self) -> Path:
        return self.path / "metrics.jsonl"
