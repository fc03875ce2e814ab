"""A run that starts from another's networks, and images that are not square."""

import jax
import numpy as np
import pytest

import madgan_jax as mg
from madgan_jax.data.dataset import parse_size
from tests.runs.small import SETTINGS, contents, flags, same_bits

RANDOM = np.random.default_rng(0)


@pytest.mark.slow
def test_the_networks_are_taken_and_the_rest_starts_anew(table, table_run, tmp_path, madgan):
    setup = mg.build(table, init=table_run, batch_size=8)
    state, theirs = setup.init(), table_run.state
    assert same_bits(state.generator, theirs.average)
    assert same_bits(state.adversaries[0].variables, theirs.adversaries[0].variables)
    assert not any(np.any(leaf) for leaf in jax.tree.leaves((state.step, state.optimizer)))
    assert 5 * setup.config.training.steps == mg.build(table, method="madgan").config.training.steps

    small = mg.export(table_run, tmp_path / "small")
    before, command = contents(small), ("train", table, "--out", tmp_path / "run", "--init", small)
    madgan(*command, *flags(steps=4))
    assert contents(small) == before
    small.rename(tmp_path / "moved")  # Resuming does not need it.
    madgan(*command, *flags(steps=8))
    assert mg.load(tmp_path / "run").state.step == 8


def test_a_run_that_does_not_fit_is_refused(table, table_run, tmp_path, refusal):
    out, origin = tmp_path / "run", ("--init", table_run.path)
    for message, arguments in {
        "of shape (3,)": ("ring", *origin),
        "trained by madgan": (table, *origin, "--method", "gan"),
        "do not fit": (table, *origin, "--set", "generator_width=5"),
        "nowhere": (table, "--init", tmp_path / "nowhere"),
    }.items():
        assert message in refusal("train", *arguments, "--out", out)
    assert not (out / "config.json").exists()


@pytest.mark.slow
def test_instance_codes_are_fitted_again_at_the_earlier_size(tmp_path):
    dark = RANDOM.integers(0, 99, (64, 8, 8, 1), np.uint8)
    light = RANDOM.integers(150, 256, (20, 16, 16, 1), np.uint8)
    own = {"method": "instance", "backbone": "none", "steps": 4}
    origin = mg.train(dark, tmp_path, size="6x8", **SETTINGS | own)
    setup = mg.build(light, init=tmp_path)
    state = setup.init()
    assert setup.dataset.shape == (6, 8, 1)
    assert setup.config.model.options["instance_size"] == 4
    assert same_bits(state.generator.params, origin.state.average.params)
    assert origin.state.adversaries[0].memory["encoder"].mean.max() < 0
    assert state.adversaries[0].memory["encoder"].mean.min() > 0


def test_a_size_is_a_side_or_a_height_and_a_width():
    assert [parse_size(size) for size in (8, "8x8", "6X9", (6, 9))] == [8, 8, (6, 9), (6, 9)]
    for size in ("6x", "1x2x3", 2.5, "0x4"):
        with pytest.raises(mg.MadganError, match="size"):
            parse_size(size)
    assert mg.data.load(np.zeros((2, 20, 20, 3), np.uint8), "6x9").shape == (6, 9, 3)
