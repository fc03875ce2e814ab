"""From pictures of any mode and size to uint8 arrays of one shape."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image, ImageOps
from tqdm.auto import tqdm

LARGEST_DEFAULT = 64
"""Images of one size keep it up to this many pixels on a side; all others are made square."""

Shape = tuple[int, int, int]


def common_shape(shapes: Iterable[Shape], size: int | None) -> Shape:
    """The height, width and channels to bring images of these shapes to."""
    shapes = set(shapes)
    sides = {shape[:2] for shape in shapes}
    channels = 1 if all(shape[2] <= 2 for shape in shapes) else 3
    if size is None and len(sides) == 1 and max(*sides) <= LARGEST_DEFAULT:
        return *sides.pop(), channels
    size = size or min(LARGEST_DEFAULT, max(map(min, sides)))
    return size, size, channels


def from_pixels(pixels: np.ndarray) -> Image.Image:
    """A picture of `[height, width, channels]` pixels."""
    return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)


def to_pixels(image: Image.Image, shape: Shape) -> np.ndarray:
    """The picture as a viewer shows it on white, antialiased and cropped to `shape`."""
    height, width, channels = shape
    # A large JPEG decodes several times faster at a fraction of its size.
    image.draft(None, (4 * max(height, width),) * 2)
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):
        image = Image.fromarray(np.rint(np.asarray(image) / 257).clip(0, 255).astype(np.uint8))
    elif image.mode == "F":
        raise ValueError("its pixels are floating-point numbers of unknown range")
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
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
