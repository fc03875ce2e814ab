"""Runs that are killed, run out of disk, diverge or collapse."""

import contextlib
import json
import multiprocessing
import random
import shutil
import signal
import time

import flax.linen as nn
import pytest

import madgan_jax as mg
from madgan_jax.runs import checkpoints
from madgan_jax.runs.folder import Folder
from tests.runs.small import SETTINGS, contents, flags, log, on_a_slow_disk, same_bits, saved
from tests.toys import SGD, point_nets, points

resource = pytest.importorskip("resource", reason="needs POSIX")


@pytest.mark.slow
def test_kill_9_at_random_moments(table, tmp_path, request):
    """A third of the kills come during start-up, a third among the steps, a third in a save."""
    settings = flags(method="balanced", steps=400, checkpoint_every=20, sample_every=200)
    # Each attempt is forked from a process that has done the imports, and nothing else.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["madgan_jax.runs.training.trainer", "orbax.checkpoint", "matplotlib.figure"]
    )

    def start(out):
        arguments = ["train", str(table), "--out", str(out), *settings]
        process = context.Process(target=on_a_slow_disk, args=(arguments,), daemon=True)
        process.start()
        return process

    def finish(out):
        start(out).join()
        assert not [*unfinished(out), *out.rglob(".partial-*")]
        return (
            mg.load(out).state,
            log(out),
            [(out / name).read_bytes() for name in Folder(out).pictures().values()],
        )

    def unfinished(out):
        with contextlib.suppress(FileNotFoundError):
            return {
                (p, p.stat().st_mtime_ns)
                for p in out.glob("checkpoints/*")
                if not (p / "_CHECKPOINT_METADATA").exists()
            }

    def check(out):
        state, *records = finish(out)
        assert same_bits(state, expected[0])
        assert records == list(expected[1:])

    expected = finish(tmp_path / "whole")
    assert [row["step"] for row in expected[1]] == list(range(4, 401, 4))
    chance, kills, in_saves, runs = random.Random(0), 0, 0, 0
    while kills < request.config.getoption("kills"):
        out = tmp_path / f"killed-{runs}"
        stale, began = unfinished(out), time.time()
        process = start(out)
        moment, longest_delay = [
            (lambda: True, 1.5),
            (lambda: any(row["time"] > began for row in Folder(out).read_log()), 0.3),  # noqa: B023
            (lambda: unfinished(out) not in (None, set(), stale), 0.01),  # noqa: B023
        ][kills % 3]
        while process.is_alive() and not moment():
            time.sleep(0.002)
        process.join(chance.uniform(0, longest_delay))
        process.kill()
        process.join()
        if process.exitcode == -signal.SIGKILL:
            kills += 1
            in_saves += unfinished(out) not in (set(), stale)
        else:
            check(out)
            runs += 1
    check(out)
    print(f"{kills} kills, {in_saves} in the middle of a save, over {runs + 1} runs")
    assert in_saves


@pytest.mark.parametrize(
    ("owner", "name"),
    [(checkpoints, "save"), (Folder, "write"), (Folder, "append_log")],
    ids=["checkpoint", "picture", "log"],
)
# TensorStore's other writes report back to Orbax after the first has failed.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_full_disk_leaves_the_last_checkpoint_whole(
    owner, name, table, table_run, tmp_path, monkeypatch
):
    out = shutil.copytree(table_run.path, tmp_path / "run")
    shutil.rmtree(out / "checkpoints/12")
    before, write = contents(out / "checkpoints/8"), getattr(owner, name)

    def cramped(*arguments, **options):
        """The system itself fails the write, part of the way through."""
        if name == "write" and not arguments[1].endswith(".png"):
            return write(*arguments)
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        room = (out / "metrics.jsonl").stat().st_size + 20
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            return write(*arguments, **options)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    with monkeypatch.context() as patch:
        patch.setattr(owner, name, cramped)
        with pytest.raises(mg.MadganError, match=r"cannot write to \S+: .*; the same"):
            mg.train(table, out, **SETTINGS)
    assert saved(out)[-1] == 8
    assert contents(out / "checkpoints/8") == before
    assert same_bits(mg.train(table, out, **SETTINGS).state, table_run.state)
    assert log(out) == log(table_run.path)


def test_divergence_stops_the_run_and_keeps_the_good_checkpoint(table, table_run, tmp_path):
    out = shutil.copytree(table_run.path, tmp_path / "run")
    config = json.loads((out / "config.json").read_bytes())
    config["model"]["generator_rate"] = 1e38
    (out / "config.json").write_text(json.dumps(config))
    before = contents(out / "checkpoints")
    with pytest.raises(mg.MadganError, match=r"diverged: .* by step 16"):
        mg.train(table, out, steps=10**6, progress=False)
    assert contents(out / "checkpoints") == before
    assert log(out) == log(table_run.path)


def test_a_collapsed_run_says_so_but_not_while_it_is_young(tmp_path, capsys):
    deaf = nn.Sequential([lambda z: 0 * z, nn.Dense(2)])
    gan = mg.gan(deaf, point_nets()[1], **SGD)
    settings = {"steps": 1000, "log_every": 500, "sample_every": 500, "devices": 1}
    mg.train(points(64), tmp_path, gan=gan, progress=False, **settings)
    assert [row.get("collapsed") for row in log(tmp_path)] == [None, True]
    (line,) = capsys.readouterr().err.splitlines()
    assert "collapsed by step 1000, to 0.0%" in line
