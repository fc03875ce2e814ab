"""The command as a process: closed streams, and Ctrl-C."""

import os
import signal
import subprocess
import sys

import pytest

from tests.runs.small import flags, saved

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")

MADGAN = [sys.executable, "-m", "madgan_jax"]


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["2>&1 | true", "2>&-", ">&- 2>&- <&-"])
def test_training_outlives_its_streams(ending, tmp_path):
    command = [*MADGAN, "train", "ring", "--out", tmp_path / "run", *flags()]
    subprocess.run(["bash", "-c", f'set -o pipefail; "$@" {ending}', "-", *command], check=True)
    assert saved(tmp_path / "run")[-1] == 12


def test_a_reader_that_leaves_does_not_stop_the_work(tmp_path):
    command = [*MADGAN, "inspect", "ring", "--out", tmp_path / "x.npz"]
    subprocess.run(["bash", "-c", 'set -o pipefail; "$@" 2>&- | true', "-", *command], check=True)
    assert (tmp_path / "x.npz").exists()


def test_ctrl_c_ends_a_call_that_does_not_return_to_python():
    script = """
import hashlib, signal, sys
from madgan_jax import cli
from madgan_jax.cli import commands

def compile_for_hours(**_):
    print(flush=True)
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1, 4096)

signal.signal(signal.SIGINT, signal.default_int_handler)
commands.inspect = compile_for_hours
sys.exit(cli.main())
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script, "inspect", "ring"], **pipes) as process:
        try:
            process.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.2)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=120) == ("", "madgan: interrupted\n")
        finally:
            process.kill()
    assert process.returncode == 130
