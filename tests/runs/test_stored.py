"""A run that format 1 stored opens, whole, and goes on."""

import shutil
from pathlib import Path

import numpy as np

import madgan_jax as mg
from tests.runs.small import log

STORED = Path(__file__).parent / "format-1"


def test_it_opens_samples_alike_and_resumes(tmp_path):
    out = shutil.copytree(STORED / "run", tmp_path / "run")
    rows, samples = (
        np.loadtxt(STORED / name, delimiter=",") for name in ("rows.csv", "samples.csv")
    )
    run = mg.load(out)
    assert (run.config.format, run.state.step, run.in_use) == (1, 8, [0, 1])
    np.testing.assert_allclose(run.sample(len(samples)), samples, atol=2e-3)
    assert mg.train(rows, out, steps=12, devices=1).state.step == 12
    assert [row["step"] for row in log(out)] == [4, 8, 12]
