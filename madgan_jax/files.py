"""Where caches live, and how a file is written whole or not at all."""

import atexit
import contextlib
import functools
import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import platformdirs

PARTIAL = ".partial-"
"""The prefix of what is still being written."""


def cache_folder(name: str) -> Path:
    """A writable folder under `$MADGAN_CACHE`, or else the user's cache. It is safe to delete.

    Where that cannot be written to, it is a temporary one that lasts as long as the process.
    """
    root = os.environ.get("MADGAN_CACHE") or platformdirs.user_cache_dir("madgan-jax")
    try:
        return _writable(Path(os.path.expanduser(root), name))
    except OSError:
        return _writable(_stand_in(root) / name)


def _writable(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
    return folder.resolve()


@functools.cache
def _stand_in(root: str) -> Path:
    logging.getLogger(__name__).warning(
        "cannot write to the cache %s, so nothing is kept for next time; set MADGAN_CACHE", root
    )
    folder = tempfile.mkdtemp(prefix="madgan-jax-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


@contextlib.contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a path to write a file or folder to; it takes the place of `path` if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=path.parent) as scratch:
        partial = Path(scratch) / path.name
        yield partial
        partial.replace(path)
