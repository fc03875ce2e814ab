"""What a run keeps to know its data again: file names, sizes and checksums, and no example."""

import dataclasses
import io
import itertools
import os
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from madgan_jax.data import folders, store
from madgan_jax.data.dataset import Dataset, Listing
from madgan_jax.errors import MadganError

_FILES_PER_TASK = 256


@dataclasses.dataclass(frozen=True, eq=False)
class Manifest:
    """A data set's `fingerprint`, its `size` in examples, and the files of each of its paths."""

    fingerprint: str
    size: int
    listings: tuple[Listing, ...] = ()

    @classmethod
    def of(cls, dataset: Dataset) -> "Manifest":
        return cls(dataset.fingerprint, len(dataset), dataset.listings)

    def to_bytes(self) -> bytes:
        file, listings = io.BytesIO(), store.pack(self.listings)
        np.savez_compressed(file, fingerprint=self.fingerprint, size=self.size, **listings)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Manifest":
        try:
            with np.load(io.BytesIO(content)) as kept:
                return cls(str(kept["fingerprint"]), int(kept["size"]), store.unpack(kept))
        except (ValueError, EOFError, KeyError, zipfile.BadZipFile, zlib.error) as error:
            raise MadganError("the run's list of its data's files is damaged") from error

    def changes(self, dataset: Dataset) -> str | None:
        """A phrase that names how `dataset` differs. None if it does not, or if nothing tells."""
        if dataset.fingerprint == self.fingerprint:
            return None
        found: dict[str, set[str]] = {"added": set(), "removed": set(), "changed": set()}
        if len(self.listings) == len(dataset.listings):
            for before, after in zip(self.listings, dataset.listings, strict=True):
                old, new = before.by_name(), after.by_name()
                if len(old) == len(new) == 1:  # A file is the same data under any name.
                    old = dict(zip(new, old.values(), strict=True))
                found["added"] |= new.keys() - old.keys()
                found["removed"] |= old.keys() - new.keys()
                found["changed"] |= {name for name in new if old.get(name, new[name]) != new[name]}
        phrases = [
            f"{min(names)} was {how}"
            if len(names) == 1
            else f"{len(names):,} files were {how}, such as {min(names)}"
            for how, names in found.items()
            if names
        ]
        if not phrases and len(dataset) != self.size:
            return f"it has {len(dataset):,} examples, not {self.size:,}"
        return "; ".join(phrases) or None


def listing_of(path: Path, files: list[str]) -> Listing:
    """The listing of the folder or file at `path`, which has `files`. A zip has its own sums."""
    if folders.is_zip(path):
        with zipfile.ZipFile(path) as archive:
            entries = folders.members(path, archive)
        names, sums = list(entries), [(entry.file_size, entry.CRC) for entry in entries.values()]
    else:
        names = folders.relative(files, path if path.is_dir() else path.parent)
        tasks = (files[i : i + _FILES_PER_TASK] for i in range(0, len(files), _FILES_PER_TASK))
        with ThreadPoolExecutor() as pool:
            sums = list(itertools.chain(*pool.map(lambda task: list(map(checksum, task)), tasks)))
    joined = "\0".join(names).encode(errors="surrogateescape")
    return Listing(joined, np.array(sums, np.int64).reshape(-1, 2))


def checksum(path: str | Path) -> tuple[int, int]:
    """A file's size and CRC-32, or -1 for both if it is no file that can be read."""
    size = crc = 0
    try:
        if not os.path.isfile(path):
            return -1, -1
        with open(path, "rb", buffering=0) as file:
            while block := file.read(2**18):
                size, crc = size + len(block), zlib.crc32(block, crc)
    except OSError:
        return -1, -1
    return size, crc
