"""Settings that make a run take no time."""

import time

import jax
import numpy as np

from madgan_jax import cli
from madgan_jax.runs import checkpoints
from madgan_jax.runs.folder import Folder

SETTINGS = {
    "method": "madgan",
    "generators": 2,
    "generator_width": 4,
    "discriminator_width": 4,
    "batch_size": 8,
    "steps": 12,
    "log_every": 4,
    "checkpoint_every": 4,
    "sample_every": 1000,
    "devices": 1,
    "precision": "float32",
}


def flags(**changes):
    return [f"--set={name}={value}" for name, value in (SETTINGS | changes).items()]


def log(path):
    return [{k: v for k, v in row.items() if k != "time"} for row in Folder(path).read_log()]


def on_a_slow_disk(arguments):
    """The command, for a process of its own, with saves that last long enough to be killed in."""
    write = Folder.write

    def slowly(folder, name, content):
        write(folder, name, content)
        time.sleep(0.005 * name.startswith("checkpoints"))

    Folder.write = slowly
    cli.main(arguments)


def saved(path):
    return checkpoints.steps(Folder(path))


def same_bits(left, right):
    return all(jax.tree.leaves(jax.tree.map(np.array_equal, left, right)))


def contents(folder):
    return {p: (p.stat().st_mtime_ns, p.read_bytes()) for p in folder.rglob("*") if p.is_file()}
