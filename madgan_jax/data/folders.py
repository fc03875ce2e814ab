"""Image files: in a folder, in a zip, or one alone."""

import contextlib
import io
import os
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from madgan_jax.data import images
from madgan_jax.data.store import Decoded
from madgan_jax.errors import MadganError, first_line

# Pillow opens more, but some of its readers start other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF")
SUFFIXES = {suffix for suffix, kind in Image.registered_extensions().items() if kind in _FORMATS}
_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "$recycle.bin", "icon\r"}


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


def read_files(folder: Path, files: list[Path], size: int | None) -> Decoded:
    """Decode those of `files` that are images."""
    names = [file.relative_to(folder).as_posix() for file in files]
    return _read(folder, names, lambda name: (folder / name).open("rb"), size)


def read_zip(path: Path, size: int | None) -> Decoded:
    """Decode the images in a zip. Nothing is unpacked to disk."""
    archive = zipfile.ZipFile(io.BufferedReader(io.FileIO(path)))
    members = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
    names = [name for name in members if not any(map(_is_litter, PurePosixPath(name).parts))]
    return _read(path, names, archive.open, size)


def _is_litter(name: str) -> bool:
    return (name.startswith(".") and name != "..") or name.lower() in _LITTER


def _read(
    origin: Path, names: list[str], open_file: Callable[[str], IO[bytes]], size: int | None
) -> Decoded:
    pictures = sorted(name for name in names if PurePosixPath(name).suffix.lower() in SUFFIXES)
    if not pictures:
        raise MadganError(f"{origin} holds no images")

    @contextlib.contextmanager
    def opened(name: str) -> Iterator[Image.Image]:
        try:
            with open_file(name) as file, Image.open(file, formats=_FORMATS) as image:
                yield image
        except UnidentifiedImageError:
            raise MadganError(f"cannot read {origin / name}: it is not an image") from None
        except Exception as error:  # Pillow's decoders raise many kinds.
            raise MadganError(f"cannot read {origin / name}: {first_line(error)}") from error

    def shape_of(name: str) -> images.Shape:
        with opened(name) as image:
            # Image.getexif leaves out the PNG reader's override, which decodes the whole file.
            turned = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1) > 4
            width, height = image.size[::-1] if turned and image.format != "TIFF" else image.size
            return height, width, 1 if Image.getmodebase(image.mode) == "L" else 3

    def decode(i: int) -> np.ndarray:
        with opened(pictures[i]) as image:
            return images.to_pixels(image, shape)

    shapes = set()
    for name in pictures:
        shapes.add(found := shape_of(name))
        if found[2] == 3 and (size or min(found[:2]) > images.LARGEST_DEFAULT):
            break  # No later file can change the outcome.
    shape = images.common_shape(shapes, size)
    classes, labels = np.unique([name.rpartition("/")[0] for name in pictures], return_inverse=True)
    return Decoded(
        images.in_parallel(decode, len(pictures)),
        labels=labels if len(classes) > 1 else None,
        skipped=tuple(sorted(set(names) - set(pictures))),
    )
