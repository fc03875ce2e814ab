"""Between the data's own units and the networks'."""

import dataclasses
from typing import Any

import numpy as np

from madgan_jax.data.dataset import Dataset, blocks


@dataclasses.dataclass(frozen=True)
class Units:
    """Networks see images in [-1, 1], and a table's columns as `(value - mean) / scale`.

    A constant column has scale 0: the networks see zeros, and it comes back as it was.
    """

    mean: tuple[float, ...] | None = None
    scale: tuple[float, ...] | None = None

    @classmethod
    def of(cls, dataset: Dataset, standardize: bool = True) -> "Units":
        """Measure a table's columns. Images need no measuring."""
        if dataset.is_images:
            return cls()
        if not standardize:
            return cls((0.0,) * dataset.shape[0], (1.0,) * dataset.shape[0])
        origin = dataset.examples[0]  # Sums about it are exact for a constant column.
        mean = origin + sum((b - origin).sum(0) for b in blocks(dataset.examples)) / len(dataset)
        variance = sum(np.square(b - mean).sum(0) for b in blocks(dataset.examples)) / len(dataset)
        return cls(tuple(mean.tolist()), tuple(np.sqrt(variance).tolist()))

    def pack(self, examples: np.ndarray) -> np.ndarray:
        """The host's half of the way in: what needs float64. Images travel as bytes."""
        if self.scale is None:
            return examples
        scale = np.array(self.scale)
        return ((examples - np.array(self.mean)) / np.where(scale > 0, scale, 1)).astype(np.float32)

    def unpack(self, packed: Any) -> Any:
        """The device's half of the way in."""
        return packed.astype(np.float32) / 127.5 - 1 if self.scale is None else packed

    def restore(self, outputs: np.ndarray) -> np.ndarray:
        """A generator's outputs in the data's own units."""
        if self.scale is None:
            return np.rint(outputs * 127.5 + 127.5).clip(0, 255).astype(np.uint8)
        return outputs * np.array(self.scale) + np.array(self.mean)
