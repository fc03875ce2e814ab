"""A copy of the log's numbers in TensorBoard's format."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from madgan_jax.runs.folder import scalars


def write(path: Path, rows: Iterable[dict[str, Any]], append: bool) -> None:
    """Write rows of the log as events. The file's name must hold "tfevents" to be found."""
    # These load neither TensorFlow nor PyTorch, and start no thread that could hide a full disk.
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    path.parent.mkdir(exist_ok=True)
    with path.open("ab" if append else "wb") as file:
        records = RecordWriter(file)
        if not append:
            records.write(Event(file_version="brain.Event:2").SerializeToString())
        for row in rows:
            event = Event(wall_time=row["time"], step=row["step"])
            weights = {f"weights/{i}": weight for i, weight in enumerate(row.get("weights", ()))}
            for name, value in (scalars(row) | weights).items():
                event.summary.value.add(tag=name, simple_value=value)
            records.write(event.SerializeToString())
