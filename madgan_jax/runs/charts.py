"""The geometry of the report's charts. Its template draws them as SVG."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

WIDTH, HEIGHT = 400, 180
"""Of the area within the axes."""

_MOST_POINTS = 200
# Matplotlib's, which the pictures of points use.
_COLOURS = (
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd"),
    *("#8c564b", "#e377c2", "#7f7f7f", "#bcbd22", "#17becf"),
)


class Mark(NamedTuple):
    """A line or an area, as the `points` of an SVG shape."""

    name: str
    colour: str
    points: str


@dataclasses.dataclass(frozen=True)
class Chart:
    """Marks over steps. A tick is a position and its label."""

    title: str
    marks: list[Mark]
    filled: bool
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def lines(title: str, series: Mapping[str, Sequence[tuple[int, float]]]) -> Chart:
    """A line for each series of steps and values. An empty series keeps its colour unused."""
    tables = {name: _thinned(np.array(s, float)) for name, s in series.items() if s}
    steps, values = np.concatenate(list(tables.values())).T
    axes = _Axes(steps.max(), values.min(), values.max())
    marks = [
        Mark(name, _colour(i), axes.points(*tables[name].T))
        for i, name in enumerate(series)
        if name in tables
    ]
    return Chart(title, marks, False, *axes.ticks())


def shares(title: str, names: Sequence[str], steps: Sequence[int], parts: np.ndarray) -> Chart:
    """Stacked areas for `parts`, `[steps, names]`, whose rows sum to one."""
    table = _thinned(np.column_stack([steps, parts]))
    table = np.vstack([[0, *table[0, 1:]], table])
    xs, tops = table[:, 0], np.cumsum(table[:, 1:], 1).T
    axes = _Axes(xs.max(), 0, 1)
    marks = [
        Mark(name, _colour(i), f"{axes.points(xs, top)} {axes.points(xs[::-1], bottom[::-1])}")
        for i, (name, top, bottom) in enumerate(zip(names, tops, [0 * xs, *tops], strict=False))
    ]
    return Chart(title, marks, True, *axes.ticks())


class _Axes:
    def __init__(self, last: float, low: float, high: float) -> None:
        margin = 0 if high > low else abs(high) / 10 or 1
        self.last, self.low, self.high = last, low - margin, high + margin

    def points(self, steps: np.ndarray, values: np.ndarray) -> str:
        pairs = [f"{self._x(x):.1f},{self._y(y):.1f}" for x, y in zip(steps, values, strict=True)]
        return " ".join(pairs * 2 if len(pairs) == 1 else pairs)  # A line of no length is a dot.

    def ticks(self) -> tuple[list[tuple[float, str]], list[tuple[float, str]]]:
        return (
            [(self._x(x), f"{x:,.0f}") for x in _round_numbers(0, self.last) if x % 1 == 0],
            [(self._y(y), f"{y:.5g}") for y in _round_numbers(self.low, self.high)],
        )

    def _x(self, step: float) -> float:
        return WIDTH * step / self.last

    def _y(self, value: float) -> float:
        return HEIGHT * (self.high - value) / (self.high - self.low)


def _colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def _round_numbers(low: float, high: float) -> list[float]:
    power = 10 ** math.floor(math.log10((high - low) / 5))
    gap = min(n * power for n in (1, 2, 5, 10) if n * power >= (high - low) / 5)
    return [i * gap for i in range(math.ceil(low / gap), math.floor(high / gap) + 1)]


def _thinned(table: np.ndarray) -> np.ndarray:
    """The mean of each stretch of rows, at the stretch's last step."""
    stretches = np.array_split(table, min(len(table), _MOST_POINTS))
    return np.array([[rows[-1, 0], *rows[:, 1:].mean(0)] for rows in stretches])
