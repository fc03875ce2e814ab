"""Between the data's own units and the networks'."""

import dataclasses
from typing import Any

import numpy as np

from madgan_jax.data.columns import Column
from madgan_jax.data.dataset import Dataset, Examples, blocks

# A small table is packed several times over, to this many rows, each with its ties broken anew.
_FEWEST_PACKED = 2**15


@dataclasses.dataclass(frozen=True)
class Units:
    """Networks see images in [-1, 1], and each of a table's `columns` as that `Column` maps it."""

    columns: tuple[Column, ...] | None = None

    @classmethod
    def of(cls, dataset: Dataset, standardize: bool = True) -> "Units":
        """Measure a table's columns. Images need no measuring."""
        if dataset.is_images:
            return cls()
        columns = (dataset.examples[:, i] for i in range(dataset.shape[0]))
        return cls(tuple(Column.of(column, standardize) for column in columns))

    def pack(self, examples: np.ndarray, seed: int = 0) -> np.ndarray:
        """The host's half of the way in: what needs float64. Images travel as bytes."""
        if self.columns is None:
            return examples
        random = np.random.default_rng(seed)
        pairs = zip(self.columns, examples.T, strict=True)
        packed = [column.pack(values, random.random(len(values))) for column, values in pairs]
        return np.stack(packed, 1, dtype=np.float32)

    def for_training(self, examples: Examples) -> Examples:
        """All examples, packed. Images stay where they are, and a table comes into memory."""
        if self.columns is None:
            return examples
        copies = -(-_FEWEST_PACKED // len(examples))
        parts = (np.tile(block, (copies, 1)) for block in blocks(examples))
        return np.concatenate([self.pack(part, seed) for seed, part in enumerate(parts)])

    def unpack(self, packed: Any) -> Any:
        """The device's half of the way in."""
        return packed.astype(np.float32) / 127.5 - 1 if self.columns is None else packed

    def restore(self, outputs: np.ndarray) -> np.ndarray:
        """A generator's outputs in the data's own units."""
        if self.columns is None:
            return np.rint(outputs * 127.5 + 127.5).clip(0, 255).astype(np.uint8)
        pairs = zip(self.columns, outputs.T.astype(np.float64), strict=True)
        return np.stack([column.restore(packed) for column, packed in pairs], 1)
