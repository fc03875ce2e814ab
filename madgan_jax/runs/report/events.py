"""A copy of the log's numbers in TensorBoard's format."""

import io
from collections.abc import Iterable

from madgan_jax.runs.folder import Row, scalars

NAME = "tensorboard/events.out.tfevents.madgan"


def encode(rows: Iterable[Row], header: bool = False) -> bytes:
    """Rows of the log as events. A file begins with the `header`."""
    # These load neither TensorFlow nor PyTorch, and start no thread that could hide a full disk.
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    records = RecordWriter(file := io.BytesIO())
    if header:
        records.write(Event(file_version="brain.Event:2").SerializeToString())
    for row in rows:
        event = Event(wall_time=row["time"], step=row["step"])
        weights = {f"weights/{i}": weight for i, weight in enumerate(row.get("weights", ()))}
        for name, value in (scalars(row) | weights).items():
            event.summary.value.add(tag=name, simple_value=value)
        records.write(event.SerializeToString())
    return file.getvalue()
