"""Pictures of rows. Real ones are only shown as densities, in which a cell has five or none."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from madgan_jax.data.schema import Field
from madgan_jax.kinds.writers import figure_bytes
from madgan_jax.metrics import tables
from madgan_jax.settings import FEWEST_ROWS

_MOST_COLUMNS = 4
_ACROSS, _MOST_PANELS, _MOST_BARS, _CELLS = 4, 12, 10, 8


def points(
    groups: dict[str, np.ndarray], data: np.ndarray | None, columns: Sequence[str] | None
) -> bytes:
    """A histogram of one column, or for each pair of the first few, samples over the density."""
    from matplotlib.figure import Figure  # It is slow to import.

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
            edges = _edges(
                everything[:, 0],
                int(np.clip(len(data if data is not None else everything) / 20, 4, 200)),
            )
            if data is not None:
                density = _shares(np.histogram(data[:, 0], edges)[0], len(data)) / np.diff(edges)
                plot.stairs(density, edges, fill=True, color="0.8", label="data")
            if groups:
                stack, style = [rows[:, 0] for rows in groups.values()], {"histtype": "stepfilled"}
                plot.hist(
                    stack, edges, density=True, stacked=True, alpha=0.7, label=list(groups), **style
                )
        elif x <= y:
            plot.set_ylabel(names[y + 1], parse_math=False)
            if data is not None:
                bins = int(np.clip(np.sqrt(len(data) / 4), 2, 48))
                grid = [_edges(everything[:, i], bins) for i in (x, y + 1)]
                shares = _shares(np.histogram2d(data[:, x], data[:, y + 1], grid)[0], len(data))
                shade = np.sqrt(shares.T)
                plot.pcolormesh(*grid, shade, cmap="Greys", vmin=0, vmax=2 * shade.max() + 1e-9)
                plot.plot([], [], "s", color="0.7", markersize=3, label="data")
            for label, rows in groups.items():
                plot.plot(rows[:, x], rows[:, y + 1], ".", markersize=1.5, label=label)
    handles, labels = axes[0, 0].get_legend_handles_labels()
    figure.legend(
        handles[:11], labels[:11], loc="outside right upper", markerscale=4, frameon=False
    )
    return figure_bytes(figure)


def columns(sets: dict[str, np.ndarray], names: Sequence[str], schema: Sequence[Field]) -> bytes:
    """A histogram for each column of "data", "samples" or both; of both, the worst pairs too.

    Of many columns, it shows those that differ most.
    """
    from matplotlib.figure import Figure

    shown = [i for i, field in enumerate(schema) if not field.is_replaced]
    coded, pairs = [i for i in shown if schema[i].is_discrete], []
    if len(sets) == 2:
        both = sets["samples"], sets["data"]
        distances = tables.column_distances(*both, coded)
        shown = sorted(sorted(shown, key=lambda i: -distances[i])[:_MOST_PANELS])
        pairs = list(tables.pair_distances(*both, coded, shown))[: _ACROSS // 2]
    shown = shown[:_MOST_PANELS]
    down = max(1, -(-len(shown) // _ACROSS) + bool(pairs))
    figure = Figure((3 * _ACROSS, 2.3 * down + 0.4))
    margins = {"left": 0.09, "right": 0.97, "top": 1 - 0.25 / down, "bottom": 0.15 / down}
    grid = figure.add_gridspec(down, _ACROSS, wspace=0.5, hspace=0.5, **margins)
    for place, i in enumerate(shown):
        plot = figure.add_subplot(grid[place])
        cells = {name: rows[:, i] for name, rows in sets.items()}
        (_bars if i in coded else _histogram)(plot, cells, schema[i])
        gone = " / ".join(f"{np.isnan(own).mean():.1%}" for own in cells.values())
        has_gaps = any(np.isnan(own).any() for own in cells.values())
        _title(plot, names[i][:28] + f" (missing: {gone})" * has_gaps)
    for place, (a, b) in enumerate(pairs):
        x, y = (tables.binned(both[0][:, i], both[1][:, i], i in coded, _CELLS) for i in (a, b))
        for side, name in enumerate(("samples", "data")):
            counts = np.zeros((max(map(np.max, y)) + 1, max(map(np.max, x)) + 1))
            np.add.at(counts, (y[side], x[side]), 1)
            plot = figure.add_subplot(grid[-1, 2 * place + 1 - side])
            shade = np.sqrt(_shares(counts, counts.sum()))
            plot.imshow(shade, cmap=("Blues", "Greys")[side], origin="lower", aspect="auto")
            plot.set(xticks=[], yticks=[])
            plot.set_xlabel(names[a][:28], parse_math=False, fontsize=8)
            plot.set_ylabel(names[b][:28], parse_math=False, fontsize=8)
            _title(plot, f"{name}, by quantile or category")
    if shown:
        legend = figure.axes[0].get_legend_handles_labels()
        figure.legend(*legend, loc="upper center", ncols=2, frameon=False)
    return figure_bytes(figure)


def _title(plot: Any, text: str) -> None:
    plot.set_title(text, parse_math=False, fontsize=9, y=1)
    plot.tick_params(labelsize=7)


def _style(name: str) -> dict[str, Any]:
    own = {"fill": True, "color": "0.8"} if name == "data" else {"color": "C0", "linewidth": 1.5}
    return own | {"label": name}


def _bars(plot: Any, cells: dict[str, np.ndarray], field: Field) -> None:
    reference = cells.get("data", next(iter(cells.values())))
    values, counts = np.unique(reference[~np.isnan(reference)], return_counts=True)
    common = np.argsort(-counts, kind="stable")[:_MOST_BARS]
    values = np.sort(values[common[counts[common] >= FEWEST_ROWS]])
    for name, own in cells.items():
        shares, edges = (own[:, None] == values).mean(0), np.arange(len(values) + 1) - 0.5
        plot.stairs(shares, edges, orientation="horizontal", **_style(name))
    labels = [field.labels[int(value)][:14] if field.labels else f"{value:g}" for value in values]
    plot.set_yticks(range(len(values)), labels, parse_math=False)
    plot.invert_yaxis()
    plot.set_xticks([])


def _histogram(plot: Any, cells: dict[str, np.ndarray], field: Field) -> None:
    count = min(map(len, cells.values()))
    edges = _edges(np.concatenate(list(cells.values())), int(np.clip(count / 20, 4, 40)))
    for name, own in cells.items():
        plot.stairs(_shares(np.histogram(own, edges)[0], len(own)), edges, **_style(name))
    plot.set_yticks([])
    plot.locator_params("x", nbins=4)
    if field.type == "datetime" and not field.dtype.startswith("timedelta"):
        part = np.s_[11:16] if field.dtype == "time" else np.s_[:10]
        times = (edges[[0, -1]] * field.unit).astype(np.int64).astype("datetime64[s]")
        plot.set_xticks(edges[[0, -1]], [str(time)[part] for time in times])


def _edges(cells: np.ndarray, bins: int) -> np.ndarray:
    """Even bins with round ends, over all but the extremes."""
    ordered = np.sort(cells[~np.isnan(cells)]) if not np.isnan(cells).all() else np.zeros(1)
    cut = min(max(FEWEST_ROWS, len(ordered) // 500), (len(ordered) - 1) // 4)
    low, high = ordered[cut], ordered[-1 - cut]
    if low == high:
        return low + np.linspace(-0.5, 0.5, 4) * max(1, abs(low) / 1e6)
    if not (ordered % 1).any():  # Each bin then holds as many whole numbers.
        width = np.ceil((high - low + 1) / bins)
        return width * np.arange(low // width, high // width + 2) - 0.5
    unit = 10 ** np.floor(np.log10((high - low) / 10))
    return np.linspace(unit * (low // unit - 1), unit * (high // unit + 2), bins + 1)


def _shares(counts: np.ndarray, total: float) -> np.ndarray:
    return np.where(counts >= FEWEST_ROWS, counts, 0) / total
