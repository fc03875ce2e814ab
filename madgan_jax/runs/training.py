"""Start a run, or continue one."""

import os
from pathlib import Path
from typing import Any

from madgan_jax.core import GAN
from madgan_jax.errors import MadganError
from madgan_jax.runs import checkpoints, devices
from madgan_jax.runs.chunks import Stepper
from madgan_jax.runs.folder import Folder
from madgan_jax.runs.loop import run_loop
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
    stepper = prepare(data, folder, settings, gan)
    if checkpoints.latest(folder.checkpoints) == stepper.config.training.steps:
        return load(folder.path, stepper.gan)

    with devices.compilation_cached():
        resumed = checkpoints.latest(folder.checkpoints) is not None
        # A GAN that does not fit the data fails here, before anything is written.
        state = None if resumed else stepper.initial_state()
        with folder.locked():
            # Another trainer may have come and gone while that compiled.
            if state is None or checkpoints.latest(folder.checkpoints) is not None:
                state = load(folder.path, stepper.gan).state
            folder.write_config(stepper.config)
            folder.rewind_log(int(state.step))
            state = run_loop(stepper, state, folder, progress)
    return Run(folder.path, stepper.config, stepper.gan, state)


def prepare(data: Any, folder: Folder, settings: dict[str, Any], gan: GAN | None = None) -> Stepper:
    """Check everything and settle the settings, without writing to the folder."""
    stored, done = folder.read_config(), checkpoints.latest(folder.checkpoints)
    if stored is None:
        folder.refuse_if_occupied()
    # Until the first checkpoint there is no work to protect, so the settings may still change.
    dataset, config, gan = resolve(data, settings, gan, None if done is None else stored)
    training = config.training
    if done and training.steps < done:
        raise MadganError(
            f"{folder.path} has already taken {done} steps, more than {training.steps}"
        )
    return Stepper(gan, config, dataset, devices.mesh(training.batch_size, training.devices))
