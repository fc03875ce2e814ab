"""Several seeds of a small model in one program, under `vmap`."""

import contextlib
import dataclasses
import functools
import shutil
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

import madgan_jax as mg
from experiments.harness.trial import Trial
from madgan_jax.runs import checkpoints
from madgan_jax.runs.chunks import Chunk, Stepper
from madgan_jax.runs.folder import Folder
from madgan_jax.runs.loop import run_loop
from madgan_jax.runs.recorder import Recorder


@dataclasses.dataclass(frozen=True)
class _Steppers(Stepper):
    """Steps the stacked states of `seeds`, which differ in nothing else."""

    seeds: Sequence[Stepper]

    def inputs(self, start: int, stop: int) -> Any:
        return _stacked([stepper.inputs(start, stop) for stepper in self.seeds])

    @functools.cached_property
    def advance(self) -> Callable[..., Any]:
        return jax.jit(jax.vmap(self.seeds[0].advance), donate_argnums=0)


@dataclasses.dataclass(frozen=True)
class _Recorders:
    """Gives each seed's recorder its own part of a chunk."""

    seeds: Sequence[Recorder]

    def record(self, chunk: Chunk, draw: bool) -> None:
        outcome = jax.device_get((chunk.info, chunk.state))
        for i, recorder in enumerate(self.seeds):
            info, state = jax.tree.map(lambda leaf, i=i: leaf[i, ...], outcome)
            recorder.record(chunk._replace(info=info, state=state), draw)

    def finish(self) -> None:
        for recorder in self.seeds:
            recorder.finish()


def train_together(trials: Sequence[Trial]) -> list[mg.Run]:
    """Each seed leaves an ordinary run, which is the one of `Trial.train` but for rounding."""
    steppers, folders = [t.stepper for t in trials], [Folder(t.out) for t in trials]
    first = steppers[0]
    done = min(checkpoints.latest(folder.checkpoints) or 0 for folder in folders)
    is_apart = any(_lacks(folder, done) for folder in folders)
    if done == first.config.training.steps or is_apart or first.mesh.size > 1:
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

        together = _Steppers(first.gan, first.config, first.dataset, first.mesh, steppers)
        recorders = _Recorders(list(map(Recorder, steppers, folders)))
        run_loop(together, _stacked(states), done, recorders, progress=True)
    return [mg.load(trial.out) for trial in trials]


def _lacks(folder: Folder, step: int) -> bool:
    """Whether a seed has gone too far beyond `step` to rejoin the others there."""
    return min(checkpoints.saved_steps(folder.checkpoints), default=0) > step


def _stacked(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)
