"""Arrays: in memory, in `.npy` and `.npz` files, and in MNIST's idx files."""

import dataclasses
import gzip
import math
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from madgan_jax.data import images, limits
from madgan_jax.data.dataset import blocks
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


def read_array(
    array: np.ndarray, name: str, size: int | None, labels: np.ndarray | None = None
) -> Decoded:
    """A table if the array has one or two axes, and images if it has three or four."""
    if array.dtype.kind not in "biuf":
        raise MadganError(f"{name} holds {array.dtype}, not numbers")
    if array.size == 0 or not 1 <= array.ndim <= 4:
        raise MadganError(f"{name} has shape {array.shape}, which is neither a table nor images")
    labels = _classes(labels.ravel()) if labels is not None and labels.size == len(array) else None
    if array.ndim <= 2:
        rows = _finite_blocks(array.reshape(len(array), -1), name)
        return Decoded((block.astype(np.float64) for block in rows), labels=labels)

    array = _channels_last(array, name)
    to_bytes = _byte_scale(array, name)
    shape = images.common_shape([array.shape[1:]], size)
    if shape == array.shape[1:]:
        return Decoded(map(to_bytes, blocks(array)), labels=labels)

    def decode(i: int) -> np.ndarray:
        return images.to_pixels(images.from_pixels(to_bytes(array[i])), shape)

    return Decoded(images.in_parallel(decode, len(array)), labels=labels)


def read_in_memory(data: Any, size: int | None) -> Decoded:
    """Whatever NumPy can make an array of, or a data frame."""
    if not hasattr(data, "columns"):
        return read_array(np.asarray(data), "the array", size)
    columns = [np.asarray(data[name]) for name in data.columns]
    for name, column in zip(data.columns, columns, strict=True):
        if column.ndim != 1:
            raise MadganError(f"the data frame has several columns named {name!r}")
        if column.dtype.kind not in "biuf":
            raise MadganError(f"column {name!r} of the data frame holds more than numbers")
    decoded = read_array(np.column_stack(columns), "the data frame", size)
    return dataclasses.replace(decoded, columns=tuple(map(str, data.columns)))


def read_npy(path: Path, size: int | None) -> Decoded:
    return read_array(np.lib.format.open_memmap(path, mode="r"), str(path), size)


def read_npz(path: Path, size: int | None) -> Decoded:
    """The only array of an `.npz`, or the one with a usual name for examples."""
    with zipfile.ZipFile(path) as archive:
        keys = [name.removesuffix(".npy") for name in archive.namelist()]
        key = keys[0] if len(keys) == 1 else next((key for key in _KEYS if key in keys), None)
        if key is None:
            raise MadganError(f"{path} holds {keys}; name the examples 'images' or 'data'")
        labels = None
        if _KEYS.get(key) in keys:
            labels = _unpack(archive, f"{_KEYS[key]}.npy")
        return read_array(_unpack(archive, f"{key}.npy"), str(path), size, labels)


def find_idx(files: list[str], test: bool = False) -> Path | None:
    """The idx file of the training images among `files`, or that of the test images."""
    found = [Path(file) for file in files if file.endswith(("idx3-ubyte", "idx3-ubyte.gz"))]
    tests = [f for f in found if "t10k" in f.name or "test" in f.name]
    chosen = tests if test else [f for f in found if f not in tests] or tests
    if len({f.name.removesuffix(".gz") for f in chosen}) > 1:
        raise MadganError(f"both {chosen[0]} and {chosen[-1]} hold images; give the path of one")
    return chosen[0] if chosen else None


def read_idx(path: Path, size: int | None) -> Decoded:
    """The images of an idx file, with the labels beside it if there are any."""
    labels = path.with_name(path.name.replace("images", "labels").replace("idx3", "idx1"))
    return read_array(_idx(path), str(path), size, _idx(labels) if labels.exists() else None)


def _classes(labels: np.ndarray) -> np.ndarray | None:
    """Names, flags or whole numbers. Other numbers are measurements, not classes."""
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


def _channels_last(array: np.ndarray, name: str) -> np.ndarray:
    if array.ndim == 3 and array.shape[2] == 3 < array.shape[1]:
        raise MadganError(
            f"{name} has shape {array.shape}, which may be one colour image or many grey ones; "
            "give it four axes"
        )
    if array.ndim == 3:
        return array[..., None]
    if array.shape[3] in (1, 3) or (array.shape[3] == 4 and array.shape[1] not in (1, 3)):
        return array
    if array.shape[1] in (1, 3, 4):
        return array.transpose(0, 2, 3, 1)
    raise MadganError(f"{name} has shape {array.shape}; images need 1, 3 or 4 channels")


def _byte_scale(array: np.ndarray, name: str) -> Callable[[np.ndarray], np.ndarray]:
    """The map to uint8 from the range that the array's pixels are in."""
    if array.dtype == np.uint8:
        return np.asarray
    extremes = np.array([(b.min(), b.max()) for b in _finite_blocks(array, name)], np.float64)
    lowest, highest = extremes.min(), extremes.max()
    ranges = [(0, 1), (-1, 1), (0, 255)] + [(0, 65535)] * (array.dtype == np.uint16)
    for black, white in ranges:
        slack = 0.01 * (white - black)  # Resampling overshoots a little.
        # Standardised pixels, within about 3 of zero, would otherwise pass for very dark bytes.
        bright = white == 1 or highest > white / 8
        if bright and black - slack <= lowest and highest <= white + slack:
            break
    else:
        raise MadganError(
            f"the pixels of {name} run from {lowest:g} to {highest:g}; "
            "scale them to [0, 1], [-1, 1] or [0, 255]"
        )
    gain = 255 / (white - black)
    return lambda x: np.rint((x.astype(np.float32) - black) * gain).clip(0, 255).astype(np.uint8)
