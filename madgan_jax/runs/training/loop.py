"""The one training loop."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

import jax
import numpy as np
from tqdm.auto import tqdm

from madgan_jax.core.state import State
from madgan_jax.errors import MadganError, first_line
from madgan_jax.runs.config.schema import Training
from madgan_jax.runs.training import hosts
from madgan_jax.runs.training.chunks import Chunk, Stepper
from madgan_jax.runs.training.recorder import diverged

# However far apart the planned checkpoints are, a crash loses no more than this.
_LONGEST_UNSAVED_SECONDS = 300


class Records(Protocol):
    """Where the loop's chunks go, as to a `Recorder`."""

    def record(self, chunk: Chunk, draw: bool) -> None: ...

    def finish(self) -> None: ...


def run_loop(
    stepper: Stepper,
    state: State,
    done: int,
    recorder: Records,
    progress: bool,
    watch: Callable[[Chunk, bool, bool], bool] | None = None,
) -> State:
    """Train from `state`, which has `done` steps behind it, to the last step.

    Ctrl-C and SIGTERM end training at the next chunk and save it, then take their usual course.
    While the first chunk compiles there is nothing to save, and they take it at once.

    `watch(chunk, draw, is_due)` records each chunk in the recorder's place, and may end training.
    """
    training = stepper.setup.config.training
    size, poll = _chunk_size(training), hosts.Poll(stepper.mesh)
    saved_at = time.monotonic()
    writes: list[Future[None]] = []
    failures: list[BaseException] = []
    signals: list[int] = []
    saves: set[int] = set()
    held = contextlib.ExitStack()
    deferral = [_deferred(signals)]

    def is_due(step: int, interval: int) -> bool:
        return step % interval < size or step == training.steps

    def plan(start: int) -> tuple[int, bool] | None:
        nonlocal saved_at
        if start > done and deferral:
            held.enter_context(deferral.pop())
        stop = min(start - start % size + size, training.steps)
        due = is_due(stop, training.checkpoint_every) or is_due(stop, training.sample_every)
        late = time.monotonic() - saved_at > _LONGEST_UNSAVED_SECONDS
        if due or late:
            saved_at = time.monotonic()
        overdue, failed, received = poll(late, len(failures), max(signals, default=0))
        if received:
            signals.append(received)
        if stepper.feed and not (failed or received):
            stop = stepper.feed.read(start, stop)
        if start == stop or failed or received:
            saves.add(start)
            return None
        if due or overdue:
            saves.add(stop)
        return stop, stop in saves or watch is not None

    def collect(wait: bool) -> None:
        while writes and (wait or writes[0].done()):
            if failure := writes.pop(0).exception():
                failures.append(failure)

    def watched(watch: Callable[..., bool], *arguments: object) -> bool:
        try:
            return watch(*arguments)
        except Exception as failure:  # The other hosts must hear of it.
            failures.append(failure)
            return True

    bar = tqdm(
        total=training.steps,
        initial=done,
        unit="step",
        disable=not (progress and hosts.is_first()),
        mininterval=1,
    )
    with held, hosts.together(), _in_memory(training), bar, ThreadPoolExecutor(1) as writer:
        for chunk in stepper.run(state, done, plan):
            for name, values in chunk.info.items():
                if not np.isfinite(values).all():
                    raise diverged(chunk.stop, name)
            # States cannot pile up behind a slow disk, and none is saved after a failed write.
            collect(wait=chunk.state is not None)
            if stepper.feed:
                chunk = chunk._replace(position=stepper.feed.positions.pop(chunk.stop))
            draw, stops = is_due(chunk.stop, training.sample_every), False
            if hosts.is_first() and not failures:
                if watch:
                    stops = watched(watch, chunk, draw, chunk.stop in saves)
                else:
                    writes.append(writer.submit(recorder.record, chunk, draw))
            state = chunk.state or state
            losses = {k: f"{v.mean():.3g}" for k, v in chunk.info.items() if k.endswith("loss")}
            bar.set_postfix(losses, refresh=False)
            bar.update(chunk.stop - bar.n)
            if watch and hosts.any_says(stops):
                break
        collect(wait=True)
        if failures:
            raise failures[0]
        recorder.finish()
    return jax.device_get(state)


def _chunk_size(training: Training) -> int:
    """The steps in one call to the devices: at most `log_every`, dividing `checkpoint_every`."""
    most = min(training.log_every, training.sample_every)
    return max(n for n in range(1, most + 1) if training.checkpoint_every % n == 0)


@contextlib.contextmanager
def _in_memory(training: Training) -> Iterator[None]:
    try:
        yield
    except (MemoryError, jax.errors.JaxRuntimeError) as error:
        if not isinstance(error, MemoryError) and "RESOURCE_EXHAUSTED" not in str(error):
            raise
        raise MadganError(
            f"training with batch_size={training.batch_size} does not fit in memory "
            f"({first_line(error)}); lower it, log_every, or the size of the nets or the data"
        ) from error


@contextlib.contextmanager
def _deferred(received: list[int]) -> Iterator[None]:
    """Hold back SIGINT or SIGTERM in `received` until the block ends, or until a second comes."""
    # Python lets only the main thread handle signals.
    is_main = threading.current_thread() is threading.main_thread()
    handlers = {n: signal.getsignal(n) for n in [signal.SIGINT, signal.SIGTERM] * is_main}
    is_holding = False

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def defer(number: int, frame: object) -> None:
        nonlocal is_holding
        if is_holding:
            restore()
            signal.raise_signal(number)
        is_holding = True
        received.append(number)

    for number, handler in handlers.items():
        if handler is not signal.SIG_IGN:
            signal.signal(number, defer)
    try:
        yield
    finally:
        restore()
    if received:
        signal.raise_signal(received[0])
