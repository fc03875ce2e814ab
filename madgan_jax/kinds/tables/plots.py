"""Pictures of rows."""

from collections.abc import Sequence

import numpy as np

from madgan_jax.kinds.writers import figure_bytes

_MOST_COLUMNS = 4


def points(
    groups: dict[str, np.ndarray], data: np.ndarray | None, columns: Sequence[str] | None
) -> bytes:
    """A histogram of one column, or a scatter plot for each pair of the first few."""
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
            bins = np.histogram_bin_edges(everything, 200)
            style = {"bins": bins, "density": True, "histtype": "stepfilled"}
            if data is not None:
                plot.hist(data[:, 0], color="0.8", label="data", **style)
            if groups:
                stack = [rows[:, 0] for rows in groups.values()]
                plot.hist(stack, stacked=True, alpha=0.7, label=list(groups), **style)
        elif x <= y:
            plot.set_ylabel(names[y + 1], parse_math=False)
            if data is not None:
                plot.plot(data[:, x], data[:, y + 1], "o", color="0.8", markersize=3, label="data")
            for label, rows in groups.items():
                plot.plot(rows[:, x], rows[:, y + 1], ".", markersize=1.5, label=label)
    handles, labels = axes[0, 0].get_legend_handles_labels()
    figure.legend(
        handles[:11], labels[:11], loc="outside right upper", markerscale=4, frameon=False
    )
    return figure_bytes(figure)
