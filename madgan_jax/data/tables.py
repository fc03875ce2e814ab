"""Numeric tables in text files. DuckDB works out the layout; the cells are checked here."""

import glob
from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np

from madgan_jax.data.store import Decoded
from madgan_jax.errors import MadganError, first_line

_ROWS_PER_BLOCK = 100_000
_OPTIONS = "header = false, all_varchar = true, sample_size = -1, comment = ''"


def read_table(path: Path) -> Decoded:
    """Read a table whose cells are all numbers, below a header or not."""
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    pattern = glob.escape(str(path))
    try:
        database.execute(
            f"CREATE TABLE raw AS FROM read_csv(?, {_OPTIONS}, hive_partitioning = false)",
            [pattern],
        )
        ((skipped,),) = database.execute(
            f"SELECT SkipRows FROM sniff_csv(?, {_OPTIONS})", [pattern]
        ).fetchall()
    except duckdb.Error as error:
        raise MadganError(f"cannot read {path}: {first_line(error)}") from error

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
    _refuse_ambiguous_commas(database, path, start, names)
    return Decoded(_numbers(database, path, start, count, names), columns=header)


def _number(cell: str) -> str:
    """SQL for a cell's value, with a decimal point or a decimal comma."""
    return f"try_cast(replace({cell}, ',', '.') AS DOUBLE)"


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
        if texts and any(n is not None for n in numbers) and _is_missing(cells):
            return index, None
        if texts:
            return index + 1, tuple(cell or "" for cell in cells)
        return index, None
    return len(top), None


def _is_missing(cells: list[str]) -> bool:
    """Whether a row marks a missing value, and so is data rather than a header."""
    return any(
        (cell or "").lower() in ("na", "n/a", "#n/a", "null", "none", "?", "-") for cell in cells
    )


def _refuse_ambiguous_commas(
    database: duckdb.DuckDBPyConnection, path: Path, start: int, names: list[str]
) -> None:
    """1,234 is a thousand to some and about one to others, unless another cell settles it."""
    commas = (
        "FROM (SELECT unnest(cells) AS cell, generate_subscripts(cells, 1) AS i FROM rows "
        f"WHERE rowid >= {start}) WHERE cell LIKE '%,%' AND {_number('cell')} IS NOT NULL"
    )
    grouped = "regexp_full_match(cell, '[-+]?[1-9][0-9]{0,2},[0-9]{3}')"
    query = f"SELECT first(cell), i {commas} GROUP BY i HAVING bool_and({grouped}) ORDER BY i"
    for cell, column in database.sql(query).fetchall():
        raise MadganError(
            f"{path}, column {names[column - 1]}: the comma in {cell!r} may mark thousands or "
            "decimals; save the numbers without thousands separators, or with decimal points"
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
