"""The discriminator's features: in which units, and their files."""

import tracemalloc

import numpy as np
import pytest

from madgan_jax.errors import MadganError
from madgan_jax.tasks.features import export_features, features
from tests.tasks.untrained import images, painter, tabular, untrained


def test_files_hold_the_features_and_the_labels(tmp_path):
    many, labels = images(700), np.arange(700) % 3  # More than one block.
    np.savez(tmp_path / "data.npz", images=many, labels=labels)
    export_features(painter(), tmp_path / "data.npz", tmp_path / "out.npz")
    export_features(painter(), many[-2:], tmp_path / "out.npy")
    with np.load(tmp_path / "out.npz") as written:
        assert written["features"].shape == (700, 4 * 4 * (2 + 3))
        assert len(np.unique(written["features"], axis=0)) == 700
        np.testing.assert_array_equal(written["labels"], labels)
        np.testing.assert_array_equal(written["features"][-2:], np.load(tmp_path / "out.npy"))
    with pytest.raises(MadganError, match="is the data itself"):
        export_features(painter(), tmp_path / "data.npz", tmp_path / "data.npz")
    with pytest.raises(MadganError, match=r"go to \.npy, \.npz"):
        export_features(painter(), many, tmp_path / "out.csv")


def test_a_table_goes_in_in_the_networks_units():
    run = tabular()
    rows = np.array([[1010, -5, 0, 1, 7], [990, -4.9, 1, 0, 7]])
    body = run.state.adversaries[0].variables.params["discriminator"]["body"]
    expected = run.config.data.units.pack(rows) @ body["kernel"] + body["bias"]
    np.testing.assert_allclose(features(run, rows), expected, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pair", "method"), [("resnet", "cesgan"), ("dcgan-residual", "began"), ("small", "infogan")]
)
def test_other_nets_and_costs(pair, method):
    data = images(3, shape=(64, 64, 1) if "residual" in pair else (16, 16, 1))
    run = untrained(data, nets=pair, method=method, generator_width=2, discriminator_width=2)
    found = features(run, data)
    assert np.isfinite(found).all()
    assert len(np.unique(found, axis=0)) == 3


@pytest.mark.slow
def test_memory_is_bounded(tmp_path):
    np.save(tmp_path / "data.npy", images(15_000))
    run = untrained(images(2), generator_width=2, discriminator_width=32)
    features(run, images(1))
    tracemalloc.start()
    try:
        export_features(run, tmp_path / "data.npy", tmp_path / "out.npz")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < (tmp_path / "out.npz").stat().st_size / 4
