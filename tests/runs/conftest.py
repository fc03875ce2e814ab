"""Small data, and runs on it that several tests read."""

import numpy as np
import pytest

import madgan_jax as mg
from tests.runs.small import SETTINGS


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "table.csv"
    rows = np.random.default_rng(0).normal([1000, -5, 7], [10, 0.1, 0], (50, 3))
    np.savetxt(
        path, rows, delimiter=",", header="höhe $_$,=1+1,same", comments="", encoding="utf-8"
    )
    return path


@pytest.fixture(scope="session")
def table_run(table, tmp_path_factory):
    return mg.train(table, tmp_path_factory.mktemp("table") / "run", **SETTINGS)


@pytest.fixture(scope="session")
def image_run(tmp_path_factory):
    images = np.random.default_rng(0).integers(256, size=(3, 6, 7, 3), dtype=np.uint8)
    return mg.train(images, tmp_path_factory.mktemp("images") / "run", **SETTINGS | {"steps": 4})
