"""Classes as a condition."""

import jax
import numpy as np
import pytest

import madgan_jax as mg
from tests.runs.small import SETTINGS, flags, same_bits

RANDOM = np.random.default_rng(0)
IMAGES = RANDOM.integers(256, size=(24, 8, 8, 1), dtype=np.uint8)
NAMES = np.resize(["cat", "dog", "owl"], 24)


@pytest.mark.slow
def test_a_class_is_sampled_by_its_name_and_the_run_resumes(tmp_path, madgan, refusal, table_run):
    data, out, made = tmp_path / "pets.npz", tmp_path / "run", tmp_path / "made.npz"
    np.savez(data, data=RANDOM.normal(size=(24, 2)), labels=NAMES)
    madgan("train", data, "--out", out, "--conditional", *flags(steps=4))
    madgan("sample", out, "--class", "dog", "-n", 9, "--out", made)
    run = mg.load(out)
    with np.load(made) as found:
        assert (found["z"][:, -3:] == [0, 1, 0]).all()
        np.testing.assert_array_equal(found["samples"], run.sample(9, label="dog"))
        np.testing.assert_array_equal(
            found["samples"], run.generate(found["z"], found["generator"])
        )
    assert not np.array_equal(run.sample(9, label="dog"), run.sample(9, label="owl"))
    assert same_bits(mg.train(data, out).state, run.state)

    assert "dog" in refusal("sample", out, "--class", "dgo", "--out", made)
    assert "without --conditional" in refusal("sample", table_run.path, "--class", 0, "--out", made)
    assert "two classes" in refusal("train", "ring", "--out", tmp_path / "x", "--conditional")


@pytest.mark.parametrize(
    "method",
    [
        name if name == "instance" else pytest.param(name, marks=pytest.mark.slow)
        for name in sorted(mg.METHODS.keys() - {"ct-semi", "autoregressive"})
    ],
)
def test_every_method_takes_classes_with_its_default_nets(method):
    own = {"backbone": "none"} if method == "instance" else {}
    setup = mg.build((IMAGES, NAMES), conditional=True, method=method, batch_size=4, **own)
    state = jax.eval_shape(setup.gan.init, setup.key(0), setup.config.data.example_batch())
    after, _ = jax.eval_shape(setup.gan.step, state, setup.key(0), setup.batch(0))
    assert after.classes.shape == (len(state.weights), 3)


def test_instance_codes_are_refused_beside_classes(tmp_path):
    own = {"method": "instance", "backbone": "none", "instance_size": 2, "conditional": True}
    with pytest.raises(mg.MadganError, match="instance_size=none"):
        mg.train((IMAGES, NAMES), tmp_path / "run", **SETTINGS | own)
    assert not (tmp_path / "run" / "config.json").exists()


@pytest.mark.slow
def test_balanced_finds_the_modes_within_each_class(tmp_path):
    centres = np.array([[-4, -4], [4, 4], [-4, 4], [4, -4]])
    modes = RANDOM.choice(4, 2000, p=[0.45, 0.45, 0.05, 0.05])
    rows = centres[modes] + 0.3 * RANDOM.normal(size=(2000, 2))
    small = {"generators": 6, "generator_width": 8, "discriminator_width": 8, "batch_size": 64}
    run = mg.train((rows, modes // 2), tmp_path, conditional=True, steps=40, devices=1, **small)
    for label, expected in enumerate([[0.5, 0.5, 0, 0], [0, 0, 0.5, 0.5]]):
        found = np.square(run.sample(1000, label=label)[:, None] - centres).sum(2).argmin(1)
        np.testing.assert_allclose(np.bincount(found, minlength=4) / 1000, expected, atol=0.12)
