"""The user's own function, at each row of the log."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from madgan_jax.runs.folder import Row
from madgan_jax.runs.run import Run
from madgan_jax.runs.training.chunks import Chunk
from madgan_jax.runs.training.recorder import Recorder

Callback = Callable[[int, Row, Run], Any]


def record_watched(
    recorder: Recorder, callback: Callback, chunk: Chunk, draw: bool, is_due: bool
) -> bool:
    """Record a chunk that has its state, which is saved if it `is_due` or if the run ends here.

    Returns whether the callback asked to stop. What it raises is raised once the state is saved.
    """
    assert chunk.state is not None
    planned = chunk if is_due else chunk._replace(state=None)
    row = recorder.measure(planned, draw)
    values, stops = copy.deepcopy(row), True
    try:
        answer = callback(chunk.stop, values, recorder.run(chunk.state))
        # A logger's or a writer's own result, which a lambda passes on, is no wish to stop.
        stops = answer is True or (getattr(answer, "dtype", None) == "bool" and bool(answer))
    finally:
        added = {name: value for name, value in values.items() if name not in row}
        if stops and not is_due:
            planned, row = chunk, recorder.measure(chunk, draw=True)
        recorder.record(planned, draw or stops, row | _numbers(added))
    return stops


def _numbers(values: Row) -> Row:
    arrays = {name: np.asarray(value) for name, value in values.items()}
    return {
        str(name): float(x)
        for name, x in arrays.items()
        if x.shape == () and x.dtype.kind in "fiu" and np.isfinite(x)
    }
