"""What the numbers in a table's column stand for, and how its cells were spelled."""

import dataclasses
from collections.abc import Sequence
from typing import Literal, get_args

from madgan_jax.errors import MadganError, unknown

Type = Literal["number", "category", "boolean", "datetime", "identifier", "text"]
TYPES: tuple[Type, ...] = get_args(Type)

MISSING = ("", "?", "-", "--", ".", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n")
"""What may mark a missing cell, in lower case."""


@dataclasses.dataclass(frozen=True)
class Field:
    """One column. In `Dataset.examples` it is float64, and a missing cell is NaN.

    Attributes:
        type: Identifiers and text are held as 0, so no model ever sees them.
        dtype: Its type in a data frame.
        labels: The categories, the commonest first, if the numbers are indices into them.
        missing: How a missing cell is written in a text file.
        format: How a cell is written there: for `strftime`, or with {} for a number's digits.
        unit: For dates and times, how many seconds 1 stands for. They count from 1970.
        first: For identifiers that are whole numbers, a round number above them all.
    """

    type: Type = "number"
    dtype: str = "float64"
    labels: tuple[str, ...] | None = None
    missing: str = ""
    format: str | None = None
    unit: int = 1
    first: int | None = None

    def __post_init__(self) -> None:
        if self.labels is not None:  # JSON gives a list.
            object.__setattr__(self, "labels", tuple(self.labels))

    @property
    def is_replaced(self) -> bool:
        """Whether samples get fresh values in its place."""
        return self.type in ("identifier", "text")

    @property
    def is_discrete(self) -> bool:
        return self.type in ("category", "boolean")

    @property
    def is_numeric(self) -> bool:
        """Whether an array of floats can hold its cells as they are."""
        if self.is_replaced:
            return self.first is not None and self.first < 2**52
        return self.labels is None and self.type != "datetime"


def position(name: str, names: Sequence[str]) -> int:
    """Where the column that a user names stands."""
    bare = [each.strip() for each in names]
    if name.strip() not in bare:
        raise unknown("column", name, bare)
    return bare.index(name.strip())


def parse_types(given: Sequence[str], names: Sequence[str]) -> dict[int, Type]:
    """From entries `COLUMN:TYPE`, in which * stands for all columns, to types by position."""
    types: dict[int, Type] = {}
    for entry in given:
        name, colon, type = entry.rpartition(":")
        if not colon or type not in TYPES:
            raise MadganError(f"{entry}: give COLUMN:TYPE, with one of {', '.join(TYPES)}")
        places = range(len(names)) if name == "*" else [position(name, names)]
        types |= dict.fromkeys(places, TYPES[TYPES.index(type)])
    return types
