"""Samples as files, written block by block so that any number fits in memory."""

from __future__ import annotations

import csv
import itertools
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from madgan_jax.data import Dataset
from madgan_jax.data.dataset import blocks
from madgan_jax.data.folders import SUFFIXES
from madgan_jax.data.images import from_pixels
from madgan_jax.errors import MadganError
from madgan_jax.files import atomically
from madgan_jax.runs import pictures

if TYPE_CHECKING:
    from madgan_jax.runs.config import Data
    from madgan_jax.runs.run import Run, Samples


def export_samples(
    run: Run, path: Path, n: int, seed: int = 0, generator: int | None = None
) -> None:
    """Write `n` samples as `.npz`, `.npy`, `.csv`, `.tsv`, `.png`, or else a folder of images."""
    about, suffix = run.config.data, path.suffix.lower()
    refuse_overwriting(path, about.source)
    stream = run.stream(n, seed, generator)
    are_images = len(about.shape) == 3
    if suffix == ".png":
        pictures.draw_samples(run, path, n, seed, generator)
    elif suffix == ".npz":
        _write_npz(path, stream, n)
    elif suffix == ".npy":
        with atomically(path) as partial, partial.open("wb") as file:
            write_array(file, (block.samples for block in stream), n)
    elif suffix in (".csv", ".tsv") and not are_images:
        _write_table(path, stream, about, "," if suffix == ".csv" else "\t")
    elif are_images and suffix not in {".csv", ".tsv", ".zip", *SUFFIXES}:
        _write_folder(path, stream, n)
    else:
        forms = ".npz, .npy, .png or a folder" if are_images else ".npz, .npy, .csv, .tsv or .png"
        raise MadganError(f"cannot write {path}: these samples go to {forms}")


def export_data(dataset: Dataset, path: Path) -> None:
    """Write all examples as `samples` in an `.npz`, or a preview as `.png`."""
    refuse_overwriting(path, dataset.source)
    if path.suffix.lower() == ".png":
        pictures.draw_data(dataset, path)
    elif path.suffix.lower() == ".npz":
        with atomically(path) as partial, zipfile.ZipFile(partial, "w") as archive:
            write_member(archive, "samples", blocks(dataset.examples), len(dataset))
    else:
        raise MadganError(f"cannot write {path}: data goes to .npz, or a preview to .png")


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return "'" + cell if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def refuse_overwriting(path: Path, source: str | None) -> None:
    if source and path.exists() and Path(source).exists() and path.samefile(source):
        raise MadganError(f"{path} is the data itself; choose another path")


def write_array(file: IO[bytes], parts: Iterable[np.ndarray], n: int) -> None:
    for i, part in enumerate(parts):
        if i == 0:
            header = {
                "descr": part.dtype.str,
                "fortran_order": False,
                "shape": (n, *part.shape[1:]),
            }
            np.lib.format.write_array_header_1_0(file, header)
        file.write(part.tobytes())


def write_member(archive: zipfile.ZipFile, name: str, parts: Iterable[np.ndarray], n: int) -> None:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        write_array(member, parts, n)


def _write_npz(path: Path, stream: Iterator[Samples], n: int) -> None:
    generators = []

    def samples() -> Iterator[np.ndarray]:
        for block in stream:
            generators.append(block.generator)
            yield block.samples

    with atomically(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        write_member(archive, "samples", samples(), n)
        write_member(archive, "generator", generators, n)


def _write_table(path: Path, stream: Iterator[Samples], about: Data, delimiter: str) -> None:
    whole = [i for i, column in enumerate(about.units.columns or ()) if column.decimals == 0]
    with atomically(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=delimiter)
        if about.columns:
            writer.writerow(map(as_text, about.columns))
        for block in stream:
            columns = block.samples.T.tolist()
            cells = (map(int, c) if i in whole else c for i, c in enumerate(columns))
            writer.writerows(zip(*cells, strict=True))


def _write_folder(path: Path, stream: Iterator[Samples], n: int) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise MadganError(f"{path} is not an empty folder; choose another path")
    path.mkdir(parents=True, exist_ok=True)
    examples = itertools.chain.from_iterable(zip(*block, strict=True) for block in stream)
    for i, (image, generator) in enumerate(examples):
        from_pixels(image).save(path / f"{i:0{len(str(n - 1))}}-generator{generator}.png")
