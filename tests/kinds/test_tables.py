"""A table of mixed columns, from its file to its samples' files."""

import json
import re

import jax
import numpy as np
import pandas as pd
import pytest

import madgan_jax as mg
from madgan_jax.kinds.base import Samples
from madgan_jax.kinds.tables import Tables, layout

N = 600


def trips(seed=0):
    random = np.random.default_rng(seed)
    zone = random.choice(["a1", "a2", "b1", "b2", "=c"], N, p=[0.4, 0.3, 0.2, 0.09, 0.01])
    start = pd.Timestamp("2024-03-01 06:00") + pd.to_timedelta(
        86_400 * random.integers(200, size=N) + random.integers(7200, size=N), "s"
    )
    fare = (random.lognormal(2, 0.3, N) * np.where(zone == "=c", 10, 1)).round(2)
    tip = (fare * random.random(N)).round(2) * (random.random(N) < 0.6)
    return pd.DataFrame(
        {
            "trip_id": random.permutation(N) + 5000,
            "note": [f"secret note {i}" for i in range(N)],
            "zone": zone,
            "area": [name[0].upper() for name in zone],
            "start": start,
            "end": start + pd.to_timedelta(random.integers(60, 900, N), "s"),
            "fare": fare,
            "tip": tip,
            "total": (fare + tip).round(2),
            "age": pd.Series(random.integers(18, 90, N), dtype="Int64").mask(
                random.random(N) < 0.2
            ),
            "paid": random.random(N) < 0.8,
            "dropped": random.random(N),
        }
    )


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trips")
    trips().to_csv(folder / "trips.csv", index=False, na_rep="NA", date_format="%d.%m.%Y %H:%M:%S")
    often = dict.fromkeys(["steps", "sample_every", "checkpoint_every"], 100)
    small = {"generator_width": 8, "batch_size": 64, "devices": 1, "progress": False}
    return mg.train(folder / "trips.csv", folder / "run", drop=["dropped"], **often, **small)


def test_samples_have_the_tables_types_and_keep_its_rules(run):
    real, samples = trips().drop(columns="dropped"), run.sample(3000)
    assert run.config.model.method == "autoregressive"
    assert [dtype.kind for dtype in samples.dtypes] == [dtype.kind for dtype in real.dtypes]
    assert list(samples) == list(real)
    for name in ("trip_id", "note"):
        assert samples[name].is_unique
        assert not samples[name].isin(real[name]).any()
    assert (samples.area == samples.zone.str[0].str.upper()).all()
    assert (samples.start <= samples.end).all()
    assert samples.start.dt.hour.isin([6, 7]).all()
    assert (samples.tip <= samples.fare).all()
    np.testing.assert_allclose(samples.total, samples.fare + samples.tip)
    assert samples.age.isna().mean() == pytest.approx(real.age.isna().mean(), abs=0.04)
    assert 0.5 < (samples.zone == "=c").mean() / (real.zone == "=c").mean() < 2


def test_a_text_file_keeps_the_spellings(run, madgan, tmp_path):
    madgan("sample", run.path, "-n", 900, "--out", tmp_path / "a.csv")
    cells = pd.read_csv(tmp_path / "a.csv", dtype=str, keep_default_na=False)
    assert cells.start.str.fullmatch(r"\d\d\.\d\d\.2024 \d\d:\d\d:\d\d").all()
    assert cells.age.str.fullmatch(r"\d\d|NA").all()
    assert set(cells.paid) == {"True", "False"}
    assert set(cells.zone) == {"a1", "a2", "b1", "b2", "'=c"}


def test_a_subgroup_has_its_own_distribution(run, madgan, refusal, tmp_path):
    where = ["--where", "area==", "--where", "age=", "--where", "tip=0"]
    madgan("sample", run.path, "-n", 300, *where, "--out", tmp_path / "a.parquet")
    samples = pd.read_parquet(tmp_path / "a.parquet")
    assert (len(samples), set(samples.zone), set(samples.tip)) == (300, {"=c"}, {0})
    assert samples.age.isna().all()
    assert samples.fare.nunique() > 100
    for asked, message in [
        ({"zone": "a3"}, "unknown zone"),
        ({"zon": "a1"}, "unknown column"),
        ({"age": 400}, "no sample can"),
        ({"age": "old"}, "no number"),
        ({"note": "x"}, "fresh values"),
        ({"zone": "a1", "area": "B"}, "together"),
    ]:
        with pytest.raises(mg.MadganError, match=message):
            run.sample(1, where=asked)
    assert "COLUMN=VALUE" in refusal("sample", run.path, "--where", "x", "--out", "a.csv")


def test_a_subgroup_by_the_last_column_repeats_no_row(run):
    samples = run.frame(300, where={"paid": False})
    assert not samples.paid.any()
    assert not samples.duplicated(["start", "fare"]).any()


def test_a_subgroups_z_gives_its_rows_again(run):
    drawn = run.draw(50, where={"zone": "b2", "age": 30}, truncation=0.9)
    assert set(drawn.samples[:, 9]) == {30}
    np.testing.assert_array_equal(run.generate(drawn.z, drawn.generator), drawn.samples)


def test_words_are_exported_as_a_folder_only(run, refusal, tmp_path):
    assert "export a folder" in refusal("export", run.path, "--out", tmp_path / "a.jax")
    assert mg.load(mg.export(run, tmp_path / "small")).config.data.cells == run.config.data.cells


def test_an_export_of_numbers_keeps_rules_and_missing_cells():
    numbers = trips()[["fare", "tip", "total", "age"]].assign(code=np.arange(N) % 6)
    units = Tables.of(mg.data.load(numbers.assign(parity=numbers.code % 2))).units
    assert all(map(len, [units.rules.fixes, units.rules.orders, units.rules.sums]))
    outputs = np.random.default_rng(0).normal(size=(500, 6)).astype(np.float32)
    exported = jax.jit(units.exported)(outputs)
    np.testing.assert_allclose(exported, units.restore(outputs), atol=0.011)


def test_init_refuses_other_categories(run, tmp_path):
    with pytest.raises(mg.MadganError, match="'zone' differ"):
        mg.train(trips().replace({"a1": "a9"}), tmp_path / "run", init=run)


def test_the_folder_holds_no_rare_number_and_no_text(run):
    config, report = ((run.path / name).read_text() for name in ("config.json", "report.html"))
    numbers = set(map(float, re.findall(r"\d+\.\d+", json.dumps(json.loads(config)["data"]))))
    fares = trips().fare.value_counts()
    assert sorted(numbers & set(fares.index[fares < 5])) == []
    assert "secret" not in config + report
    assert str(run.path.parent) not in report
    assert "worst pairs" in report
    assert "copying" in report


def test_evaluate_reads_other_rows_in_the_runs_codes(run, madgan, tmp_path):
    other = trips(1).sort_values("zone").iloc[:400, ::-1]
    other.to_parquet(tmp_path / "test.parquet")
    zones = run.config.data.read(other, "run").examples[:, 2].astype(int)
    assert [run.config.data.cells[2].labels[code] for code in zones] == other.zone.tolist()
    asked = ["--test", tmp_path / "test.parquet", "-n", 200, "--json"]
    result = json.loads(madgan("evaluate", run.path, *asked))
    assert result["held_out"]
    assert result["scores"]["copied"] == 0
    assert next(iter(next(iter(result["findings"].values())))) in ("zone", "area")


def test_it_resumes_with_its_dropped_column(run):
    assert mg.train(run.config.data.source, run.path).state.step == 100


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.tsv.gz"])
def test_every_type_survives_each_form(name, tmp_path):
    times = pd.to_datetime(["2020-01-01 10:00:01", None, "2021-06-01 00:00:00"] * 4)
    frame = pd.DataFrame(
        {
            "small": np.float32([5.98, 1, 2] * 4),
            "byte": np.uint8([1, 2, 3] * 4),
            "huge": [2**60 + 1, 2**60 + 2, 2**60 + 1] * 4,
            "flag": pd.array([True, None, False] * 4),
            "kind": pd.Categorical(["a", "b", "a"] * 4),
            "when": times,
            "zoned": times.tz_localize("Europe/Paris"),
            "day": [time.date() for time in times.fillna(times[0])],
            "clock": [time.time() for time in times.fillna(times[0])],
        }
    )
    table = Tables.of(dataset := mg.data.load(frame))
    pd.testing.assert_frame_equal(table.present(dataset.examples), frame)
    table.write(tmp_path / name, iter([Samples(dataset.examples, np.zeros(12))]), 12)
    np.testing.assert_array_equal(table.read(tmp_path / name, "run").examples, dataset.examples)


def test_fine_tuning_keeps_the_order_of_drawing(run, tmp_path):
    trips().assign(paid=np.arange(N) % 20 > 0).to_csv(other := tmp_path / "a.csv", index=False)
    assert mg.build(other, drop=["dropped"]).config.data.order != run.config.data.order
    assert mg.build(other, init=run).config.data.order == run.config.data.order


def test_a_wide_tables_columns_depend_on_the_earlier_ones_most_like_them():
    first = np.random.default_rng(0).normal(size=(200, 300))
    parents = layout.parents_of(np.hstack([first, -first]), tuple(range(600)))
    assert all(i in parents[300 + i] for i in range(300))
    assert all(max(own) < i for i, own in enumerate(parents[1:], 1))
