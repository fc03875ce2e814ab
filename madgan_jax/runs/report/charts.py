"""The report's charts, as SVG files."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from madgan_jax.kinds.writers import figure_bytes

_MOST_POINTS, _MOST_NAMED = 200, 10


def lines(series: Mapping[str, Sequence[tuple[int, float]]]) -> bytes:
    """A line for each series of steps and values. An empty series keeps its colour unused."""
    plot = _plot()
    for i, (name, points) in enumerate(series.items()):
        if points:
            marker = "o" if len(points) < 3 else ""
            plot.plot(*_thinned(np.array(points, float)).T, f"C{i % 10}", marker=marker, label=name)
    return _finished(plot, legend=len(series) > 1)


def shares(names: Sequence[str], steps: Sequence[int], parts: np.ndarray) -> bytes:
    """Stacked areas for `parts`, `[steps, names]`, whose rows sum to one."""
    plot, table = _plot(), _thinned(np.column_stack([steps, parts]))
    x, *areas = np.vstack([[0, *table[0, 1:]], table]).T
    plot.stackplot(x, *areas, labels=names, rasterized=len(names) > 64)
    plot.margins(0)
    return _finished(plot, legend=len(names) <= _MOST_NAMED)


def bars(values: Mapping[Any, float], limit: float) -> bytes:
    """A bar for each generator, red below the `limit`."""
    plot, colours = _plot(), ["C3" if value < limit else "C0" for value in values.values()]
    plot.bar(list(map(int, values)), list(values.values()), color=colours)
    plot.axhline(1, color="0.5", linewidth=0.8)
    plot.locator_params("x", integer=True)
    plot.set_xlabel("generator")
    return figure_bytes(plot.figure, "svg")


def confusion(names: Sequence[str], matrix: np.ndarray) -> bytes:
    """A row is where examples came from; a column, where the discriminator says they did."""
    plot, ticks = _plot(), range(len(names) - 1, -1, -(len(names) // _MOST_NAMED + 1))
    plot.figure.colorbar(plot.imshow(matrix, "Blues", vmin=0, vmax=1, interpolation="none"))
    labels = [names[i] for i in ticks]
    plot.set(xticks=ticks, xticklabels=labels, yticks=ticks, yticklabels=labels)
    plot.set(xlabel="predicted source", ylabel="true source")
    return figure_bytes(plot.figure, "svg")


def _plot() -> Any:
    from matplotlib.figure import Figure  # It is slow to import.

    return Figure((4.8, 2.8)).add_axes((0.15, 0.17, 0.8, 0.76))


def _finished(plot: Any, legend: bool) -> bytes:
    plot.set(xlabel="step", xlim=(0, None))
    plot.locator_params(nbins=5)
    plot.grid(alpha=0.25)
    if legend:
        # Given outright, a name may begin with an underscore.
        marks = [*plot.lines, *plot.collections]
        for text in plot.legend(marks, [m.get_label() for m in marks], fontsize=8).get_texts():
            text.set_parse_math(False)
    return figure_bytes(plot.figure, "svg")


def _thinned(table: np.ndarray) -> np.ndarray:
    """The mean of each stretch of rows, at the stretch's last step."""
    stretches = np.array_split(table, min(len(table), _MOST_POINTS))
    return np.array([[rows[-1, 0], *rows[:, 1:].mean(0)] for rows in stretches])
