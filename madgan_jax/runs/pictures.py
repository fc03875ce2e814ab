"""Pictures of samples and of data."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from madgan_jax.data import Dataset
from madgan_jax.data.images import from_pixels
from madgan_jax.errors import MadganError
from madgan_jax.files import atomically

if TYPE_CHECKING:
    from madgan_jax.runs.run import Run

_MOST_PIXELS = 2**27
_MOST_COLUMNS = 4
_POINTS = 8192


def draw_samples(
    run: "Run",
    path: Path,
    n: int | None = None,
    seed: int = 0,
    generator: int | None = None,
    data: Dataset | None = None,
) -> None:
    """Save `n` samples: images with a row for each generator, or points coloured by generator."""
    about = run.config.data
    if about.inputs and data is not None:
        inputs, targets = np.split(_spread(data, 16), [about.inputs], -1)
        save_images(path, [inputs, *run.answers(inputs, seed), targets])
        return
    if len(about.shape) == 1:
        blocks = list(run.stream(n or _POINTS, seed, generator))
        samples, sources = map(np.concatenate, zip(*blocks, strict=True))
        groups = {f"generator {i}": samples[sources == i] for i in np.unique(sources)}
        _save_points(path, groups, None if data is None else _spread(data, _POINTS), about.columns)
        return
    shown = run.in_use if generator is None else [generator]
    n = 16 * len(shown) if n is None else n
    if n * math.prod(about.shape[:2]) > _MOST_PIXELS:
        raise MadganError(
            f"{n} images are too many for one picture; write them to a folder or .npz"
        )
    counts = [len(range(row, n, len(shown))) for row in range(len(shown))]
    rows = [
        run.side_by_side(count, seed, i) for i, count in zip(shown, counts, strict=True) if count
    ]
    save_images(path, rows if len(shown) > 1 else _square(rows[0]))


def draw_data(data: Dataset, path: Path) -> None:
    """Save a picture of examples from all over the data, as the model will see them.

    Of pairs, the inputs are the upper row.
    """
    if data.inputs:
        save_images(path, np.split(_spread(data, 16), [data.inputs], -1))
    elif data.is_images:
        save_images(path, _square(_spread(data, 64)))
    else:
        _save_points(path, {}, _spread(data, _POINTS), data.columns)


def _spread(data: Dataset, n: int) -> np.ndarray:
    return data.examples[np.linspace(0, len(data) - 1, min(n, len(data))).astype(int)]


def _square(images: np.ndarray) -> list[np.ndarray]:
    side = math.ceil(math.sqrt(len(images)))
    return [images[i : i + side] for i in range(0, len(images), side)]


def save_images(path: Path, rows: list[np.ndarray]) -> None:
    columns, height, width, _ = rows[0].shape
    gap = 2
    sheet = Image.new(
        "RGB", (columns * (width + gap) + gap, len(rows) * (height + gap) + gap), "white"
    )
    for y, row in enumerate(rows):
        for x, image in enumerate(row):
            sheet.paste(from_pixels(image), (gap + x * (width + gap), gap + y * (height + gap)))
    with atomically(path) as partial:
        sheet.save(partial, "PNG")


def _save_points(
    path: Path,
    groups: dict[str, np.ndarray],
    data: np.ndarray | None,
    columns: Sequence[str] | None,
) -> None:
    """A histogram of one column, or a scatter plot for each pair of the first few."""
    from matplotlib.figure import Figure  # It is slow to import, and images do without it.

    everything = np.concatenate([*groups.values(), *([] if data is None else [data])])
    count = min(everything.shape[1], _MOST_COLUMNS)
    names = columns or [f"column {i + 1}" for i in range(count)]
    side = max(1, count - 1)
    figure = Figure((3 * side + 4, 3 * side + 2.5), layout="constrained")
    axes = figure.subplots(side, side, squeeze=False)
    for (y, x), plot in np.ndenumerate(axes):
        plot.set_visible(x <= y)
        plot.set_xlabel(names[x], parse_math=False)
        if count == 1:
            bins = np.histogram_bin_edges(everything, 200)
            if data is not None:
                plot.hist(
                    data[:, 0], bins, density=True, color="0.8", histtype="stepfilled", label="data"
                )
            if groups:
                stack = [points[:, 0] for points in groups.values()]
                plot.hist(
                    stack,
                    bins,
                    density=True,
                    stacked=True,
                    histtype="stepfilled",
                    alpha=0.7,
                    label=list(groups),
                )
        elif x <= y:
            plot.set_ylabel(names[y + 1], parse_math=False)
            if data is not None:
                plot.plot(data[:, x], data[:, y + 1], "o", color="0.8", markersize=3, label="data")
            for label, points in groups.items():
                plot.plot(points[:, x], points[:, y + 1], ".", markersize=1.5, label=label)
    handles, labels = axes[0, 0].get_legend_handles_labels()
    figure.legend(
        handles[:11], labels[:11], loc="outside right upper", markerscale=4, frameon=False
    )
    with atomically(path) as partial:
        figure.savefig(partial, format="png", dpi=100)
