"""The run's page, the comparison, and the events for TensorBoard."""

import base64
import json
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import madgan_jax as mg
from madgan_jax.runs.folder import Folder, picture
from madgan_jax.runs.report import charts
from madgan_jax.runs.report import page as report
from tests.runs.small import SETTINGS


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.text += f" {text}"

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]


@pytest.fixture
def copy(table_run, tmp_path):
    return Folder(shutil.copytree(table_run.path, tmp_path / "run"))


def edit(folder, part, **changes):
    path = folder.path / "config.json"
    config = json.loads(path.read_bytes())
    config[part] |= changes
    path.write_text(json.dumps(config))


def test_training_leaves_a_page_that_needs_no_other_file(table_run):
    page = Page(table_run.path / "report.html")
    assert "step 12 of 12" in page.text
    curves = ["discriminator loss", "generator loss", "score", "the discriminator's confusion"]
    assert page.values("alt") == ["samples at step 12", *curves]
    links = page.values("src") + page.values("href")
    samples, *drawn = (base64.b64decode(link.partition(",")[2]) for link in links)
    assert samples == (table_run.path / picture(12)).read_bytes()
    assert [b"<svg" in chart for chart in drawn] == [True] * 4


def test_weights_choices_drops_and_a_collapse_are_shown_if_they_are_logged(copy, monkeypatch):
    areas, shares = [], charts.shares

    def noting(names, steps, parts):
        areas.append((names, steps, parts.tolist()))
        return shares(names, steps, parts)

    monkeypatch.setattr(charts, "shares", noting)
    copy.rewind(0)
    for step, choice, alive in [(2, [0, 1], [True, True]), (4, [0, 0], [True, False])]:
        active = [[True, each] for each in alive]
        row = {"step": step, "time": 0, "weights": [0.25, 0.75], "collapsed": step == 4}
        copy.append_log(row | {"choice": choice, "active": active})
    report.write_report(copy, copy.read_log())
    page = Page(copy.path / "report.html")
    assert "auxiliary 1 was dropped at step 4" in page.text
    assert "have collapsed" in page.text
    assert areas == [
        (["generator 0", "generator 1"], [2, 4], [[0.25, 0.75]] * 2),
        (["core", "auxiliary 1"], [2, 4], [[0.5, 0.5], [1, 0]]),
    ]


def test_a_long_run_makes_a_page_of_bounded_size(copy):
    noise = np.random.default_rng(0).integers(256, size=(30, 3000, 3), dtype=np.uint8)
    Image.fromarray(noise).save(copy.path / picture(13))
    for step in range(14, 3000):
        copy.append_log({"step": step, "time": 0, "generator_loss": 1 / step})
        if step % 50 == 0:
            shutil.copy(copy.path / picture(13), copy.path / picture(step))
    report.write_report(copy, copy.read_log())
    steps = Page(copy.path / "report.html").values("alt")[:-4]
    assert (len(steps), steps[0], steps[-1]) == (12, "samples at step 12", "samples at step 2950")
    assert (copy.path / "report.html").stat().st_size < 500_000


def test_a_comparison_shows_what_differs_and_text_stays_text(copy, table_run, tmp_path):
    markup = "<marquee x=\"1\">{{ 7 * 7 }} & 'so'"
    edit(copy, "data", source=markup, columns=[markup, "b", "c"])
    edit(copy, "training", seed=5)
    copy.append_log({"step": 16, "time": 0, markup: 1.0})
    page = Page(report.compare([table_run.path, copy.path], tmp_path / "both.html"))
    assert "seed 0 5" in page.text
    assert "batch_size" not in page.text
    assert page.values("alt").count("samples at step 12") == 2
    assert f"from {markup} ({markup}, b, c)" in page.text
    assert markup in page.values("alt")
    assert "marquee" not in dict(page.tags)

    with pytest.raises(mg.MadganError, match="not a run"):
        report.compare([tmp_path], tmp_path / "both.html")
    with pytest.raises(mg.MadganError, match=r"\.html"):
        report.compare([copy.path], copy.path / "config.json")


def test_tensorboard_reads_each_row_once_after_a_resume(copy, table):
    shutil.rmtree(copy.path / "checkpoints/12")
    mg.train(table, copy.path, **SETTINGS)
    events = EventAccumulator(str(copy.path / "tensorboard")).Reload().Scalars("generator_loss")
    assert [event.step for event in events] == [4, 8, 12]
    logged = [row["generator_loss"] for row in copy.read_log()]
    assert [event.value for event in events] == pytest.approx(logged)
