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
from madgan_jax.runs import charts, report
from madgan_jax.runs.folder import Folder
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
    folder = Folder(table_run.path)
    page = Page(folder.report)
    assert "step 12 of 12" in page.text
    assert page.values("aria-label") == ["discriminator loss", "generator loss", "confusion"]
    (picture,) = page.values("src") + page.values("href")
    assert base64.b64decode(picture.partition(",")[2]) == folder.picture(12).read_bytes()


def test_weights_choices_drops_and_a_collapse_are_shown_if_they_are_logged(copy):
    copy.rewind(0)
    for step, choice, alive in [(2, [0, 1], [True, True]), (4, [0, 0], [True, False])]:
        active = [[True, each] for each in alive]
        row = {"step": step, "time": 0, "weights": [0.25, 0.75], "collapsed": step == 4}
        copy.append_log(row | {"choice": choice, "active": active})
    report.write_report(copy)
    page = Page(copy.report)
    assert "auxiliary 1 was dropped at step 4" in page.text
    assert "have collapsed" in page.text
    lighter, _, core, _ = (points.split()[:3] for points in page.values("points"))
    assert (charts.WIDTH, charts.HEIGHT) == (400, 180)
    assert lighter == ["0.0,135.0", "200.0,135.0", "400.0,135.0"]
    assert core == ["0.0,90.0", "200.0,90.0", "400.0,0.0"]


def test_a_long_run_makes_a_page_of_bounded_size(copy):
    noise = np.random.default_rng(0).integers(256, size=(30, 3000, 3), dtype=np.uint8)
    Image.fromarray(noise).save(copy.picture(13))
    for step in range(14, 3000):
        copy.append_log({"step": step, "time": 0, "generator_loss": 1 / step})
        if step % 50 == 0:
            shutil.copy(copy.picture(13), copy.picture(step))
    report.write_report(copy)
    steps = Page(copy.report).values("alt")
    assert (len(steps), steps[0], steps[-1]) == (12, "samples at step 12", "samples at step 2950")
    assert copy.report.stat().st_size < 400_000


def test_a_comparison_shows_what_differs_and_text_stays_text(copy, table_run, tmp_path):
    markup = "<marquee x=\"1\">{{ 7 * 7 }} & 'so'"
    edit(copy, "data", source=markup, columns=[markup, "b", "c"])
    edit(copy, "training", seed=5)
    copy.append_log({"step": 16, "time": 0, markup: 1.0})
    page = Page(report.compare([table_run.path, copy.path], tmp_path / "both.html"))
    assert "seed 0 5" in page.text
    assert "batch_size" not in page.text
    assert len(page.values("src")) == 2
    assert f"from {markup} ({markup}, b, c)" in page.text
    assert markup in page.values("aria-label")
    assert "marquee" not in dict(page.tags)

    with pytest.raises(mg.MadganError, match="not a run"):
        report.compare([tmp_path], tmp_path / "both.html")
    with pytest.raises(mg.MadganError, match=r"\.html"):
        report.compare([copy.path], copy.path / "config.json")


def test_tensorboard_reads_each_row_once_after_a_resume(copy, table):
    shutil.rmtree(copy.checkpoints / "12")
    mg.train(table, copy.path, **SETTINGS)
    events = EventAccumulator(str(copy.events.parent)).Reload().Scalars("generator_loss")
    assert [event.step for event in events] == [4, 8, 12]
    logged = [row["generator_loss"] for row in copy.read_log()]
    assert [event.value for event in events] == pytest.approx(logged)
