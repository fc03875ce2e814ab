"""Runs as one self-contained web page."""

import base64
import functools
import io
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from madgan_jax.errors import MadganError
from madgan_jax.kinds.images.sheets import encoded
from madgan_jax.kinds.writers import unwritable, write_bytes
from madgan_jax.methods.table import METHODS
from madgan_jax.metrics.neighbours import COLLAPSED
from madgan_jax.runs.folder import REPORT, Folder, Row, scalars
from madgan_jax.runs.outputs import output_path
from madgan_jax.runs.report import charts

_MOST_PICTURES = 12
_WIDEST_PICTURE = 1200
_LARGEST_UNCHANGED_BYTES = 150_000


def write_report(folder: Folder, rows: list[Row]) -> None:
    """Bring the run's `report.html` up to date with its log and pictures."""
    view = _View(folder, folder.path.resolve().name, rows, _MOST_PICTURES)
    folder.write(REPORT, _render([view]))


def compare(runs: Iterable[str | os.PathLike[str]], out: str | os.PathLike[str]) -> Path:
    """Set runs side by side on one page: their curves, last samples and differing settings.

    Args:
        runs: Their folders. They need not have finished.
        out: The `.html` file to write.
    """
    folders = {os.fspath(run): Folder(run) for run in runs}
    if not folders:
        raise MadganError("there are no runs to compare")
    views = [_View(folder, name, folder.read_log(), 1) for name, folder in folders.items()]
    path = output_path(out, *(view.config.data.source for view in views))
    if path.suffix.lower() not in (".html", ".htm"):
        raise unwritable(path, "a comparison", ".html")
    write_bytes(path, _render(views))
    return path


class _View:
    """What the page shows of one run. Each part is empty unless the log has it."""

    def __init__(self, folder: Folder, name: str, rows: list[Row], most_pictures: int) -> None:
        self.name, self.config, self.rows = name, folder.config(), rows
        self.step = rows[-1]["step"] if rows else 0
        self.settings = {"data": _unplaced(self.config.data.source)} | self.config.settings
        drawn = list(folder.pictures().items())
        shown = np.linspace(len(drawn) - 1, 0, min(len(drawn), most_pictures)).round()[::-1]
        self.pictures = [(s, _shrunk(folder.read(n))) for s, n in (drawn[int(i)] for i in shown)]

    @property
    def collapsed(self) -> bool:
        return bool(self._all("collapsed")[-1:] == [True])

    @property
    def collapsed_generators(self) -> list[int]:
        return (self._all("collapsed_generators") or [[]])[-1]

    @property
    def findings(self) -> dict[str, dict[str, float]]:
        return self.rows[-1].get("findings", {}) if self.rows else {}

    @property
    def charts(self) -> dict[str, str]:
        found, weights = {}, self._all("weights")
        if weights:
            used = np.flatnonzero(np.any(weights, 0))
            names, parts = [f"generator {i}" for i in used], np.array(weights)[:, used]
            found["mixture weights"] = charts.shares(names, self._steps("weights"), parts)
        if variety := self._all("variety"):
            found["variety against its part of the data"] = charts.bars(variety[-1], COLLAPSED)
        if matrices := self._all("confusion"):
            matrix = np.array(matrices[-1])
            used = np.flatnonzero([*weights[-1], 1]) if weights else np.arange(len(matrix))
            chart = charts.confusion([*map(str, used[:-1]), "real"], matrix[np.ix_(used, used)])
            found["the discriminator's confusion"] = chart
        if choices := self._all("choice"):
            names = self._adversaries
            parts = np.array([np.bincount(row, minlength=len(names)) / len(row) for row in choices])
            found["whose update was chosen"] = charts.shares(names, self._steps("choice"), parts)
        return {title: _url("svg+xml", chart) for title, chart in found.items()}

    @property
    def drops(self) -> list[tuple[str, int]] | None:
        """Each auxiliary that has been dropped, with the step; None if there are no auxiliaries."""
        active = np.array([step for row in self._all("active") for step in row], bool)
        if not active.size:
            return None
        first, columns = self.step - len(active) + 1, zip(self._adversaries, active.T, strict=True)
        return [
            (name, first + int(column.argmin())) for name, column in columns if not column.all()
        ]

    @property
    def _adversaries(self) -> list[str]:
        model, count = self.config.model, len(self._all("active")[0][0])
        names = [cost.name for cost in METHODS[model.method].costs(model.options)] if model else []
        if len(names) == count:
            return [f"{names[0]} (core)", *names[1:]]
        return ["core", *(f"auxiliary {i}" for i in range(1, count))]

    def _all(self, name: str) -> list[Any]:
        return [row[name] for row in self.rows if name in row]

    def _steps(self, name: str) -> list[int]:
        return [row["step"] for row in self.rows if name in row]


def _render(views: list[_View]) -> bytes:
    series: dict[str, dict[str, list[tuple[int, float]]]] = {}
    for view in views:
        for row in view.rows:
            for name, value in scalars(row).items():
                if name not in series:
                    series[name] = {each.name: [] for each in views}
                series[name][view.name].append((row["step"], value))
    names = dict.fromkeys(name for view in views for name in view.settings)
    settings = {name: [_as_typed(view.settings.get(name, "")) for view in views] for name in names}
    page = _template().render(
        runs=views,
        curves={n.replace("_", " "): _url("svg+xml", charts.lines(s)) for n, s in series.items()},
        settings={k: v for k, v in settings.items() if len(views) == 1 or len(set(v)) > 1},
    )
    return page.encode(errors="replace")


def _unplaced(source: str | None) -> str:
    """A DATA string without the folders that lead to its files."""
    return re.sub(r"(^|[:,])(/|[A-Za-z]:\\)([^,]*[/\\])?", r"\1", source or "an array")


def _as_typed(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


@functools.cache
def _template() -> Any:
    import jinja2

    text = Path(__file__).with_name("report.html.jinja").read_text(encoding="utf-8")
    return jinja2.Template(
        text,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


@functools.lru_cache(maxsize=2 * _MOST_PICTURES)
def _shrunk(picture: bytes) -> str:
    """A PNG as a data URL of bounded size."""
    if len(picture) <= _LARGEST_UNCHANGED_BYTES:
        return _url("png", picture)
    with Image.open(io.BytesIO(picture), formats=["PNG"]) as image:
        image.thumbnail((_WIDEST_PICTURE, 2 * _WIDEST_PICTURE))
        return _url("jpeg", encoded(image.convert("RGB"), "jpeg", quality=88, subsampling=0))


def _url(subtype: str, content: bytes) -> str:
    return f"data:image/{subtype};base64,{base64.b64encode(content).decode()}"
