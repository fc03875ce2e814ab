"""A callback, an image score in the log, and batches from a stream."""

import itertools

import grain
import numpy as np
import pytest

import madgan_jax as mg
from madgan_jax.data.streams import Stream
from madgan_jax.metrics.extractors import Extractor
from madgan_jax.runs.training import judge
from tests.runs.small import SETTINGS, log, same_bits, saved

ROWS = np.random.default_rng(0).normal([1000, -5, 7], [10, 0.1, 0], (52, 3)).round(1)
RARELY = SETTINGS | {"checkpoint_every": 12}


def test_a_callback_samples_logs_and_stops_and_the_run_resumes(table, table_run, tmp_path):
    seen = {}

    def callback(step, values, run):
        seen[step] = values["generator_loss"], run.sample(2)
        values["own"] = np.float32(step)
        return np.bool_(step == 8) if step > 4 else "what a logger returns"

    stopped = mg.train(table, tmp_path, callback=callback, **RARELY)
    assert (int(stopped.state.step), saved(tmp_path)) == (8, [8])
    assert [(row["own"], row["generator_loss"]) for row in stopped.log] == [
        (step, seen[step][0]) for step in (4, 8)
    ]
    np.testing.assert_array_equal(seen[8][1], mg.load(tmp_path, step="best").sample(2))
    assert same_bits(mg.train(table, tmp_path, **RARELY).state, table_run.state)


def test_a_callbacks_fault_loses_no_step(table, tmp_path):
    with pytest.raises(mg.MadganError, match=r"\(step, values, run\)"):
        mg.train(table, tmp_path, callback=lambda step: None, **RARELY)
    with pytest.raises(ZeroDivisionError):
        mg.train(table, tmp_path, callback=lambda *_: 1 / 0, **RARELY)
    assert saved(tmp_path) == [4]


@pytest.mark.slow
def test_an_extractors_fid_is_logged_and_chooses_the_best(tmp_path, monkeypatch):
    colours = Extractor("colours", lambda images: (images.mean((1, 2)), None))
    monkeypatch.setattr(judge, "load_extractor", lambda *_: colours)
    images = np.random.default_rng(0).integers(256, size=(20, 6, 7, 3), dtype=np.uint8)
    run = mg.train(images, tmp_path, extractor="colours", extractor_samples=16, **SETTINGS)
    scores = {row["step"]: row["fid_colours_16"] for row in run.log}
    assert [row["score"] for row in run.log] == list(scores.values())
    assert mg.load(tmp_path, step="best").state.step == min(scores, key=scores.get)
    assert "fid colours 16" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_an_extractor_is_refused_before_anything_is_written(table, tmp_path, refusal):
    out = tmp_path / "run"
    assert "is a table" in refusal("train", table, "--out", out, "--extractor", "inception")
    assert not out.exists()


def shuffled():
    return grain.MapDataset.source(list(ROWS)).shuffle(seed=1).repeat(20).to_iter_dataset().batch(8)


@pytest.mark.slow
def test_grain_resumes_exactly(tmp_path):
    whole = mg.train(shuffled(), tmp_path / "whole", **SETTINGS)
    mg.train(iter(shuffled()), tmp_path / "cut", callback=lambda *_: True, **SETTINGS)
    assert saved(tmp_path / "cut") == [4]
    assert same_bits(mg.train(shuffled(), tmp_path / "cut", **SETTINGS).state, whole.state)
    assert log(tmp_path / "cut") == log(tmp_path / "whole")
    with pytest.raises(mg.MadganError, match="trained on a stream"):
        mg.train(ROWS, tmp_path / "cut", **SETTINGS)


@pytest.mark.slow
def test_a_stream_that_ends_or_fails_keeps_its_steps(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("madgan_jax.data.streams._HEAD_EXAMPLES", 16)
    batches = np.split(ROWS, range(8, 52, 8))  # The last is short.
    assert mg.train(iter(batches), tmp_path, **SETTINGS).state.step == 6
    assert "the stream ended at step 6 of 12" in capsys.readouterr().err
    with pytest.raises(mg.MadganError, match="holds nan"):
        mg.train(iter([*batches[:3], batches[0] * np.nan]), tmp_path, **SETTINGS)
    assert "step 6 goes on from its first batch" in capsys.readouterr().err
    assert saved(tmp_path)[-1] == 9


def test_batches_come_in_order_and_an_iterable_starts_again():
    class Loader:
        def __iter__(self):
            return ({"image": np.full((n, 2), i), "label": 0} for i, n in enumerate([2, 2, 1]))

    assert [batch[0, 0] for batch in Stream(Loader()).take(5)] == [0, 1, 0, 1, 0]
    endless = Stream((np.full((2**14, 1), i), "labels") for i in itertools.count())
    assert [batch[0, 0] for batch in endless.take(3)] == [0, 1, 2]
    for batches, message in [
        ([], "no batch"),
        (["text"], "batches of numbers"),
        ([np.ones((2, 2)), np.ones((2, 3))], r"but one has \(2, 3\)"),
        ([{"a": 1, "b": 2}], "name the examples"),
    ]:
        with pytest.raises(mg.MadganError, match=message):
            Stream(iter(batches))
