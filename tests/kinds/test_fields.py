"""Float arrays of any shape: their units, their nets, and their scores."""

import jax
import numpy as np
import pytest
from PIL import Image

import madgan_jax as mg
from madgan_jax.kinds.fields.scores import band_powers, field_scores
from tests.runs.small import SETTINGS

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("shape", "seen"),
    [
        ((256, 2), (256, 2)),
        ((2, 100), (100, 2)),
        ((256, 32), (256, 32)),
        ((48, 96), (48, 96, 1)),
        ((5, 20, 33), (20, 33, 5)),
        ((9, 7, 4), (9, 7, 4)),
        ((3, 2), (3, 2)),
        ((6, 10, 18, 2), (6, 10, 18, 2)),
    ],
)
def test_any_shape_has_nets_and_comes_back_whole(shape, seen):
    fields = RANDOM.normal(1e6, 1e-3, (3, *shape))
    setup = mg.build(fields, method="gan", batch_size=2)
    units = setup.config.data.units
    packed = units.pack(fields)
    assert (packed.shape[1:], setup.batch(0).shape[1:]) == (seen, seen)
    np.testing.assert_allclose(packed.reshape(-1, seen[-1]).std(0), 1, atol=1e-4)
    np.testing.assert_allclose(units.restore(packed), fields, rtol=0, atol=1e-8)
    state = jax.eval_shape(setup.gan.init, setup.key(0), setup.batch(0))
    samples = jax.eval_shape(lambda state: setup.gan.sample(state, setup.key(0), 5), state)
    assert samples.shape == (5, *seen)


@pytest.mark.slow
def test_signals_train_and_every_command_keeps_their_units(tmp_path, madgan, refusal):
    signals = RANDOM.normal([0.002, -500, 7], [1e-4, 30, 0], (12, 18, 3)).astype(np.float32)
    np.save(data := tmp_path / "signals.npy", signals)
    assert "12 fields, 18 x 3 (channels last)" in madgan(
        "inspect", data, "--out", tmp_path / "a.png"
    )
    run = mg.train(data, tmp_path / "run", **SETTINGS | {"method": "balanced", "steps": 4})
    for name in ("x.npy", "x.png"):
        madgan("sample", run.path, "-n", 5, "--out", tmp_path / name)
    samples = np.load(tmp_path / "x.npy")
    assert (samples.shape, samples.dtype) == ((5, 18, 3), np.float32)
    assert (signals.min((0, 1)) <= samples).all()
    assert (samples <= signals.max((0, 1))).all()
    assert len(np.unique(samples[..., 1])) > 50
    with Image.open(tmp_path / "x.png") as preview:
        assert preview.height > 400
    assert "can go to .npz" in refusal("sample", run.path, "--out", tmp_path / "x.csv")
    result = mg.evaluate(run)
    assert result["scores"]["spectrum_error"] > result["floor"]["spectrum_error"] > 0
    assert mg.assign(run, signals[0]).probabilities.shape == (1, 2)
    assert mg.interpolate(run, frames=3).shape == (3, 18, 3)


def test_the_bands_share_out_the_mean_square_and_find_a_tone():
    noise = RANDOM.normal(size=(4, 12, 20, 2))
    np.testing.assert_allclose(band_powers(noise).sum(0), np.square(noise).mean((0, 1, 2)))
    tone = 3 + 2 * np.sin(np.arange(64) * 2 * np.pi * 8 / 64)[None, :, None]
    powers = band_powers(tone)[:, 0]
    np.testing.assert_allclose(powers[powers > 1e-12], [9, 2])
    assert field_scores(10 * noise, noise)["spectrum_error"] == pytest.approx(20, abs=0.1)
    assert field_scores(noise + 1, noise)["value_wasserstein"] == pytest.approx(1)
