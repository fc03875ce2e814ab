"""The runs that format 1 stored open, whole, and go on."""

import importlib
import shutil
from pathlib import Path

import numpy as np
import pytest

import madgan_jax as mg
from tests.runs.small import log

STORED = Path(__file__).parent / "format-1"
store = importlib.import_module("tests.runs.format-1.store")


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


@pytest.mark.parametrize("name", store.RUNS)
def test_each_kind_opens_and_resumes_as_it_did(name, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED / name, tmp_path / name))
    expected, (source, settings) = np.load("outputs.npz"), store.RUNS[name]
    # A grey level, or a rounding of the last decimal.
    tolerance = 1 if expected["stored"].dtype == np.uint8 else 2e-3
    before = [row["step"] for row in log(Path("run"))]
    np.testing.assert_allclose(store.outputs(mg.load("run")), expected["stored"], atol=tolerance)

    steps = settings.get("steps", 6)
    resumed = mg.train(source, "run", steps=steps, devices=1, progress=False)
    assert [row["step"] for row in log(Path("run"))] == sorted({*before, *range(2, steps + 1, 2)})
    np.testing.assert_allclose(store.outputs(resumed), expected["resumed"], atol=3 * tolerance)
