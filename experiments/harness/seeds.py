"""Several seeds of a small model in one program, under `vmap`."""

import contextlib
import shutil
import time
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from tqdm.auto import tqdm

import madgan_jax as mg
from experiments.harness.trial import Trial
from madgan_jax.runs import checkpoints
from madgan_jax.runs.chunks import Chunk
from madgan_jax.runs.folder import Folder
from madgan_jax.runs.loop import chunk_size
from madgan_jax.runs.recorder import Recorder


def train_together(trials: Sequence[Trial]) -> list[mg.Run]:
    """Each seed leaves an ordinary run, which is the one of `Trial.train` but for rounding."""
    steppers, folders = [t.stepper for t in trials], [Folder(t.out) for t in trials]
    training = steppers[0].config.training
    done = min(checkpoints.latest(folder.checkpoints) or 0 for folder in folders)
    is_apart = any(_lacks(folder, done) for folder in folders)
    if done == training.steps or is_apart or steppers[0].mesh.size > 1:
        return [trial.train() for trial in trials]

    with contextlib.ExitStack() as held:
        states = [stepper.initial_state() for stepper in steppers]
        for i, folder in enumerate(folders):
            held.enter_context(folder.locked())
            folder.write_config(steppers[i].config)
            folder.rewind(done)
            if done:
                states[i] = checkpoints.restore(folder.checkpoints, done, states[i])
            # An interruption between two seeds' saves leaves the first ahead.
            if (latest := checkpoints.latest(folder.checkpoints) or 0) > done:
                shutil.rmtree(folder.checkpoints / str(latest))

        state, size = _stacked(states), chunk_size(training)
        advance = jax.jit(jax.vmap(steppers[0].advance), donate_argnums=0)
        recorders = list(map(Recorder, steppers, folders))
        for start in tqdm(range(done, training.steps, size), unit_scale=size, unit="step"):
            stop = min(start + size, training.steps)
            state, info = advance(state, *_stacked([s.inputs(start, stop) for s in steppers]))
            is_last = stop == training.steps
            saved = state if is_last or stop % training.checkpoint_every == 0 else None
            outcome, now = jax.device_get((info, saved)), time.time()
            for i, recorder in enumerate(recorders):
                own = jax.tree.map(lambda leaf, i=i: leaf[i, ...], outcome)
                recorder.record(Chunk(stop, *own, now), draw=is_last)
    return [mg.load(trial.out) for trial in trials]


def _lacks(folder: Folder, step: int) -> bool:
    """Whether a seed has gone too far beyond `step` to rejoin the others there."""
    return min(checkpoints.saved_steps(folder.checkpoints), default=0) > step


def _stacked(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)
