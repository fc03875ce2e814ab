"""Decoded examples, kept in memory or cached on disk and mapped from there."""

import dataclasses
import errno
import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import filelock
import numpy as np

from madgan_jax.data.dataset import Dataset
from madgan_jax.errors import MadganError
from madgan_jax.files import atomically, cache_folder

# Raise this when decoding changes, so that no cache serves what the old code made.
_DECODER_VERSION = 5

_BESIDE = ("labels", "names")


@dataclasses.dataclass(frozen=True)
class Decoded:
    """What a reader gives: the examples block by block, and the other fields of a `Dataset`."""

    blocks: Iterable[np.ndarray]
    columns: tuple[str, ...] | None = None
    labels: np.ndarray | None = None
    skipped: tuple[str, ...] = ()
    inputs: int = 0
    names: np.ndarray | None = None


def in_memory(decoded: Decoded) -> Dataset:
    """Gather the examples in one array."""
    examples = np.ascontiguousarray(np.concatenate(list(decoded.blocks)))
    return Dataset(
        examples, hashlib.sha256(examples.data).hexdigest(), decoded.columns, decoded.labels
    )


def cached(identity: object, files: Iterable[Path | str], decode: Callable[[], Decoded]) -> Dataset:
    """Decode once, and again only when one of `files` has changed.

    Args:
        identity: What is decoded and how. The cache keeps one entry for each.
        files: All that `decode` reads.
        decode: Reads them.
    """
    stamp, newest = hashlib.sha256(bytes(_DECODER_VERSION)), 0
    for file in files:
        s = os.stat(file)
        stamp.update(ascii((str(file), s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns)).encode())
        newest = max(newest, s.st_ctime_ns)
    folder = cache_folder("data") / _digest(identity)
    entry = folder / stamp.hexdigest()[:24]
    # Of several processes that share the cache, one decodes and the others wait for it.
    with filelock.FileLock(folder.with_suffix(".lock")):
        if not entry.exists():
            shutil.rmtree(folder, ignore_errors=True)
            _outlast_tick(newest)
            try:
                with atomically(entry) as partial:
                    _write(partial, decode())
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                    raise
                raise MadganError(
                    f"no room for the decoded data in {folder.parent}; free some, or set "
                    "MADGAN_CACHE to a folder on another disk"
                ) from error
        return _read(entry)


def _outlast_tick(changed_ns: int) -> None:
    """Wait until another change to a file would get another time: file systems' clocks tick."""
    tick = 0.02 if changed_ns % 10**9 else 2
    time.sleep(min(max(changed_ns / 1e9 + tick - time.time(), 0), tick))


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:24]


def _write(entry: Path, decoded: Decoded) -> None:
    entry.mkdir()
    digest, count = hashlib.sha256(bytes(decoded.inputs)), 0
    with (entry / "examples.bin").open("wb") as file:
        for block in map(np.ascontiguousarray, decoded.blocks):
            digest.update(block.data)
            file.write(block.data)
            count += len(block)
    for name in _BESIDE:
        if (array := getattr(decoded, name)) is not None:
            np.save(entry / f"{name}.npy", array, allow_pickle=False)
    about = {
        "shape": (count, *block.shape[1:]),
        "dtype": block.dtype.str,
        "fingerprint": digest.hexdigest(),
        "columns": decoded.columns,
        "skipped": decoded.skipped,
        "inputs": decoded.inputs,
    }
    (entry / "about.json").write_text(json.dumps(about))


def _read(entry: Path) -> Dataset:
    about = json.loads((entry / "about.json").read_text())
    examples = np.memmap(entry / "examples.bin", about["dtype"], "r", shape=tuple(about["shape"]))
    labels, names = (
        np.load(path) if (path := entry / f"{name}.npy").exists() else None for name in _BESIDE
    )
    return Dataset(
        np.asarray(examples),
        about["fingerprint"],
        about["columns"] and tuple(about["columns"]),
        labels,
        tuple(about["skipped"]),
        inputs=about["inputs"],
        names=names,
    )
