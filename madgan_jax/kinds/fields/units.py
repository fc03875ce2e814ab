"""Fields in the networks' units and layout, and back."""

import dataclasses
import math
from typing import Any, Literal

import numpy as np

from madgan_jax.data.dataset import Dataset, Examples, blocks
from madgan_jax.kinds.base import Units

_FEW_CHANNELS = 16


@dataclasses.dataclass(frozen=True)
class Channels(Units):
    """The networks see `[*space, channels]`, with each channel standardised.

    Attributes:
        axis: That of the channels in an example, if it has one.
        dtype: Of the data.
        mean: Of each channel.
        scale: Each one's standard deviation.
        low: Each one's least value, which samples do not go below.
        high: Each one's greatest.
    """

    axis: Literal[0, -1] | None
    dtype: str
    mean: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()

    @classmethod
    def of(cls, dataset: Dataset, standardize: bool = True) -> "Channels":
        layout = cls(_channel_axis(dataset.shape), dataset.examples[:1].dtype.name)
        parts = []
        for block in map(layout.channels_last, blocks(dataset.examples)):
            values = block.reshape(-1, block.shape[-1]).astype(np.float64)
            parts.append((len(values), values.mean(0), values.var(0), values.min(0), values.max(0)))
        counts, means, variances, lows, highs = map(np.array, zip(*parts, strict=True))
        mean = np.average(means, 0, counts)
        scale = np.sqrt(np.average(variances + np.square(means - mean), 0, counts))
        if not standardize:
            mean, scale = np.zeros_like(mean), np.ones_like(scale)
        measured = (tuple(x.tolist()) for x in (mean, scale, lows.min(0), highs.max(0)))
        return cls(layout.axis, layout.dtype, *measured)

    def channels_last(self, examples: np.ndarray) -> np.ndarray:
        if self.axis is None:
            return examples[..., None]
        return np.moveaxis(examples, 1, -1) if self.axis == 0 else examples

    def pack(self, examples: np.ndarray) -> np.ndarray:
        scale = np.where(self.varying, self.scale, 1)
        return ((self.channels_last(examples) - self.mean) / scale).astype(np.float32)

    def restore(self, outputs: np.ndarray) -> np.ndarray:
        return self.exported(outputs).astype(self.dtype)

    def exported(self, outputs: Any) -> Any:
        mean, scale, low, high = map(np.array, (self.mean, self.scale, self.low, self.high))
        values = (outputs * scale + mean).clip(low, high)
        if self.axis is None:
            return values[..., 0]
        return values.transpose(0, -1, *range(1, values.ndim - 1)) if self.axis == 0 else values

    def for_training(self, examples: Examples) -> Examples:
        return _Packed(examples, self)

    @property
    def varying(self) -> np.ndarray:
        return np.less(self.low, self.high)


@dataclasses.dataclass(frozen=True)
class _Packed:
    """Packs examples as they are read, since a set of fields may be larger than memory."""

    examples: Examples
    units: Channels

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self[:1].shape[1:]

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, index: Any) -> np.ndarray:
        return self.units.pack(self.examples[index])


def _channel_axis(shape: tuple[int, ...]) -> Literal[0, -1] | None:
    """A short last or first axis; else a last one that is small beside the others together."""
    if shape[-1] > _FEW_CHANNELS >= shape[0]:
        return 0
    return -1 if shape[-1] <= max(_FEW_CHANNELS, math.prod(shape[:-1]) / 4) else None
