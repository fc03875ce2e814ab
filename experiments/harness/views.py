"""Results as Markdown tables, and as a figure."""

import itertools
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from experiments.harness.claims import Results
from experiments.harness.trial import Result
from madgan_jax.kinds.images.sheets import sheet
from madgan_jax.kinds.writers import write_bytes

# By the first word of a score's name.
_FORMATS = {
    **dict.fromkeys(["fid", "psnr"], ",.1f"),
    "chi2": ",.0f",
    **dict.fromkeys(["accuracy", "class", "error", "high", "off", "share", "sure"], ".1%"),
    "auxiliary": ".1%",
    **dict.fromkeys(["precision", "recall", "spread", "is", "kid"], ".2f"),
    **dict.fromkeys(["reverse", "diversity", "worst"], ".4f"),
    "threes": ".2%",
    "modes": ",.4g",
}
_SET_UP = ("data", "scale", "hardware", "seeds", "steps")


def markdown(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def formatted(name: str, value: float) -> str:
    return format(value, _FORMATS.get(re.split("[_ ]", name)[0], ".3f"))


def over_seeds(name: str, values: Sequence[float]) -> str:
    """The mean, and in brackets each seed if they differ."""
    each = [formatted(name, value) for value in values]
    mean = formatted(name, np.mean(values))
    return mean if len(set(each)) == 1 else f"{mean} ({'; '.join(each).replace('%', '')})"


def score_tables(results: Results, published: dict[str, str], only: Sequence[str] = ()) -> str:
    """A row for each arm and budget, with all scores or `only` some.

    Arms with other scores get another table.
    """
    arms = [(budget, *arm) for budget, own in results.items() for arm in own.items()]
    tables = []
    for _, group in itertools.groupby(arms, lambda arm: next(iter(arm[2][0]["scores"]))):
        rows, floor = [], None
        for budget, arm, seeds in group:
            if seeds[0].get("floor") and floor != (floor := _cells(seeds[:1], "floor", only)):
                rows.append({"": "*true data*"} | floor)
            row = {"": f"`{arm}`"} | _set_up(budget, seeds) | _cells(seeds, "scores", only)
            rows.append(row | {"published": published.get(arm, "") * (budget == "paper")})
            if "start" in seeds[0]:
                rows.append({"": "*untrained*"} | _cells(seeds, "start", only))
        tables.append(captioned(rows))
    return "\n\n".join(tables)


def save_images(path: Path, rows: Sequence[np.ndarray]) -> None:
    """Rows of images on one sheet."""
    write_bytes(path, sheet(rows))


def save_figure(path: Path, pictures: dict[str, Path]) -> None:
    """Each arm's picture under its name."""
    columns = min(3, len(pictures))
    rows = math.ceil(len(pictures) / columns)
    figure = Figure((5 * columns, 4 * rows), layout="compressed")
    for i, (name, picture) in enumerate(pictures.items(), 1):
        axes = figure.add_subplot(rows, columns, i, title=name)
        with Image.open(picture) as image:
            axes.imshow(image)
        axes.set_axis_off()
    figure.savefig(path, bbox_inches="tight")


def _cells(seeds: list[Result], part: str, only: Sequence[str]) -> dict[str, str]:
    return {
        f"`{name}`": over_seeds(name, [seed[part][name] for seed in seeds])
        for name in only or seeds[0][part]
    }


def _set_up(budget: str, seeds: list[Result]) -> dict[str, str]:
    """The `cpu` budget is a size, and may have run anywhere, so only the result names hardware."""
    first = seeds[0]
    return {
        "data": first.get("data", ""),
        "scale": "the paper's" * (budget == "paper"),
        "hardware": first["device"].replace("cpu", "CPU"),
        "seeds": str(len(seeds)),
        "steps": f"{first['steps']:,}",
        "minutes": f"{first['seconds'] / 60:.1f}" if first["seconds"] else "",
    }


def captioned(rows: list[dict[str, str]]) -> str:
    """A table without its empty columns. What all its runs share goes in a line above it."""
    runs = [row for row in rows if "steps" in row]
    shared = {key: runs[0].get(key) for key in _SET_UP if len({run.get(key) for run in runs}) == 1}
    keys = dict.fromkeys(key for row in runs for key in row if key != "published")
    header = [
        key
        for key in [*keys, "published"]
        if key not in shared and any(row.get(key) for row in rows)
    ]
    caption = " ".join(f"{key.capitalize()}: {value}." for key, value in shared.items() if value)
    table = markdown(header, ([row.get(key, "") for key in header] for row in rows))
    return f"{caption}\n\n{table}".strip()
