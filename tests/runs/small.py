"""Settings that make a run take no time."""

import jax
import numpy as np

SETTINGS = {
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


def same_bits(left, right):
    return all(jax.tree.leaves(jax.tree.map(np.array_equal, left, right)))


def contents(folder):
    return {p: (p.stat().st_mtime_ns, p.read_bytes()) for p in folder.rglob("*") if p.is_file()}
