"""Examples, in the form that every source of data ends in."""

import dataclasses
import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from madgan_jax.data import limits
from madgan_jax.data.schema import Field
from madgan_jax.errors import MadganError

Kind = Literal["tables", "images", "pairs", "fields"]

Range = tuple[float, float]
"""The values that stand for black and for white."""

Size = int | tuple[int, int]
"""The side of a square, or a height and a width."""

# What is held in memory at once while a set is scanned or converted.
_BLOCK_BYTES = 2**25


class Examples(Protocol):
    """As much of an array as training needs, so that it may lie on disk or be made on demand."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __len__(self) -> int: ...

    def __getitem__(self, index: Any, /) -> Any: ...


class Listing(NamedTuple):
    """The files of a folder or a zip, or one file alone, in a form that is quick for millions.

    Attributes:
        names: Their relative paths in UTF-8, with a zero byte between them.
        sums: int64 `[files, 2]`, the size and the CRC-32 of each.
    """

    names: bytes
    sums: np.ndarray

    def by_name(self) -> dict[str, list[int]]:
        names = self.names.decode(errors="surrogateescape").split("\0")
        return dict(zip(names, self.sums.tolist(), strict=False))


@dataclasses.dataclass(frozen=True)
class Request:
    """How to read a source. `load` describes the fields."""

    size: Size | None = None
    kind: Kind | None = None
    range: Range | None = None
    target_range: Range | None = None
    split: Literal["train", "test", "all"] = "train"
    drop: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()


class NoTestSplitError(Exception):
    """The data comes without held-out examples."""


@dataclasses.dataclass(frozen=True)
class Dataset:
    """Examples in the order of sorted file names or of rows, and what is known of them.

    Attributes:
        examples: Images and pairs are uint8 `[n, height, width, channels]`, and a table is float64
            `[n, columns]`. Fields keep their shape and units, as float32 if that is exact.
        fingerprint: A hash of the examples.
        kind: What the examples are.
        columns: A table's header, if it has one.
        labels: A class for each example, if the data has classes. It is a number or a name.
        skipped: The files that were passed over: not images, or beside the splits.
        source: The DATA string that loads this again from any working directory.
        inputs: For pairs, how many of the channels are the input's. The target's follow them, so
            a pair has 2, 4 or 6. It is 0 for all other data.
        names: The path of each image within its folder or zip.
        range: The source's black and white, unless its pixels were plain bytes. Of pairs, the
            inputs'.
        target_range: The same for the targets of pairs.
        listings: The files of each path that it was read from.
        schema: What each column holds, for a table from a file or a data frame.
    """

    examples: Examples
    fingerprint: str
    kind: Kind
    columns: tuple[str, ...] | None = None
    labels: np.ndarray | None = None
    skipped: tuple[str, ...] = ()
    source: str | None = None
    inputs: int = 0
    names: np.ndarray | None = None
    range: Range | None = None
    target_range: Range | None = None
    listings: tuple[Listing, ...] = ()
    schema: tuple[Field, ...] | None = None

    def __len__(self) -> int:
        return len(self.examples)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one example."""
        return tuple(self.examples.shape[1:])


def parse_size(size: Any) -> Size | None:
    """From a number, "HxW" or a pair. A square is one number, however it was given."""
    if size is None or str(size).lower() == "none":
        return None
    parts = size if isinstance(size, tuple | list) else re.split("[x,\u00d7]", str(size).lower())
    texts = [str(part).strip() for part in parts]
    if len(texts) not in (1, 2) or not all(re.fullmatch(r"-?\d{1,9}", text) for text in texts):
        raise MadganError(f"size is a number of pixels, or HxW such as 48x64, not {size}")
    height, width = int(texts[0]), int(texts[-1])
    if not 1 <= min(height, width) <= max(height, width) <= limits.LARGEST_SIZE:
        raise MadganError(f"size must lie between 1 and {limits.LARGEST_SIZE}, not {size}")
    return height if height == width else (height, width)


def sides(size: Size) -> tuple[int, int]:
    """The height and the width."""
    return (size, size) if isinstance(size, int) else size


def blocks(examples: Examples) -> Iterator[np.ndarray]:
    """All examples in order, a bounded number at a time."""
    size = max(1, _BLOCK_BYTES // (8 * int(np.prod(examples.shape[1:]))))
    for start in range(0, len(examples), size):
        yield np.asarray(examples[start : start + size])
