"""The experiments' harness, every script's settings, and each script at its smoke budget."""

import json
import shutil

import jax
import numpy as np
import pytest

from experiments import page
from experiments.harness import Claim, views
from experiments.harness.seeds import train_together
from experiments.harness.sources import Sources
from madgan_jax import MadganError
from madgan_jax.runs.resolve import check
from tests.toys import assert_close

EXPERIMENTS = page.experiments()


def seeds(*values):
    return [{"scores": {"fid_colour_20": value}} for value in values]


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPERIMENTS)
def test_smoke(name, tmp_path, capsys):
    experiment = EXPERIMENTS[name]
    experiment.main(["--budget", "smoke", "--runs", str(tmp_path)])
    out = tmp_path / "smoke" / experiment.name
    assert (out / "table.md").read_text() == capsys.readouterr().out
    assert (out / "figure.png").exists() == bool(experiment.draw)
    (path,) = experiment.files(tmp_path / "results", ".json").values()
    for seed in json.loads(path.read_text()):
        assert seed["steps"] == 2
        assert not np.isnan(list((seed.get("scores") or seed["accuracy"]).values())).any()


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_arm_has_valid_settings(name, tmp_path):
    for budget in ("smoke", "cpu", "paper"):
        for arm in EXPERIMENTS[name].arms(budget):
            trial, *_ = EXPERIMENTS[name].trials(arm, budget, Sources(tmp_path, {}), tmp_path, {})
            settings = trial.settings | {"steps": trial.settings.get("steps") or 1}
            is_pairs = str(trial.spec).startswith("pairs")
            assert check(settings, {}, custom=False, is_pairs=is_pairs).keys() == settings.keys()


@pytest.mark.slow
def test_seeds_together_match_seeds_alone_and_resume(tmp_path):
    def trials(folder):
        settings = {"steps": 6, "checkpoint_every": 2, "devices": 1}
        sources = Sources(tmp_path, {})
        return EXPERIMENTS["madgan.density"].trials("madgan", "smoke", sources, folder, settings)

    together = train_together(trials(tmp_path / "together"))
    for run, trial in zip(together, trials(tmp_path / "alone"), strict=True):
        assert_close(run.state, trial.train().state)
    assert not np.allclose(together[0].sample(4), together[1].sample(4))

    shutil.rmtree(together[1].path / "checkpoints" / "6")  # stopped between two seeds' saves
    for before, after in zip(together, train_together(trials(tmp_path / "together")), strict=True):
        jax.tree.map(np.testing.assert_array_equal, before.state, after.state)
        rows = (after.path / "metrics.jsonl").read_text().splitlines()
        assert [json.loads(row)["step"] for row in rows] == [2, 4, 6]


@pytest.mark.parametrize(
    ("paper", "cpu", "verdict"),
    [
        ({"a": seeds(1, 4), "b": seeds(3)}, {}, "reproduced"),
        ({"a": seeds(1, 6), "b": seeds(3)}, {"a": seeds(1), "b": seeds(3)}, "**not reproduced**"),
        ({"a": seeds(1)}, {"b": seeds(3)}, "not run at that scale"),
        ({}, {"a": seeds(4), "b": seeds(3)}, "not run at that scale; **fails** at `cpu`"),
    ],
)
def test_a_claim_is_judged_within_one_budget(paper, cpu, verdict):
    claim = Claim("a beats b", lambda score: score("a", "fid") < score("b", "fid"))
    assert claim.verdict({"paper": paper, "cpu": cpu}) == verdict


def test_another_extractor_settles_no_claim_about_inception():
    claim = Claim("a low FID", lambda score: score("a", "fid_inception") < 7)
    assert claim.verdict({"paper": {}, "cpu": {"a": seeds(1)}}) == "not run at that scale"


def test_a_cell_shows_every_seed():
    assert views.over_seeds("kl", [0.1, 0.3]) == "0.200 (0.100; 0.300)"
    assert views.over_seeds("high_quality", [0.5, 0.5]) == "50.0%"


def test_data_is_found_by_name(tmp_path):
    (tmp_path / "scenes.zip").touch()
    sources = Sources(tmp_path, {"mnist": "tfds:mnist"})
    assert sources.find("stacked:mnist") == "stacked:tfds:mnist"
    assert sources.find("scenes") == str(tmp_path / "scenes.zip")
    with pytest.raises(MadganError, match="--data svhn=DATA"):
        sources.find("svhn")


def test_the_results_page_is_current():
    assert page.PAGE.read_text() == page.render(), "run python -m experiments.page"
