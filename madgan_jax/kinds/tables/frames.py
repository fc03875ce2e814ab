"""Samples with the names, types and spellings of their table: as data frames and as files."""

import csv
import gzip
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from madgan_jax.data.schema import Field
from madgan_jax.errors import MadganError
from madgan_jax.files import atomically
from madgan_jax.kinds import writers

FORMS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx")

_SHEET_ROWS, _SHEET_COLUMNS = 2**20 - 1, 2**14
# No spreadsheet runs a lone sign or a number.
_HARMLESS = re.compile(r"[-+]+|[-+][\d.,]+%?")


def frame(rows: np.ndarray, names: Sequence[str], schema: Sequence[Field]) -> Any:
    """A pandas data frame."""
    import pandas as pd

    nullable = {"i": "Int{}", "u": "UInt{}", "b": "boolean"}
    columns = []
    for cells, field in zip(rows.T, schema, strict=True):
        typed = _typed(cells, field, 0)
        column = typed.to_pandas()
        if typed.null_count and (pa.types.is_integer(typed.type) or field.dtype == "bool"):
            dtype = pd.api.types.pandas_dtype(nullable[field.dtype[0]].format(typed.type.bit_width))
            column = pd.Series(dtype.__from_arrow__(typed))
        columns.append(column)
    return pd.concat(columns, axis=1).set_axis(list(names), axis=1)


def write(
    path: Path,
    blocks: Iterable[np.ndarray],
    n: int,
    header: Sequence[str] | None,
    schema: Sequence[Field],
) -> None:
    """Blocks of `n` rows in all, in one of `FORMS`."""

    def converted(convert: Any) -> Iterator[list[Any]]:
        start = 0
        for rows in blocks:
            yield [convert(cells, f, start) for cells, f in zip(rows.T, schema, strict=True)]
            start += len(rows)

    suffix = path.suffix.lower()
    if suffix == ".xlsx" and (n > _SHEET_ROWS or len(schema) > _SHEET_COLUMNS):
        most = f"{_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} columns"
        raise MadganError(f"cannot write {path}: a sheet holds {most}; .csv and .parquet hold more")
    with atomically(path) as partial, partial.open("wb") as file:
        if suffix == ".parquet":
            names = header or [str(i) for i in range(len(schema))]
            _write_parquet(file, (pa.table(block, list(names)) for block in converted(_typed)))
        elif suffix == ".xlsx":
            _write_sheet(file, header, converted(_for_a_sheet))
        else:
            packed: Any = gzip.GzipFile("", "wb", 6, file, 0) if suffix == ".gz" else file
            with io.TextIOWrapper(packed, "utf-8", "replace", newline="") as text:
                is_tabbed = path.name.lower().endswith((".tsv", ".tsv.gz"))
                writer = csv.writer(text, delimiter="\t" if is_tabbed else ",")
                writer.writerows([map(writers.as_text, header)] if header else [])
                for block in converted(_spelled):
                    writer.writerows(zip(*block, strict=True))


def _write_parquet(file: Any, tables: Iterator[pa.Table]) -> None:
    import pyarrow.parquet

    first = next(tables)
    with pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _write_sheet(file: Any, header: Sequence[str] | None, blocks: Iterator[list[Any]]) -> None:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", value))
        text.data_type = "s"  # or it would be a formula, if it starts like one
        return text

    if header:
        sheet.append(list(map(cell, header)))
    for block in blocks:
        for row in zip(*block, strict=True):
            sheet.append(list(map(cell, row)))
    book.save(file)


def _typed(cells: np.ndarray, field: Field, start: int) -> pa.Array:
    """One column of the rows from number `start` on."""
    is_missing, values = np.isnan(cells), np.nan_to_num(cells)
    if field.type == "datetime":
        return _times(
            pa.array((values * field.unit * 1e6).round().astype(np.int64), mask=is_missing), field
        )
    if field.is_replaced or field.labels:
        text = pa.array(_words(values, field, start), pa.string(), mask=is_missing)
        if field.dtype == "category" and field.labels:
            codes = pa.array(values.astype(np.int32), mask=is_missing)
            return pa.DictionaryArray.from_arrays(codes, pa.array(field.labels))
        return text if field.dtype in ("str", "category") else text.cast(field.dtype)
    return pa.array(values.astype(field.dtype), mask=is_missing)


def _times(microseconds: pa.Array, field: Field) -> pa.Array:
    if field.dtype == "time":
        return microseconds.cast(pa.time64("us"))
    if field.dtype == "date":
        return microseconds.cast(pa.timestamp("us")).cast(pa.date32(), False)
    kind, unit, *zone = re.split(r"\[|, ", field.dtype.rstrip("]"))
    of = pa.duration if kind == "timedelta64" else pa.timestamp
    return microseconds.cast(of("us", *zone)).cast(of(unit, *zone), False)


def _words(values: np.ndarray, field: Field, start: int) -> list[str]:
    if field.labels:
        return [field.labels[code] for code in values.astype(int).tolist()]
    numbers = range(start, start + len(values))
    return [f"synthetic-{i + 1}" if field.first is None else str(field.first + i) for i in numbers]


def _spelled(cells: np.ndarray, field: Field, start: int) -> list[str]:
    is_missing, values = np.isnan(cells), np.nan_to_num(cells)
    if field.is_replaced or field.labels:
        words = _words(values, field, start)
        words = [word if _HARMLESS.fullmatch(word) else writers.as_text(word) for word in words]
    elif field.type == "datetime" and field.format:
        times = (values * field.unit * 1e6).round().astype(np.int64).astype("datetime64[us]")
        format = field.format.replace("%z", "+00:00").replace("%Z", "UTC")
        words = [time.strftime(format) for time in times.tolist()]
    elif field.type == "datetime":
        words = list(map(str, _typed(cells, field, start).to_pylist()))
    else:
        numbers = values.astype("float64" if field.dtype == "float32" else field.dtype).tolist()
        words = list(map((field.format or "{}").format, numbers))
    return [field.missing if gone else word for word, gone in zip(words, is_missing, strict=True)]


def _for_a_sheet(cells: np.ndarray, field: Field, start: int) -> list[Any]:
    """A sheet has no time zones, and its numbers have 15 digits."""
    if "," in field.dtype or (
        (field.labels or field.is_replaced) and (field.first or 1e15) >= 1e15
    ):
        typed = _typed(cells, field, start)
        return (typed if field.dtype == "bool" else typed.cast(pa.string())).to_pylist()
    return (
        pa.array(cells, from_pandas=True)
        if field.dtype == "float32"
        else _typed(cells, field, start)
    ).to_pylist()
