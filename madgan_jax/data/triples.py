"""Stacked and compositional data: three images in one, so ten classes make a thousand modes."""

import dataclasses
from typing import Any, Literal

import numpy as np

from madgan_jax.data import images
from madgan_jax.data.dataset import Examples

Layout = Literal["stacked", "compositional"]
LAYOUTS = ("stacked", "compositional")

TRAINING_SIZE = 128_000


@dataclasses.dataclass(frozen=True)
class Triples:
    """Examples made on demand from three of `parts`: one in each channel, or in three quadrants.

    Attributes:
        parts: The images to choose from.
        choices: `[n, 3]` indices into `parts`.
        layout: How three are joined.
    """

    parts: Examples
    choices: np.ndarray
    layout: Layout

    @classmethod
    def draw(
        cls, parts: Examples, layout: Layout, n: int = TRAINING_SIZE, seed: int = 0
    ) -> "Triples":
        """`n` independent triples. Seed 0 gives the training set."""
        return cls(parts, np.random.RandomState(seed).randint(len(parts), size=(n, 3)), layout)

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self[:1].shape[1:]

    def __len__(self) -> int:
        return len(self.choices)

    def __getitem__(self, index: Any) -> np.ndarray:
        first, second, third = (self.parts[i] for i in np.moveaxis(self.choices[index], -1, 0))
        if self.layout == "stacked":
            return np.concatenate([first, second, third], -1)
        rows = [np.concatenate(pair, -2) for pair in [(first, second), (third, 0 * third)]]
        return np.concatenate(rows, -3)


def take_apart(examples: np.ndarray, layout: Layout) -> np.ndarray:
    """`[n, height, width, channels]` to the three parts of each, `[n, 3, ...]`."""
    if layout == "stacked":
        return np.moveaxis(examples, -1, 1)[..., None]
    top, bottom = np.split(examples, 2, axis=1)
    return np.stack([*np.split(top, 2, axis=2), np.split(bottom, 2, axis=2)[0]], 1)


def frame(block: np.ndarray, side: int | None) -> np.ndarray:
    """Images as parts: 28 pixels get a black border to 32, then all are scaled to `side`."""
    if block.shape[1:3] == (28, 28) and side != 28:
        block = np.pad(block, [(0, 0), (2, 2), (2, 2), (0, 0)])
    if side is None or block.shape[1:3] == (side, side):
        return block
    shape = (side, side, block.shape[3])
    return np.stack([images.to_pixels(images.from_pixels(image), shape) for image in block])
