"""What training leaves in the run's folder after each chunk of steps."""

import contextlib
import time
from collections.abc import Iterator

import jax
import numpy as np

from madgan_jax.core.state import State
from madgan_jax.data.manifest import Manifest
from madgan_jax.errors import MadganError, first_line
from madgan_jax.metrics import monitoring, neighbours
from madgan_jax.runs import checkpoints
from madgan_jax.runs.folder import CONFIG, MANIFEST, Folder, Row, picture
from madgan_jax.runs.report import events, page
from madgan_jax.runs.run import Run, notify
from madgan_jax.runs.setup import Setup
from madgan_jax.runs.training.chunks import Chunk
from madgan_jax.runs.training.judge import Judge

_STEP_BY_STEP = ("choice", "distances", "active")

# The report is written again after this long, and never takes more than this share of the time.
_REPORT_SECONDS, _REPORT_SHARE = 10, 0.01

# Young generators are all alike too, so they are not judged for collapse.
_FIRST_JUDGED_STEP = 1000


class Recorder:
    """Writes the log, the pictures, the report and the checkpoints."""

    def __init__(self, setup: Setup, folder: Folder) -> None:
        self._setup, self._folder = setup, folder
        self._judge = Judge(setup)
        self._rows: list[Row] = []
        self._repeating: list[int] = []
        self._collapsed, self._is_reported = False, True
        self._report_at = time.monotonic() + _REPORT_SECONDS

    def begin(self, done: int) -> None:
        """Make the locked folder ready for training to go on from step `done`."""
        folder, dataset = self._folder, self._setup.dataset
        folder.write(CONFIG, self._setup.config.text.encode())
        folder.write(MANIFEST, Manifest.of(dataset).to_bytes())
        self._rows = folder.rewind(done)
        folder.write(events.NAME, events.encode(self._rows, header=True))
        if skipped := dataset.skipped:
            notify(f"left out {len(skipped)} of the data's files, such as {skipped[0]}")

    def record(self, chunk: Chunk, draw: bool, row: Row | None = None) -> None:
        """Log the chunk, and save its state if it has one. With `draw`, it must.

        `row` is what `measure` gave, if that has been called.
        """
        setup, folder = self._setup, self._folder
        row = row or self.measure(chunk, draw)
        with self._writing():
            if chunk.state is None:
                self._log(row, is_due=False)
                return
            run = self.run(chunk.state)
            if draw:
                folder.check_lock()
                picture_file = setup.config.data.draw(run, dataset=setup.dataset)
                folder.write(picture(chunk.stop), picture_file)
            self._log(row, is_due=True)
            # Last, so that a run with its final checkpoint has everything else too.
            checkpoints.save(folder, run.state, chunk.position)
            checkpoints.prune(folder, setup.config, self._rows)

    def measure(self, chunk: Chunk, draw: bool) -> Row:
        """The chunk's row of the log, with scores if it has a state."""
        row = row_of(chunk)
        if chunk.state is None:
            return row
        state = (run := self.run(chunk.state)).state
        # An optimiser may keep a best loss, which starts as infinity.
        moments = [leaf for leaf in jax.tree.leaves(state.optimizer) if leaf.size > 1]
        trained = (state.generator, moments, state.average, state.weights)
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(trained)):
            raise diverged(chunk.stop, "a parameter")
        watched, scores = self._judge(run)
        row |= {name: _rounded(score) for name, score in scores.items()}
        if draw and "diversity" in watched and chunk.stop >= _FIRST_JUDGED_STEP:
            row |= self._judge_collapse(watched["diversity"], chunk.stop)
            row |= self._judge_generators(watched.get("variety", {}), chunk.stop)
        about, dataset = self._setup.config.data, self._setup.dataset
        if self._is_last(chunk.stop) and (findings := about.findings(run, dataset)):
            row["findings"] = findings
        return row

    def run(self, state: State) -> Run:
        """The run as it stands at this state."""
        return Run(self._folder.path, self._setup.config, self._setup.gan, jax.device_get(state))

    def finish(self) -> None:
        """Bring the report up to the last row, if training stopped before its last step."""
        if not self._is_reported:
            with self._writing():
                page.write_report(self._folder, self._rows)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise MadganError(
                f"cannot write to {self._folder.path}: {error.strerror or first_line(error)}; "
                "the same command resumes from the last checkpoint"
            ) from error

    def _log(self, row: Row, is_due: bool) -> None:
        """A bucket gets the row when it `is_due`, or with the next report."""
        folder, now = self._folder, time.monotonic()
        self._is_reported = now >= self._report_at or self._is_last(row["step"])
        is_due = is_due or self._is_reported
        if is_due or not folder.scheme:
            folder.check_lock()
        self._rows.append(row)
        folder.append_log(row)
        folder.append(events.NAME, events.encode([row]))
        if is_due:
            folder.flush()
        if self._is_reported:
            page.write_report(folder, self._rows)
            self._report_at = now + max(_REPORT_SECONDS, (time.monotonic() - now) / _REPORT_SHARE)

    def _judge_collapse(self, diversity: float, step: int) -> Row:
        """Entries for the log. The user is told when a collapse begins, and if the run ends so."""
        before, self._collapsed = self._collapsed, diversity < monitoring.COLLAPSED
        if self._collapsed and (not before or self._is_last(step)):
            notify(
                f"the samples have collapsed by step {step}, to {diversity:.1%} of the data's "
                f"diversity; see {self._folder.path / picture(step)}"
            )
        return {"diversity": round(diversity, 4), "collapsed": self._collapsed}

    def _judge_generators(self, variety: dict[int, float], step: int) -> Row:
        """The same for single generators, which hardly lower the diversity of all."""
        before = set(self._repeating)
        self._repeating = [i for i, ratio in variety.items() if ratio < neighbours.COLLAPSED]
        is_news = set(self._repeating) - before or self._is_last(step)
        if self._repeating and is_news and not self._collapsed:
            names = ", ".join(f"generator {i} ({variety[i]:.2f})" for i in self._repeating)
            notify(
                f"by step {step}, these have collapsed to under half of their data's variety: "
                f"{names}; see {self._folder.path / picture(step)}"
            )
        return {"variety": variety, "collapsed_generators": self._repeating} if variety else {}

    def _is_last(self, step: int) -> bool:
        return step == self._setup.config.training.steps


def row_of(chunk: Chunk) -> Row:
    """The selector's doings step by step, the weights as they end, and the mean of all else."""
    row: Row = {"step": chunk.stop, "time": round(chunk.time, 3)}
    for name, values in chunk.info.items():
        if name in _STEP_BY_STEP:
            row[name] = values.tolist()
        else:
            summary = values[-1] if name == "weights" else values.mean(0, np.float64)
            row[name] = np.vectorize(_rounded, [float])(summary).tolist()
    return row


def diverged(step: int, what: str) -> MadganError:
    return MadganError(
        f"training diverged: {what} is not finite by step {step}; the checkpoints before it are "
        "kept, and a new run with lower generator_rate and discriminator_rate may hold"
    )


def _rounded(value: float) -> float:
    return float(f"{value:.5g}")
