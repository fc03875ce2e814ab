"""Pairs of images for translation: side by side in one file, or under one name in two folders."""

import collections
import dataclasses
import itertools
import math
import os
import re
import unicodedata
from typing import NamedTuple

import numpy as np
from PIL import Image

from madgan_jax.data import folders, images
from madgan_jax.data.dataset import NoTestSplitError, Request
from madgan_jax.data.folders import Album, Part
from madgan_jax.data.store import Decoded
from madgan_jax.errors import MadganError

PREFIXES = ("pairs", "pairs-right")


class _Side(NamedTuple):
    album: Album
    part: Part


def split_paths(data: str) -> list[str]:
    """One path, or the two of `INPUTS,TARGETS`. A path may have commas of its own."""
    readings = [[data], *([data[:i], data[i + 1 :]] for i, c in enumerate(data) if c == ",")]

    def found(reading: list[str]) -> float:
        return sum(os.path.exists(os.path.expanduser(path)) for path in reading) / len(reading)

    return max(readings, key=found) if any(map(found, readings)) else readings[-1]


def read_pairs(albums: list[Album], request: Request, swap: bool) -> Decoded:
    """Decode pairs as images with the input's channels first, and then the target's.

    Args:
        albums: One of side-by-side files, one that holds two folders, or one for each side.
        request: Its size is that of each side.
        swap: Whether the input is the right side, or the second folder.
    """
    splits = [folders.splits(album.names) for album in albums]
    skipped = [n for a, s in zip(albums, splits, strict=True) for n in (*a.skipped, *s[""])]
    if len(albums) == 1 and (sides := _side_folders(albums[0], splits[0]["train"])):
        albums = albums * 2
        splits = [{k: _below(part, side) for k, part in splits[0].items()} for side in sides]
    wanted = folders.HELD_OUT if request.split == "test" else ["train"]
    split = next((split for split in wanted if all(parts[split] for parts in splits)), None)
    if split is None:
        raise NoTestSplitError
    chosen = [_Side(album, parts[split]) for album, parts in zip(albums, splits, strict=True)]
    read = _side_by_side if len(chosen) == 1 else _matched
    return dataclasses.replace(read(chosen, request, -1 if swap else 1), skipped=tuple(skipped))


def _wrapper(part: Part) -> str:
    """The folders that hold nothing but one more, as in most zips; with a slash at the end."""
    first, last = (pick(part.values(), default="").split("/")[:-1] for pick in (min, max))
    shared = itertools.takewhile(lambda both: both[0] == both[1], zip(first, last, strict=False))
    return "".join(f"{folder}/" for folder, _ in shared)


def _below(part: Part, folder: str) -> Part:
    return {name: place for name, place in part.items() if place.startswith(folder)}


def _side_folders(album: Album, part: Part) -> list[str]:
    """The folders of the two sides, or none if each file holds a pair."""
    top = _wrapper(part)
    children: dict[str, Part] = collections.defaultdict(dict)
    for name, place in part.items():
        first, slash, _ = place.removeprefix(top).partition("/")
        children[first + slash if slash else ""][name] = place
    names = sorted(filter(None, children), key=lambda name: name[:-1].lower())
    stems = {name: frozenset(_stems(children[name])) for name in names}

    def called(pattern: str) -> list[str]:
        return [name for name in names if re.fullmatch(pattern, name[:-1].lower())]

    def are_two_squares() -> bool:
        return all(width == 2 * height for height, width, _ in album.shapes(part))

    if len(names) == len(children) == 2:
        are_sides = stems[names[0]] & stems[names[1]] or called("[ab]|train.+")
        return [top + name for name in names] if are_sides or not are_two_squares() else []
    counts = collections.Counter(stems.values())
    twins = [name for name in names if counts[stems[name]] > 1]
    cyclegan, pix2pixhd = called("train[-_]?[ab]"), called("train[-_].+") if twins else []
    likely = next((found for found in (cyclegan, pix2pixhd) if len(found) > 1), None)
    if likely or (twins and not are_two_squares()):
        # In pix2pixHD's layout, the labels are the inputs.
        ordered = sorted(likely or twins, key=lambda name: ("label" not in name, "img" in name))
        first, *_, last = (_folder_of(_Side(album, children[name])) for name in ordered)
        raise MadganError(
            f"{album.origin} has several folders that could be sides; name those of the inputs and "
            f"of the targets, such as pairs:{first},{last}"
        )
    return []


def _folder_of(side: _Side) -> str:
    return str(side.album.origin / _wrapper({name: name for name in side.part}))


def _stems(part: Part) -> list[str]:
    """Each image's path within the part, less the suffix: a PNG may be a JPEG's partner."""
    start = len(_wrapper(part))
    # macOS spells accents as separate characters.
    return [unicodedata.normalize("NFC", os.path.splitext(p[start:])[0]) for p in part.values()]


def _side_by_side(sides: list[_Side], request: Request, order: int) -> Decoded:
    album, names = sides[0].album, list(sides[0].part)
    halves = ((h, max(1, w // 2), c) for h, w, c in album.shapes(names))
    shape, levels = images.common_shape(halves, request.size), album.levels(names, request.range)

    def decode(i: int) -> np.ndarray:
        with album.open(names[i]) as image:
            height, width, _ = images.shape_of(image)
            if width < 2:
                raise ValueError("it is too narrow to hold a pair")
            least = max(shape[:2]) * min(height, width) // min(height, width // 2)
            image = images.as_shown(image, least, levels.of(image))
            half = image.width // 2
            both = [image.crop((x, 0, x + half, image.height)) for x in (0, image.width - half)]
            return np.concatenate([images.fitted(side, shape) for side in both[::order]], -1)

    decoded = images.in_parallel(decode, len(names))
    return Decoded(decoded, "pairs", inputs=shape[2], ranges=lambda: [levels.range] * 2)


def _matched(sides: list[_Side], request: Request, order: int) -> Decoded:
    sides = sides[::order]
    files = [_by_stem(side) for side in sides]
    for ours, theirs in [(0, 1), (1, 0)]:
        for stem in sorted(files[ours].keys() - files[theirs].keys()):
            alone, other = sides[ours].album.origin / files[ours][stem], _folder_of(sides[theirs])
            raise MadganError(f"{alone} has no partner of the same name in {other}")
    stems = list(files[0])
    own = [images.common_shape(album.shapes(part), request.size) for album, part in sides]
    height, width, _ = images.common_shape(own, request.size)
    expected = request.range, request.target_range
    levels = [album.levels(part, r) for (album, part), r in zip(sides, expected, strict=True)]

    def decode(i: int) -> np.ndarray:
        pixels, aspect = [], None
        for side, names, shape, level in zip(sides, files, own, levels, strict=True):
            with side.album.open(names[stems[i]]) as image:
                image = images.as_shown(image, max(height, width), level.of(image))
                aspect = aspect or image.width / image.height
                pixels.append(images.fitted(_stretched(image, aspect), (height, width, shape[2])))
        return np.concatenate(pixels, -1)

    decoded = images.in_parallel(decode, len(stems))
    return Decoded(decoded, "pairs", inputs=own[0][2], ranges=lambda: [x.range for x in levels])


def _stretched(image: Image.Image, aspect: float) -> Image.Image:
    """The target in its input's proportions, so that one crop takes the same part of both."""
    if math.isclose(image.width / image.height, aspect, rel_tol=0.02):
        return image
    size = max(1, round(image.height * aspect)), image.height
    return image.convert("RGB").resize(size, Image.Resampling.LANCZOS)


def _by_stem(side: _Side) -> dict[str, str]:
    files: dict[str, str] = {}
    for stem, name in zip(_stems(side.part), side.part, strict=True):
        if files.setdefault(stem, name) != name:
            first, second = (side.album.origin / n for n in (files[stem], name))
            raise MadganError(f"{first} and {second} would have the same partner; remove one")
    return files
