"""Two `jax.distributed` processes, on this machine's loopback interface."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import madgan_jax as mg
from madgan_jax.runs.folder import Folder
from tests.runs.small import SETTINGS, flags, log, saved
from tests.toys import assert_close

# The command, noting how many examples of each batch its host reads and whether it writes.
SPY = """
import json, sys
from madgan_jax import cli
from madgan_jax.runs import folder
import jax

seen = {"shares": [], "writes": False}
make, append = jax.make_array_from_callback, folder.Folder.append_log

def make_noting(shape, sharding, read):
    def noting(index):
        part = read(index)
        if part.ndim > 3 and (share := [index[2].start, part.shape[2]]) not in seen["shares"]:
            seen["shares"].append(share)
        return part
    return make(shape, sharding, noting)

def append_noting(self, row):
    seen["writes"] = True
    append(self, row)

jax.make_array_from_callback, folder.Folder.append_log = make_noting, append_noting
status = cli.main(sys.argv[1:])
print(json.dumps(seen))
sys.exit(status)
"""

# SGD, since Adam would hide a gradient of the wrong scale. The schedule lets the length change.
CHANGES = {"devices": 2, "optimizer": "sgd", "generator_rate": 0.01, "schedule": "constant"}


@pytest.fixture
def launch(table):
    # JAX's collectives listen at the address of the machine's own name, and cannot be told another.
    entries = map(str.split, Path("/etc/hosts").read_text().splitlines())
    named = [entry for entry in entries if socket.gethostname() in entry[1:]]
    if not named or not all(entry[0].startswith("127.") for entry in named):
        pytest.skip("this machine's name is not on the loopback interface")

    def start(out, second=(), first="", **changes):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        shared = {k: v for k, v in os.environ.items() if "_proxy" not in k.lower()} | {
            "JAX_PLATFORMS": "cpu",
            "JAX_NUM_CPU_DEVICES": "1",
            "MADGAN_HOSTS": "2",
            "MADGAN_COORDINATOR": address,
        }
        command = [sys.executable, "-c", first + SPY, "train", table, "--out", out]
        pair = []
        for host, own in enumerate([(), second]):
            process = subprocess.Popen(
                [*command, *flags(**CHANGES | changes), *own],
                env=shared | {"MADGAN_HOST": str(host)},
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
            started.enter_context(process)
            started.callback(process.kill)
            pair.append(process)
        return pair

    with contextlib.ExitStack() as started:
        yield start


def wait_for_a_checkpoint(pair, out, after):
    while max(saved(out), default=0) <= after:
        for process in pair:
            assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)


def outputs(pair):
    return [process.communicate(timeout=240) for process in pair]


@pytest.mark.slow
def test_two_hosts_are_killed_resume_and_agree_with_one(launch, table, tmp_path):
    out = tmp_path / "two"
    pair = launch(out, steps=10**6, sample_every=10**6)
    wait_for_a_checkpoint(pair, out, 0)
    for process in pair:
        process.kill()
    outputs(pair)

    # A signal to the host that does not write stops both, and the other saves.
    killed_at = saved(out)[-1]
    pair = launch(out, steps=10**6, sample_every=10**6)
    wait_for_a_checkpoint(pair, out, killed_at)
    pair[1].terminate()
    outputs(pair)
    assert [process.returncode for process in pair] == [-signal.SIGTERM] * 2
    assert saved(out)[-1] == log(out)[-1]["step"]

    steps = log(out)[-1]["step"] + 8
    pair = launch(out, steps=steps)
    printed = outputs(pair)
    assert [process.returncode for process in pair] == [0, 0], printed
    assert [json.loads(stdout.splitlines()[-1]) for stdout, _ in printed] == [
        {"shares": [[0, 4]], "writes": True},
        {"shares": [[4, 4]], "writes": False},
    ]

    alone = mg.train(table, tmp_path / "one", **SETTINGS | CHANGES | {"steps": steps, "devices": 1})
    assert_close(mg.load(out).state, alone.state)
    assert [row["step"] for row in log(out)] == list(range(4, steps + 1, 4))
    losses = [[row["generator_loss"] for row in log(path)] for path in (out, alone.path)]
    np.testing.assert_allclose(*losses, rtol=1e-3)


@pytest.mark.slow
def test_hosts_fail_together(launch, tmp_path):
    pair = launch(tmp_path / "run", second=["--seed", "1"])
    assert all("the hosts differ" in stderr for _, stderr in outputs(pair))

    with Folder(tmp_path / "run").locked():
        pair = launch(tmp_path / "run")
        (_, first), (_, second) = outputs(pair)
    assert "another process is training" in first
    assert "host 0 has failed" in second
    assert [process.returncode for process in pair] == [1, 1]


@pytest.mark.slow
def test_sigterm_ends_hosts_that_have_not_begun_to_train(launch, tmp_path):
    waiting = (
        "import time; from madgan_jax.runs.training import trainer\n"
        "trainer.prepare = lambda *_: print('joined', flush=True) or time.sleep(600)"
    )
    pair = launch(tmp_path / "run", first=waiting)
    for process in pair:
        while "joined" not in (line := process.stdout.readline()):
            assert line, process.stderr.read()
    for process in pair:
        process.terminate()
    outputs(pair)
    assert -signal.SIGTERM in [process.returncode for process in pair]


def test_a_host_that_is_not_told_its_coordinator(monkeypatch, refusal, tmp_path):
    monkeypatch.setenv("MADGAN_HOSTS", "2")
    monkeypatch.delenv("MADGAN_COORDINATOR", raising=False)
    assert "needs MADGAN_COORDINATOR" in refusal("train", "ring", "--out", tmp_path)
