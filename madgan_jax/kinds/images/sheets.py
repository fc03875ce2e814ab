"""Images side by side, or one after another."""

import io
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from madgan_jax.data.images import from_pixels

_GAP, _MILLISECONDS = 2, 80


def square(images: np.ndarray) -> list[np.ndarray]:
    """Rows for a square sheet."""
    side = math.ceil(math.sqrt(len(images)))
    return [images[i : i + side] for i in range(0, len(images), side)]


def sheet(rows: Sequence[np.ndarray]) -> bytes:
    """A PNG of rows of images, of which the first is the longest."""
    columns, height, width = np.add(rows[0].shape[:3], [0, _GAP, _GAP]).tolist()
    page = Image.new("RGB", (columns * width + _GAP, len(rows) * height + _GAP), "white")
    for y, row in enumerate(rows):
        for x, image in enumerate(row):
            page.paste(from_pixels(image), (_GAP + x * width, _GAP + y * height))
    return encoded(page, "png")


def animation(rows: Sequence[np.ndarray], format: str) -> bytes:
    """The images there and back, so that the loop has no jump."""
    frames = np.concatenate(rows)
    first, *rest = map(from_pixels, [*frames, *frames[-2:0:-1]])
    options = {"duration": _MILLISECONDS, "loop": 0, "lossless": True}
    return encoded(first, format, save_all=True, append_images=rest, **options)


def encoded(image: Image.Image, format: str, **options: Any) -> bytes:
    with io.BytesIO() as buffer:
        image.save(buffer, format, **options)
        return buffer.getvalue()
