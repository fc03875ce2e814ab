"""A table's rows in the networks' units, and back."""

import dataclasses
from typing import Any

import numpy as np

from madgan_jax.data.dataset import Dataset, Examples, blocks
from madgan_jax.kinds.base import Units
from madgan_jax.kinds.tables.columns import Column

# A small table is packed several times over, to this many rows, each with its ties broken anew.
_FEWEST_PACKED = 2**15


@dataclasses.dataclass(frozen=True)
class Columns(Units):
    """The networks see each column as its `Column` maps it."""

    columns: tuple[Column, ...]

    @classmethod
    def of(cls, dataset: Dataset, standardize: bool = True) -> "Columns":
        columns = (dataset.examples[:, i] for i in range(dataset.shape[0]))
        return cls(tuple(Column.of(column, standardize) for column in columns))

    def pack(self, examples: np.ndarray, seed: int | None = None) -> np.ndarray:
        """With a `seed`, equal values of a column are spread at random over their scores."""
        noise = np.full(examples.T.shape, 0.5)
        if seed is not None:
            noise = np.random.default_rng(seed).random(noise.shape)
        packed = map(Column.pack, self.columns, examples.T, noise)
        return np.stack(list(packed), 1, dtype=np.float32)

    def restore(self, outputs: np.ndarray) -> np.ndarray:
        pairs = zip(self.columns, outputs.T.astype(np.float64), strict=True)
        return np.stack([column.restore(packed) for column, packed in pairs], 1)

    def exported(self, outputs: Any) -> Any:
        import jax.numpy as jnp

        from madgan_jax.kinds.tables.exported import restored

        return jnp.stack([restored(c, outputs[:, i]) for i, c in enumerate(self.columns)], 1)

    def for_step(self, examples: np.ndarray, step: int) -> np.ndarray:
        return self.pack(examples, step)

    def for_training(self, examples: Examples) -> Examples:
        copies = -(-_FEWEST_PACKED // len(examples))
        parts = (np.tile(block, (copies, 1)) for block in blocks(examples))
        return np.concatenate([self.pack(part, seed) for seed, part in enumerate(parts)])

    @property
    def varying(self) -> np.ndarray:
        bounds = (column.bounds for column in self.columns)
        return np.array([low is None or low != high for low, high in bounds])
