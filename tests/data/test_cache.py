"""The cache serves what was decoded, or decodes again. It never stops a command."""

import errno
import fcntl
import os
import socket

import numpy as np
import pytest
from PIL import Image

from madgan_jax import MadganError, data
from madgan_jax.data.cache import cached_bytes
from tests.data.test_images import PIXELS, save


@pytest.fixture
def cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("MADGAN_CACHE", str(folder := tmp_path_factory.mktemp("own")))
    return folder


def entries(cache):
    return {path.parent for path in cache.rglob("examples.bin")}


def zero(path):
    """As a failing disk would, so that its time does not tell."""
    stat = path.stat()
    path.write_bytes(bytes(stat.st_size))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))


def test_a_full_cache_is_named_and_keeps_nothing_half_written(tmp_path, monkeypatch):
    def fill(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    for name in ("a/1.png", "b/1.png"):
        save(tmp_path, name, PIXELS[0])
    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", fill)
        with pytest.raises(MadganError, match="MADGAN_CACHE"):
            data.load(tmp_path)
    assert data.load(tmp_path).labels.tolist() == ["a", "b"]


def test_decoding_happens_once_and_again_after_a_change(tmp_path, monkeypatch):
    path = save(tmp_path, "1.bmp", PIXELS[0])
    first, stat = data.load(tmp_path), path.stat()
    with monkeypatch.context() as patch:
        patch.delattr(Image, "open")
        again = data.load(tmp_path)
    assert again.fingerprint == first.fingerprint
    assert not again.examples.flags.owndata

    save(tmp_path, "1.bmp", PIXELS[1])
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    np.testing.assert_array_equal(data.load(tmp_path).examples, PIXELS[1:2])


@pytest.mark.parametrize("damage", [os.remove, lambda path: os.truncate(path, 3), zero])
@pytest.mark.parametrize("names", ["examples.bin", "beside.npz", "about.json", ".seal", "*"])
def test_a_damaged_entry_is_made_again(tmp_path, cache, damage, names):
    for label, pixels in zip("abc", PIXELS, strict=True):
        save(tmp_path, f"{label}/1.png", pixels)
    data.load(tmp_path)
    cached_bytes("other", 1, lambda: b"value")
    for path in list(cache.glob(f"*/*/{names}")):
        damage(path)
    np.testing.assert_array_equal(data.load(tmp_path).examples, PIXELS)
    assert data.load(tmp_path).labels.tolist() == ["a", "b", "c"]
    assert cached_bytes("other", 1, lambda: b"value") == b"value"


def test_an_unusable_cache_is_named_and_done_without(tmp_path, cache, caplog):
    (cache / "data").write_text("a file where a folder should be")
    np.testing.assert_array_equal(
        data.load(save(tmp_path, "1.png", PIXELS[0])).examples, PIXELS[:1]
    )
    assert "set MADGAN_CACHE" in caplog.text


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_without_locks_two_may_make_the_same_entry(cache, monkeypatch, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", flock)
    assert cached_bytes("a", 1, lambda: cached_bytes("a", 1, lambda: b"first") + b"!") == b"first"


def test_a_host_drops_its_own_stale_entries_and_those_that_nobody_uses(
    tmp_path, cache, monkeypatch
):
    def load_a_fresh_copy(host):
        monkeypatch.setattr(socket, "gethostname", lambda: host)
        before = entries(cache)
        data.load(save(tmp_path, "1.png", PIXELS[0]))
        (new,) = entries(cache) - before
        return new

    first, second = load_a_fresh_copy("one"), load_a_fresh_copy("two")
    assert entries(cache) == {first, second}
    third = load_a_fresh_copy("two")
    assert entries(cache) == {first, third}
    os.utime(first, (0, 0))
    fourth = load_a_fresh_copy("two")
    assert entries(cache) == {fourth}
