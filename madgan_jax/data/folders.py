"""Image files: in a folder, in a zip, or one alone."""

import collections
import contextlib
import dataclasses
import io
import json
import os
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
from PIL import Image

from madgan_jax.data import images, limits, ranges
from madgan_jax.data.arrays import as_classes, idx_labels
from madgan_jax.data.dataset import NoTestSplitError, Range, Request
from madgan_jax.data.store import Decoded
from madgan_jax.errors import MadganError, first_line

SUFFIXES = {end for end, kind in Image.registered_extensions().items() if kind in images.FORMATS}
_LITTER = {
    *("__macosx", "icon\r"),
    *("thumbs.db", "ehthumbs.db", "desktop.ini", "$recycle.bin", "system volume information"),
    "@eadir",  # the thumbnails of a Synology drive
}
# zipfile raises RuntimeError for a password or a compression method that it lacks.
_UNREADABLE = (
    OSError,
    ValueError,
    EOFError,
    KeyError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
)
_ENCRYPTED, _UTF8 = 0x1, 0x800  # a zip's flags

HELD_OUT = ("test", "val", "valid", "validation")
"""The names of held-out folders, in the order of preference."""

Part = dict[str, str]
"""Some of an album's names, each with what is left of it without the folder of its split."""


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

    def open(self, name: str) -> contextlib.AbstractContextManager[Image.Image]:
        return images.opened(os.path.join(self.origin, name), lambda: self.open_file(name))

    def shapes(self, names: Iterable[str]) -> Iterator[images.Shape]:
        for name in names:
            with self.open(name) as image:
                shape = images.shape_of(image)
            yield shape

    def levels(self, names: Iterable[str], expected: Range | None) -> ranges.Levels:
        return ranges.Levels(lambda: map(self.open, names), expected)


def open_album(path: str | os.PathLike[str], files: list[str] | None = None) -> Album:
    """The album of a folder, a zip or one image. `files` spares a second walk of a folder."""
    given, path = path, existing(path)
    with reading(given):
        if is_zip(path):
            archive = zipfile.ZipFile(io.BufferedReader(io.FileIO(path)))
            entries = members(path, archive)
            origin, names = path, list(entries)
        else:
            origin = path if path.is_dir() else path.parent
            names = relative(files_of(path) if files is None else files, origin)
    if not (pictures := sorted(filter(is_image, names))):
        raise MadganError(f"{path} holds no images")
    return Album(
        origin,
        tuple(pictures),
        tuple(sorted({*names} - {*pictures})),
        (lambda name: archive.open(entries[name]))
        if is_zip(path)
        else lambda name: open(os.path.join(origin, name), "rb"),
    )


@contextlib.contextmanager
def reading(given: object) -> Iterator[None]:
    """Lay whatever goes wrong in the block to `given`, in one line."""
    try:
        yield
    except MadganError:
        raise
    except _UNREADABLE as error:
        raise MadganError(f"cannot read {given}: {first_line(error)}") from error


def existing(given: str | os.PathLike[str]) -> Path:
    """The absolute form of a path as a user types it."""
    path = absolute(given)
    if not path.exists():
        raise MadganError(f"{given} does not exist")
    return path


def absolute(given: str | os.PathLike[str]) -> Path:
    path = Path(os.path.expanduser(given)).absolute()
    # After a link, `..` is the parent of its target.
    return Path(os.path.realpath(path)) if ".." in path.parts else path


def files_of(path: Path) -> list[str]:
    """The files of a folder, or a file itself with any that belongs to it."""
    return walk(path) if path.is_dir() else [str(p) for p in (path, idx_labels(path)) if p]


def relative(files: list[str], folder: Path) -> list[str]:
    start = len(os.path.join(folder, ""))
    return [file[start:].replace(os.sep, "/") for file in files]


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not path.is_dir()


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
            f for f in folders if not is_litter(f) and Path(parent, f).resolve() not in above
        ]
        files += [os.path.join(parent, name) for name in names if not is_litter(name)]
    return sorted(files)


def splits(names: Iterable[str]) -> dict[str, Part]:
    """The images under "train", under each name of `HELD_OUT`, and under "" if beside those.

    A folder is a split where `train` lies beside a held-out one. All else is for training.
    """
    cut = [(name, *name.rpartition("/")[::2]) for name in names]
    paths = {folder: f"{folder}/".split("/") if folder else [""] for _, folder, _ in cut}
    below = collections.defaultdict(set)
    for path in paths.values():
        for i, step in enumerate(path):
            below[*path[:i]].add(step.lower())

    def place(path: list[str]) -> tuple[str, str]:
        for i, step in enumerate(path):
            if "train" in (beside := below[*path[:i]]) and not beside.isdisjoint(HELD_OUT):
                split = step.lower() if step.lower() in ("train", *HELD_OUT) else ""
                return split, "/".join(path[:i] + path[i + 1 :])
        return "train", "/".join(path)

    places = {folder: place(path) for folder, path in paths.items()}
    parts: dict[str, Part] = {split: {} for split in ("train", *HELD_OUT, "")}
    for name, folder, file in cut:
        split, rest = places[folder]
        parts[split][name] = rest + file
    return parts


def read_album(album: Album, request: Request) -> Decoded:
    """Decode the images of one split."""
    parts = splits(album.names)
    part, skipped = parts["train"], (*album.skipped, *parts[""])
    if request.split == "all":
        places = {name: place for part in parts.values() for name, place in part.items()}
        part, skipped = {name: places[name] for name in album.names}, album.skipped
    elif request.split == "test":
        part = next((parts[split] for split in HELD_OUT if parts[split]), {})
        if not part:
            raise NoTestSplitError
    names = list(part)
    shape = images.common_shape(album.shapes(names), request.size)
    levels = album.levels(names, request.range)

    def decode(i: int) -> np.ndarray:
        with album.open(names[i]) as image:
            return images.to_pixels(image, shape, levels.of(image))

    index, labels = _listed_classes(album, names)
    if index is None:
        folders = (f"/{place}".split("/")[-2] for place in part.values())
        labels = np.array([unicodedata.normalize("NFC", folder) for folder in folders])
        labels = labels if len(set(labels)) > 1 or request.split == "test" else None
    return Decoded(
        images.in_parallel(decode, len(names)),
        "images",
        labels=labels,
        names=np.array(names),
        skipped=tuple(name for name in skipped if name != index),
        ranges=lambda: [levels.range],
    )


def _listed_classes(album: Album, names: list[str]) -> tuple[str | None, np.ndarray | None]:
    """The `dataset.json` of a set in StyleGAN's layout, whose folders mean nothing; its classes."""
    for index in (name for name in album.skipped if PurePosixPath(name).name == "dataset.json"):
        start = len(index) - len("dataset.json")
        # Other tools write other things under that name.
        with album.open_file(index) as file, contextlib.suppress(ValueError, KeyError, TypeError):
            listed = dict(json.loads(file.read(limits.ZIPPED_IMAGE))["labels"] or ())
            labels = np.array([listed.get(name[start:]) for name in names])
            return index, as_classes(labels) if labels.ndim == 1 else None
        if re.match(r"\d{5}/img\d", names[0][start:]):
            raise MadganError(
                f'{album.origin / index} is not JSON with "labels"; mend or remove it'
            )
    return None, None


def members(path: Path, archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    """The files of a zip by name, without the litter. Nothing is unpacked to disk."""
    found: dict[str, zipfile.ZipInfo] = {}
    for entry in archive.infolist():
        name = entry.filename.replace("\\", "/")  # Some of Windows's own zips have backslashes.
        if not entry.flag_bits & _UTF8:
            with contextlib.suppress(UnicodeError):  # macOS writes UTF-8 without saying so.
                name = unicodedata.normalize("NFC", name.encode("cp437").decode())
        if name.endswith("/") or any(map(is_litter, PurePosixPath(name).parts)):
            continue
        if found.setdefault(name, entry) is not entry:
            raise MadganError(f"{path} holds two files named {name}")
        if entry.flag_bits & _ENCRYPTED:
            raise MadganError(f"{path} needs a password; unpack it first")
        if is_image(name):
            limits.check(f"{name} in {path}", entry.file_size, limits.ZIPPED_IMAGE)
    return found


def is_litter(name: str) -> bool:
    return (name.startswith(".") and name != "..") or name.lower() in _LITTER
