"""Pictures of fields."""

from collections.abc import Sequence

import numpy as np

from madgan_jax.kinds.writers import figure_bytes

_MOST_CHANNELS = 6


def panels(fields: np.ndarray, low: Sequence[float], high: Sequence[float]) -> bytes:
    """A row for each channel of `[n, *space, channels]`: curves, or maps of the middle slice."""
    from matplotlib.figure import Figure  # It is slow to import.

    while fields.ndim > 4:
        fields = fields[:, fields.shape[1] // 2]
    rows = min(fields.shape[-1], _MOST_CHANNELS)
    figure = Figure((1.6 * len(fields) + 1, 1.5 * rows + 0.3), layout="constrained")
    for channel, row in enumerate(figure.subplots(rows, len(fields), sharey="row", squeeze=False)):
        row[0].set_ylabel(f"channel {channel}")
        for plot, field in zip(row, fields[..., channel], strict=True):
            if field.ndim == 1:
                plot.plot(field, linewidth=0.8)
            else:
                plot.imshow(field, vmin=low[channel], vmax=high[channel])
                plot.set(xticks=[], yticks=[])
        if row[0].images:
            figure.colorbar(row[0].images[0], ax=row)
    return figure_bytes(figure)
