"""Image files: in a folder, in a zip, or one alone."""

import dataclasses
import io
import os
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
from PIL import Image

from madgan_jax.data import images
from madgan_jax.data.store import Decoded
from madgan_jax.errors import MadganError

SUFFIXES = {end for end, kind in Image.registered_extensions().items() if kind in images.FORMATS}
_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "$recycle.bin", "icon\r"}


@dataclasses.dataclass(frozen=True)
class Album:
    """The image files of a folder or a zip.

    Attributes:
        origin: The folder or zip.
        names: The sorted paths of its images, from there.
        skipped: The same for its other files.
        open_file: Opens one by that name.
    """

    origin: Path
    names: tuple[str, ...]
    skipped: tuple[str, ...]
    open_file: Callable[[str], IO[bytes]]

    @classmethod
    def at(cls, path: Path, files: list[Path]) -> "Album":
        """The album of a zip, of one image, or of a folder that holds `files`."""
        if path.suffix.lower() == ".zip" and not path.is_dir():
            archive = zipfile.ZipFile(io.BufferedReader(io.FileIO(path)))
            members = (entry.filename for entry in archive.infolist() if not entry.is_dir())
            names = [m for m in members if not any(map(_is_litter, PurePosixPath(m).parts))]
            return cls._of(path, names, archive.open)
        folder = path if path.is_dir() else path.parent
        names = [file.relative_to(folder).as_posix() for file in files]
        return cls._of(folder, names, lambda name: (folder / name).open("rb"))

    @classmethod
    def _of(cls, origin: Path, names: list[str], open_file: Callable[[str], IO[bytes]]) -> "Album":
        pictures = sorted(name for name in names if os.path.splitext(name)[1].lower() in SUFFIXES)
        if not pictures:
            raise MadganError(f"{origin} holds no images")
        return cls(origin, tuple(pictures), tuple(sorted({*names} - {*pictures})), open_file)

    def open(self, name: str) -> AbstractContextManager[Image.Image]:
        return images.opened(self.origin / name, lambda: self.open_file(name))

    def shapes(self, names: Iterable[str]) -> Iterator[images.Shape]:
        for name in names:
            with self.open(name) as image:
                shape = images.shape_of(image)
            yield shape

    def pixels(self, name: str, shape: images.Shape) -> np.ndarray:
        with self.open(name) as image:
            return images.to_pixels(image, shape)


def list_files(folder: Path) -> list[Path]:
    """Every file below `folder` that a person put there."""

    def fail(error: OSError) -> None:
        raise error

    files = []
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        above = {p.resolve() for p in (Path(parent), *Path(parent).parents)}  # A link may loop.
        folders[:] = [
            f for f in folders if not _is_litter(f) and Path(parent, f).resolve() not in above
        ]
        files += [Path(parent, name) for name in names if not _is_litter(name)]
    return sorted(files)


def read_album(album: Album, size: int | None) -> Decoded:
    """Decode every image. The folders that they lie in are their classes."""
    names = album.names
    shape = images.common_shape(album.shapes(names), size)
    classes, labels = np.unique([name.rpartition("/")[0] for name in names], return_inverse=True)
    return Decoded(
        images.in_parallel(lambda i: album.pixels(names[i], shape), len(names)),
        labels=labels if len(classes) > 1 else None,
        skipped=album.skipped,
    )


def _is_litter(name: str) -> bool:
    return (name.startswith(".") and name != "..") or name.lower() in _LITTER
