"""Output files. They are written block by block, so any number fits in memory, and whole or not."""

import contextlib
import csv
import io
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from madgan_jax.errors import MadganError
from madgan_jax.files import PARTIAL, atomically

DELIMITERS = {".csv": ",", ".tsv": "\t"}

Pictures = Callable[[Sequence[np.ndarray]], bytes]
"""From rows of examples to the content of a file."""


def unwritable(path: Path, what: str, *forms: str) -> MadganError:
    return MadganError(f"cannot write {path}: {what} can go to {', '.join(forms)}")


def write_bytes(path: Path, content: bytes) -> None:
    with atomically(path) as partial:
        partial.write_bytes(content)


def write_arrays(path: Path, n: int, members: Mapping[str, Iterable[np.ndarray]]) -> None:
    """The blocks of all `members`, each of `n` rows, as an `.npz`; or of the first as an `.npy`."""
    with atomically(path) as partial, partial.open("wb") as file:
        if path.suffix.lower() == ".npy":
            _write_array(file, next(iter(members.values())), n)
            return
        with zipfile.ZipFile(file, "w") as archive:
            for name, blocks in members.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    _write_array(member, blocks, n)


def write_rows(path: Path, header: Sequence[str] | None, rows: Iterable[Sequence[Any]]) -> None:
    """A `.csv` or `.tsv` file."""
    with (
        atomically(path) as partial,
        partial.open("w", newline="", encoding="utf-8", errors="replace") as file,
    ):
        writer = csv.writer(file, delimiter=DELIMITERS[path.suffix.lower()])
        if header:
            writer.writerow(map(as_text, header))
        writer.writerows(rows)


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return "'" + cell if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


@contextlib.contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a folder to fill, whose content goes into the new or empty `path` if all goes well."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise MadganError(f"{path} is not an empty folder; choose another path")
    if not path.exists():
        with atomically(path) as partial:
            partial.mkdir()
            yield partial
        return
    # It may be the shell's working directory or a mount, so it is not replaced.
    with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=path) as scratch:
        yield Path(scratch)
        for entry in list(Path(scratch).iterdir()):
            entry.rename(path / entry.name)


def figure_bytes(figure: Any, format: str = "png") -> bytes:
    """The file of a Matplotlib figure."""
    with io.BytesIO() as buffer:
        figure.savefig(buffer, format=format, dpi=100)
        return buffer.getvalue()


def _write_array(file: IO[bytes], blocks: Iterable[np.ndarray], n: int) -> None:
    for i, block in enumerate(blocks):
        if i == 0:
            shape = (n, *block.shape[1:])
            header = {"descr": block.dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
        file.write(block.tobytes())
