"""Numeric tables in text files. DuckDB works out the layout; the cells are checked here."""

import glob
import tempfile
from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np

from madgan_jax.data.store import Decoded
from madgan_jax.errors import MadganError, first_line
from madgan_jax.files import cache_folder

_ROWS_PER_BLOCK = 100_000
_OPTIONS = "header = false, all_varchar = true, sample_size = -1, comment = ''"


def read_table(path: Path) -> Decoded:
    """Read a table whose cells are all numbers, below a header or not."""
    with tempfile.TemporaryDirectory(dir=cache_folder("data")) as scratch:
        plain = Path(scratch, "table.csv")
        _copy_lines(path, plain)
        database = duckdb.connect(config={"autoinstall_known_extensions": False})
        database.execute("SET temp_directory = ?", [f"{scratch}.spill"])
        pattern = glob.escape(str(plain))
        try:
            database.execute(
                f"CREATE TABLE raw AS FROM read_csv(?, {_OPTIONS}, hive_partitioning = false)",
                [pattern],
            )
            ((skipped, delimiter),) = database.execute(
                f"SELECT SkipRows, Delimiter FROM sniff_csv(?, {_OPTIONS})", [pattern]
            ).fetchall()
        except duckdb.Error as error:
            problem = first_line(error).replace(str(plain), path.name)
            raise MadganError(f"cannot read {path}: {problem}") from error

    # Spreadsheets save empty rows and columns as bare separators.
    filled = database.sql("SELECT count(nullif(trim(COLUMNS(*)), '')) FROM raw")
    cells = [
        f"trim({name})"
        for name, n in zip(database.table("raw").columns, filled.fetchall()[0], strict=True)
        if n
    ]
    if not cells:
        raise MadganError(f"{path} is empty")
    database.execute(
        f"CREATE TABLE rows AS SELECT [{', '.join(cells)}] AS cells FROM raw "
        f"WHERE concat({', '.join(cells)}) != ''; DROP TABLE raw"
    )
    if len(cells) == 1:
        _refuse_ragged_rows(database, path, delimiter)
    start, header = _header(database)
    count = database.sql("SELECT count(*) FROM rows").fetchall()[0][0]
    if skipped and not header:
        # The lines passed over as a title may be a header, or rows, of another width.
        raise MadganError(
            f"{path}, line {skipped}: it has not the {len(cells)} cells of the rows below it"
        )
    if start == count:
        raise MadganError(f"{path} has no rows of numbers")
    names = [repr(name) for name in header] if header else [str(i + 1) for i in range(len(cells))]
    _refuse_thousands(database, path, start, names)
    return Decoded(_numbers(database, path, start, count, names), "tables", header)


def _copy_lines(path: Path, copy: Path) -> None:
    """Copy a text with one kind of line end, and with nothing on the lines that look empty."""
    try:
        with path.open(encoding="utf-8-sig") as lines, copy.open("w", encoding="utf-8") as target:
            target.writelines("\n" if line.isspace() else line for line in lines)
    except UnicodeDecodeError:
        raise MadganError(f"{path} is not in UTF-8; save it as 'CSV UTF-8'") from None


def _refuse_ragged_rows(database: duckdb.DuckDBPyConnection, path: Path, delimiter: str) -> None:
    """DuckDB takes rows of unequal width for one column, in which 1,2 would pass for a number."""
    ((first,),) = database.sql("SELECT cells[1] FROM rows LIMIT 1").fetchall()
    mark = next((mark for mark in "\t;," if mark in first and mark != delimiter), None)
    if mark is None:
        return
    width = first.count(mark) + 1
    query = "SELECT rowid, cells[1] FROM rows WHERE len(split(cells[1], ?)) != ? LIMIT 1"
    for index, row in database.execute(query, [mark, width]).fetchall():
        raise MadganError(
            f"{path}, row {index + 1}: {row[:40]!r} has not the {width} cells of the first"
        )


def _number(cell: str) -> str:
    """SQL for a cell's value, with a decimal point or a decimal comma."""
    return f"try_cast(replace(replace({cell}, ',', '.'), '\N{MINUS SIGN}', '-') AS DOUBLE)"


def _header(database: duckdb.DuckDBPyConnection) -> tuple[int, tuple[str, ...] | None]:
    """The index of the first row of data, and the names above it."""
    top = database.sql(
        f"SELECT cells, list_transform(cells, lambda c: {_number('c')}) FROM rows LIMIT 20"
    ).fetchall()
    for index, (cells, numbers) in enumerate(top):
        texts = sum(bool(c) and n is None for c, n in zip(cells, numbers, strict=True))
        lone = len(cells) > 1 and not any(cells[1:])
        if texts and lone:
            continue  # a title
        # pandas names its columns 0, 1, 2... when it is given no names.
        counted = len(cells) > 1 and cells == [str(i) for i in range(len(cells))]
        if counted and any(n % 1 for _, row in top[index + 1 :] for n in row if n):
            texts = len(cells)
        found = [n for n in numbers if n is not None]
        if found and (_is_missing(cells) or any(n % 1 for n in found)):
            return index, None  # Names may be years, but this is data with a cell gone wrong.
        if texts:
            return index + 1, tuple(cell or "" for cell in cells)
        return index, None
    return len(top), None


def _is_missing(cells: list[str]) -> bool:
    """Whether a row marks a missing value, and so is data rather than a header."""
    return any(
        (cell or "").lower() in ("na", "n/a", "#n/a", "null", "none", "?", "-") for cell in cells
    )


def _refuse_thousands(
    database: duckdb.DuckDBPyConnection, path: Path, start: int, names: list[str]
) -> None:
    """1,234 is a thousand to some and about one to others, unless another cell settles it.

    If that cell has a decimal comma, then it is 1.234 that is in doubt.
    """
    cells = (
        "FROM (SELECT unnest(cells) AS cell, generate_subscripts(cells, 1) AS i FROM rows "
        f"WHERE rowid >= {start}) WHERE"
    )

    def grouped(mark: str) -> str:
        return f"regexp_full_match(cell, '[^0-9]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}')"

    decimal = f"cell LIKE '%,%' AND NOT {grouped(',')} AND {_number('cell')} IS NOT NULL"
    mark = "." if database.sql(f"{cells} {decimal} LIMIT 1").fetchall() else ","
    for cell, column in database.sql(f"{cells} {grouped(mark)} LIMIT 1").fetchall():
        raise MadganError(
            f"{path}, column {names[column - 1]}: the {'comma' if mark == ',' else 'point'} in "
            f"{cell!r} may mark thousands or decimals; save all numbers with decimal points and "
            "no thousands separators"
        )


def _numbers(
    database: duckdb.DuckDBPyConnection, path: Path, start: int, count: int, names: list[str]
) -> Iterator[np.ndarray]:
    for first in range(start, count, _ROWS_PER_BLOCK):
        rows = f"FROM rows WHERE rowid >= {first} AND rowid < {first + _ROWS_PER_BLOCK}"
        values = database.sql(
            f"SELECT coalesce({_number('cell')}, 'nan') AS value "
            f"FROM (SELECT unnest(cells) AS cell {rows})"
        ).fetchnumpy()["value"]
        block = np.asarray(values).reshape(-1, len(names))
        for row, column in np.argwhere(~np.isfinite(block))[:1]:
            cell = database.sql(f"SELECT cells[{column + 1}] {rows} OFFSET {row}").fetchall()[0][0]
            problem = f"{cell!r} is not a finite number" if cell else "the cell is empty"
            place = f"data row {first - start + row + 1}, column {names[column]}"
            raise MadganError(f"{path}, {place}: {problem}")
        yield block
