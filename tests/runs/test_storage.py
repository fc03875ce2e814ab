"""Runs under odd names, in a bucket, and on disks that cannot lock or rename."""

import errno
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from etils.epath import backend, gpath
from fsspec.implementations.memory import MemoryFileSystem

import madgan_jax as mg
from madgan_jax.runs.folder import Folder
from tests.runs.small import SETTINGS, flags, log, same_bits

fcntl = pytest.importorskip("fcntl", reason="needs POSIX")


class Bucket(MemoryFileSystem):
    """An object store: whole objects, and no folders, renaming or appending."""

    cachable = False

    def __init__(self):
        super().__init__()
        self.store, self.pseudo_dirs = {}, [""]

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(str(path).removeprefix("gs://"))

    def _open(self, path, mode="rb", **options):
        assert mode in ("rb", "wb")
        if not self._strip_protocol(path).startswith("/bucket/"):
            raise RuntimeError("403: no such bucket")
        return super()._open(path, mode, **options)

    mkdir = makedirs = mv = cp_file = None


@pytest.fixture
def bucket(monkeypatch, tmp_path):
    store = Bucket()
    monkeypatch.setattr(type(backend.fsspec_backend), "fs", lambda self, path: store)
    monkeypatch.setattr(gpath, "_is_tf_installed", lambda: False)
    monkeypatch.chdir(tmp_path)
    return store


def test_a_run_in_a_bucket_is_the_same_run(bucket, table, table_run, madgan, tmp_path):
    out = "gs://bucket/runs/a"
    assert f"see {out}/report.html" in madgan("train", table, "--out", out, *flags())
    assert os.listdir() == []
    Folder(out).remove("checkpoints/12")
    resumed = mg.train(table, Path(out), **SETTINGS)
    assert str(resumed.path) == out
    assert same_bits(mg.load(out).state, table_run.state)
    assert log(out) == log(table_run.path)
    assert set(Folder(out).names()) == set(os.listdir(table_run.path)) - {".lock"}
    madgan("sample", out, "--step", 12, "--out", "x.npy")
    np.testing.assert_array_equal(np.load("x.npy"), table_run.sample(64))
    assert mg.compare([out, table_run.path], "both.html").exists()


def test_what_cannot_work_is_refused_before_the_first_step(bucket, table, table_run, refusal):
    train = ["train", table, *flags(), "--out"]
    assert "cannot use gs://other/run: 403" in refusal(*train, "gs://other/run")
    assert "use a folder, gs:// or s3://" in refusal(*train, "ftp://bucket/run")
    assert "are wildcards" in refusal(*train, "gs://bucket/run[1]")
    assert "only a run can" in refusal("sample", table_run.path, "--out", "gs://bucket/x.npy")
    assert (os.listdir(), bucket.store) == ([], {})


def test_brackets_and_a_mount_that_renames_no_folder(table, table_run, tmp_path, monkeypatch):
    out = tmp_path / "[a-z]*" / "run[1]"
    for name in ("rename", "replace"):

        def files_only(source, target, move=getattr(os, name)):  # noqa: B008
            assert not (Path(source).is_dir() and Path(source).is_relative_to(out))
            move(source, target)

        monkeypatch.setattr(os, name, files_only)
    mg.train(table, out, **SETTINGS)
    assert same_bits(mg.load(out).state, table_run.state)
    assert "samples at step 12" in (out / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_without_flock_the_newest_trainer_takes_over(code, tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", unsupported)
    (tmp_path / ".lock").write_text("1\nanother-node\n")
    first, second = Folder(tmp_path), Folder(tmp_path)
    with first.locked():
        first.check_lock()
        with second.locked(), pytest.raises(mg.MadganError, match="has taken over"):
            first.check_lock()
        second.check_lock()


@pytest.mark.slow
def test_gcsfs_against_an_emulator(table, table_run, tmp_path):
    emulator = pytest.importorskip("gcp_storage_emulator.server")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    # With these, gcsfs looks for no credentials and talks to nothing but the emulator.
    environment = {k: v for k, v in os.environ.items() if "_proxy" not in k.lower()} | {
        "STORAGE_EMULATOR_HOST": f"http://127.0.0.1:{port}",
        "FSSPEC_GCS": '{"token": "anon"}',
        "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
        "EPATH_USE_TF": "false",
    }

    def madgan(*arguments):
        command = [sys.executable, "-m", "madgan_jax", *map(str, arguments)]
        done = subprocess.run(
            command, env=environment, cwd=tmp_path, capture_output=True, text=True
        )
        return done.returncode, done.stderr

    out = "gs://bucket/runs/a"
    with emulator.create_server("127.0.0.1", port, in_memory=True, default_bucket="bucket"):
        for steps in (12, 28):
            status, printed = madgan("train", table, "--out", out, *flags(steps=steps))
            assert status == 0, printed
        assert madgan("sample", out, "--step", 12, "--out", "x.npy") == (0, "")
        assert "has no step 16" in madgan("sample", out, "--step", 16, "--out", "x.npy")[1]
        status, printed = madgan("train", table, "--out", "gs://other/a", *flags())
        assert (status, printed.count("\n")) == (1, 1), printed
    np.testing.assert_allclose(np.load(tmp_path / "x.npy"), table_run.sample(64), rtol=1e-4)
