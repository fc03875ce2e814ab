"""Where caches live, and how a file is written whole or not at all."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import platformdirs

PARTIAL = ".partial-"
"""The prefix of what is still being written."""


def cache_folder(name: str) -> Path:
    """A folder under `$MADGAN_CACHE`, or else under the user's cache. It is safe to delete."""
    folder = (
        Path(os.environ.get("MADGAN_CACHE") or platformdirs.user_cache_dir("madgan-jax")) / name
    )
    folder.mkdir(parents=True, exist_ok=True)
    return folder.resolve()


@contextlib.contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a path to write a file or folder to; it takes the place of `path` if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=path.parent) as scratch:
        partial = Path(scratch) / path.name
        yield partial
        partial.replace(path)
