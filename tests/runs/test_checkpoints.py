"""Which checkpoints stay, how one is chosen, and what happens when one is damaged."""

import json
import shutil

import numpy as np
import pytest

import madgan_jax as mg
from madgan_jax import cli
from madgan_jax.kinds.tables import Tables
from tests.runs.small import SETTINGS, contents, log, same_bits, saved


@pytest.fixture(scope="module")
def collapsing(table, tmp_path_factory):
    """A run that was finished at step 12, scored best at 16, and was extended to 32."""
    out, scores = tmp_path_factory.mktemp("collapsing") / "run", iter([5, 4, 3, 1, 2, 7, 8, 9])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Tables, "monitor", lambda *_: {"score": next(scores)})
        short = mg.train(table, out, **SETTINGS | {"checkpoint_every": 4, "log_every": 4})
        mg.train(table, out, steps=32, checkpoint_every=4)
    return short


def test_the_newest_two_the_best_and_each_finished_one_stay(collapsing):
    assert saved(collapsing.path) == [12, 16, 28, 32]
    assert same_bits(mg.load(collapsing.path, step=12).state, collapsing.state)
    assert [mg.load(collapsing.path, step=s).state.step for s in (None, "best")] == [32, 16]


def test_a_setting_keeps_more(table, tmp_path):
    assert saved(mg.train(table, tmp_path, **SETTINGS, keep_checkpoints=3).path) == [4, 8, 12]


def test_the_commands_take_a_step_and_sample_names_a_better_one(
    collapsing, madgan, refusal, tmp_path, capsys
):
    sample = ["sample", str(collapsing.path), "--out", str(tmp_path / "x.npy")]
    assert cli.main(sample) == 0
    assert "step 16 did better" in capsys.readouterr().err
    assert cli.main([*sample, "--step", "12"]) == 0
    assert capsys.readouterr().err == ""
    np.testing.assert_array_equal(np.load(tmp_path / "x.npy"), collapsing.sample(64))
    result = madgan("evaluate", collapsing.path, "--step", "best", "--json", "-n", 8)
    assert json.loads(result)["step"] == 16
    assert "no step 20; choose best, 12, 16, 28, 32" in refusal(*sample, "--step", 20)
    assert "neither a number nor" in refusal(*sample, "--step", "last")


DAMAGE = {
    "cut": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "deleted": lambda path: path.unlink(),
}


def damage(checkpoint, how):
    for path in checkpoint.glob("**/d/*"):
        DAMAGE[how](path)


@pytest.mark.parametrize("how", DAMAGE)
def test_a_damaged_newest_one_gives_way_to_the_one_before(how, table, table_run, tmp_path, capfd):
    out = shutil.copytree(table_run.path, tmp_path / "run")
    damage(out / "checkpoints/12", how)
    assert mg.load(out).state.step == 8
    (line,) = capfd.readouterr().err.splitlines()
    assert line.endswith("12 is damaged; using step 8")
    with pytest.raises(mg.MadganError, match="is damaged"):
        mg.load(out, step=12)
    mg.train(table, out, **SETTINGS)
    assert same_bits(mg.load(out, step=12).state, table_run.state)
    assert log(out) == log(table_run.path)


def test_a_run_with_no_readable_one_is_not_begun_again(table, table_run, tmp_path):
    out = shutil.copytree(table_run.path, tmp_path / "run")
    for step in saved(out):
        damage(out / f"checkpoints/{step}", "cut")
    before = contents(out)
    with pytest.raises(mg.MadganError, match="is damaged"):
        mg.train(table, out, **SETTINGS)
    assert contents(out) == before
