"""`sample`, `evaluate` and `inspect`, and what the package imports."""

import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import madgan_jax as mg
from madgan_jax.metrics import classifier
from tests.runs.small import SETTINGS


def test_a_table_comes_back_in_its_units_and_names(table_run, madgan, tmp_path):
    for name in ("x.csv", "x.npy", "x.npz", "x.png"):
        madgan("sample", table_run.path, "-n", 9000, "--seed", 3, "--out", tmp_path / name)
    expected, stored = table_run.sample(9000, seed=3), np.load(tmp_path / "x.npz")
    text = mg.data.load(tmp_path / "x.csv")
    for samples in (text.examples, np.load(tmp_path / "x.npy"), stored["samples"]):
        np.testing.assert_array_equal(samples, expected)
    assert text.columns == ("höhe $_$", "'=1+1", "same")
    assert (abs(expected.mean(0) - [1000, -5, 7]) <= [30, 0.3, 0]).all()
    assert abs(stored["generator"].mean() - 0.5) < 0.03
    second = expected[stored["generator"] == 1]
    np.testing.assert_array_equal(table_run.sample(len(second), seed=3, generator=1), second)
    assert (second[:100] != second[4096:4196]).any()  # the next block

    np.testing.assert_array_equal(table_run.sample(7, seed=3), expected[:7])
    assert (table_run.sample(7, seed=4) != expected[:7]).any()


def test_images(image_run, madgan, refusal, tmp_path):
    for name in ("x.npz", "x.png", "folder"):
        madgan("sample", image_run.path, "-n", 10, "--out", tmp_path / name)
    samples = np.load(tmp_path / "x.npz")["samples"]
    assert (samples.shape, samples.dtype) == ((10, 6, 7, 3), np.uint8)
    np.testing.assert_array_equal(mg.data.load(tmp_path / "folder").examples, samples)
    with Image.open(tmp_path / "x.png") as grid:
        assert grid.size == (5 * 9 + 2, 2 * 8 + 2)
        np.testing.assert_array_equal(
            np.asarray(grid)[10:16, 2:9], image_run.side_by_side(1, 0, 1)[0]
        )

    sample = ["sample", image_run.path, "--out"]
    assert "not an empty folder" in refusal(*sample, tmp_path / "folder")
    assert "cannot write" in refusal(*sample, tmp_path / "x.csv")
    assert "no generator 2" in refusal(*sample, tmp_path / "x.png", "--generator", 2)
    assert "at least 1" in refusal(*sample, tmp_path / "x.png", "-n", 0)
    assert "not a run" in refusal("sample", tmp_path, "--out", tmp_path / "x.npy")


def test_the_data_is_never_overwritten(table, table_run, refusal):
    assert "the data itself" in refusal("sample", table_run.path, "--out", table)


def test_inspect(table, madgan, tmp_path):
    printed = madgan("inspect", table, "--out", tmp_path / "seen.npz")
    assert "50 rows, 3 columns" in printed
    rows = np.loadtxt(table, delimiter=",", skiprows=1, encoding="utf-8")
    np.testing.assert_array_equal(np.load(tmp_path / "seen.npz")["samples"], rows)

    Image.new("RGB", (90, 70), "red").save(tmp_path / "one.png")
    assert "1 images, 16 x 16 x 3" in madgan(
        "inspect", tmp_path / "one.png", "--size", 16, "--out", tmp_path / "preview.png"
    )
    with Image.open(tmp_path / "preview.png") as preview:
        assert preview.getpixel((9, 9)) == (255, 0, 0)


@pytest.mark.parametrize(
    ("data", "scores"),
    [
        ("gmm1d", {"chi2", "kl", "off_support"}),
        ("ring", {"modes", "high_quality", "spread", "reverse_kl"}),
    ],
)
def test_evaluate_points(data, scores, madgan, tmp_path):
    mg.train(data, tmp_path, **SETTINGS)
    result = json.loads(madgan("evaluate", tmp_path, "--json"))
    assert result["scores"].keys() == result["floor"].keys() == scores
    worse = "kl" if data == "gmm1d" else "reverse_kl"
    assert result["scores"][worse] > 10 * result["floor"][worse] > 0


def test_evaluate_any_data(table_run, image_run, madgan, refusal):
    assert "two_sample_accuracy" in madgan("evaluate", table_run.path, "-n", 20)
    assert "not the data" in refusal("evaluate", table_run.path, "--data", "ring")
    images = np.random.default_rng(0).integers(256, size=(3, 6, 7, 3), dtype=np.uint8)
    assert mg.evaluate(image_run, data=images)["scores"]["sliced_wasserstein"] > 0
    assert "trained on an array" in refusal("evaluate", image_run.path)


@pytest.mark.slow
def test_evaluate_stacked_with_a_classifier_that_is_trained_once(tmp_path, monkeypatch):
    labels = np.arange(90) % 3
    images = np.random.default_rng(0).integers(20, size=(90, 4, 4)) + 100 * labels[:, None, None]
    np.savez(tmp_path / "shades.npz", images=images.astype(np.uint8), labels=labels + 5)
    run = mg.train(f"stacked:{tmp_path}/shades.npz", tmp_path / "run", **SETTINGS)
    result = mg.evaluate(run)
    assert result["classifier_accuracy"] == 1
    assert result["floor"] == pytest.approx({"modes": 27, "kl": 0, "sure": 1}, abs=0.01)
    assert result["scores"]["kl"] > 1
    monkeypatch.delattr(classifier, "fit")
    assert mg.evaluate(run) == result


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("from madgan_jax import cli; cli.parser._parser().format_help()", ["jax", "numpy"]),
        ("from madgan_jax.cli import commands", ["jax"]),
        (
            "import jax; before = dict(jax.config.values)\n"
            "import madgan_jax as mg; mg.cesgan, mg.nets\n"
            "assert before.items() <= jax.config.values.items()",
            [
                "orbax",
                "tensorflow_datasets",
                "matplotlib",
                "pyarrow",
                "pandas",
                "madgan_jax.cli",
                "madgan_jax.runs",
            ],
        ),
    ],
)
def test_imports_are_lazy(code, absent):
    script = f"{code}\nimport sys; print([name for name in {absent} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
