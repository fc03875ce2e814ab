"""Starting, stopping and continuing runs."""

import json
import shutil
import signal
import subprocess
import sys
import time

import jax
import numpy as np
import pytest
from PIL import Image

import madgan_jax as mg
from madgan_jax.runs.folder import Folder
from madgan_jax.runs.training.chunks import Chunk
from madgan_jax.runs.training.recorder import row_of
from tests.runs.small import SETTINGS, contents, flags, log, same_bits, saved
from tests.toys import SGD, assert_close, point_nets, points


def test_the_folder(table_run):
    config = json.loads((table_run.path / "config.json").read_text(encoding="utf-8"))
    assert config["format"] == 2
    assert {"jax", "flax", "optax"} <= config["versions"].keys()
    assert config["model"]["options"] == {"saturating": False, "real_weight": 1, "mixed": False}
    rows = Folder(table_run.path).read_log()
    assert [row["step"] for row in rows] == [4, 8, 12]
    assert all(0 < time.time() - row["time"] < 3600 for row in rows)
    assert [path.name for path in table_run.path.glob("samples/*")] == ["00000012.png"]
    assert same_bits(mg.load(table_run.path).state, table_run.state)


def test_a_row_of_the_log_sums_up_its_steps():
    info = {
        "generator_loss": np.float32([1e-7, 0, 0]),
        "choice": np.int32([0, 2, 1]),
        "weights": np.float32([[0.5, 0.5], [0.4, 0.6], [0.3, 0.7]]),
        "confusion": np.float32([np.eye(2), np.eye(2), 1 - np.eye(2)]),
    }
    assert row_of(Chunk(3, info, None, 9.0)) == {
        "step": 3,
        "time": 9.0,
        "generator_loss": 3.3333e-8,
        "choice": [0, 2, 1],
        "weights": [0.3, 0.7],
        "confusion": [[0.66667, 0.33333], [0.33333, 0.66667]],
    }


def test_resuming_after_a_crash_gives_the_same_bits(table, table_run, tmp_path):
    out = shutil.copytree(table_run.path, tmp_path / "moved")
    (out / "checkpoints/12").rename(out / "checkpoints/12.orbax-checkpoint-tmp")
    with (out / "metrics.jsonl").open("a") as file:
        file.write('{"step": 1')
    assert mg.load(out).state.step == 8
    assert same_bits(mg.train(table, out, **SETTINGS).state, table_run.state)
    assert log(out) == log(table_run.path)
    assert {path.name for path in out.glob("checkpoints/*")} == set(map(str, saved(table_run.path)))


def test_a_finished_run_is_left_alone(table, table_run, madgan):
    before = contents(table_run.path)
    assert "12 steps" in madgan("train", table, "--out", table_run.path, *flags())
    assert contents(table_run.path) == before


@pytest.mark.parametrize(
    ("number", "status"),
    [(signal.SIGTERM, -signal.SIGTERM), pytest.param(signal.SIGINT, 130, marks=pytest.mark.slow)],
    ids=["SIGTERM", "Ctrl-C"],
)
def test_a_signal_saves_and_the_same_command_goes_on(number, status, table, tmp_path):
    out, settings = (
        tmp_path / "run",
        {"steps": 10**6, "checkpoint_every": 10**5, "sample_every": 10**6},
    )
    command = [sys.executable, "-m", "madgan_jax", "train", table, "--out", out, *flags(**settings)]
    # A shell makes its background jobs, and so their children, deaf to Ctrl-C.
    heed = (
        "import os, signal, sys\n"
        "signal.signal(signal.SIGINT, signal.SIG_DFL); os.execv(sys.argv[1], sys.argv[1:])"
    )
    with subprocess.Popen(
        [sys.executable, "-c", heed, *command], stderr=subprocess.DEVNULL
    ) as process:
        while not Folder(out).read_log() and process.poll() is None:
            time.sleep(0.05)
        with pytest.raises(mg.MadganError, match="another process"), Folder(out).locked():
            pass
        process.send_signal(number)
    assert process.returncode == status
    last = saved(out)[-1]
    assert last == log(out)[-1]["step"]
    assert f"step {last:,} of 1,000,000" in (out / "report.html").read_text(encoding="utf-8")
    assert mg.train(table, out, steps=last + 4).state.step == last + 4


@pytest.mark.slow
def test_more_steps_stretch_the_schedule(tmp_path):
    """A linear schedule has reached zero by the old total, so nothing would move after it."""
    short = mg.train(points(), tmp_path, **SETTINGS, schedule="linear")
    longer = mg.train(points(), tmp_path, steps=24)
    assert longer.state.step == longer.config.training.steps == 24
    assert not same_bits(longer.state.generator.params, short.state.generator.params)


def test_cesgans_choices_and_drops_are_logged_and_survive_a_resume(tmp_path):
    settings = SETTINGS | {
        "method": "cesgan",
        "selection": "paper",
        "patience": 1,
        "schedule": "constant",
    }
    settings |= {"core": "wgan", "auxiliaries": "gan", "core_probability": 0, "steps": 16}
    whole = mg.train(points(), tmp_path / "whole", **settings)
    mg.train(points(), tmp_path / "parts", **settings | {"steps": 12})
    assert same_bits(mg.train(points(), tmp_path / "parts", **settings).state, whole.state)
    rows = log(tmp_path / "parts")
    assert rows == log(whole.path)
    assert rows[0]["choice"][0] == 1
    assert np.shape([row["distances"] for row in rows]) == (4, 4, 2)
    assert rows[2]["active"][-1] == [True, False]
    assert rows[3]["choice"] == [0] * 4


def test_a_users_gan_trains_alike_on_one_device_and_on_all(tmp_path, refusal):
    gan = mg.madgan(*point_nets(normalize=True), **SGD)
    one, four = (
        mg.train(points(), tmp_path / str(n), gan=gan, steps=3, devices=n) for n in (1, None)
    )
    assert_close(one.state, four.state)
    np.testing.assert_array_equal(mg.load(four.path, gan).sample(5), four.sample(5))
    assert "gan=" in refusal("sample", one.path, "--out", tmp_path / "x.npy")
    with pytest.raises(mg.MadganError, match="not of this GAN"):
        mg.load(one.path, mg.madgan(*point_nets(), **SGD))
    with pytest.raises(mg.MadganError, match="method cannot be set together with gan="):
        mg.train(points(), tmp_path / "new", gan=gan, method="gan")


def test_a_run_goes_on_with_another_number_of_devices(table, table_run, tmp_path):
    out = shutil.copytree(table_run.path, tmp_path / "run")
    shutil.rmtree(out / "checkpoints/12")
    assert_close(mg.train(table, out, devices=4).state, table_run.state, 1e-4)


def test_files_that_are_left_out_are_told_of_and_a_run_stays_out_of_its_data(
    image_run, tmp_path, refusal, capsys
):
    (tmp_path / "photos").mkdir()
    for i, image in enumerate(image_run.sample(3)):
        Image.fromarray(image).save(tmp_path / f"photos/{i}.png")
    (tmp_path / "photos/3.raw").touch()
    assert "inside the data" in refusal("train", tmp_path, "--out", tmp_path / "run")
    mg.train(tmp_path / "photos", tmp_path / "run", progress=False, **SETTINGS | {"steps": 4})
    assert "left out 1 of the data's files, such as 3.raw" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere.csv"], "nowhere.csv does not exist"),
        (
            ["ring", "--set", "batchsize=3"],
            "unknown setting 'batchsize'; did you mean 'batch_size'?",
        ),
        (["ring", "--set", "penalty=3"], "penalty is not a setting of balanced"),
        (["ring", "--set", "steps"], "'steps' is not KEY=VALUE"),
        (["ring", "--steps", "0"], "steps=0: input should be greater than 0"),
        (["ring", "--set", "generator_rate=nan"], "generator_rate=nan"),
        (["ring", "--method", "mad"], "unknown method 'mad'"),
        (["ring", "--method", "cesgan", "--set", "auxiliaries=gan,nope"], "auxiliaries=gan,nope"),
        (["ring", "--method", "cesgan", "--set", "patience=0"], "patience"),
        (["ring", "--method", "infogan", "--set", "codes=0"], "codes=0"),
        (["ring", "--preset", "madgan-svhn"], "images"),
        (["ring", "--devices", "3"], "does not divide among 3 devices"),
        (["ring", "--method", "madgan", "--set", "shared_layers=9"], "shared_layers=9"),
        (["stacked:ring"], "needs grey images"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(arguments, message, refusal, tmp_path):
    assert message in refusal("train", *arguments, "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_run_refuses_other_settings_data_and_folders(table, table_run, refusal):
    before = contents(table_run.path)
    assert "generators=2, not 3" in refusal(
        "train", table, "--out", table_run.path, "--generators", 3
    )
    assert "other data" in refusal("train", "ring", "--out", table_run.path)
    assert "already taken 12" in refusal("train", table, "--out", table_run.path, "--steps", 4)
    assert "other files" in refusal("train", "ring", "--out", table.parent)
    assert contents(table_run.path) == before


def test_a_changed_file_is_named(image_run, tmp_path, refusal):
    (photos := tmp_path / "photos").mkdir()
    for i, image in enumerate(image_run.sample(3)):
        Image.fromarray(image).save(photos / f"{i}.png")
    run = mg.train(photos, tmp_path / "run", **SETTINGS | {"steps": 4})
    shutil.copy(photos / "0.png", photos / "new.png")
    assert "new.png was added" in refusal("train", photos, "--out", run.path)


def test_intervals_follow_a_new_total_unless_they_were_chosen(table, tmp_path, madgan):
    settings = {k: v for k, v in SETTINGS.items() if k != "checkpoint_every"}
    assert mg.train(table, tmp_path, **settings).config.training.checkpoint_every == 4
    text = madgan("train", table, "--out", tmp_path, "--steps", 40_000, "--dry-run")
    training = json.loads(text)["training"]
    assert (training["checkpoint_every"], training["sample_every"]) == (4_000, 1_000)


def test_gogans_first_stage_stays_frozen_when_a_run_is_extended(tmp_path):
    settings = SETTINGS | {"method": "gogan", "discriminator_steps": 1, "steps": 4}
    short = mg.train(points(), tmp_path, **settings)
    longer = mg.train(points(), tmp_path, steps=16)
    assert same_bits(longer.state.adversaries[0].memory, short.state.adversaries[0].memory)
    assert not same_bits(longer.state.generator, short.state.generator)


def test_a_wrapped_step_trains_on_all_devices_and_adds_to_the_log(tmp_path):
    gan = mg.madgan(*point_nets(normalize=True), **SGD)

    def step(state, key, batch):
        state, info = gan.step(state, key, batch)
        return state, info | {"twice": 2 * info["generator_loss"]}

    plain = mg.train(points(), tmp_path / "plain", gan=gan, steps=3, devices=1)
    wrapped = mg.train(points(), tmp_path / "wrapped", gan=gan._replace(step=step), steps=3)
    assert_close(wrapped.state, plain.state)
    assert wrapped.log[0]["twice"] == pytest.approx(2 * plain.log[0]["generator_loss"], 1e-3)
    assert_close(*(mg.assign(run, points()).probabilities for run in (wrapped, plain)))


def test_build_gives_what_train_trains(table, table_run):
    setup = mg.build(table, **SETTINGS)
    assert setup.config == table_run.config
    state, step = setup.init(), jax.jit(setup.gan.step)
    for number in range(12):
        state, _ = step(state, setup.key(number), setup.batch(number))
    assert_close(state, table_run.state, 1e-4)
    np.testing.assert_allclose(setup.run(state).sample(4), table_run.sample(4), rtol=1e-3)


def test_many_generators_leave_short_rows_in_the_log(tmp_path):
    settings = SETTINGS | {"generators": 100, "shared_layers": -1, "steps": 4}
    (row,) = mg.train(points(), tmp_path, **settings).log
    assert len(row["confusion_diagonal"]) == 101
    assert len(json.dumps(row)) < 2_000


def test_a_batch_that_cannot_fit_gets_one_line(tmp_path):
    images, settings = np.zeros((2, 64, 64, 3), np.uint8), SETTINGS | {"batch_size": 4 * 10**8}
    with pytest.raises(mg.MadganError, match="batch_size=400000000 does not fit in memory"):
        mg.train(images, tmp_path, **settings)
