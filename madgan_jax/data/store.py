"""Decoded examples, kept in memory or cached on disk and mapped from there."""

import dataclasses
import hashlib
import json
import os
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from madgan_jax.data import cache
from madgan_jax.data.dataset import Dataset, Kind, Listing, Range
from madgan_jax.data.schema import Field

# Raise this when decoding changes, so that no cache serves what the old code made.
_DECODER_VERSION = 7

_ARRAYS = ("labels", "names")


@dataclasses.dataclass(frozen=True)
class Decoded:
    """What a reader gives: the examples block by block, and the other fields of a `Dataset`.

    `ranges` gives its `range` and `target_range`, which are known once the blocks have been read.
    """

    blocks: Iterable[np.ndarray]
    kind: Kind
    columns: tuple[str, ...] | None = None
    labels: np.ndarray | None = None
    skipped: tuple[str, ...] = ()
    inputs: int = 0
    names: np.ndarray | None = None
    ranges: Callable[[], Sequence[Range | None]] = tuple
    listings: tuple[Listing, ...] = ()
    schema: tuple[Field, ...] | None = None

    def _about(self) -> dict[str, Any]:
        ranges = dict(zip(("range", "target_range"), self.ranges(), strict=False))
        names = ("kind", "columns", "skipped", "inputs", "schema")
        return ranges | {name: getattr(self, name) for name in names}


def in_memory(decoded: Decoded) -> Dataset:
    """Gather the examples in one array."""
    examples = np.ascontiguousarray(np.concatenate(list(decoded.blocks)))
    fingerprint = hashlib.sha256(examples.data).hexdigest()
    return Dataset(examples, fingerprint, labels=decoded.labels, **decoded._about())


def cached(identity: object, files: Iterable[Path | str], decode: Callable[[], Decoded]) -> Dataset:
    """Decode once, and again only when one of `files` has changed.

    Args:
        identity: What is decoded and how.
        files: All that `decode` reads.
        decode: Reads them.
    """
    stamp, newest = hashlib.sha256(bytes(_DECODER_VERSION)), 0
    for file in files:
        s = os.stat(file)
        stamp.update(ascii((str(file), s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns)).encode())
        newest = max(newest, s.st_ctime_ns)

    def write(entry: Path) -> None:
        _outlast_tick(newest)
        _write(entry, decode())

    return _read(cache.entry("data", identity, write, stamp.hexdigest()))


def _outlast_tick(changed_ns: int) -> None:
    """Wait until another change to a file would get another time: file systems' clocks tick."""
    tick = 0.02 if changed_ns % 10**9 else 2
    time.sleep(min(max(changed_ns / 1e9 + tick - time.time(), 0), tick))


def _write(entry: Path, decoded: Decoded) -> None:
    digest, count = hashlib.sha256(bytes(decoded.inputs)), 0
    with (entry / "examples.bin").open("wb") as file:
        for block in map(np.ascontiguousarray, decoded.blocks):
            digest.update(block.data)
            file.write(block.data)
            count += len(block)
    arrays = {name: array for name in _ARRAYS if (array := getattr(decoded, name)) is not None}
    np.savez(entry / "beside.npz", **arrays, **pack(decoded.listings))
    about = {"shape": (count, *block.shape[1:]), "dtype": block.dtype.str, **decoded._about()}
    about["fingerprint"] = digest.hexdigest()
    (entry / "about.json").write_text(json.dumps(about, default=vars))


def _read(entry: Path) -> Dataset:
    listed = json.loads((entry / "about.json").read_text())
    about: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in listed.items()}
    about["schema"] = about["schema"] and tuple(Field(**field) for field in about["schema"])
    examples = np.memmap(entry / "examples.bin", about.pop("dtype"), "r", shape=about.pop("shape"))
    with np.load(entry / "beside.npz") as beside:
        about |= {name: beside.get(name) for name in _ARRAYS}
        return Dataset(np.asarray(examples), listings=unpack(beside), **about)


def pack(listings: Iterable[Listing]) -> dict[str, Any]:
    """Listings as the members of an `.npz`."""
    members: dict[str, Any] = {}
    for i, (names, sums) in enumerate(listings):
        members |= {f"files{i}": np.frombuffer(names, np.uint8), f"sums{i}": sums}
    return members


def unpack(members: Any) -> tuple[Listing, ...]:
    count = sum(name.startswith("sums") for name in members)
    return tuple(Listing(members[f"files{i}"].tobytes(), members[f"sums{i}"]) for i in range(count))
