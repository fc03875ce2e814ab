"""From pictures of any mode and size to uint8 arrays of one shape."""

import contextlib
import functools
import io
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO

import numpy as np
import pi_heif  # type: ignore[import-untyped]
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin, UnidentifiedImageError
from tqdm.auto import tqdm

from madgan_jax.data import limits, ranges
from madgan_jax.data.dataset import Range, Size, sides
from madgan_jax.errors import MadganError, first_line

LARGEST_DEFAULT = 64
"""Images of one size keep it up to this many pixels on a side; all others are made square."""

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF", "HEIF")
"""Pillow opens more, but some of its readers start other programs."""

Shape = tuple[int, int, int]

pi_heif.register_heif_opener()
# Editors leave megabytes of XMP in one chunk. Pillow's limit on all of a file's text still holds.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, PngImagePlugin.MAX_TEXT_MEMORY)

# What sets a picture upright, for each EXIF orientation.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read_image(path: Path, channels: int | None = None, range: Range | None = None) -> np.ndarray:
    """One file at its own size, as a viewer shows it on white: uint8 `[height, width, channels]`.

    Args:
        path: The file.
        channels: 1 for grey or 3 for RGB. By default, whichever the file is.
        range: As for `as_shown`.
    """
    with opened(path, lambda: path.open("rb")) as image:
        channels = channels or shape_of(image)[2]
        image = as_shown(image, range=range)
        return fitted(image, (image.height, image.width, channels))


@contextlib.contextmanager
def opened(name: Path | str, open_file: Callable[[], IO[bytes]]) -> Iterator[Image.Image]:
    """A picture that is not yet decoded. Whatever goes wrong in the block is laid to `name`."""
    try:
        with open_file() as file, Image.open(file, formats=FORMATS) as image:
            yield image
    except MadganError:
        raise
    except UnidentifiedImageError:
        raise MadganError(f"cannot read {name}: it is not an image") from None
    except Image.DecompressionBombError as error:
        most = 2 * (Image.MAX_IMAGE_PIXELS or 0)
        raise MadganError(f"cannot read {name}: it has more than {most:,} pixels") from error
    except Exception as error:  # Pillow's decoders raise many kinds.
        raise MadganError(f"cannot read {name}: {first_line(error)}") from error


def shape_of(image: Image.Image) -> Shape:
    """The shape of a picture once it is upright, from its header alone."""
    turned = _orientation(image) in (5, 6, 7, 8)
    width, height = image.size[::-1] if turned and image.format != "TIFF" else image.size
    return height, width, 1 if Image.getmodebase(image.mode) == "L" else 3


def _orientation(image: Image.Image) -> int:
    try:
        # Image.getexif leaves out the PNG reader's override, which decodes the whole file.
        return int(Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1))
    except Exception:  # Viewers too pass over damaged EXIF, for which Pillow raises many kinds.
        return 1


def common_shape(shapes: Iterable[Shape], size: Size | None) -> Shape:
    """The height, width and channels to bring images of these shapes to.

    It takes no more of `shapes` than can change the outcome.
    """
    found, channels = set(), 1
    for shape in shapes:
        found.add(shape[:2])
        channels = 3 if shape[2] > 2 else channels
        if channels == 3 and (size or min(shape[:2]) > LARGEST_DEFAULT):
            break
    if size is None and len(found) == 1 and max(*found) <= LARGEST_DEFAULT:
        return *found.pop(), channels
    return *sides(size or min(LARGEST_DEFAULT, max(map(min, found)))), channels


def from_pixels(pixels: np.ndarray) -> Image.Image:
    """A picture of `[height, width, channels]` pixels."""
    return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)


def to_pixels(image: Image.Image, shape: Shape, range: Range | None = None) -> np.ndarray:
    """The picture as a viewer shows it on white, antialiased and cropped to `shape`."""
    return fitted(as_shown(image, max(shape[:2]), range), shape)


def as_shown(
    image: Image.Image, side: int | None = None, range: Range | None = None
) -> Image.Image:
    """Upright, in 8-bit sRGB and on white.

    Args:
        image: In any mode.
        side: Detail that is lost anyway at so many pixels may go.
        range: The black and white of the set that it belongs with, as in `Dataset.range`. A
            picture that does not fit it is read by its own.
    """
    if side:
        # A large JPEG decodes several times faster at a fraction of its size.
        image.draft(None, (2 * side, 2 * side))
    image.load()  # This turns a TIFF, and finds the EXIF at the end of a PNG.
    # ImageOps.exif_transpose writes all tags back, and fails on any that is mistyped.
    if (turn := _TURNS.get(_orientation(image))) is not None:
        image = image.transpose(turn)
        image.info = {k: v for k, v in image.info.items() if k in ("icc_profile", "transparency")}
    image = ranges.in_eight_bits(image, range)
    profile = image.info.get("icc_profile")
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    if image.mode in ("P", "RGBA"):
        image = image.convert("RGB")
    if profile and image.mode in ("RGB", "CMYK") and (transform := _to_srgb(profile, image.mode)):
        return transform.apply(image)
    return image


@functools.lru_cache(maxsize=16)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """The way from a colour profile's space, unless that is sRGB already."""
    try:
        source = ImageCms.getOpenProfile(io.BytesIO(profile))
        if ImageCms.getProfileDescription(source).startswith("sRGB"):
            return None
        # Its cache of one pixel would be shared among threads.
        flags = ImageCms.Flags.NOCACHE
        srgb = ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(source, srgb, mode, "RGB", flags=flags)
    except ImageCms.PyCMSError:
        return None  # Viewers too pass over a profile that is damaged, or for another mode.


def fitted(image: Image.Image, shape: Shape) -> np.ndarray:
    """The pixels of a picture that is `as_shown`, scaled and cropped at the centre to `shape`."""
    height, width, channels = shape
    mode = "L" if channels == 1 else "RGB"
    if image.mode != mode:
        image = image.convert(mode)
    if image.size != (width, height):
        image = ImageOps.fit(image, (width, height), Image.Resampling.LANCZOS)
    return np.asarray(image).reshape(shape)


def in_parallel(decode: Callable[[int], np.ndarray], count: int) -> Iterator[np.ndarray]:
    """`decode(0)` to `decode(count - 1)` on all cores, in order, as blocks of examples."""
    each = decode(0).nbytes
    limits.check(f"{count:,} images of this size", count * each, limits.DECODED_SET)
    workers, size = min(os.cpu_count() or 1, 32), min(max(2**21 // each, 1), 64)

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
