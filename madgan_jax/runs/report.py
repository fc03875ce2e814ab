"""Runs as one self-contained web page."""

import base64
import functools
import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from madgan_jax.errors import MadganError
from madgan_jax.files import atomically
from madgan_jax.runs import charts
from madgan_jax.runs.folder import Folder, scalars

_MOST_PICTURES = 12
_WIDEST_PICTURE = 1200
_LARGEST_UNCHANGED_BYTES = 150_000


def write_report(folder: Folder) -> None:
    """Bring the run's `report.html` up to date with its log and pictures."""
    _write([_View(folder, folder.path.resolve().name, _MOST_PICTURES)], folder.report)


def compare(runs: Iterable[str | os.PathLike[str]], out: str | os.PathLike[str]) -> Path:
    """Set runs side by side on one page: their curves, last samples and differing settings.

    Args:
        runs: Their folders. They need not have finished.
        out: The `.html` file to write.
    """
    page = Path(out).expanduser()
    if page.suffix.lower() not in (".html", ".htm"):
        raise MadganError(f"cannot write {out}: a comparison goes to an .html file")
    names = dict.fromkeys(os.fspath(run) for run in runs)
    if not names:
        raise MadganError("there are no runs to compare")
    _write([_View(Folder(Path(name).expanduser()), name, 1) for name in names], page)
    return page


class _View:
    """What the page shows of one run. Each part is empty unless the log has it."""

    def __init__(self, folder: Folder, name: str, most_pictures: int) -> None:
        config = folder.read_config()
        if config is None:
            raise MadganError(f"{folder.path} is not a run: it has no config.json")
        self.name, self.config, self.rows = name, config, folder.read_log()
        self.step = self.rows[-1]["step"] if self.rows else 0
        self.settings = {"data": config.data.source or "an array"} | config.settings
        drawn = list(folder.pictures().items())
        shown = np.linspace(len(drawn) - 1, 0, min(len(drawn), most_pictures)).round()[::-1]
        self.pictures = [
            (step, _embedded(path, path.stat().st_mtime_ns))
            for step, path in (drawn[int(i)] for i in shown)
        ]

    @property
    def collapsed(self) -> bool:
        return bool(self._all("collapsed")[-1:] == [True])

    @property
    def weights(self) -> charts.Chart | None:
        if not (weights := self._all("weights")):
            return None
        used = np.flatnonzero(np.any(weights, 0))
        names, parts = [f"generator {i}" for i in used], np.array(weights)[:, used]
        return charts.shares("mixture weights", names, self._steps("weights"), parts)

    @property
    def confusion(self) -> dict[str, dict[str, float]]:
        """For each generator in use and for the real data, whose the discriminator says it is."""
        if not (matrices := self._all("confusion")):
            return {}
        matrix, weights = matrices[-1], self._all("weights")
        used = np.flatnonzero(weights[-1]) if weights else range(len(matrix) - 1)
        places = {str(i): i for i in used} | {"real": -1}
        return {a: {b: matrix[i][j] for b, j in places.items()} for a, i in places.items()}

    @property
    def choices(self) -> charts.Chart | None:
        if not (choices := self._all("choice")):
            return None
        counts = [np.bincount(row, minlength=len(self._adversaries)) / len(row) for row in choices]
        return charts.shares(
            "whose update was chosen", self._adversaries, self._steps("choice"), np.array(counts)
        )

    @property
    def drops(self) -> list[tuple[str, int]]:
        """Each auxiliary that has been dropped, with the step."""
        active = np.array([step for row in self._all("active") for step in row], bool)
        first = self.step - len(active) + 1
        return [
            (name, first + int(column.argmin()))
            for name, column in zip(self._adversaries, active.T, strict=True)
            if not column.all()
        ]

    @functools.cached_property
    def _adversaries(self) -> list[str]:
        if "core" in self.settings:
            return [f"{self.settings['core']} (core)", *self.settings["auxiliaries"]]
        return ["core", *(f"auxiliary {i}" for i in range(1, len(self._all("active")[0][0])))]

    def _all(self, name: str) -> list[Any]:
        return [row[name] for row in self.rows if name in row]

    def _steps(self, name: str) -> list[int]:
        return [row["step"] for row in self.rows if name in row]


def _write(views: list[_View], path: Path) -> None:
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
        curves=[charts.lines(name.replace("_", " "), own) for name, own in series.items()],
        settings={k: v for k, v in settings.items() if len(views) == 1 or len(set(v)) > 1},
        width=charts.WIDTH,
        height=charts.HEIGHT,
    )
    with atomically(path) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")


def _as_typed(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


@functools.cache
def _template() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html.jinja")


@functools.lru_cache(maxsize=4 * _MOST_PICTURES)
def _embedded(path: Path, changed: int) -> str:
    """A picture as a data URL of bounded size. `changed` keeps the cache true."""
    kind, content = "png", path.read_bytes()
    if len(content) > _LARGEST_UNCHANGED_BYTES:
        with Image.open(path, formats=["PNG"]) as image, io.BytesIO() as buffer:
            image.thumbnail((_WIDEST_PICTURE, 2 * _WIDEST_PICTURE))
            image.convert("RGB").save(buffer, "JPEG", quality=88, subsampling=0)
            kind, content = "jpeg", buffer.getvalue()
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
