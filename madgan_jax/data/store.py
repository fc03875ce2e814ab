"""Decoded examples, kept in memory or cached on disk and mapped from there."""

import dataclasses
import hashlib
import json
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from madgan_jax.data.dataset import Dataset
from madgan_jax.files import atomically, cache_folder

# Raise this when decoding changes, so that no cache serves what the old code made.
_DECODER_VERSION = 2


@dataclasses.dataclass(frozen=True)
class Decoded:
    """What a reader gives: the examples block by block, and the other fields of a `Dataset`."""

    blocks: Iterable[np.ndarray]
    columns: tuple[str, ...] | None = None
    labels: np.ndarray | None = None
    skipped: tuple[str, ...] = ()
    inputs: int = 0


def in_memory(decoded: Decoded) -> Dataset:
    """Gather the examples in one array."""
    examples = np.ascontiguousarray(np.concatenate(list(decoded.blocks)))
    return Dataset(
        examples, hashlib.sha256(examples.data).hexdigest(), decoded.columns, decoded.labels
    )


def cached(identity: object, files: Iterable[Path], decode: Callable[[], Decoded]) -> Dataset:
    """Decode once, and again only when one of `files` has changed.

    Args:
        identity: What is decoded and how. The cache keeps one entry for each.
        files: All that `decode` reads.
        decode: Reads them.
    """
    stats = ((str(file), file.stat()) for file in files)
    stamp = [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats]
    folder = cache_folder("data") / _digest(identity)
    entry = folder / _digest((_DECODER_VERSION, stamp))
    if not entry.exists():
        try:
            with atomically(entry) as partial:
                _write(partial, decode())
        except OSError:
            if not entry.exists():  # Otherwise another process has just made the same entry.
                raise
        for stale in folder.glob("[!.]*"):
            if stale != entry:
                shutil.rmtree(stale, ignore_errors=True)
    return _read(entry)


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:24]


def _write(entry: Path, decoded: Decoded) -> None:
    entry.mkdir()
    digest = hashlib.sha256(bytes(decoded.inputs))
    with (entry / "examples.bin").open("wb") as file:
        for block in map(np.ascontiguousarray, decoded.blocks):
            digest.update(block.data)
            file.write(block.data)
    if decoded.labels is not None:
        np.save(entry / "labels.npy", decoded.labels, allow_pickle=False)
    about = {
        "shape": block.shape[1:],
        "dtype": block.dtype.str,
        "fingerprint": digest.hexdigest(),
        "columns": decoded.columns,
        "skipped": decoded.skipped,
        "inputs": decoded.inputs,
    }
    (entry / "about.json").write_text(json.dumps(about))


def _read(entry: Path) -> Dataset:
    about = json.loads((entry / "about.json").read_text())
    examples = np.asarray(np.memmap(entry / "examples.bin", about["dtype"], mode="r"))
    labels = entry / "labels.npy"
    return Dataset(
        examples.reshape(-1, *about["shape"]),
        about["fingerprint"],
        about["columns"] and tuple(about["columns"]),
        np.load(labels) if labels.exists() else None,
        tuple(about["skipped"]),
        inputs=about["inputs"],
    )
