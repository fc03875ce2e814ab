"""The check that no output replaces a file of the data, or becomes one."""

import contextlib
import os
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from madgan_jax.data import folders
from madgan_jax.data.dataset import Listing
from madgan_jax.data.manifest import Manifest, checksum, listing_of
from madgan_jax.data.sources import load, paths_of
from madgan_jax.errors import MadganError

# How many of its files are looked for, to tell whether a folder is the data under another name.
_PROBES = 16


def refuse_overwriting(path: Path, *sources: str | None, manifest: Manifest | None = None) -> None:
    """Refuse to write a file or folder at `path` if that would change any of the data.

    Args:
        path: The output.
        sources: DATA strings. They are not decoded, and need not exist.
        manifest: Of a run's data, which is then also known by its content, wherever it lies now.
    """
    given = folders.absolute(path)
    # Writing may replace a link, or go through it.
    places = {
        given,
        Path(os.path.realpath(given.parent), given.name),
        Path(os.path.realpath(given)),
    }
    above = {folder for place in places for folder in _folders_that_would_read(place)}
    own, around = _identities(places), _identities(above)
    for root in (root for source in sources if source for root in paths_of(source)):
        reached = set(_reached(root))
        if own & _identities(reached):
            raise _refusal(path, "is the data itself" if root.is_file() else f"is part of {root}")
        if around & _identities(reached):
            raise _refusal(path, f"would lie inside the data, {root}")
        if own & _identities({folder for file in reached for folder in file.parents}):
            raise _refusal(path, f"holds the data, {root}")
    if manifest is None:
        return
    if given.is_file() and _is_listed(given, manifest):
        raise _refusal(path, "holds data that the run was trained on")
    for listing in manifest.listings:
        for folder in _copies(listing, above | places):
            raise _refusal(path, f"would lie inside {folder}, which is the run's data")


def _refusal(path: Path, reason: str) -> MadganError:
    return MadganError(f"{path} {reason}; choose another path")


def _folders_that_would_read(path: Path) -> Iterator[Path]:
    for child in (path, *path.parents):
        if folders.is_litter(child.name):
            return
        yield child.parent


def _identities(paths: Iterable[Path]) -> set[tuple[int, int]]:
    """What is the same under every spelling of a path: its case, and links and mounts above it."""
    return {(s.st_dev, s.st_ino) for s in map(os.stat, filter(os.path.exists, paths))}


def _reached(root: Path) -> Iterator[Path]:
    """A path of the data, and whatever links in it lead to."""
    if not os.path.exists(root):
        return
    files = []
    with contextlib.suppress(OSError):
        files = folders.files_of(root)
    parents = {Path(folder) for folder in {os.path.dirname(file) for file in files}}
    inner = {p for parent in parents for p in (parent, *parent.parents) if root in p.parents}
    links = filter(os.path.islink, [*files, *map(str, inner)]) if root.is_dir() else files
    yield from (Path(os.path.realpath(path)) for path in (str(root), *links))


def _is_listed(path: Path, manifest: Manifest) -> bool:
    """Whether a file is one of the data's, or a zip of them."""
    if not manifest.listings:
        return _has_fingerprint(path, manifest.fingerprint)
    if folders.is_zip(path):
        with contextlib.suppress(OSError, MadganError, zipfile.BadZipFile):
            members = listing_of(path, []).by_name()
            return any(members == listing.by_name() for listing in manifest.listings)
    size = path.stat().st_size
    alike = [crc for _, sums in manifest.listings for crc in sums[sums[:, 0] == size, 1].tolist()]
    return bool(size and alike) and checksum(path)[1] in alike


def _has_fingerprint(path: Path, fingerprint: str) -> bool:
    if path.suffix.lower() not in (".npy", ".npz", ".csv", ".tsv"):
        return False
    layout, colon, _ = fingerprint.rpartition(":")
    with contextlib.suppress(MadganError):
        return any(
            load(f"{layout}{colon}{path}", kind=kind).fingerprint == fingerprint
            for kind in (None, "images")
        )
    return False


def _copies(listing: Listing, candidates: Iterable[Path]) -> Iterator[Path]:
    """The folders that hold most of a listing's files, under the same names."""
    # One file is not a folder of data: what is written beside it does not join it.
    files = [(name, sums) for name, sums in listing.by_name().items() if folders.is_image(name)]
    probes = files[:: max(1, len(files) // _PROBES)] if len(listing.sums) > 1 else []
    for folder in candidates:
        if 2 * sum(list(checksum(folder / name)) == sums for name, sums in probes) > len(probes):
            yield folder
