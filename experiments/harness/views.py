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

# By the first word of a score's name.
_FORMATS = {
    **dict.fromkeys(["fid", "psnr"], ",.1f"),
    "chi2": ",.0f",
    **dict.fromkeys(["accuracy", "class", "error", "high", "off", "share", "sure"], ".1%"),
    "auxiliary": ".1%",
    **dict.fromkeys(["precision", "recall", "spread", "is", "kid"], ".2f"),
    **dict.fromkeys(["reverse", "diversity"], ".4f"),
    "threes": ".2%",
    "modes": ",.4g",
}


def markdown(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def over_seeds(name: str, values: Sequence[float]) -> str:
    """The mean, and in brackets each seed if they differ."""
    form = _FORMATS.get(re.split("[_ ]", name)[0], ".3f")
    each = [format(value, form) for value in values]
    mean = format(np.mean(values), form)
    return mean if len(set(each)) == 1 else f"{mean} ({'; '.join(each).replace('%', '')})"


def score_tables(results: Results, published: dict[str, str]) -> str:
    """A row for each arm and budget, under its floor. Arms with other scores get another table."""
    arms = [(budget, *arm) for budget, own in results.items() for arm in own.items()]
    tables = []
    for _, group in itertools.groupby(arms, lambda arm: next(iter(arm[2][0]["scores"]))):
        group = list(group)
        names = list(dict.fromkeys(name for *_, seeds in group for name in seeds[0]["scores"]))
        rows, floor = [], None
        for budget, arm, seeds in group:
            if seeds[0].get("floor") and floor != (floor := _cells(seeds[:1], "floor", names)):
                rows.append(["*floor*", "", "", "", *floor, ""])
            size = [f"`{budget}`", f"{seeds[0]['steps']:,}", _time(seeds[0])]
            cited = published.get(arm, "")
            rows.append([f"`{arm}`", *size, *_cells(seeds, "scores", names), cited])
            if "start" in seeds[0]:
                rows.append(["*its start*", "", "0", "", *_cells(seeds, "start", names), ""])
        header = ["arm", "budget", "steps", "minutes", *(f"`{name}`" for name in names)]
        header += ["published"] * bool(published)
        tables.append(markdown(header, (row[: len(header)] for row in rows)))
    return "\n\n".join(tables)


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


def _cells(seeds: list[Result], part: str, names: list[str]) -> list[str]:
    return [
        over_seeds(name, [seed[part][name] for seed in seeds]) if name in seeds[0][part] else ""
        for name in names
    ]


def _time(result: Result) -> str:
    minutes = f"{result['seconds'] / 60:.1f}" if result["seconds"] else ""
    return minutes if result["device"] == "cpu" else f"{minutes} on {result['device']}".strip()
