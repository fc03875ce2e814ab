"""Start a run, or continue one."""

import contextlib
import os
from pathlib import Path
from typing import Any

from madgan_jax.core.gan import GAN
from madgan_jax.errors import MadganError
from madgan_jax.runs import checkpoints, devices, hosts
from madgan_jax.runs.chunks import Stepper
from madgan_jax.runs.folder import Folder
from madgan_jax.runs.loop import run_loop
from madgan_jax.runs.recorder import Recorder, notify
from madgan_jax.runs.resolve import resolve
from madgan_jax.runs.run import Run, load


def train(
    data: Any,
    out: str | os.PathLike[str],
    *,
    gan: GAN | None = None,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Do all that `madgan train` does. The same call again resumes, or opens the finished run.

    Args:
        data: A DATA string, a path, or an array of rows or of images.
        out: The run's folder.
        gan: A GAN of your own, in place of one built from the settings. It is given images in
            [-1, 1] and standardised tables.
        progress: Whether to show a progress bar.
        **settings: Any of those in docs/settings.md, such as `method`, `preset` or `steps`.
    """
    return start(data, Folder(Path(out).expanduser()), settings, gan, progress)


def start(
    data: Any,
    folder: Folder,
    settings: dict[str, Any],
    gan: GAN | None = None,
    progress: bool = True,
) -> Run:
    """`train`, with the settings in a dictionary that may hold any name."""
    hosts.join()
    with hosts.together():
        stepper = prepare(data, folder, settings, gan)
        done = checkpoints.latest(folder.checkpoints)
    if not hosts.all_see(f"{done} {stepper.config.settings} {stepper.dataset.fingerprint}"):
        raise MadganError("the hosts differ in their settings or data, or share no run folder")
    if done == stepper.config.training.steps:
        return load(folder.path, stepper.gan)

    with devices.compilation_cached(), contextlib.ExitStack() as held:
        with hosts.together():
            # A GAN that does not fit the data fails here, before anything is written.
            fresh = stepper.initial_state() if done is None else None
            if hosts.is_first():
                held.enter_context(folder.locked())
            if checkpoints.latest(folder.checkpoints) != done:
                raise MadganError(f"another process has just trained in {folder.path}; start again")
            state = fresh or load(folder.path, stepper.gan).state
            if hosts.is_first():
                _take_over(folder, stepper, done or 0)
        state = run_loop(stepper, state, done or 0, Recorder(stepper, folder), progress)
    return Run(folder.path, stepper.config, stepper.gan, state)


def prepare(data: Any, folder: Folder, settings: dict[str, Any], gan: GAN | None = None) -> Stepper:
    """Check everything and settle the settings, without writing to the folder."""
    stored, done = folder.read_config(), checkpoints.latest(folder.checkpoints)
    if stored is None:
        folder.refuse_if_occupied()
    # Until the first checkpoint there is no work to protect, so the settings may still change.
    dataset, config, gan = resolve(data, settings, gan, None if done is None else stored)
    for path in dataset.paths:
        if folder.path.resolve().is_relative_to(path.resolve()):
            raise MadganError(
                f"{folder.path} lies within the data, so its pictures would become part of it; "
                "choose another folder"
            )
    training = config.training
    if done and training.steps < done:
        raise MadganError(
            f"{folder.path} has already taken {done} steps, more than {training.steps}"
        )
    return Stepper(gan, config, dataset, devices.mesh(training.batch_size, training.devices))


def _take_over(folder: Folder, stepper: Stepper, done: int) -> None:
    """Make the locked folder ready for training to go on from step `done`."""
    folder.write_config(stepper.config)
    folder.rewind(done)
    if skipped := stepper.dataset.skipped:
        notify(f"left out {len(skipped)} of the data's files, such as {skipped[0]}")
