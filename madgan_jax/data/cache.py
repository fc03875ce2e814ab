"""The disk cache: folders that are made once, checked at each use, and dropped when stale."""

import contextlib
import errno
import hashlib
import os
import shutil
import socket
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from madgan_jax.errors import MadganError
from madgan_jax.files import PARTIAL, cache_folder

_UNUSED_SECONDS = 30 * 24 * 3600
# A file is checked by its size, its time, and so many evenly spread pieces: all of it, if small.
_PIECES, _PIECE_BYTES = 256, 2**16
_SEAL, _USER = ".seal", ".used-by-"


def entry(name: str, identity: object, write: Callable[[Path], object], stamp: str = "") -> Path:
    """A folder that `write` has filled, now or earlier.

    Args:
        name: The part of the cache.
        identity: What is made and how.
        write: Fills an empty folder with files.
        stamp: The state of what it is made from. A new one supersedes the others of its identity.
    """
    folder, key = cache_folder(name), _digest(identity)
    path, user = folder / f"{key}-{_digest(stamp)}", _USER + _digest(socket.gethostname())
    with _alone(folder / f"{key}.lock"):
        if not _is_intact(path):
            _sweep(folder, key, user)
            _make(path, write)
        with contextlib.suppress(OSError):
            (path / user).touch()
            os.utime(path)
    return path


def cached_bytes(name: str, identity: object, make: Callable[[], bytes]) -> bytes:
    """What `make` returns, now or earlier."""
    path = entry(name, identity, lambda folder: (folder / "value").write_bytes(make()))
    return (path / "value").read_bytes()


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:24]


@contextlib.contextmanager
def _alone(lock: Path) -> Iterator[None]:
    """Let one process work while the others wait. Without locks they only repeat its work."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(ImportError, OSError):
            import fcntl

            fcntl.flock(stack.enter_context(lock.open("w")), fcntl.LOCK_EX)
        yield


def _make(path: Path, write: Callable[[Path], object]) -> None:
    try:
        with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=path.parent) as scratch:
            (partial := Path(scratch, path.name)).mkdir()
            write(partial)
            for file in partial.iterdir():
                with file.open("r+b") as written:  # or a crash could leave holes in it
                    os.fsync(written.fileno())
            (partial / _SEAL).write_bytes(_seal(partial))
            if path.exists() and not _is_intact(path):
                path.rename(Path(scratch, "damaged"))
            try:
                partial.rename(path)
            except OSError:
                if not _is_intact(path):  # Otherwise another process was quicker.
                    raise
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise MadganError(
            f"no room in the cache {path.parent}; free some, or set MADGAN_CACHE to a folder on "
            "another disk"
        ) from error


def _seal(path: Path) -> bytes:
    found = []
    for file in sorted(path.glob("[!.]*")):
        stat, checksum = file.stat(), 0
        with file.open("rb") as content:
            for start in range(0, stat.st_size, max(_PIECE_BYTES, stat.st_size // _PIECES)):
                content.seek(start)
                checksum = zlib.crc32(content.read(_PIECE_BYTES), checksum)
        found.append((file.name, stat.st_size, stat.st_mtime_ns, checksum))
    return ascii(found).encode()


def _is_intact(path: Path) -> bool:
    try:
        return (path / _SEAL).read_bytes() == _seal(path)
    except OSError:
        return False


def _sweep(folder: Path, key: str, user: str) -> None:
    """Drop what has long lain unused, and what this host alone made of earlier states of `key`.

    Another host may have its own copy at the same path, and on a shared disk it would lose a
    mapped file that this one deletes.
    """
    for path in folder.iterdir():
        with contextlib.suppress(OSError):
            users = path.glob(f"{_USER}*") if path.name.startswith(f"{key}-") else ()
            superseded = [file.name for file in users] == [user]
            if superseded or time.time() - path.stat().st_mtime > _UNUSED_SECONDS:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
