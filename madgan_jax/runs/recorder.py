"""What training leaves in the run's folder after each chunk of steps."""

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from tqdm.auto import tqdm

from madgan_jax.errors import MadganError, first_line
from madgan_jax.runs import checkpoints, collapse, events, pictures, report
from madgan_jax.runs.chunks import Chunk, Stepper
from madgan_jax.runs.folder import Folder
from madgan_jax.runs.run import Run

_STEP_BY_STEP = ("choice", "distances", "active")

# The report is written again after this long, and never takes more than this share of the time.
_REPORT_SECONDS, _REPORT_SHARE = 10, 0.01


class Recorder:
    """Writes the log, the pictures, the report and the checkpoints."""

    def __init__(self, stepper: Stepper, folder: Folder) -> None:
        self._stepper, self._folder = stepper, folder
        self._collapsed = self._begun = self._reported = False
        self._report_at = time.monotonic() + _REPORT_SECONDS

    def record(self, chunk: Chunk, draw: bool) -> None:
        """Log the chunk, and save its state if it has one. With `draw`, it must."""
        with self._writing():
            self._write(chunk, draw)

    def finish(self) -> None:
        """Bring the report up to the last row, if training stopped before its last step."""
        with self._writing():
            if self._begun and not self._reported:
                report.write_report(self._folder)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise MadganError(
                f"cannot write to {self._folder.path}: {error.strerror or first_line(error)}; "
                "the same command resumes from the last checkpoint"
            ) from error

    def _write(self, chunk: Chunk, draw: bool) -> None:
        stepper, folder, row = self._stepper, self._folder, row_of(chunk)
        if chunk.state is None:
            self._log(row)
            return
        state = jax.device_get(chunk.state)
        trained = (state.generator, state.optimizer, state.average, state.weights)
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(trained)):
            raise diverged(chunk.stop, "a parameter")
        if draw:
            run = Run(folder.path, stepper.config, stepper.gan, state)
            pictures.draw_samples(run, folder.picture(chunk.stop), data=stepper.dataset)
            row |= self._watch_for_collapse(run, chunk.stop)
        self._log(row)
        # Last, so that a run with its final checkpoint has everything else too.
        checkpoints.save(folder.checkpoints, state)

    def _log(self, row: dict[str, Any]) -> None:
        folder = self._folder
        folder.append_log(row)
        # The events begin again from the log, which a resume has rewound.
        events.write(folder.events, [row] if self._begun else folder.read_log(), self._begun)
        self._begun, now = True, time.monotonic()
        self._reported = (
            now >= self._report_at or row["step"] == self._stepper.config.training.steps
        )
        if self._reported:
            report.write_report(folder)
            self._report_at = now + max(_REPORT_SECONDS, (time.monotonic() - now) / _REPORT_SHARE)

    def _watch_for_collapse(self, run: Run, step: int) -> dict[str, Any]:
        """Entries for the log. The user is told when a collapse begins, and if the run ends so."""
        data = self._stepper.dataset
        if step < collapse.FIRST_STEP or data.inputs:  # A translation is as varied as its inputs.
            return {}
        real = data.examples[np.random.default_rng(0).integers(len(data), size=collapse.EXAMPLES)]
        diversity = collapse.diversity(run.sample(collapse.EXAMPLES), real)
        before, self._collapsed = self._collapsed, diversity < collapse.COLLAPSED
        if self._collapsed and (not before or step == run.config.training.steps):
            notify(
                f"the samples have collapsed by step {step}, to {diversity:.1%} of the data's "
                f"diversity; see {self._folder.picture(step)}"
            )
        return {"diversity": round(diversity, 4), "collapsed": self._collapsed}


def row_of(chunk: Chunk) -> dict[str, Any]:
    """The selector's doings step by step, the weights as they end, and the mean of all else."""
    row: dict[str, Any] = {"step": chunk.stop, "time": round(chunk.time, 3)}
    for name, values in chunk.info.items():
        if name in _STEP_BY_STEP:
            row[name] = values.tolist()
        else:
            summary = values[-1] if name == "weights" else values.mean(0, np.float64)
            row[name] = np.vectorize(lambda x: float(f"{x:.5g}"), [float])(summary).tolist()
    return row


def notify(message: str) -> None:
    """A line on standard error, above the progress bar."""
    tqdm.write(f"madgan: {message}", sys.stderr)


def diverged(step: int, what: str) -> MadganError:
    return MadganError(
        f"training diverged: {what} is not finite by step {step}; the checkpoints before it are "
        "kept, and a new run with lower generator_rate and discriminator_rate may hold"
    )
