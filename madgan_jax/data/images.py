"""From pictures of any mode and size to uint8 arrays of one shape."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from tqdm.auto import tqdm

from madgan_jax.errors import MadganError, first_line

LARGEST_DEFAULT = 64
"""Images of one size keep it up to this many pixels on a side; all others are made square."""

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF")
"""Pillow opens more, but some of its readers start other programs."""

Shape = tuple[int, int, int]


def read_image(path: Path, channels: int | None = None) -> np.ndarray:
    """One file at its own size, as a viewer shows it on white: uint8 `[height, width, channels]`.

    Args:
        path: The file.
        channels: 1 for grey or 3 for RGB. By default, whichever the file is.
    """
    with opened(path, lambda: path.open("rb")) as image:
        channels = channels or shape_of(image)[2]
        image = as_shown(image)
        return fitted(image, (image.height, image.width, channels))


@contextlib.contextmanager
def opened(name: Path, open_file: Callable[[], IO[bytes]]) -> Iterator[Image.Image]:
    """A picture that is not yet decoded. Whatever goes wrong in the block is laid to `name`."""
    try:
        with open_file() as file, Image.open(file, formats=FORMATS) as image:
            yield image
    except UnidentifiedImageError:
        raise MadganError(f"cannot read {name}: it is not an image") from None
    except Exception as error:  # Pillow's decoders raise many kinds.
        raise MadganError(f"cannot read {name}: {first_line(error)}") from error


def shape_of(image: Image.Image) -> Shape:
    """The shape of a picture once it is upright, from its header alone."""
    # Image.getexif leaves out the PNG reader's override, which decodes the whole file.
    turned = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
    width, height = image.size[::-1] if turned and image.format != "TIFF" else image.size
    return height, width, 1 if Image.getmodebase(image.mode) == "L" else 3


def common_shape(shapes: Iterable[Shape], size: int | None) -> Shape:
    """The height, width and channels to bring images of these shapes to.

    It takes no more of `shapes` than can change the outcome.
    """
    sides, channels = set(), 1
    for shape in shapes:
        sides.add(shape[:2])
        channels = 3 if shape[2] > 2 else channels
        if channels == 3 and (size or min(shape[:2]) > LARGEST_DEFAULT):
            break
    if size is None and len(sides) == 1 and max(*sides) <= LARGEST_DEFAULT:
        return *sides.pop(), channels
    size = size or min(LARGEST_DEFAULT, max(map(min, sides)))
    return size, size, channels


def from_pixels(pixels: np.ndarray) -> Image.Image:
    """A picture of `[height, width, channels]` pixels."""
    return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)


def to_pixels(image: Image.Image, shape: Shape) -> np.ndarray:
    """The picture as a viewer shows it on white, antialiased and cropped to `shape`."""
    return fitted(as_shown(image, max(shape[:2])), shape)


def as_shown(image: Image.Image, side: int | None = None) -> Image.Image:
    """Upright, in 8 bits and on white. Detail that is lost anyway at `side` pixels may go."""
    if side:
        # A large JPEG decodes several times faster at a fraction of its size.
        image.draft(None, (4 * side, 4 * side))
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):
        image = Image.fromarray(np.rint(np.asarray(image) / 257).clip(0, 255).astype(np.uint8))
    elif image.mode == "F":
        raise ValueError("its pixels are floating-point numbers of unknown range")
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image


def fitted(image: Image.Image, shape: Shape) -> np.ndarray:
    """The pixels of a picture that is `as_shown`, scaled and cropped at the centre to `shape`."""
    height, width, channels = shape
    image = image.convert("L" if channels == 1 else "RGB")
    if image.size != (width, height):
        image = ImageOps.fit(image, (width, height), Image.Resampling.LANCZOS)
    return np.asarray(image).reshape(shape)


def in_parallel(decode: Callable[[int], np.ndarray], count: int) -> Iterator[np.ndarray]:
    """`decode(0)` to `decode(count - 1)` on all cores, in order, as blocks of examples."""
    workers, size = os.cpu_count() or 1, 32

    def block(start: int) -> np.ndarray:
        return np.stack([decode(i) for i in range(start, min(start + size, count))])

    progress = tqdm(total=count, desc="decoding", unit="image", delay=2, mininterval=1, leave=False)
    with ThreadPoolExecutor(workers) as pool, progress:
        # A few blocks for each worker at a time, so that memory stays bounded if the disk is slow.
        for start in range(0, count, 8 * workers * size):
            for images in pool.map(
                block, range(start, min(start + 8 * workers * size, count), size)
            ):
                progress.update(len(images))
                yield images
