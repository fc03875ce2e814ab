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

from madgan_jax.data import images, limits
from madgan_jax.data.store import Decoded
from madgan_jax.errors import MadganError

SUFFIXES = {end for end, kind in Image.registered_extensions().items() if kind in images.FORMATS}
_LITTER = {
    *("__macosx", "icon\r"),
    *("thumbs.db", "ehthumbs.db", "desktop.ini", "$recycle.bin", "system volume information"),
    "@eadir",  # the thumbnails of a Synology drive
}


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
    def at(cls, path: Path, files: list[str]) -> "Album":
        """The album of a zip, of one image, or of a folder that holds `files`."""
        if path.suffix.lower() == ".zip" and not path.is_dir():
            archive = zipfile.ZipFile(io.BufferedReader(io.FileIO(path)))
            members = _members(path, archive)
            return cls._of(path, list(members), lambda name: archive.open(members[name]))
        folder = path if path.is_dir() else path.parent
        start = len(os.path.join(folder, ""))
        names = [file[start:].replace(os.sep, "/") for file in files]
        return cls._of(folder, names, lambda name: open(os.path.join(folder, name), "rb"))

    @classmethod
    def _of(cls, origin: Path, names: list[str], open_file: Callable[[str], IO[bytes]]) -> "Album":
        pictures = sorted(filter(is_image, names))
        if not pictures:
            raise MadganError(f"{origin} holds no images")
        return cls(origin, tuple(pictures), tuple(sorted({*names} - {*pictures})), open_file)

    def open(self, name: str) -> AbstractContextManager[Image.Image]:
        return images.opened(os.path.join(self.origin, name), lambda: self.open_file(name))

    def shapes(self, names: Iterable[str]) -> Iterator[images.Shape]:
        for name in names:
            with self.open(name) as image:
                shape = images.shape_of(image)
            yield shape

    def pixels(self, name: str, shape: images.Shape) -> np.ndarray:
        with self.open(name) as image:
            return images.to_pixels(image, shape)


def is_image(name: str) -> bool:
    return os.path.splitext(name)[1].lower() in SUFFIXES


def walk(folder: Path) -> list[str]:
    """Every file below `folder` that a person put there. Strings cost a fraction of paths."""

    def fail(error: OSError) -> None:
        raise error

    files = []
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        above = {p.resolve() for p in (Path(parent), *Path(parent).parents)}  # A link may loop.
        folders[:] = [
            f for f in folders if not _is_litter(f) and Path(parent, f).resolve() not in above
        ]
        files += [os.path.join(parent, name) for name in names if not _is_litter(name)]
    return sorted(files)


def read_album(album: Album, size: int | None) -> Decoded:
    """Decode every image. The name of the folder that each lies in is its class."""
    names = album.names
    shape = images.common_shape(album.shapes(names), size)
    labels = np.array([f"/{name}".split("/")[-2] for name in names])
    return Decoded(
        images.in_parallel(lambda i: album.pixels(names[i], shape), len(names)),
        labels=labels if len(set(labels)) > 1 else None,
        names=np.array(names),
        skipped=album.skipped,
    )


def _members(path: Path, archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    """The files of a zip by name, without the litter. Nothing is unpacked to disk."""
    members: dict[str, zipfile.ZipInfo] = {}
    for entry in archive.infolist():
        name = entry.filename.replace("\\", "/")  # Some of Windows's own zips have backslashes.
        if name.endswith("/") or any(map(_is_litter, PurePosixPath(name).parts)):
            continue
        if members.setdefault(name, entry) is not entry:
            raise MadganError(f"{path} holds two files named {name}")
        if entry.flag_bits & 1:
            raise MadganError(f"{path} needs a password; unpack it first")
        if is_image(name):
            limits.check(f"{name} in {path}", entry.file_size, limits.ZIPPED_IMAGE)
    return members


def _is_litter(name: str) -> bool:
    return (name.startswith(".") and name != "..") or name.lower() in _LITTER
