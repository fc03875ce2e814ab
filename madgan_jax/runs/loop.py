"""The one training loop."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from tqdm.auto import tqdm

from madgan_jax.errors import MadganError
from madgan_jax.runs import checkpoints, pictures
from madgan_jax.runs.chunks import Chunk, Stepper
from madgan_jax.runs.config import Training
from madgan_jax.runs.folder import Folder
from madgan_jax.runs.run import Run
from madgan_jax.step import State

# However far apart the planned checkpoints are, a crash loses no more than this.
_LONGEST_UNSAVED_SECONDS = 300

_STEP_BY_STEP = ("choice", "distances", "active")


def run_loop(stepper: Stepper, state: State, folder: Folder, progress: bool) -> State:
    """Train from `state` to the last step, keeping the folder's log, pictures and checkpoints.

    Ctrl-C and SIGTERM end training at the next chunk and save it, then take their usual course.
    """
    training = stepper.config.training
    size = chunk_size(training)
    saved_at = time.monotonic()

    def is_due(step: int, interval: int) -> bool:
        return step % interval < size or step == training.steps

    def plan(start: int) -> tuple[int, bool] | None:
        nonlocal saved_at
        if start == training.steps or signals:
            return None
        stop = min(start - start % size + size, training.steps)
        overdue = time.monotonic() - saved_at > _LONGEST_UNSAVED_SECONDS
        wanted = (
            overdue
            or is_due(stop, training.checkpoint_every)
            or is_due(stop, training.sample_every)
        )
        saved_at = time.monotonic() if wanted else saved_at
        return stop, wanted

    def record(chunk: Chunk) -> State | None:
        folder.append_log(_row(chunk))
        if chunk.state is None:
            return None
        state = jax.device_get(chunk.state)
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state.generator)):
            raise _diverged(chunk.stop, "a parameter")
        if is_due(chunk.stop, training.sample_every):
            run = Run(folder.path, stepper.config, stepper.gan, state)
            pictures.draw_samples(run, folder.picture(chunk.stop), data=stepper.dataset)
        # Last, so that a run with its final checkpoint has everything else too.
        checkpoints.save(folder.checkpoints, state)
        return state

    bar = tqdm(
        total=training.steps,
        initial=int(state.step),
        unit="step",
        disable=not progress,
        mininterval=1,
    )
    writes: list[Future[State | None]] = []
    with _deferred_signals() as signals, bar, ThreadPoolExecutor(1) as writer:
        for chunk in stepper.run(state, plan):
            for name, values in chunk.info.items():
                if not np.isfinite(values).all():
                    raise _diverged(chunk.stop, name)
            # A failed write ends the run, and states cannot pile up behind a slow disk.
            while writes and (writes[0].done() or chunk.state is not None):
                writes.pop(0).result()
            writes.append(writer.submit(record, chunk))
            losses = {k: f"{v.mean():.3g}" for k, v in chunk.info.items() if k.endswith("loss")}
            bar.set_postfix(losses, refresh=False)
            bar.update(chunk.stop - bar.n)
        for write in writes:
            state = write.result() or state
    return state


def chunk_size(training: Training) -> int:
    """The steps in one call to the devices: at most `log_every`, dividing `checkpoint_every`."""
    most = min(training.log_every, training.sample_every)
    return max(n for n in range(1, most + 1) if training.checkpoint_every % n == 0)


def _row(chunk: Chunk) -> dict[str, Any]:
    """The selector's doings step by step, the weights as they end, and the mean of all else."""
    row: dict[str, Any] = {"step": chunk.stop, "time": round(chunk.time, 3)}
    for name, values in chunk.info.items():
        if name in _STEP_BY_STEP:
            row[name] = values.tolist()
        else:
            summary = values[-1] if name == "weights" else values.mean(0, np.float64)
            row[name] = np.vectorize(lambda x: float(f"{x:.5g}"), [float])(summary).tolist()
    return row


def _diverged(step: int, what: str) -> MadganError:
    return MadganError(
        f"training diverged: {what} is not finite by step {step}; the checkpoints before it are "
        "kept, and a new run with lower generator_rate and discriminator_rate may hold"
    )


@contextlib.contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Hold back the first SIGINT or SIGTERM until the block ends. Yields the list it goes into."""
    received: list[int] = []
    # Python lets only the main thread handle signals.
    numbers = [signal.SIGINT, signal.SIGTERM] * (
        threading.current_thread() is threading.main_thread()
    )
    handlers = {number: signal.getsignal(number) for number in numbers}

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def defer(number: int, frame: object) -> None:
        received.append(number)
        restore()

    for number, handler in handlers.items():
        if handler is not signal.SIG_IGN:
            signal.signal(number, defer)
    try:
        yield received
    finally:
        restore()
    if received:
        signal.raise_signal(received[0])
