"""From a DATA string to examples."""

import contextlib
import dataclasses
import functools
import itertools
import os
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from madgan_jax.data import arrays, folders, limits, pairs, store, triples
from madgan_jax.data.dataset import Dataset, blocks
from madgan_jax.data.mixtures import MIXTURES
from madgan_jax.data.tfds import load_tfds
from madgan_jax.errors import MadganError, first_line

_TABLES = (".csv", ".tsv")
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


class NotImagesError(MadganError):
    """A size was given for a table."""


def load(data: Any, size: int | None = None) -> Dataset:
    """Load a DATA string, a path or an array.

    Args:
        data: `gmm1d`, `ring` or `grid`; a folder or zip of images; a folder of idx files; an
            `.npy`, `.npz`, `.csv` or `.tsv` file; `tfds:NAME`; `stacked:DATA`,
            `compositional:DATA`, `pairs:DATA` or `pairs-right:DATA`; or an array of rows or of
            images.
        size: The side of the square that images are scaled and cropped to.
    """
    if size is not None and not 1 <= size <= limits.LARGEST_SIZE:
        raise MadganError(f"size must lie between 1 and {limits.LARGEST_SIZE}, not {size}")
    if isinstance(data, os.PathLike):
        dataset = _load_path(Path(data), size)
    elif isinstance(data, str):
        dataset = _load_string(data, size)
    else:
        with _reading("the array"):
            dataset = store.in_memory(arrays.read_in_memory(data, size))
    if size is not None and not dataset.is_images:
        raise NotImagesError(f"size is for images, but {dataset.source or 'the array'} is a table")
    return dataset


def load_test_split(data: str, size: int | None = None) -> Dataset | None:
    """The held-out examples that come with a folder of idx files, a TFDS set or pairs."""
    prefix, colon, rest = data.partition(":")
    if colon and prefix == "tfds":
        return load_tfds(rest, size, test=True)
    if colon and prefix in pairs.PREFIXES:
        try:
            return _load_pairs(prefix, rest, size, test=True)
        except pairs.NoTestSplitError:
            return None
    files = folders.walk(Path(data)) if Path(data).is_dir() else []
    test = arrays.find_idx(files, test=True)
    return _load_path(test, size) if test and test != arrays.find_idx(files) else None


def _load_string(data: str, size: int | None) -> Dataset:
    prefix, colon, rest = data.partition(":")
    if data in MIXTURES:
        points = MIXTURES[data].sample(MIXTURES[data].training_size, seed=0)
        dataset = store.in_memory(store.Decoded([points], columns=("x", "y")[: points.shape[1]]))
    elif colon and prefix == "tfds":
        dataset = cast(Dataset, load_tfds(rest, size))
    elif colon and prefix in triples.LAYOUTS:
        return _load_triples(cast(triples.Layout, prefix), _load_string(rest, None), size)
    elif colon and prefix in pairs.PREFIXES:
        return _load_pairs(prefix, rest, size)
    elif not data:
        raise MadganError("the path of the data is empty")
    else:
        return _load_path(Path(data), size)
    return dataclasses.replace(dataset, source=data)


def _load_triples(layout: triples.Layout, base: Dataset, size: int | None) -> Dataset:
    if not base.is_images or base.inputs or (layout == "stacked" and base.shape[2] != 1):
        kind = "grey images" if layout == "stacked" else "images"
        raise MadganError(f"{layout}: needs {kind}, but {base.source} has shape {base.shape}")
    if layout == "compositional" and size and size % 2:
        raise MadganError(f"compositional: needs an even size, not {size}")
    side = size // 2 if size and layout == "compositional" else size
    framed = functools.partial(triples.frame, side=side)
    parts = store.cached(
        (base.fingerprint, base.shape, side),
        [],
        lambda: store.Decoded(map(framed, blocks(base.examples))),
    )
    return Dataset(
        triples.Triples.draw(parts.examples, layout),
        f"{layout}:{parts.fingerprint}",
        skipped=base.skipped,
        source=f"{layout}:{base.source}",
        paths=base.paths,
    )


def _load_pairs(prefix: str, data: str, size: int | None, test: bool = False) -> Dataset:
    paths = [_existing(path) for path in pairs.paths_of(data)]
    with _reading(data):
        files = [_files(path) for path in paths]

        def decode() -> store.Decoded:
            albums = list(map(folders.Album.at, paths, files))
            return pairs.read_pairs(albums, size, swap=prefix == "pairs-right", test=test)

        dataset = store.cached((prefix, paths, size, test), itertools.chain(*files), decode)
    source = f"{prefix}:{','.join(map(str, paths))}"
    return dataclasses.replace(dataset, source=source, paths=tuple(paths))


def _load_path(given: Path, size: int | None) -> Dataset:
    path = _existing(given)
    with _reading(given):
        files = _files(path)
        dataset = store.cached((path, size), files, lambda: _decode(path, files, size))
    return dataclasses.replace(dataset, source=str(path), paths=(path,))


def _existing(given: Path) -> Path:
    path = Path(os.path.abspath(given.expanduser()))
    if not path.exists():
        raise MadganError(f"{given} does not exist")
    return path


def _files(path: Path) -> list[str]:
    return folders.walk(path) if path.is_dir() else [str(path)]


@contextlib.contextmanager
def _reading(given: object) -> Iterator[None]:
    try:
        yield
    except MadganError:
        raise
    except _UNREADABLE as error:
        raise MadganError(f"cannot read {given}: {first_line(error)}") from error


def _decode(path: Path, files: list[str], size: int | None) -> store.Decoded:
    suffix = path.suffix.lower()
    if idx := arrays.find_idx(files):
        pictures = (os.path.relpath(file, path) for file in files if folders.is_image(file))
        return dataclasses.replace(arrays.read_idx(idx, size), skipped=tuple(pictures))
    if path.is_dir() or suffix == ".zip" or suffix in folders.SUFFIXES:
        return folders.read_album(folders.Album.at(path, files), size)
    if suffix in _TABLES:
        from madgan_jax.data.tables import read_table  # DuckDB is slow to import.

        return read_table(path)
    readers = {".npy": arrays.read_npy, ".npz": arrays.read_npz}
    if suffix not in readers:
        known = ", ".join([".zip", *readers, *_TABLES])
        raise MadganError(f"cannot read {path}: data is a folder, an image, or one of {known}")
    return readers[suffix](path, size)
