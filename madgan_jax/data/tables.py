"""Tables: text files, spreadsheets, Parquet files and data frames."""

import re
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from madgan_jax.data import delimited, limits
from madgan_jax.data.cells import Read, Reader, decimal_mark
from madgan_jax.data.dataset import Request, blocks
from madgan_jax.data.schema import MISSING, parse_types, position
from madgan_jax.data.store import Decoded
from madgan_jax.errors import MadganError, first_line

_INDEX = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__")
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d[\d.,]*|\.\d+)([eE][-+]?\d+)?")


def read_table(path: Path, request: Request) -> Decoded:
    """A `.csv` or `.tsv` file, gzipped or not, a `.parquet` file, or a workbook's first sheet."""
    try:
        if path.suffix.lower() == ".parquet":
            import pyarrow.parquet

            with path.open("rb") as file:
                return _typed(pyarrow.parquet.read_table(file), str(path), request)
        if path.suffix.lower() == ".xlsx":
            return _sheet(path, request)
        return _text(delimited.read_cells(path), str(path), request)
    except (pa.ArrowException, UnicodeError) as error:
        raise MadganError(f"cannot read {path}: {first_line(error)}") from error


def read_frame(frame: Any, request: Request) -> Decoded:
    """A table of pandas, Polars or Arrow; or anything with `columns` that it can be indexed by."""
    if hasattr(frame, "__arrow_c_stream__") and not hasattr(frame, "iloc"):
        return _typed(pa.table(frame), "the data frame", request)
    names = list(frame.columns)
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise MadganError(f"the data frame has several columns named {twice!r}")
    columns = [_arrow(frame[name]) for name in names]
    return _typed(pa.table(columns, list(map(str, names))), "the data frame", request)


def _arrow(cells: Any) -> pa.Array:
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # Cells of several types
        return pa.array([None if cell is None or cell != cell else str(cell) for cell in cells])


def _typed(table: pa.Table, name: str, request: Request) -> Decoded:
    return _decoded(table.columns, table.column_names, name, request, Reader.typed)


def _text(table: pa.Table, name: str, request: Request) -> Decoded:
    columns = [pc.utf8_trim_whitespace(column) for column in table.columns]
    del table
    kept, start, header = _layout(columns, name)
    columns = [columns[i][start:] for i in kept]
    is_filled = np.zeros(len(columns[0]), bool)
    for column in columns:
        is_filled |= pc.not_equal(column, "").to_numpy()
    if not is_filled.all():
        columns = [column.filter(is_filled) for column in columns]
    return _decoded(columns, header, name, request, Reader.text, decimal_mark(columns))


def _sheet(path: Path, request: Request) -> Decoded:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        limits.check(path, sum(f.file_size for f in archive.infolist()), limits.PACKED_ARRAY)
    with path.open("rb") as file:
        sheet = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets[0]
        rows = [row for row in sheet.values if any(cell is not None for cell in row)]
    width = max(map(len, rows), default=0)
    cells = [[row[i] if i < len(row) else None for row in rows] for i in range(width)]
    texts = [pa.chunked_array([["" if c is None else str(c) for c in column]]) for column in cells]
    kept, start, header = _layout(texts, str(path))
    columns = [pa.chunked_array([_arrow(cells[i][start:])]) for i in kept]

    def read(reader: Reader, column: pa.ChunkedArray) -> Read:
        # A sheet's cells have types of their own, but one NA makes text of the column.
        is_text = pa.types.is_string(column.type)
        return reader.text(column.fill_null("")) if is_text else reader.typed(column)

    return _decoded(columns, header, str(path), request, read, ".")


def _layout(columns: list[pa.ChunkedArray], name: str) -> tuple[list[int], int, list[str] | None]:
    """The columns that are not empty, the first row of data, and the names above it."""
    kept = [i for i, column in enumerate(columns) if pc.any(pc.not_equal(column, "")).as_py()]
    if not kept:
        raise MadganError(f"{name} is empty")
    top = list(zip(*(columns[i][:100].to_pylist() for i in kept), strict=True))

    def is_title(row: Sequence[str]) -> bool:
        return not any(row) or (len(row) > 1 and not any(row[1:]) and not _NUMBER.fullmatch(row[0]))

    start = next((i for i, row in enumerate(top) if not is_title(row)), 0)
    if _is_header(top[start], top[start + 1 :], name):
        return kept, start + 1, list(top[start])
    return kept, start, None


def _is_header(row: Sequence[str], below: list[tuple[str, ...]], name: str) -> bool:
    named = [cell for cell in row if cell]
    numbers = [cell for cell in named if _NUMBER.fullmatch(cell)]
    if any(not cell.isdecimal() for cell in numbers):
        return False
    if len(numbers) < len(named):
        # Words are names, unless they come again below or only mark what is missing.
        words = [cells for cells in zip(row, *below, strict=True) if cells[0] not in numbers]
        is_data = [cell in rest or cell.lower() in MISSING for cell, *rest in words]
        return not all(is_data)
    # Names may be years, or count from 0 or 1 as pandas' do.
    steps = set(np.diff([float(cell) for cell in numbers]).tolist())
    if len(numbers) < 2 or len(steps) > 1 or steps == {0} or not below:
        return False
    columns = [(c, rest) for c, *rest in zip(row, *below, strict=True) if c]
    if not row[0] and steps == {1}:
        return True
    if all(not any(cell.lstrip("-").isdecimal() for cell in rest[:5]) for _, rest in columns):
        return True
    if len(below) < 10 or not all(_NUMBER.fullmatch(c) for _, rest in columns for c in rest):
        return False

    def is_outside(cell: str, rest: list[str]) -> bool:
        values = [float(re.sub(r"[^-\d.eE]", "", c.replace(",", ".", 1))) for c in rest]
        return not min(values) <= float(cell) <= max(values)

    if len(numbers) > 2 and all(is_outside(*column) for column in columns):
        if steps == {1}:
            return True
        raise MadganError(
            f"{name}: its first row, {', '.join(row[:3])}..., may be names or data; give the "
            "columns names that have a letter"
        )
    return False


def _decoded(
    columns: list[pa.ChunkedArray],
    header: list[str] | None,
    name: str,
    request: Request,
    read: Callable[[Reader, pa.ChunkedArray], Read],
    decimal: str | None = None,
) -> Decoded:
    if not columns or not len(columns[0]):
        raise MadganError(f"{name} has no rows")
    names = header or [str(i + 1) for i in range(len(columns))]
    if request.keep and not (header and any(request.keep)):
        kept = list(range(len(names)))
    elif request.keep:
        if missing := [column for column in request.keep if column not in names]:
            raise MadganError(f"{name} has no column {missing[0]!r}, which the run needs")
        places = {column: i for i, column in enumerate(names)}
        is_same = list(request.keep) == names  # Names may repeat.
        kept = list(range(len(names))) if is_same else [places[c] for c in request.keep]
    else:
        if request.drop and not header:
            raise MadganError(f"{name} has no header, so no column can be dropped by name")
        dropped = {position(column, names) for column in request.drop}
        index = next((i for i, column in enumerate(names) if not _INDEX.fullmatch(column)), 0)
        kept = [i for i in range(index, len(names)) if i not in dropped]
        kept = [i for i in kept if not names[i].startswith("__index_level_")]
    if not kept:
        raise MadganError(f"no column of {name} is left")
    types: dict[int, Any] = dict(zip(kept, request.types, strict=False))
    types = types if request.keep else parse_types(request.types, names)
    rows, schema = np.empty((len(columns[0]), len(kept)), order="F"), []
    for j, i in enumerate(kept):
        place = f"{name}, column {names[i]!r}" if header else f"{name}, column {i + 1}"
        reader = Reader((header and header[i]) or None, place, types.get(i), decimal)
        rows[:, j], field = read(reader, columns[i])
        schema.append(field)
    own = tuple(names[i] for i in kept) if header else None
    return Decoded(blocks(rows), "tables", own, schema=tuple(schema))
