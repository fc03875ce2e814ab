"""What training leaves in the run's folder after each chunk of steps."""

import contextlib
import time
from collections.abc import Iterator

import jax
import numpy as np

from madgan_jax.data.manifest import Manifest
from madgan_jax.errors import MadganError, first_line
from madgan_jax.metrics import monitoring, neighbours
from madgan_jax.runs import checkpoints
from madgan_jax.runs.folder import CONFIG, MANIFEST, Folder, Row, picture
from madgan_jax.runs.report import events, page
from madgan_jax.runs.run import Run, notify
from madgan_jax.runs.setup import Setup
from madgan_jax.runs.training.chunks import Chunk

_STEP_BY_STEP = ("choice", "distances", "active")

# The report is written again after this long, and never takes more than this share of the time.
_REPORT_SECONDS, _REPORT_SHARE = 10, 0.01

# Young generators are all alike too, so they are not judged for collapse.
_FIRST_JUDGED_STEP = 1000


class Recorder:
    """Writes the log, the pictures, the report and the checkpoints."""

    def __init__(self, setup: Setup, folder: Folder) -> None:
        self._setup, self._folder = setup, folder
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

    def record(self, chunk: Chunk, draw: bool) -> None:
        """Log the chunk, and save its state if it has one. With `draw`, it must."""
        setup, folder, row = self._setup, self._folder, row_of(chunk)
        with self._writing():
            if chunk.state is None:
                self._log(row, is_due=False)
                return
            state = jax.device_get(chunk.state)
            # An optimiser may keep a best loss, which starts as infinity.
            moments = [leaf for leaf in jax.tree.leaves(state.optimizer) if leaf.size > 1]
            trained = (state.generator, moments, state.average, state.weights)
            if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(trained)):
                raise diverged(chunk.stop, "a parameter")
            run, about = Run(folder.path, setup.config, setup.gan, state), setup.config.data
            scores = about.monitor(run, setup.dataset)
            row["score"] = _rounded(scores["score"])
            if draw:
                folder.check_lock()
                folder.write(picture(chunk.stop), about.draw(run, dataset=setup.dataset))
                if "diversity" in scores and chunk.stop >= _FIRST_JUDGED_STEP:
                    row |= self._judge_collapse(scores["diversity"], chunk.stop)
                    row |= self._judge_generators(scores.get("variety", {}), chunk.stop)
            self._log(row, is_due=True)
            # Last, so that a run with its final checkpoint has everything else too.
            checkpoints.save(folder, state)
            checkpoints.prune(folder, setup.config, self._rows)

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
