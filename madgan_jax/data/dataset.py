"""Examples, in the form that every source of data ends in."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

import numpy as np

# What is held in memory at once while a set is scanned or converted.
_BLOCK_BYTES = 2**25


class Examples(Protocol):
    """As much of an array as training needs, so that it may lie on disk or be made on demand."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __len__(self) -> int: ...

    def __getitem__(self, index: Any, /) -> Any: ...


@dataclasses.dataclass(frozen=True)
class Dataset:
    """Images as uint8 `[n, height, width, 1 or 3]`, or a table as float64 `[n, columns]`.

    Attributes:
        examples: In the data's own units, in the order of sorted file names or of rows.
        fingerprint: A hash of the examples.
        columns: A table's header, if it has one.
        labels: A class for each example, if the data has classes. It is a number or a name.
        skipped: The files that were passed over because they are not images.
        source: The DATA string that loads this again from any working directory.
        inputs: For pairs, how many of the channels are the input's. The target's follow them, so
            a pair has 2, 4 or 6. It is 0 for all other data.
        paths: The folders and files that it was read from.
        names: The path of each image within its folder or zip.
    """

    examples: Examples
    fingerprint: str
    columns: tuple[str, ...] | None = None
    labels: np.ndarray | None = None
    skipped: tuple[str, ...] = ()
    source: str | None = None
    inputs: int = 0
    paths: tuple[Path, ...] = ()
    names: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.examples)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one example."""
        return tuple(self.examples.shape[1:])

    @property
    def is_images(self) -> bool:
        return len(self.shape) == 3


def blocks(examples: Examples) -> Iterator[np.ndarray]:
    """All examples in order, a bounded number at a time."""
    size = max(1, _BLOCK_BYTES // (8 * int(np.prod(examples.shape[1:]))))
    for start in range(0, len(examples), size):
        yield np.asarray(examples[start : start + size])
