"""Several seeds of a small model in one program, under `vmap`."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

import madgan_jax as mg
from experiments.harness.trial import Trial
from madgan_jax.runs import checkpoints
from madgan_jax.runs.folder import Folder
from madgan_jax.runs.training.chunks import Chunk, Stepper
from madgan_jax.runs.training.loop import run_loop
from madgan_jax.runs.training.recorder import Recorder
from madgan_jax.runs.training.trainer import prepare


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
    folders = [Folder(trial.out) for trial in trials]
    steppers = [prepare(t.data, f, t.settings)[0] for t, f in zip(trials, folders, strict=True)]
    first, saved = steppers[0], list(map(checkpoints.steps, folders))
    # An interruption between two seeds' saves leaves the first ahead, and it goes back.
    done = min(max(steps, default=0) for steps in saved)
    is_apart = any(steps and done not in steps for steps in saved)
    if done == first.setup.config.training.steps or is_apart or first.mesh.size > 1:
        return [trial.train() for trial in trials]

    with contextlib.ExitStack() as held:
        states = [stepper.setup.init() for stepper in steppers]
        recorders = [Recorder(s.setup, folder) for s, folder in zip(steppers, folders, strict=True)]
        for i, folder in enumerate(folders):
            held.enter_context(folder.locked())
            recorders[i].begin(done)
            if done:
                states[i] = checkpoints.restore(folder, done, states[i])
        together = _Steppers(first.setup, first.mesh, steppers)
        run_loop(together, _stacked(states), done, _Recorders(recorders), progress=True)
    return [mg.load(trial.out) for trial in trials]


def _stacked(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)
