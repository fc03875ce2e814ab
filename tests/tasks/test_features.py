"""The discriminator's features: which layers, how they are pooled, and their files."""

import tracemalloc

import flax.linen as nn
import jax
import numpy as np
import pytest

from madgan_jax import nets
from madgan_jax.core import network
from madgan_jax.errors import MadganError
from madgan_jax.tasks.features import export_features, features, layer_features
from tests.tasks.untrained import images, painter, tabular, untrained

KEY = jax.random.key(0)
X = np.random.default_rng(0).normal(size=(3, 16, 16, 3)).astype(np.float32)


def pooled(x):
    n, side, _, channels = x.shape
    cell = max(1, side // 4)
    cells = np.reshape(x, (n, side // cell, cell, side // cell, cell, channels))
    return cells.max((2, 4)).reshape(n, -1)


def jittered(module):
    """Variables of the right shapes, with running statistics unlike any batch's."""
    random = np.random.default_rng(0)
    like = jax.eval_shape(lambda: network.init(module, KEY, X))

    def draw(path, leaf):
        return np.float32(random.uniform(-0.3, 0.3, leaf.shape) + ("'var'" in str(path)))

    return jax.tree.map_with_path(draw, like)


def test_every_layer_of_dcgan_after_its_activation():
    body = nets.dcgan_discriminator((32, 32, 3), width=2, dropout=0.5)
    variables = jittered(body)

    @jax.jit
    def both(v):
        parts = [network.Chain(body.layers[:depth]) for depth in (1, 2, 3)]
        layers = [network.apply(part, v, KEY, X, train=False)[0] for part in parts]
        return layer_features(body, v, X), layers

    found, layers = both(variables)
    np.testing.assert_allclose(found, np.hstack([pooled(x) for x in layers]), atol=1e-6)


class Own(nn.Module):
    """Functions for activations, two branches, lifted transformations, and a flattening."""

    @nn.compact
    def __call__(self, x):
        first = nn.gelu(nn.remat(nn.Conv)(2, (3, 3))(x))
        normed = nn.SpectralNorm(nn.Conv(3, (3, 3), 2))(first, update_stats=False)
        second = nn.relu(normed + nn.Conv(3, (1, 1), 2)(first))
        third = nn.tanh(nn.remat(nn.Conv)(2, (3, 3))(second))
        last = nn.relu(nn.Dense(5)(third.reshape(len(x), -1)))
        self.sow("truth", "layers", (first, second, third, last))
        return last


def test_a_module_of_the_users_own():
    variables = {name: tree for name, tree in jittered(Own()).items() if name != "truth"}
    _, state = jax.jit(lambda v: Own().apply(v, X, mutable="truth"))(variables)
    *maps, last = state["truth"]["layers"][0]
    found = jax.jit(lambda v: layer_features(Own(), v, X))(variables)
    np.testing.assert_allclose(found, np.hstack([*map(pooled, maps), last]), atol=1e-5)


def test_cells_cover_a_side_that_four_does_not_divide():
    ramp = np.arange(7 * 3, dtype=np.float32).reshape(1, 7, 3, 1)
    found = layer_features(network.Chain(()), {}, ramp)
    np.testing.assert_array_equal(found, ramp[:, [1, 3, 5, 6]].reshape(1, -1))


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
    with pytest.raises(MadganError, match=r"go to \.npy or \.npz"):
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
    np.save(tmp_path / "data.npy", images(30_000))
    run = untrained(images(2), generator_width=2, discriminator_width=32)
    features(run, images(1))
    tracemalloc.start()
    try:
        export_features(run, tmp_path / "data.npy", tmp_path / "out.npz")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < (tmp_path / "out.npz").stat().st_size / 4
