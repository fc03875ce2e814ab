"""Paths as people type them, and outputs that would harm the data."""

import os
import shutil

import numpy as np
import pytest
from PIL import Image

import madgan_jax as mg
from tests.runs.small import SETTINGS, contents


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder with `photos`, `d.npz`, and a `run` that was trained on the photos."""
    home, random = tmp_path_factory.mktemp("trained"), np.random.default_rng(0)
    images = random.integers(256, size=(3, 6, 7, 3), dtype=np.uint8)
    (home / "photos").mkdir()
    for i, image in enumerate(images):
        Image.fromarray(image).save(home / f"photos/{i}.png")
    np.savez(home / "d.npz", images=images[..., :1])
    mg.train(home / "photos", home / "run", **SETTINGS | {"steps": 4})
    return home


@pytest.fixture
def home(trained, tmp_path, monkeypatch):
    """A copy, so the run's data has moved as well."""
    home = shutil.copytree(trained, tmp_path / "home")
    monkeypatch.chdir(home)
    monkeypatch.setenv("HOME", str(home))
    return home


@pytest.mark.parametrize(
    "command",
    [
        "sample run --out photos/1.png",
        "sample run --out photos/new.png",
        "sample run --out photos/more",
        "inspect photos --out photos/2.png",
        "inspect stacked:d.npz --out d.npz",
        "features run d.npz --out ./d.npz",
        "assign run photos --out ~/photos/clusters.csv",
        "project run photos/0.png --out photos/0.png",
        "interpolate run photos/0.png photos/1.png --out photos/way.gif",
        "train photos --out photos/run",
    ],
)
def test_no_output_replaces_or_joins_the_data(command, home, refusal):
    before = contents(home)
    assert "choose another path" in refusal(*command.split())
    assert contents(home) == before


def test_every_spelling_of_a_path(home, madgan, monkeypatch):
    spellings = {"run": "a.npy", "./run/": "./b.npy", "~/run": "~/c.npy", "photos/../run": "d.npy"}
    for run, out in spellings.items():
        madgan("sample", run, "-n", 2, "--out", out)
    assert len({(home / f"{name}.npy").read_bytes() for name in "abcd"}) == 1
    for name in ("photos/", "~/photos", "./photos/."):
        assert "3 images" in madgan("inspect", name)

    (home / "run/here").mkdir()
    monkeypatch.chdir(home / "run/here")
    madgan("sample", "..", "-n", 2, "--out", ".")
    assert len(os.listdir()) == 2
    monkeypatch.chdir(home / "photos")
    madgan("assign", "../run", ".", "--out", "~/all.npy")
    madgan("assign", "../run", "1.png", "--out", "../one.npy")
    assert np.load(home / "one.npy") == np.load(home / "all.npy")[1]
