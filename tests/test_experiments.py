"""The experiments' harness, every script's settings, and the scripts at their smoke budget."""

import json
import re
import shutil
import subprocess

import jax
import numpy as np
import pytest

from experiments import missing, page
from experiments.harness import Claim, views
from experiments.harness.claims import lowest
from experiments.harness.experiment import data_name
from experiments.harness.seeds import train_together
from experiments.harness.sources import Sources
from experiments.madgan import screen
from madgan_jax import MadganError
from madgan_jax.metrics import classifier
from madgan_jax.runs.config.resolve import check
from tests.toys import assert_close

EXPERIMENTS = page.experiments()


def seeds(*values):
    return [{"scores": {"fid_colour_20": value}} for value in values]


# Scripts that share their `measure` differ only in settings, which the next test checks.
ONE_OF_EACH = {getattr(e.measure, "func", e.measure): name for name, e in EXPERIMENTS.items()}


@pytest.mark.slow
@pytest.mark.parametrize("name", ONE_OF_EACH.values())
def test_smoke(name, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("MADGAN_CACHE", str(tmp_path / "cache"))  # for a classifier of few steps
    monkeypatch.setattr(classifier, "_FEWEST_STEPS", 4)
    experiment = EXPERIMENTS[name]
    experiment.main(["--budget", "smoke", "--runs", str(tmp_path)])
    out = tmp_path / "smoke" / experiment.name
    assert (out / "table.md").read_text() == capsys.readouterr().out
    assert (out / "figure.png").exists() == bool(experiment.draw)
    (path,) = experiment.files(tmp_path / "results", ".json").values()
    for seed in json.loads(path.read_text()):
        assert seed["steps"] == 2
        assert seed["data"]
        assert not np.isnan(list((seed.get("scores") or seed["accuracy"]).values())).any()


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_arm_has_valid_settings(name, tmp_path):
    for budget in ("smoke", "cpu", "paper"):
        for arm in EXPERIMENTS[name].arms(budget):
            trial, *_ = EXPERIMENTS[name].trials(arm, budget, Sources(tmp_path, {}), tmp_path, {})
            settings = trial.settings | {"steps": trial.settings.get("steps") or 1}
            assert check(settings).keys() == settings.keys()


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
        ({"a": seeds(1, 2, 3), "b": seeds(4, 5, 6)}, {}, "reproduced"),
        ({"a": seeds(4, 5, 6), "b": seeds(1, 2, 3)}, {"a": seeds(0, 0, 0)}, "**not reproduced**"),
        ({"a": seeds(1, 2, 3), "b": seeds(2.5, 3.5, 4.5)}, {}, "no difference found"),
        ({"a": seeds(2.5, 3.5, 4.5), "b": seeds(1, 2, 3)}, {}, "no difference found"),
        ({"a": seeds(1), "b": seeds(4, 5, 6)}, {}, "not run at that scale"),
        ({"a": seeds(1, 2, 3)}, {"b": seeds(4, 5, 6)}, "not run at that scale"),
    ],
)
def test_a_claim_is_judged_only_at_the_papers_scale_and_beyond_the_seeds_spread(
    paper, cpu, verdict
):
    claim = Claim("a beats b", lambda score: score("a", "fid") < score("b", "fid"))
    assert claim.verdict({"paper": paper, "cpu": cpu}) == verdict


def test_one_clear_winner_refutes_a_claim_to_be_the_best():
    claim = lowest("a is the best", "a", "abc", "fid")
    assert claim.arms == {"a", "b", "c"}
    assert "not reproduced" in claim.verdict({"paper": {"a": seeds(4, 5, 6), "c": seeds(1, 2, 3)}})
    assert "not run" in claim.verdict({"paper": {"a": seeds(1, 2, 3), "c": seeds(4, 5, 6)}})


def test_missing_runs_go_by_claims_for_the_minute():
    a, b, c, d = (missing.Job("s", *own, None) for own in zip("abcd", (9, 5, 4, 1), strict=True))
    assert missing.in_order([a, b, c, d], [{c}, {a}, {a}, {a}, {a, b}]) == [a, c, b, d]


def test_missing_runs_leave_out_what_is_recorded_or_lacks_its_data(tmp_path):
    def plan(*patterns):
        jobs, obstacles = missing.plan(patterns, Sources(tmp_path, {}), tmp_path, tmp_path)
        return sorted(job.name for job in jobs), obstacles

    (tmp_path / "cesgan/toy").mkdir(parents=True)
    (tmp_path / "cesgan/toy/ring-ct-gan.paper.json").write_text(json.dumps(seeds(1, 2, 3)))
    (tmp_path / "cesgan/toy/grid-ct-gan.paper.json").write_text(json.dumps(seeds(1)))
    assert plan("cesgan.toy:*-ct-gan") == (["cesgan.toy:grid-ct-gan"], [])

    (tmp_path / "svhn").mkdir()
    np.savez(tmp_path / "svhn/train.npz", images=np.zeros((4, 32, 32, 3), np.uint8))
    jobs, (small, absent) = plan("madgan.features:gan", "cesgan.imagenet")
    assert (jobs, small) == ([], "svhn has 4 examples, and the paper's has 73,257")
    assert "--data imagenet=DATA" in absent
    with pytest.raises(MadganError, match="matches no"):
        plan("madgan.stack")


def test_workers_are_stopped_when_the_time_is_up(tmp_path, monkeypatch, capsys):
    def started(job, arguments):
        return subprocess.Popen(["sh", "-c", job.arm])

    monkeypatch.setattr(missing, "_started", started)
    jobs = [missing.Job("s", arm, 1, tmp_path) for arm in ("exit 1", "true", "exec sleep 99", "x")]
    assert not missing.work(jobs[:2], [], workers=2, seconds=600)
    assert missing.work(jobs[2:], [], workers=1, seconds=0.5)
    outcomes = [line.split(": ")[1].split(";")[0] for line in capsys.readouterr().out.splitlines()]
    assert outcomes == ["failed", "done", "stopped"]


@pytest.mark.slow
def test_the_screen_records_each_tuning_and_shows_its_last_step(tmp_path):
    Sources(tmp_path, {}, stand_ins=True).find("mnist")
    options = "--tunings dcgan dcgan+real --size 8 --batch-size 4 --steps 200 --every 100"
    folders = [f"--data={tmp_path}", f"--results={tmp_path}"]
    screen.main(["one-layer", *options.split(), "--samples=16", *folders])
    rows = json.loads((tmp_path / "madgan/screen/8/one-layer.json").read_text())
    assert [row["steps"] for row in rows] == [100, 200] * 2
    assert rows[1]["scores"]["loss"] != rows[3]["scores"]["loss"]
    assert 1 <= rows[0]["scores"]["modes"] <= 16
    caption, *_, first, second = screen.table(8, tmp_path).splitlines()
    assert caption == "Hardware: CPU. Seeds: 1. Steps: 200."
    assert [line.split(" | ")[1] for line in (first, second)] == ["`dcgan`", "`dcgan+real`"]


def test_a_table_names_the_data_and_the_hardware():
    run = {"data": "ring", "steps": 10, "scores": {"kl": 0.5}}
    on_cpu, on_gpu = {"device": "cpu", "seconds": 90}, {"device": "H100", "seconds": None}
    results = {"paper": {"a": [run | on_cpu]}, "cpu": {"b": [run | on_gpu]}}
    assert views.score_tables(results, {"a": "0.1", "b": "0.2"}).splitlines() == [
        "Data: ring. Seeds: 1. Steps: 10.",
        "",
        "|  | scale | hardware | minutes | `kl` | published |",
        "| --- | --- | --- | --- | --- | --- |",
        "| `a` | the paper's | CPU | 1.5 | 0.500 | 0.1 |",
        "| `b` |  | H100 |  | 0.500 |  |",
    ]


@pytest.mark.parametrize(
    ("script", "arm", "count", "name"),
    [
        ("cesgan.few_labels", "cifar10-alone", 50_000, "cifar10"),
        ("cesgan.few_labels", "cifar10-alone", 10_000, "cifar10, a subset of 10,000"),
        ("cesgan.celeba", "scenes-32", 5_900, "scenes, a subset of 5,900"),
        ("madgan.translation", "madgan", 500, "edges2shoes, a subset of 500"),
        ("ours.rare_digit", "balanced", 54_000, "mnist with few threes"),
    ],
)
def test_a_result_names_its_data(script, arm, count, name, tmp_path):
    (trial,) = EXPERIMENTS[script].trials(arm, "cpu", Sources(tmp_path, {}), tmp_path, {})
    assert data_name(trial, count) == name


def test_no_arm_is_named_for_data_that_it_does_not_use():
    for experiment in EXPERIMENTS.values():
        for arm, settings in [*experiment.cpu.items(), *experiment.paper.items()]:
            if named := re.match("celeba|imagenet|cifar10|mnist|scenes|places", arm):
                assert named[0] in str(settings["data"]), (experiment.name, arm)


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


def test_the_page_on_tables_shows_what_is_recorded():
    from experiments.tables.__main__ import report

    assert report() in (page.DOCS / "results" / "tables.md").read_text()


def test_the_results_pages_are_current():
    for path, text in page.render().items():
        assert path.read_text() == text, "run python -m experiments.page"
