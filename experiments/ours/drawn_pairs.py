"""Pairs of 32 pixels whose right answers are known: one for each input, or three."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

SIZE = 32
COLOURS = np.uint8([[220, 20, 60], [46, 139, 87], [65, 105, 225]])

Drawing = Callable[[np.random.Generator], tuple[np.ndarray, np.ndarray]]
"""Draws an input, and all its right answers, stacked."""


def masks(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """One or two shapes in any colours. The mask has a colour for triangles, squares and discs."""
    picture = np.full((SIZE, SIZE, 3), random.uniform(0, 90, 3))
    mask = np.zeros((SIZE, SIZE, 3), np.uint8)
    for corner in random.permutation([9, 23])[: random.integers(1, 3)]:
        kind = random.integers(3)
        centre = corner + random.uniform(-2, 2), random.uniform(8, 24)
        inside = _polygon(centre, random.uniform(7, 9), (3, 4, 32)[kind], random.uniform(-15, 15))
        picture[inside], mask[inside] = random.uniform(130, 255, 3), COLOURS[kind]
    return _noisy(picture, random), mask[None]


def maps(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Water, woods and fields in uneven light. The map has a flat colour for each."""
    fields = ndimage.gaussian_filter(random.normal(size=(4, SIZE, SIZE)), (0, 4, 4))
    land = fields[:3].argmax(0)
    ground = np.array([[40, 70, 100], [50, 95, 55], [125, 120, 80]])[land]
    chart = np.uint8([[170, 210, 250], [190, 225, 170], [240, 235, 225]])[land]
    return _noisy(ground * (1 + 2 * fields[3, ..., None]), random), chart[None]


def fills(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """An outline, which any of three colours may fill."""
    centre, radius = random.uniform(12, 20, 2), random.uniform(8, 12)
    shape = _polygon(centre, radius, random.integers(3, 7), random.uniform(0, 360))
    inside = ndimage.binary_erosion(shape)[..., None]
    outline = np.where(shape[..., None] & ~inside, 0, np.full(3, 255)).astype(np.uint8)
    return outline, np.where(inside, COLOURS[:, None, None], outline)


def draw(drawing: Drawing, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Inputs `[count, ...]`, and their right answers `[answers, count, ...]`."""
    random = np.random.default_rng(seed)
    inputs, answers = zip(*(drawing(random) for _ in range(count)), strict=True)
    return np.stack(inputs), np.stack(answers, 1)


def write(drawing: Drawing, count: int, folder: Path) -> str:
    """Save each input beside just one of its answers, and return the DATA string."""
    inputs, answers = draw(drawing, count, seed=0)
    folder.mkdir(parents=True, exist_ok=True)
    for i, image in enumerate(inputs):
        Image.fromarray(np.hstack([image, answers[i % len(answers), i]])).save(folder / f"{i}.png")
    return f"pairs:{folder}"


def _polygon(centre: tuple[float, float], radius: float, sides: int, turn: float) -> np.ndarray:
    image = Image.new("1", (SIZE, SIZE))
    ImageDraw.Draw(image).regular_polygon((*centre, radius), int(sides), turn, fill=1)
    return np.asarray(image)


def _noisy(picture: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return (picture + random.normal(0, 12, picture.shape)).clip(0, 255).astype(np.uint8)
