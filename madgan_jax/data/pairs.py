"""Pairs of images for translation: side by side in one file, or under one name in two folders."""

import dataclasses
import os
import re
import unicodedata
from pathlib import Path

import numpy as np

from madgan_jax.data import images
from madgan_jax.data.folders import Album
from madgan_jax.data.store import Decoded
from madgan_jax.errors import MadganError

PREFIXES = ("pairs", "pairs-right")

# In the order of preference.
_HELD_OUT = ("test", "val", "valid", "validation")


class NoTestSplitError(Exception):
    """The pairs come without held-out ones."""


@dataclasses.dataclass(frozen=True)
class _Part:
    """The images of an album that lie below one of its folders, which ends in a slash."""

    album: Album
    folder: str = ""

    @property
    def names(self) -> list[str]:
        return [name for name in self.album.names if name.startswith(self.folder)]

    def children(self) -> dict[str, "_Part"]:
        """The parts one folder down, by name. Images that lie right here count as one named ''."""
        below = (name.removeprefix(self.folder).partition("/") for name in self.names)
        folders = sorted({first if slash else "" for first, slash, _ in below}, key=str.lower)
        return {name: _Part(self.album, f"{self.folder}{name}/") for name in folders}

    def unwrapped(self) -> "_Part":
        """Without the folders that hold nothing but one more, as in most zips."""
        children = self.children()
        if len(children) > 1 or "" in children:
            return self
        return children.popitem()[1].unwrapped()

    def split(self, test: bool) -> "_Part | None":
        """The training or the held-out folder, if there are both."""
        children = {name.lower(): part for name, part in self.unwrapped().children().items()}
        held_out = next((name for name in _HELD_OUT if name in children), None)
        return children[held_out if test else "train"] if held_out and "train" in children else None


def paths_of(data: str) -> list[Path]:
    """One path, or the two of `INPUTS,TARGETS`. A path may have commas of its own."""
    readings = [[data], *([data[:i], data[i + 1 :]] for i, c in enumerate(data) if c == ",")]
    for reading in readings:
        if all(os.path.exists(os.path.expanduser(path)) for path in reading):
            break
    if not all(reading):
        raise MadganError(f"pairs: needs one path, or two with a comma between, not {data!r}")
    return [Path(path) for path in reading]


def read_pairs(albums: list[Album], size: int | None, swap: bool, test: bool) -> Decoded:
    """Decode pairs as images with the input's channels first, and then the target's.

    Args:
        albums: One of side-by-side files, one that holds two folders, or one for each side.
        size: The side of the square that each side is scaled and cropped to.
        swap: Whether the input is the right side, or the second folder.
        test: Whether to read the held-out pairs rather than those for training.
    """
    parts = _choose([_Part(album) for album in albums], test)
    read = _side_by_side if len(parts) == 1 else _matched
    used = {name for part in parts for name in part.names}
    strays = [n for album in albums for n in album.names if n not in used and not _in_a_split(n)]
    skipped = (*(name for album in albums for name in album.skipped), *strays)
    return dataclasses.replace(read(parts, size, -1 if swap else 1), skipped=skipped)


def _in_a_split(name: str) -> bool:
    return not {"train", *_HELD_OUT}.isdisjoint(name.lower().split("/"))


def _choose(parts: list[_Part], test: bool) -> list[_Part]:
    """Find the split and the sides, whichever of the two the upper folders stand for."""
    outer = parts[0].split(test) if len(parts) == 1 else None
    if len(parts) == 1:
        whole = (outer or parts[0]).unwrapped()
        children = whole.children()
        sides = [name for name in children if re.fullmatch("train[-_]?[ab]", name.lower())]
        if len(sides) == 2 < len(children):
            both = ",".join(str(whole.album.origin / children[name].folder) for name in sides)
            raise MadganError(f"name the two folders to train on: pairs:{both}")
        parts = [*children.values()] if len(children) == 2 and "" not in children else [whole]
    inner = [part.split(test) for part in parts]
    if test and not outer and not any(inner):
        raise NoTestSplitError
    return [split or part for split, part in zip(inner, parts, strict=True)]


def _side_by_side(parts: list[_Part], size: int | None, order: int) -> Decoded:
    album, names = parts[0].album, parts[0].names
    shape = images.common_shape(((h, max(1, w // 2), c) for h, w, c in album.shapes(names)), size)

    def decode(i: int) -> np.ndarray:
        with album.open(names[i]) as image:
            height, width, _ = images.shape_of(image)
            if width < 2:
                raise ValueError("it is too narrow to hold a pair")
            least = max(shape[:2]) * min(height, width) // min(height, width // 2)
            image = images.as_shown(image, least)
            half = image.width // 2
            sides = [image.crop((x, 0, x + half, image.height)) for x in (0, image.width - half)]
            return np.concatenate([images.fitted(side, shape) for side in sides[::order]], -1)

    return Decoded(images.in_parallel(decode, len(names)), inputs=shape[2])


def _matched(parts: list[_Part], size: int | None, order: int) -> Decoded:
    parts = parts[::order]
    files = [_by_stem(part) for part in parts]
    for ours, theirs in [(0, 1), (1, 0)]:
        for stem in sorted(files[ours].keys() - files[theirs].keys()):
            alone = parts[ours].album.origin / files[ours][stem]
            other = parts[theirs].album.origin / parts[theirs].folder
            raise MadganError(f"{alone} has no partner of the same name in {other}")
    stems = list(files[0])
    own = [images.common_shape(part.album.shapes(part.names), size) for part in parts]
    height, width, _ = images.common_shape(own, size)

    def decode(i: int) -> np.ndarray:
        sides = [
            part.album.pixels(names[stems[i]], (height, width, shape[2]))
            for part, names, shape in zip(parts, files, own, strict=True)
        ]
        return np.concatenate(sides, -1)

    return Decoded(images.in_parallel(decode, len(stems)), inputs=own[0][2])


def _by_stem(part: _Part) -> dict[str, str]:
    """Each image under its path in the part, less the suffix: a PNG may be a JPEG's partner."""
    files: dict[str, str] = {}
    start = len(part.unwrapped().folder)
    for name in part.names:
        # macOS spells accents as separate characters.
        stem = unicodedata.normalize("NFC", os.path.splitext(name[start:])[0])
        if files.setdefault(stem, name) != name:
            first, second = (part.album.origin / n for n in (files[stem], name))
            raise MadganError(f"{first} and {second} would have the same partner; remove one")
    return files
