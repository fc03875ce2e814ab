"""Start a run, or continue one."""

import contextlib
import functools
import inspect
import os
from typing import Any

from madgan_jax.core.gan import GAN
from madgan_jax.core.state import State
from madgan_jax.data.outputs import refuse_overwriting
from madgan_jax.data.streams import Stream, is_stream
from madgan_jax.errors import MadganError
from madgan_jax.runs import checkpoints, devices
from madgan_jax.runs.config import resolve
from madgan_jax.runs.folder import Folder
from madgan_jax.runs.run import Run, load, notify
from madgan_jax.runs.setup import Setup
from madgan_jax.runs.training import hosts
from madgan_jax.runs.training.callback import Callback, record_watched
from madgan_jax.runs.training.chunks import Stepper
from madgan_jax.runs.training.feed import Feed
from madgan_jax.runs.training.loop import run_loop
from madgan_jax.runs.training.recorder import Recorder


def train(
    data: Any,
    out: str | os.PathLike[str],
    *,
    gan: GAN | None = None,
    callback: Callback | None = None,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Do all that `madgan train` does. The same call again resumes, or opens the finished run.

    Args:
        data: A DATA string, a path, an array of rows, images or fields, `(examples, labels)`, or
            an iterable of batches.
        out: The run's folder, on a disk or in a bucket.
        gan: A GAN of your own, in place of one built from the settings. It is given images in
            [-1, 1], and standardised tables and fields.
        callback: `callback(step, values, run)` is called with each row of the log and the run as it
            stands. Numbers that it adds to `values` are logged. If it returns True, the run is
            saved and ends at that step.
        progress: Whether to show a progress bar.
        **settings: Any of those in docs/settings.md, such as `method`, `preset` or `steps`.
    """
    return start(data, Folder(out), settings, gan, progress, callback)


def start(
    data: Any,
    folder: Folder,
    settings: dict[str, Any],
    gan: GAN | None = None,
    progress: bool = True,
    callback: Callback | None = None,
) -> Run:
    """`train`, with the settings in a dictionary that may hold any name."""
    if callback is not None:
        _check(callback)
    hosts.join()
    with hosts.together():
        saved = checkpoints.steps(folder)
        stepper, state = prepare(data, folder, settings, gan)
    setup, done = stepper.setup, int(state.step) if state else 0
    if not hosts.all_see(f"{done} {setup.config.settings} {setup.dataset.fingerprint}"):
        raise MadganError("the hosts differ in their settings or data, or share no run folder")

    if state is None or done < setup.config.training.steps:
        with devices.compilation_cached(), contextlib.ExitStack() as held:
            recorder = Recorder(setup, folder)
            with hosts.together():
                # A GAN that does not fit the data fails here, before anything is written.
                state = state or setup.init()
                if hosts.is_first():
                    held.enter_context(folder.locked())
                    if checkpoints.steps(folder) != saved:
                        raise MadganError(f"another process has just trained in {folder.path}")
                    recorder.begin(done)
            watch = callback and functools.partial(record_watched, recorder, callback)
            state = run_loop(stepper, state, done, recorder, progress, watch)
        if (feed := stepper.feed) and feed.failure:
            raise feed.failure
        if feed and feed.has_ended:
            notify(f"the stream ended at step {state.step} of {setup.config.training.steps}")
    return Run(folder.path, setup.config, setup.gan, state)


def prepare(
    data: Any, folder: Folder, settings: dict[str, Any], gan: GAN | None = None
) -> tuple[Stepper, State | None]:
    """Check everything, settle the settings and read any state, without writing to the folder."""
    if gan and not gan.parts:
        raise MadganError("gan= has no parts; gan._replace(step=...) wraps a step and keeps them")
    if (stored := folder.read_config()) is None:
        folder.refuse_if_occupied()
    state, data = None, Stream(data) if is_stream(data) else data
    # Until the first checkpoint there is no work to protect, so the settings may still change.
    if stored and checkpoints.steps(folder):
        changes = folder.manifest(stored).changes
        dataset, config = resolve.resumed(data, settings, gan, stored, changes)
        gan = gan or config.build()
        state = load(folder.path, gan).state
        if (done := int(state.step)) > (steps := config.training.steps):
            raise MadganError(f"{folder.path} has already taken {done} steps, more than {steps}")
        if done == stored.training.steps < steps:
            config = config.model_copy(update={"finished": (*config.finished, done)})
    else:
        dataset, config = resolve.new(data, settings, gan)
    if not folder.scheme:
        refuse_overwriting(folder.path / "samples", config.data.source, config.data.labels_source)
    setup, feed = Setup(gan or config.build(), config, dataset), None
    if isinstance(data, Stream):
        feed = Feed(setup, data)
        is_under_way = state and (done := int(state.step)) < config.training.steps
        if is_under_way and not data.seek(checkpoints.position(folder, done)):
            notify(f"this stream cannot seek, so step {done} goes on from its first batch")
    return Stepper.of(setup, feed), state


def _check(callback: Callback) -> None:
    try:
        inspect.signature(callback).bind("step", "values", "run")
    except TypeError:
        raise MadganError("callback must be a function of (step, values, run)") from None
