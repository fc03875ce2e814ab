"""The runs that format 1 stored open, whole, and go on."""

import importlib
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import madgan_jax as mg
from madgan_jax.kinds.images import Images
from tests.runs.small import log, same_bits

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


def test_a_checkpoint_that_was_written_below_brackets_opens(tmp_path):
    """There Orbax found no files to merge, and wrote nothing at the top."""
    out = shutil.copytree(STORED / "images/run", tmp_path / "run[1]")
    (out / "checkpoints/4/manifest.ocdbt").unlink()
    shutil.rmtree(out / "checkpoints/4/d")
    assert same_bits(mg.load(out).state, mg.load(STORED / "images/run").state)


def test_data_is_known_again_as_format_1_read_it(tmp_path):
    oblong = np.random.default_rng(0).integers(256, size=(2, 48, 96, 3), dtype=np.uint8)
    for split, image in zip(("train", "val"), oblong, strict=True):
        (tmp_path / split).mkdir()
        Image.fromarray(image[:8, :8]).save(tmp_path / split / "a.png")
    readings = [
        (oblong, mg.data.load(oblong, 48)),
        (oblong / 255, mg.data.load(oblong / 255, 48)),
        (tmp_path, mg.data.load(tmp_path, held_out=True)),
    ]
    for source, older in readings:
        assert mg.data.load(source).fingerprint != older.fingerprint
        assert Images.of(older).reload(source, None).fingerprint == older.fingerprint
