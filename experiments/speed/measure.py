"""Run a trainer as a process of its own, and read its speed from its log."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

ROOT = Path(__file__).parents[2]

# A process inherits its parent's peak memory, so a small one stands between.
_GO_BETWEEN = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
print("\\n", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
sys.exit(status)
"""


def launch(command: Sequence[Any], **environment: str) -> tuple[str, float, int]:
    """What a command printed, its wall time, and its peak resident bytes."""
    started, whole = time.time(), [sys.executable, "-c", _GO_BETWEEN, *map(str, command)]
    done = subprocess.run(
        whole, capture_output=True, text=True, cwd=ROOT, env=os.environ | environment, check=False
    )
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr[-2000:]}")
    unit = 1 if sys.platform == "darwin" else 1024
    return done.stdout, time.time() - started, int(done.stderr.split()[-1]) * unit


def time_training(command: Sequence[Any], out: Path, **environment: str) -> dict[str, Any]:
    """The time of a step, the time to the first, and peak memory."""
    started = time.time()
    printed, _, resident = launch(command, **environment)
    first, step = _rows(out)[0], pace(out)
    return json.loads(printed.splitlines()[-1]) | {
        "step": step,
        "first_step": first["time"] - started - (first["step"] - 1) * step,
        "host_bytes": resident,
    }


def pace(out: Path) -> float:
    """The median seconds of a step between rows of a run's log. The first may hold warm-up."""
    intervals = pairwise(_rows(out)[1:])
    return statistics.median(
        (b["time"] - a["time"]) / (b["step"] - a["step"]) for a, b in intervals
    )


def random_images(path: Path, shape: Sequence[int], count: int = 2048) -> Path:
    """Noise to train on: no step's time depends on what the pixels show."""
    np.save(path, np.random.default_rng(0).integers(256, size=(count, *shape), dtype=np.uint8))
    return path


def random_table(path: Path, count: int = 8_000, columns: int = 16) -> Path:
    """A file in which half of the columns are amounts, and half have 2 to 30 words."""
    random = np.random.default_rng(0)
    cause, cells = random.normal(size=count), {}
    for i in range(columns):
        values = np.exp((cause + random.normal(size=count)) / 2)
        words = np.char.add(
            "w", (values * (1 + i % 8)).clip(0, 1 + 2 * (i % 15)).astype(int).astype(str)
        )
        cells[f"c{i}"] = values.round(2) if i % 2 else words
    pd.DataFrame(cells).to_csv(path, index=False)
    return path


def _rows(out: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]
