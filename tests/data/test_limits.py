"""A file runs no code, and one that claims too much is refused from its header."""

import gzip
import io
import itertools
import os
import struct
import subprocess
import sys
import tracemalloc
import zipfile

import numpy as np
import pytest
from PIL import Image

from madgan_jax import MadganError, data


def test_too_many_pixels(tmp_path):
    (tmp_path / "vast.ppm").write_bytes(b"P6 20000 20000 255 ")
    with pytest.raises(MadganError, match=r"vast\.ppm: it has more than 178,956,970 pixels"):
        data.load(tmp_path)


@pytest.mark.parametrize(("name", "member"), [("a.zip", "1.png"), ("a.npz", "images.npy")])
def test_too_large_a_member(tmp_path, name, member):
    with zipfile.ZipFile(tmp_path / name, "w") as archive:
        archive.writestr(member, b"")
        archive.getinfo(member).file_size = 2**40
    with pytest.raises(MadganError, match=rf"{member} in .* would unpack to 1,024\.0 GiB"):
        data.load(tmp_path / name)


def test_too_large_an_idx_file(tmp_path):
    header = b"\0\0\x08\x03" + struct.pack(">3I", 2**31, 28, 28)
    (tmp_path / "images-idx3-ubyte.gz").write_bytes(gzip.compress(header))
    with pytest.raises(MadganError, match="the limit is 64 GiB"):
        data.load(tmp_path)


def test_too_large_a_size():
    images = np.zeros((300_000, 1, 1), np.uint8)
    with pytest.raises(MadganError, match="the limit is 1,024 GiB"):
        data.load(images, size=2048)
    with pytest.raises(MadganError, match="between 1 and 8192"):
        data.load(images, size=10**6)


@pytest.mark.parametrize(("name", "save"), [("a.npy", np.save), ("a.npz", np.savez)])
def test_a_pickle_is_not_run(tmp_path, name, save):
    class Marker:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    save(tmp_path / name, np.array([Marker()]))
    with pytest.raises(MadganError, match="cannot read"):
        data.load(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_reading_data_loads_no_jax():
    script = (
        "import sys; from madgan_jax import data; data.load('ring'); print('jax' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


@pytest.mark.slow
def test_ten_times_the_images_take_no_more_work_each_and_little_more_memory(tmp_path, monkeypatch):
    content, opened, open_image = io.BytesIO(), itertools.count(), Image.open
    Image.new("RGB", (64, 64), "teal").save(content, "JPEG")
    monkeypatch.setattr(Image, "open", lambda *a, **k: (next(opened), open_image(*a, **k))[1])
    monkeypatch.setattr(os, "cpu_count", lambda: 2)

    def load(count):
        (folder := tmp_path / str(count)).mkdir()
        for i in range(count):
            (folder / f"{i}.jpg").write_bytes(content.getvalue())
        before = next(opened)
        tracemalloc.start()
        try:
            examples = data.load(folder).examples
            return next(opened) - before, tracemalloc.get_traced_memory()[1], examples.nbytes
        finally:
            tracemalloc.stop()

    few, many = load(1_000), load(10_000)
    assert many[0] <= 10 * few[0]
    assert many[1] - few[1] < (many[2] - few[2]) / 20
