"""From a column's cells to its type, and to one float for each."""

import dataclasses
import re
import warnings
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from madgan_jax.data.schema import MISSING, Field, Type
from madgan_jax.errors import MadganError

Read = tuple[np.ndarray, Field]

_MOST_CATEGORIES, _FEW_CODES = 2_000, 32
_BOOLEANS = [{"true", "false"}, {"yes", "no"}, {"t", "f"}, {"y", "n"}]
_NAMES_AN_IDENTIFIER = re.compile(
    r"(?i:(^|[\W_])(id|uid|key|ssn|mrn|phone|account|serial)([\W_]?(no|nr|number))?$)|[a-z]I[dD]$"
)
_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$|^(?i:[-+]?inf(inity)?)$"
_AFFIXES = re.compile(r"-?([$€£¥]\s?)?-?[\d.,\s]*\d(\s?[%$€£])?")
_CLOCKS = ("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M:%S %p", "%I:%M %p")
_SHORT_YEARS = ("%m/%d/%y", "%d/%m/%y", "%d.%m.%y", "%d-%b-%y", "%m/%d/%y %H:%M", "%d/%m/%y %H:%M")
_DAY = 86_400


@dataclasses.dataclass(frozen=True)
class Reader:
    """Reads one column.

    Attributes:
        name: From the header, if there is one.
        place: How messages call it.
        type: What the user says it is.
        decimal: The mark of decimals, if the table's other cells show it.
    """

    name: str | None
    place: str
    type: Type | None = None
    decimal: str | None = None

    def typed(self, cells: pa.ChunkedArray) -> Read:
        """A column of a data frame or a Parquet file. Its text stays text, unless it is dates."""
        kind, types = cells.type, pa.types
        if types.is_dictionary(kind):
            values, field = dataclasses.replace(self, type=self.type or "category").typed(
                cells.cast(kind.value_type)
            )
            return values, dataclasses.replace(field, dtype="category") if field.labels else field
        if types.is_nested(kind) or types.is_binary(kind):
            raise MadganError(f"{self.place} holds {kind}; leave it out with --drop")
        if types.is_temporal(kind):
            return self._temporal(cells)
        if types.is_boolean(kind):
            return _floats(cells), Field("boolean", "bool")
        if types.is_floating(kind) or types.is_decimal(kind):
            # The shortest digits that name a float32 are those that were typed.
            digits = cells if types.is_float64(kind) else cells.cast(pa.string())
            dtype = "float32" if types.is_float32(kind) else "float64"
            return self._numbers(_floats(digits), Field(dtype=dtype))
        if types.is_integer(kind) and not np.abs(values := _floats(cells)).max() >= 2**53:
            return self._numbers(values, Field(dtype=str(kind)))
        if self.type == "number":
            return self.text(cells.cast(pa.string()))
        text = cells.cast(pa.string())
        values, field = self._dates(text, "") or self._words(text)
        return values, dataclasses.replace(
            field, dtype=str(kind) if types.is_integer(kind) else "str"
        )

    def text(self, cells: pa.ChunkedArray) -> Read:
        """A column of a text file, trimmed."""
        is_missing = pc.is_in(pc.utf8_lower(cells), pa.array(MISSING))
        spellings = pc.value_counts(cells.filter(is_missing)).to_pylist()
        missing = max(spellings, key=lambda s: s["counts"])["values"] if spellings else ""
        present = pc.if_else(is_missing, None, cells)
        if self.type != "datetime" and (found := self._as_numbers(present)):
            return self._numbers(found[0], dataclasses.replace(found[1], missing=missing))
        # Among words, a marker such as NA may mean something, and it comes back as it is.
        words = pc.if_else(pc.equal(cells, ""), None, cells)
        values, field = self._dates(present, missing) or self._words(words)
        is_flag = {label.lower() for label in field.labels or ()} == _BOOLEANS[0]
        return values, dataclasses.replace(field, dtype="bool") if is_flag else field

    def _as_numbers(self, cells: pa.ChunkedArray) -> Read | None:
        is_plain = self.decimal != "," and _all(cells, _PLAIN)
        digits, format = (cells, None) if is_plain else self._bare(cells)
        if not (is_plain or _all(digits, _PLAIN)):
            is_number = pc.match_substring_regex(digits, _PLAIN)
            is_typo = pc.mean(is_number).as_py() > 0.95 and len(cells.unique()) > _FEW_CODES
            if self.type == "number" or (is_typo and not self.type):
                raise self._not_a_number(cells, pc.index(is_number, False).as_py())
            return None
        values, is_whole = _floats(digits), _all(digits, r"^[-+]?\d+$")
        # Leading zeros, and more digits than a float holds, are kept only by text.
        is_spelled = is_whole and (_any(digits, r"^0\d") or (np.abs(values) >= 2**53).any())
        if is_spelled and self.type != "number":
            return None
        is_integer = is_whole and not is_spelled
        return values, Field(dtype="int64" if is_integer else "float64", format=format)

    def _bare(self, cells: pa.ChunkedArray) -> tuple[pa.ChunkedArray, str | None]:
        """Without currency, percent or thousands marks, and with decimal points; and the format."""
        cells, format = pc.replace_substring(cells, "\N{MINUS SIGN}", "-"), None
        first = next((cell.as_py() for cell in cells if cell.is_valid), "")
        if (found := _AFFIXES.fullmatch(first)) and any(found.groups()):
            format = f"{found[1] or ''}{{}}{found[2] or ''}"
            cells = pc.replace_substring(cells, (found[1] or found[2]), "")
        spaces = "[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
        if _all(cells, rf"^[-+]?\d{{1,3}}({spaces}\d{{3}})*([.,]\d+)?$"):
            cells = pc.replace_substring_regex(cells, spaces, "")
        for decimal, group in [(".", ","), (",", ".")]:
            grouped = (
                rf"^[-+]?([1-9]\d{{0,2}}(\{group}\d{{3}})+|\d*)(\{decimal}\d+)?([eE][-+]?\d+)?$"
            )
            if not _all(cells, grouped):
                continue
            doubtful = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
            if _any(cells, doubtful) and _all(cells, rf"{doubtful}|^[-+]?\d+$") and not format:
                if not self.decimal:
                    cell = cells.filter(pc.match_substring_regex(cells, doubtful))[0].as_py()
                    raise MadganError(
                        f"{self.place}: the comma in {cell!r} may mark thousands or decimals; save "
                        "all numbers with decimal points and no thousands separators"
                    )
                if decimal != self.decimal:
                    continue
            cells = pc.replace_substring(pc.replace_substring(cells, group, ""), decimal, ".")
            break
        return cells, format

    def _not_a_number(self, cells: Any, row: int) -> MadganError:
        return MadganError(
            f"{self.place}, data row {row + 1}: '{cells[row]}' is not a finite number; correct it, "
            "or give the column another type with --type COLUMN:TYPE"
        )

    def _numbers(self, values: np.ndarray, field: Field) -> Read:
        if np.isinf(values).any():
            raise self._not_a_number(values, int(np.isinf(values).argmax()))
        if self.type == "datetime":
            raise MadganError(f"{self.place} holds numbers, not dates or times")
        present = values[~np.isnan(values)]
        type = self.type or self._type_of(present)
        field = dataclasses.replace(field, type=type)
        if not field.is_replaced:
            return values, field
        first = 10 ** len(str(int(present.max(initial=0))))
        dtype = "int64" if field.dtype.startswith(("int", "uint")) else "float64"
        return values * 0, dataclasses.replace(field, dtype=dtype, first=first)

    def _type_of(self, numbers: np.ndarray) -> Type:
        if (numbers % 1).any() or not len(numbers):
            return "number"
        distinct, counts = np.unique(numbers, return_counts=True)
        count, span = len(numbers), np.ptp(distinct) + 1
        if self.name is not None and len(distinct) > 1:
            # So many measurements within so short a span would have met many times.
            never_repeats = len(distinct) == count >= 100 and count**2 > 50 * span
            if never_repeats or (_NAMES_AN_IDENTIFIER.search(self.name) and _are_unique(counts)):
                return "identifier"
        if distinct.tolist() == [0, 1]:
            return "boolean"
        is_sparse = 2 * len(distinct) < span and counts[counts < 5].sum() <= 0.002 * count
        has_codes = len(distinct) <= _FEW_CODES or (is_sparse and len(distinct) <= 8 * _FEW_CODES)
        return "category" if has_codes and 1 < len(distinct) <= count / 20 else "number"

    def _dates(self, cells: pa.ChunkedArray, missing: str) -> Read | None:
        """Dates or times, if one format reads them all."""
        shown = cells.drop_null()[:200]
        if self.type in (None, "datetime") and len(shown) and _all(shown, r"\d.*[-/.:, ].*\d"):
            import pandas as pd
            from pandas.tseries.api import guess_datetime_format

            with warnings.catch_warnings(action="ignore"):
                guesses = [
                    guess_datetime_format(cell, dayfirst)
                    for cell in shown[::40].to_pylist()
                    for dayfirst in ((True, False) if "." in cell[:3] else (False, True))
                ]
            for format in filter(None, dict.fromkeys([*guesses, *_CLOCKS, *_SHORT_YEARS])):
                try:
                    times = pd.to_datetime(cells.to_pandas(), format=format, utc=True)
                except (ValueError, re.error):
                    continue
                dtype = "datetime64[us, UTC]" if "%z" in format else "datetime64[us]"
                field = Field(
                    "datetime", "time" if format in _CLOCKS else dtype, None, missing, format
                )
                return _in_units(_floats(pa.array(times).cast(pa.timestamp("us"), False)), field)
        if self.type == "datetime":
            raise MadganError(f"{self.place}: no one format of dates or times fits all its cells")
        return None

    def _temporal(self, cells: pa.ChunkedArray) -> Read:
        kind, types = cells.type, pa.types
        if self.type not in (None, "datetime"):
            return self._words(cells.cast(pa.string()))
        if types.is_time(kind):
            dtype, fine = "time", pa.time64("us")
        elif types.is_duration(kind):
            dtype, fine = f"timedelta64[{kind.unit}]", pa.duration("us")
        elif types.is_date(kind):
            dtype, fine = "date", pa.timestamp("us")
        else:
            zone = f", {kind.tz}" if kind.tz else ""
            dtype, fine = f"datetime64[{kind.unit}{zone}]", pa.timestamp("us")
        return _in_units(_floats(cells.cast(fine, False)), Field("datetime", dtype))

    def _words(self, cells: pa.ChunkedArray) -> Read:
        found = pc.value_counts(cells.drop_null())
        labels, counts = found.field("values"), found.field("counts").to_numpy()
        type = self.type
        if type is None and (len(labels) > _MOST_CATEGORIES or _are_unique(counts)):
            type = "text" if _any(labels, r"\s") else "identifier"
        if type in ("identifier", "text"):
            first = None
            if _all(labels, r"^\d{1,40}$"):
                greatest = max(map(int, labels.to_pylist()), default=0)
                scale = 10 ** max(0, len(str(greatest)) - 2)
                first = (greatest // scale + 1) * scale
            return np.where(cells.is_null(), np.nan, 0.0), Field(type, "str", first=first)
        pairs = sorted(zip(-counts, labels.to_pylist(), strict=True))
        names = tuple(label for _, label in pairs)
        is_boolean = {name.lower() for name in names} in _BOOLEANS
        field = Field(type or ("boolean" if is_boolean else "category"), "str", names)
        return _floats(pc.index_in(cells, pa.array(names, pa.string()))), field


def decimal_mark(columns: list[pa.ChunkedArray]) -> str | None:
    """A comma or a point, if some cell near the top leaves no doubt."""
    top = pa.chunked_array([chunk for cells in columns for chunk in cells[:1000].chunks])
    found = {
        mark: pc.sum(pc.match_substring_regex(top, pattern), min_count=0).as_py()
        for mark, pattern in [(m, rf"^-?(\d+\{m}(\d\d?|\d{{4,}})|0\{m}\d+)$") for m in ".,"]
    }
    return max(found, key=found.__getitem__) if any(found.values()) else None


def _are_unique(counts: np.ndarray) -> bool:
    """Whether so many cells have a value almost to themselves that they point at their rows."""
    rows, alone, few = counts.sum(), (counts == 1).sum(), counts[counts < 5].sum()
    return bool(alone == rows > 2 or (alone > max(10, rows / 4)) or few > max(100, rows / 2))


def _in_units(microseconds: np.ndarray, field: Field) -> Read:
    seconds = microseconds / 1e6
    seconds = seconds % _DAY if field.dtype == "time" else seconds
    unit = next((unit for unit in (_DAY, 3600, 60) if not np.nansum(seconds % unit)), 1)
    return seconds / unit, dataclasses.replace(field, unit=unit)


def _floats(cells: Any) -> np.ndarray:
    cells = cells.cast(pa.int64()) if pa.types.is_temporal(cells.type) else cells
    return cells.cast(pa.float64(), False).fill_null(np.nan).to_numpy()


def _all(cells: Any, pattern: str) -> bool:
    """The first few cells mostly settle it."""
    parts = (cells[:20], cells)
    return all(pc.all(pc.match_substring_regex(x, pattern), min_count=0).as_py() for x in parts)


def _any(cells: Any, pattern: str) -> bool:
    return pc.any(pc.match_substring_regex(cells, pattern), min_count=0).as_py()
