"""From a DATA string to examples."""

import dataclasses
import functools
import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np

from madgan_jax.data import arrays, folders, pairs, store, tfds, triples
from madgan_jax.data.dataset import (
    Dataset,
    Kind,
    NoTestSplitError,
    Range,
    Request,
    Size,
    blocks,
    parse_size,
)
from madgan_jax.data.manifest import listing_of
from madgan_jax.data.mixtures import MIXTURES
from madgan_jax.errors import MadganError

_TABLES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx")


class NotImagesError(MadganError):
    """A size was given for a table or for fields."""


def load(
    data: Any,
    size: Size | str | None = None,
    *,
    kind: Kind | None = None,
    range: Range | None = None,
    held_out: bool = False,
    drop: Sequence[str] = (),
    types: Sequence[str] = (),
    keep: Sequence[str] = (),
) -> Dataset:
    """Load a DATA string, a path or an array.

    Args:
        data: `gmm1d`, `ring` or `grid`; a folder or zip of images; a folder of idx files; an
            `.npy` or `.npz` file; a table; `tfds:NAME`; `stacked:DATA`,
            `compositional:DATA`, `pairs:DATA` or `pairs-right:DATA`; or an array of rows, images
            or fields, alone or as `(examples, labels)`.
        size: What images are scaled and cropped to: a side, `(height, width)` or "HxW".
        kind: What an array is read as if it could be images or fields. Other data is what it is.
        range: The black and white of pixels that are not bytes, if they lie near it.
        held_out: Whether a folder or zip of images also gives those in `test`, `val` and the like.
        drop: The columns of a table to leave out.
        types: `COLUMN:TYPE` for each column whose type is not to be detected.
        keep: The only columns to read, in this order; `types` then has a bare type for each.
    """
    size = parse_size(size)
    levels = (range[0], range[1]) if range else None
    request = Request(size, range=levels, split="all" if held_out else "train")
    request = dataclasses.replace(request, drop=tuple(drop), types=tuple(types), keep=tuple(keep))
    # First without the kind, so that resuming finds what training left in the cache.
    dataset = _load(data, request)
    if {kind, dataset.kind} == {"images", "fields"}:
        dataset = _load(data, dataclasses.replace(request, kind=kind))
    if (drop or types) and not dataset.schema and not keep:
        name = dataset.source or "the array"
        raise MadganError(
            f"drop and column_types are for tables in files or data frames, not for {name}"
        )
    if size is not None and dataset.kind in ("tables", "fields"):
        what = "is a table" if dataset.kind == "tables" else "holds fields, which keep their shape"
        raise NotImagesError(f"size is for images, but {dataset.source or 'the array'} {what}")
    return dataset


def load_test_split(data: str, size: Size | None = None) -> Dataset | None:
    """The held-out examples that come with a folder, a zip, pairs or a TFDS set."""
    prefix, _ = _prefixed(data)
    if data in MIXTURES or prefix in triples.LAYOUTS or not (prefix or _may_have_splits(data)):
        return None
    try:
        test = _load(data, Request(size, split="test"))
    except NoTestSplitError:
        return None
    if test.range or test.target_range:
        train = load(data, size)
        return _load(data, Request(size, None, train.range, train.target_range, "test"))
    return test


def paths_of(data: str) -> list[Path]:
    """The files and folders that a DATA string names, whether or not they exist."""
    prefix, rest = _prefixed(data)
    if prefix in triples.LAYOUTS:
        return paths_of(rest)
    if prefix == "tfds":
        return [tfds.folder_of(rest)]
    paths = pairs.split_paths(rest) if prefix else [] if data in MIXTURES else [data]
    return [folders.absolute(path) for path in paths if path]


def is_with_labels(data: Any) -> bool:
    """Whether `data` is `(examples, labels)`, and not two examples."""
    return isinstance(data, tuple) and len(data) == 2 and np.ndim(data[0]) > np.ndim(data[1]) == 1


def _prefixed(data: str) -> tuple[str, str]:
    prefix, colon, rest = data.partition(":")
    known = colon and prefix in ("tfds", *triples.LAYOUTS, *pairs.PREFIXES)
    return (prefix, rest) if known else ("", data)


def _may_have_splits(data: str) -> bool:
    path = folders.absolute(data)
    return path.is_dir() or (path.exists() and folders.is_zip(path))


def _load(data: Any, request: Request) -> Dataset:
    if isinstance(data, os.PathLike):
        return _load_files("", [os.fspath(data)], request)
    if isinstance(data, Dataset):  # A run could not tell how it was read, to read it again.
        raise MadganError("this data is loaded already; give its source, or its examples")
    if is_with_labels(data):
        with folders.reading("the array"):
            examples, labels = map(np.asarray, data)
            if len(labels) != len(examples) or arrays.as_classes(labels) is None:
                raise MadganError(f"the labels must be {len(examples)} names or whole numbers")
            return store.in_memory(arrays.read_array(examples, "the array", request, labels))
    if not isinstance(data, str):
        with folders.reading("the array"):
            return store.in_memory(arrays.read_in_memory(data, request))
    prefix, rest = _prefixed(data)
    if data in MIXTURES:
        points = MIXTURES[data].sample(MIXTURES[data].training_size, seed=0)
        dataset = store.in_memory(store.Decoded([points], "tables", ("x", "y")[: points.shape[1]]))
    elif prefix == "tfds":
        dataset = tfds.load_tfds(rest, request)
    elif prefix in triples.LAYOUTS:
        base = load(rest, kind="images", range=request.range)
        return _load_triples(cast(triples.Layout, prefix), base, request.size)
    else:
        paths = pairs.split_paths(rest) if prefix else [data]
        if prefix and not all(paths):
            raise MadganError(f"pairs: needs one path, or two with a comma between, not {rest!r}")
        if not data:
            raise MadganError("the path of the data is empty")
        return _load_files(prefix, paths, request)
    return dataclasses.replace(dataset, source=data)


def _load_triples(layout: triples.Layout, base: Dataset, size: Size | None) -> Dataset:
    if base.kind != "images" or (layout == "stacked" and base.shape[2] != 1):
        kind = "grey images" if layout == "stacked" else "images"
        found = f"{base.kind} of shape {base.shape}"
        raise MadganError(f"{layout}: needs {kind}, but {base.source} holds {found}")
    if isinstance(size, tuple):
        raise MadganError(f"{layout}: needs a square size, not {size[0]}x{size[1]}")
    if layout == "compositional" and size and size % 2:
        raise MadganError(f"compositional: needs an even size, not {size}")
    side = size // 2 if size and layout == "compositional" else size
    framed = functools.partial(triples.frame, side=side)
    parts = store.cached(
        (base.fingerprint, base.shape, side),
        [],
        lambda: store.Decoded(map(framed, blocks(base.examples)), "images"),
    )
    return Dataset(
        triples.Triples.draw(parts.examples, layout),
        f"{layout}:{parts.fingerprint}",
        "images",
        skipped=base.skipped,
        source=f"{layout}:{base.source}",
        range=base.range,
        listings=base.listings,
    )


def _load_files(prefix: str, given: list[str], request: Request) -> Dataset:
    """One path, or with a prefix the one or two of pairs."""
    paths = list(map(folders.existing, given))
    with folders.reading(",".join(given)):
        files = list(map(folders.files_of, paths))

        def decode() -> store.Decoded:
            if prefix:
                albums = list(map(folders.open_album, paths, files))
                decoded = pairs.read_pairs(albums, request, swap=prefix == "pairs-right")
            else:
                decoded = _decode(paths[0], files[0], request)
            listings = () if request.split == "test" else tuple(map(listing_of, paths, files))
            return dataclasses.replace(decoded, listings=listings)

        dataset = store.cached((prefix, paths, request), itertools.chain(*files), decode)
    source = ",".join(map(str, paths))
    return dataclasses.replace(dataset, source=f"{prefix}:{source}" if prefix else source)


def _decode(path: Path, files: list[str], request: Request) -> store.Decoded:
    suffix = path.suffix.lower()
    if idx := arrays.find_idx(files):
        if request.split == "test":
            if (test := arrays.find_idx(files, test=True)) is None or test == idx:
                raise NoTestSplitError
            idx = test
        pictures = (os.path.relpath(file, path) for file in files if folders.is_image(file))
        return dataclasses.replace(arrays.read_idx(idx, request), skipped=tuple(pictures))
    if path.is_dir() or suffix == ".zip" or suffix in folders.SUFFIXES:
        return folders.read_album(folders.open_album(path, files), request)
    if path.name.lower().endswith(_TABLES):
        from madgan_jax.data.tables import read_table  # Arrow is slow to import.

        return read_table(path, request)
    readers = {".npy": arrays.read_npy, ".npz": arrays.read_npz}
    if suffix not in readers:
        known = ", ".join([".zip", *readers, *_TABLES])
        raise MadganError(f"cannot read {path}: data is a folder, an image, or one of {known}")
    return readers[suffix](path, request)
