"""The cells of a `.csv` or `.tsv` file as text, whatever its encoding and dialect."""

import codecs
import collections
import csv
import gzip
import itertools
import re
import tempfile
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.csv

from madgan_jax.data import limits
from madgan_jax.errors import MadganError
from madgan_jax.files import cache_folder

# Commas also mark decimals and spaces part words, so each counts only if none before it does.
_DELIMITERS = "\t;|, "
_LINES, _BLOCK = 50, 2**22
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?|nan", re.IGNORECASE)


def read_cells(path: Path) -> pa.Table:
    """Every row below the titles, the header included."""
    with tempfile.TemporaryDirectory(dir=cache_folder("data")) as scratch:
        plain = Path(scratch, "table.csv")
        top = _copy_as_utf8(path, plain)
        if not top:
            raise MadganError(f"{path} is empty")
        delimiter, titles, width = _dialect(top, path)
        ragged: list[Any] = []
        if delimiter == " ":
            plain = _with_single_spaces(plain)
        names = list(map(str, range(width)))
        options = (
            pyarrow.csv.ReadOptions(use_threads=False, block_size=4 * _BLOCK, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                invalid_row_handler=lambda row: ragged.append(row) or "skip",  # type: ignore[func-returns-value]
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        with plain.open("rb") as file:
            cells = pyarrow.csv.read_csv(file, *options)
    for row in ragged[titles:]:
        if row.text.strip(f" {delimiter}"):
            problem = f"{row.text[:40]!r} has not the {width} cells of the others"
            raise MadganError(f"{path}, row {row.number}: {problem}")
    return cells


def _opened(path: Path, mode: str, **options: Any) -> IO[Any]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, mode, **options)


def _copy_as_utf8(path: Path, copy: Path) -> list[str]:
    """Copy a text with one kind of line end, and return its first lines that are not blank."""
    with _opened(path, "rb") as file:
        is_wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)

    def copy_from(encoding: str) -> None:
        with _opened(path, "rt", encoding=encoding) as text, copy.open("wb") as target:
            while block := text.read(_BLOCK):
                target.write(block.encode())
                limits.check(path, target.tell(), limits.PACKED_ARRAY)
            target.write(b"\n")

    try:
        copy_from("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError:
        copy_from(_legacy_encoding(path))
    with copy.open(encoding="utf-8") as lines:
        top = list(itertools.islice((line for line in lines if line != "\n"), _LINES))
    if any("\0" in line for line in top):
        raise MadganError(f"{path} is not text; save it as 'CSV UTF-8'")
    return top if any(map(str.strip, top)) else []


def _legacy_encoding(path: Path) -> str:
    """The code page of a file that is not Unicode. Where several fit, Western Europe's."""
    import charset_normalizer

    with _opened(path, "rb") as file:
        foreign = b"".join(itertools.islice((line for line in file if not line.isascii()), 500))
    # Western words are mostly ASCII, and a few of them are too little for a detector.
    is_western = not re.search(
        rb"[\x80-\xff]{3}|[\x81\x8d\x8f\x90\x9d]|\w[\xa5\xb3\xb9]\w", foreign
    )
    if is_western:
        return "cp1252"
    if not (best := charset_normalizer.from_bytes(foreign).best()):
        raise MadganError(f"{path} is in no known encoding; save it as 'CSV UTF-8'")
    return best.encoding


def _dialect(lines: list[str], path: Path) -> tuple[str, int, int]:
    """The delimiter, how many rows of another width lie above the table, and its width."""
    is_tabbed = ".tsv" in path.name.lower()
    for delimiter in _DELIMITERS:
        tidied = (" ".join(line.split()) for line in lines) if delimiter == " " else lines
        try:
            rows = list(csv.reader(tidied, delimiter=delimiter))
        except csv.Error:  # A whole wide row is too long for one cell.
            continue
        widths = collections.Counter(len(row) for row in rows if len(row) > 1)
        if not widths or 2 * widths.total() <= len(rows) - 2:
            continue
        width = widths.most_common(1)[0][0]
        titles = [len(row) for row in rows].index(width)
        numbers = [all(map(_NUMBER.fullmatch, row)) for row in rows[titles:]]
        if delimiter == " " and not (all(numbers[1:]) and any(numbers)):
            continue
        if delimiter == "," and is_tabbed and width == 2 and all(numbers):
            continue
        if titles and numbers[0]:
            # A name above numbers such as 1,5 heads one column with decimal commas.
            if delimiter == "," and width == 2 and len(rows[titles - 1]) == 1:
                continue
            raise MadganError(f"{path}, row {titles}: it has not the {width} cells of the others")
        if any(sum(map(bool, row)) > 1 for row in rows[:titles]) and widths[width] < len(rows) - 5:
            continue
        if 2 * widths[width] > len(rows) - titles:
            return delimiter, titles, width
    return "\t", 0, 1


def _with_single_spaces(path: Path) -> Path:
    tidy = path.with_suffix(".txt")
    with path.open("rb") as lines, tidy.open("wb") as target:
        target.writelines(b" ".join(line.split()) + b"\n" for line in lines)
    return tidy
