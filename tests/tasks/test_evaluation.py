"""A run with one generator that draws a single training image, and one that is healthy."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from PIL import Image

import madgan_jax as mg

IMAGES = np.random.default_rng(0).integers(256, size=(400, 4, 4, 1), dtype=np.uint8)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    def apply(variables, key, z, **_):
        return jnp.where(variables["params"] > 0, IMAGES[7] / 127.5 - 1, z.reshape(-1, 4, 4, 1)), {}

    def start(state, examples, seed):
        stuck = state.generator._replace(params={"heads": jnp.array([0.0, 1.0])})
        return state._replace(generator=stuck)

    generator = mg.Network(lambda key, z: {"params": jnp.zeros(())}, apply)
    settings = {"latent": mg.Uniform(16), "generator_optimizer": optax.sgd(0), "average": 0}
    gan = mg.madgan(generator, nn.Dense(1), generators=2, start=start, **settings)
    once = {"steps": 1000, "sample_every": 1000, "checkpoint_every": 1000, "devices": 1}
    return mg.train(IMAGES, tmp_path_factory.mktemp("stuck") / "run", gan=gan, **once)


def test_the_log_and_the_report_name_it(run):
    row = run.log[-1]
    assert row["variety"] == pytest.approx({"0": 1, "1": 0}, abs=0.2)
    assert row["collapsed_generators"] == [1]
    assert "variety against" in (run.path / "report.html").read_text(encoding="utf-8")


def test_evaluate_names_it_and_shows_the_copies(run, tmp_path):
    result = mg.evaluate(run, data=IMAGES, nearest=tmp_path / "near.png")
    assert result["collapsed_generators"] == [1]
    assert result["scores"]["copied"] == pytest.approx(0.5, abs=0.1)
    assert result["floor"]["copied"] == 0
    sheet = np.asarray(Image.open(tmp_path / "near.png"))
    for top in (2, 8):
        np.testing.assert_array_equal(sheet[top : top + 4, 2:6, :1], IMAGES[7])
    with pytest.raises(mg.MadganError, match="training images into the run"):
        mg.evaluate(run, data=IMAGES, nearest=run.path / "near.png")
