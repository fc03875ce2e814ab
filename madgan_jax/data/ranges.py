"""Which values are black and white, where pixels are not plain bytes."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager

import numpy as np
from PIL import Image

from madgan_jax.data.dataset import Range

BYTES: Range = (0, 255)
MASK: Range = (0, 1)

# One value above this settles the range of a set.
_BRIGHT = {"bytes": 1, "high bytes": 255 / 8}


def extremes(blocks: Iterable[np.ndarray], enough: float = np.inf) -> Range:
    """The lowest and highest value, of the blocks up to the first that exceeds `enough`."""
    lowest, highest = np.inf, -np.inf
    for block in blocks:
        lowest, highest = min(lowest, float(block.min())), max(highest, float(block.max()))
        if highest > enough:
            break
    return lowest, highest


def of_bytes(highest: float) -> Range:
    return MASK if highest == 1 else BYTES


def usual(lowest: float, highest: float, sixteen_bits: bool) -> Range | None:
    """The first of the customary ranges that holds these values. Resampling overshoots a little."""
    ranges = [MASK, (-1, 1), BYTES] + [(0, 65535)] * sixteen_bits
    return next((levels for levels in ranges if _within(levels, lowest, highest, 0.01)), None)


def suits(expected: Range, lowest: float, highest: float) -> bool:
    """Whether values may belong with a set of this range: near it, and not all one grey in it."""
    flattened = 0 < highest - lowest < (expected[1] - expected[0]) / 200
    return _within(expected, lowest, highest, 0.25) and not flattened


def _within(levels: Range, lowest: float, highest: float, slack: float) -> bool:
    """Whether values lie in a range, give or take a share of it."""
    black, white = levels
    return black - slack * (white - black) <= lowest and highest <= white + slack * (white - black)


def filled(levels: Range, lowest: float, highest: float, whole: bool) -> bool:
    """Whether values use enough of a range to be seen, and to survive rounding to bytes."""
    black, white = levels
    if whole and white <= 255:
        return white == 1 or highest > white / 8
    return highest == lowest or highest - lowest >= (white - black) / 4


def to_bytes(pixels: np.ndarray, levels: Range) -> np.ndarray:
    if pixels.dtype == np.uint8 and levels == BYTES:
        return np.asarray(pixels)
    black, white = levels
    # A set's own range may be narrow beside its distance from zero.
    shifted = pixels.astype(np.float64 if black not in (0, -1) else np.float32) - black
    return np.rint(shifted * (255 / (white - black))).clip(0, 255).astype(np.uint8)


def in_eight_bits(image: Image.Image, expected: Range | None) -> Image.Image:
    """A picture whose black is 0 and whose white is 255. Pillow's own conversion would clip."""
    if image.mode[0] not in "IF":
        is_mask = expected == MASK and image.mode in ("L", "RGB") and _values(image).max() == 1
        return image.point(lambda value: 255 * min(value, 1)) if is_mask else image
    pixels = _values(image)
    grey = to_bytes(pixels, _choose(_depth(image), *extremes([pixels]), expected))
    if "transparency" in image.info:
        grey[pixels == image.info["transparency"]] = 255
    return Image.fromarray(grey)


class Levels:
    """The range of a set of pictures: one for each depth, measured when that is first met.

    Args:
        pictures: Opens each in turn.
        expected: The range to use if it suits the set.
    """

    def __init__(
        self,
        pictures: Callable[[], Iterable[AbstractContextManager[Image.Image]]],
        expected: Range | None,
    ) -> None:
        self._pictures, self._expected = pictures, expected
        self._known: dict[str, Range] = {}
        self._lock = threading.Lock()

    def of(self, image: Image.Image) -> Range:
        depth = _depth(image)
        with self._lock:
            if depth not in self._known:
                found = extremes(self._of_depth(depth), _BRIGHT.get(depth, np.inf))
                self._known[depth] = _choose(depth, *found, self._expected)
        return self._known[depth]

    @property
    def range(self) -> Range | None:
        """What `Dataset.range` is, once every picture has been decoded."""
        unusual = (r for depth, r in sorted(self._known.items()) if (depth, r) != ("bytes", BYTES))
        return next(unusual, None)

    def _of_depth(self, depth: str) -> Iterator[np.ndarray]:
        for picture in self._pictures():
            with picture as image:
                values = _values(image) if _depth(image) == depth else None
            if values is not None:
                yield values


def _choose(depth: str, lowest: float, highest: float, expected: Range | None) -> Range:
    if depth == "bytes":
        return of_bytes(highest)
    if depth == "high bytes":
        if 0 < highest <= _BRIGHT[depth]:
            raise ValueError("its colours use few of their 16 bits; give the set as an .npy array")
        return 0, 65535
    if expected and suits(expected, lowest, highest):
        return expected
    levels = usual(lowest, highest, depth == "whole")
    if levels and (lowest == highest or filled(levels, lowest, highest, depth == "whole")):
        return levels
    return (lowest, highest) if lowest < highest else (min(lowest, 0), max(highest, 0))


def _depth(image: Image.Image) -> str:
    # Of colours in 16 bits, Pillow keeps the upper 8.
    if image.mode[0] not in "IF" and re.search(";16[BLN]", str(getattr(image, "tile", ""))):
        return "high bytes"
    return {"I": "whole", "F": "float"}.get(image.mode[0], "bytes")


def _values(image: Image.Image) -> np.ndarray:
    if image.mode[0] not in "IF":
        return np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGBA"))
    if not np.isfinite(pixels := np.asarray(image)).all():
        raise ValueError("some of its pixels are not finite numbers")
    return pixels
