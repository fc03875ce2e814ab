"""Arrays: in memory, in `.npy` and `.npz` files, and in MNIST's idx files."""

import gzip
import math
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from madgan_jax.data import images, limits, ranges
from madgan_jax.data.dataset import Range, Request, Size, blocks, sides
from madgan_jax.data.store import Decoded
from madgan_jax.errors import MadganError
from madgan_jax.files import cache_folder

# The names that examples commonly have in an .npz of several arrays, each with its labels'.
_KEYS = {
    "images": "labels",
    "samples": None,
    "x_train": "y_train",
    "x": "y",
    "X": "y",
    "data": "labels",
}
# A long array of three axes that is narrower than this holds signals, not grey images.
_FEWEST_PIXELS = 16


def read_array(
    array: np.ndarray, name: str, request: Request, labels: np.ndarray | None = None
) -> Decoded:
    """A table if the array has one or two axes; with more, images or else fields."""
    if array.dtype.kind not in "biuf":
        raise MadganError(f"{name} holds {array.dtype}, not numbers")
    if array.size == 0 or array.ndim == 0:
        raise MadganError(f"{name} has shape {array.shape}, which holds no examples")
    labels = as_classes(labels) if labels is not None and labels.size == len(array) else None
    if array.ndim <= 2:
        rows = _finite_blocks(array.reshape(len(array), -1), name)
        return Decoded((block.astype(np.float64) for block in rows), "tables", labels=labels)

    pixels = _channels_last(array, name, request)
    levels = None if pixels is None else _range(pixels, _finite_blocks(array, name), request)
    if pixels is None or levels is None:
        with np.errstate(over="ignore"):
            exact = [(b.astype(np.float32) == b).all() for b in _finite_blocks(array, name)]
        dtype = np.float32 if all(exact) else np.float64
        return Decoded((block.astype(dtype) for block in blocks(array)), "fields", labels=labels)

    shape = _scaled_shape(pixels.shape[1:], request.size)

    def decode(i: int) -> np.ndarray:
        return images.to_pixels(images.from_pixels(ranges.to_bytes(pixels[i], levels)), shape)

    if shape == pixels.shape[1:]:
        decoded: Iterator[np.ndarray] = (ranges.to_bytes(b, levels) for b in blocks(pixels))
    else:
        decoded = images.in_parallel(decode, len(pixels))
    plain = array.dtype == np.uint8 and levels == ranges.BYTES
    return Decoded(decoded, "images", labels=labels, ranges=lambda: [None if plain else levels])


def read_in_memory(data: Any, request: Request) -> Decoded:
    """Whatever NumPy can make an array of, or a data frame."""
    if not hasattr(data, "columns"):
        return read_array(np.asarray(data), "the array", request)
    from madgan_jax.data.tables import read_frame  # Arrow is slow to import.

    return read_frame(data, request)


def read_npy(path: Path, request: Request) -> Decoded:
    return read_array(np.lib.format.open_memmap(path, mode="r"), str(path), request)


def read_npz(path: Path, request: Request) -> Decoded:
    """The only array of an `.npz`, or the one with a usual name for examples."""
    with zipfile.ZipFile(path) as archive:
        keys = [name.removesuffix(".npy") for name in archive.namelist()]
        key = keys[0] if len(keys) == 1 else next((key for key in _KEYS if key in keys), None)
        if key is None:
            raise MadganError(f"{path} holds {keys}; name the examples 'images' or 'data'")
        labels = None
        if _KEYS.get(key) in keys:
            labels = _unpack(archive, f"{_KEYS[key]}.npy")
        return read_array(_unpack(archive, f"{key}.npy"), str(path), request, labels)


def find_idx(files: list[str], test: bool = False) -> Path | None:
    """The idx file of the training images among `files`, or that of the test images."""
    found = [Path(file) for file in files if file.endswith(("idx3-ubyte", "idx3-ubyte.gz"))]
    tests = [f for f in found if "t10k" in f.name or "test" in f.name]
    chosen = tests if test else [f for f in found if f not in tests] or tests
    if len({f.name.removesuffix(".gz") for f in chosen}) > 1:
        raise MadganError(f"both {chosen[0]} and {chosen[-1]} hold images; give the path of one")
    return chosen[0] if chosen else None


def idx_labels(path: Path) -> Path | None:
    """The file with the labels of an idx file of images, if one lies beside it."""
    labels = path.with_name(path.name.replace("images", "labels").replace("idx3", "idx1"))
    return labels if find_idx([str(path)]) and labels.exists() else None


def read_idx(path: Path, request: Request) -> Decoded:
    labels = idx_labels(path)
    return read_array(_idx(path), str(path), request, _idx(labels) if labels else None)


def as_classes(labels: np.ndarray) -> np.ndarray | None:
    """Names, flags or whole numbers. Other numbers are measurements, not classes."""
    labels = labels.ravel()
    if labels.dtype.kind in "SU":
        return np.strings.decode(labels, errors="replace") if labels.dtype.kind == "S" else labels
    is_whole = labels.dtype.kind in "biuf" and np.isfinite(labels).all() and not (labels % 1).any()
    return labels.astype(np.int64) if is_whole else None


def _idx(path: Path) -> np.ndarray:
    """Map the array from a temporary file, since it may be larger than memory."""
    with (
        gzip.open(path) if path.suffix == ".gz" else path.open("rb") as source,
        tempfile.TemporaryFile(dir=cache_folder("data")) as target,
    ):
        magic = source.read(4)
        if magic[:-1] != b"\0\0\x08":
            raise MadganError(f"cannot read {path}: it is not an idx file of bytes")
        shape = tuple(np.frombuffer(source.read(4 * magic[3]), ">u4", magic[3]).tolist())
        size = math.prod(shape)
        limits.check(path, size, limits.PACKED_ARRAY)
        while target.tell() <= size and (block := source.read(2**22)):
            target.write(block)
        if target.tell() != size:
            raise MadganError(f"cannot read {path}: its length is not that of its shape, {shape}")
        target.flush()
        return np.memmap(target, np.uint8, "r", shape=shape)


def _unpack(archive: zipfile.ZipFile, member: str) -> np.ndarray:
    """Map a member in the same way."""
    size = archive.getinfo(member).file_size
    limits.check(f"{member} in {archive.filename}", size, limits.PACKED_ARRAY)
    with tempfile.TemporaryDirectory(
        dir=cache_folder("data"), ignore_cleanup_errors=True
    ) as folder:
        path = Path(folder) / "array.npy"
        with archive.open(member) as source, path.open("wb") as target:
            shutil.copyfileobj(source, target)
        return np.lib.format.open_memmap(path, mode="r")


def _finite_blocks(array: np.ndarray, name: str) -> Iterator[np.ndarray]:
    start = 0
    for block in blocks(array):
        if not np.isfinite(block).all():
            first, *rest = np.argwhere(~np.isfinite(block))[0].tolist()
            index = [start + first, *rest]
            raise MadganError(f"{name} holds {array[tuple(index)]} at index {index}")
        start += len(block)
        yield block


def _channels_last(array: np.ndarray, name: str, request: Request) -> np.ndarray | None:
    """The array as `[n, height, width, channels]`, or None if its shape is that of fields."""
    are_bytes, expected = array.dtype == np.uint8, request.kind == "images"
    if request.kind == "fields" or array.ndim > 4:
        return None
    if array.ndim == 3 and array.shape[2] == 3 < array.shape[1]:
        if are_bytes:
            raise MadganError(
                f"{name} has shape {array.shape}, which may be one colour image or many grey ones; "
                "give it four axes"
            )
        return None
    if array.ndim == 3:
        pixels = array[..., None]
    elif array.shape[3] in (1, 3) or (array.shape[3] == 4 and array.shape[1] not in (1, 3)):
        pixels = array
    elif array.shape[1] in (1, 3, 4):
        pixels = array.transpose(0, 2, 3, 1)
    else:
        return None
    short, long = sorted(pixels.shape[1:3])
    large = long > images.LARGEST_DEFAULT
    signals = array.ndim == 3 and short < _FEWEST_PIXELS and long > 2 * short
    oblong_floats = array.dtype.kind == "f" and large and short < long and not request.size
    return (
        None
        if not expected and (oblong_floats or (signals and (large or not are_bytes)))
        else pixels
    )


def _range(pixels: np.ndarray, finite: Iterator[np.ndarray], request: Request) -> Range | None:
    """The array's black and white, or None if reading it as images would lose its values."""
    lowest, highest = ranges.extremes(finite, 1 if pixels.dtype == np.uint8 else np.inf)
    if pixels.dtype == np.uint8:
        levels: Range | None = ranges.of_bytes(highest)
    elif request.range and ranges.suits(request.range, lowest, highest):
        levels = request.range
    else:
        levels = ranges.usual(lowest, highest, pixels.dtype == np.uint16)
        if levels and not ranges.filled(levels, lowest, highest, pixels.dtype.kind != "f"):
            if request.kind != "images":
                return None
            levels = levels if levels[1] <= 255 else (lowest, highest)
    if levels and pixels.shape[3] == 4 and request.kind != "images":
        # A fourth band is alpha only if nothing is lost with it.
        opaque = all((block[..., 3] == levels[1]).all() for block in blocks(pixels))
        return levels if opaque else None
    return levels


def _scaled_shape(shape: tuple[int, ...], size: Size | None) -> images.Shape:
    """As `size` asks. Otherwise the aspect stays, so nothing is cropped."""
    height, width, channels = shape
    scale = min(1, images.LARGEST_DEFAULT / min(height, width))
    return *sides(size or (round(height * scale), round(width * scale))), min(channels, 3)
