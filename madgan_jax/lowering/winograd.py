"""Wide convolutions by Winograd's minimal filtering (Lavin and Gray, 2016).

Each cell of `stride` positions is first folded into the channels, which leaves a convolution of
stride 1 with two or three taps. Two outputs of that take 3 products in place of 4, or 4 in place of
6, along each axis: 9/16 of the arithmetic for DCGAN's layers, and 4/9 for a 3x3 kernel.
"""

import functools
import math
import operator
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from madgan_jax.lowering.geometry import Axis, every, interleave, product, separate, settled, window


class Filter(NamedTuple):
    """A tile of outputs is `outputs.T @ ((inputs @ cells) * (taps @ kernel))`."""

    inputs: np.ndarray  # [products, cells]
    taps: np.ndarray  # [products, taps]
    outputs: np.ndarray  # [products, tile]

    @property
    def tile(self) -> int:
        return self.outputs.shape[1]


_MINIMAL = {
    2: Filter(
        inputs=np.array([[1, -1, 0], [0, 1, 0], [0, -1, 1]]),
        taps=np.array([[1, 0], [1, 1], [0, 1]]),
        outputs=np.array([[1, 0], [1, 1], [0, 1]]),
    ),
    3: Filter(
        inputs=np.array([[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, -1, 0, 1]]),
        taps=np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]]),
        outputs=np.array([[1, 0], [1, 1], [1, -1], [0, 1]]),
    ),
}

# With fewer outputs than this for each weight, transforming the kernel costs more than it saves.
FEWEST_ROWS = 512


class Winograd:
    """The three products of one convolution."""

    def __init__(self, axes: Sequence[Axis], batch: int, dtype: jnp.dtype) -> None:
        self.axes, self.batch, self.dtype = axes, batch, dtype
        worthwhile = batch * math.prod(axis.coarse for axis in axes) >= FEWEST_ROWS
        self.filters = []
        for axis in axes:
            taps = -(-axis.taps // axis.stride)
            direct = Filter(np.eye(taps), np.eye(taps), np.ones((taps, 1)))
            minimal = worthwhile and axis.coarse > 1
            self.filters.append(_MINIMAL.get(taps, direct) if minimal else direct)
        self.strides = [axis.stride for axis in axes]
        self.tiles = [-(-a.coarse // f.tile) for a, f in zip(axes, self.filters, strict=True)]

    def down(self, fine: Array, kernel: Array) -> Array:
        terms = self._products("mk,kn->mn", self._from_fine(fine), self._from_kernel(kernel))
        terms = [term.reshape(self.batch, *self.tiles, -1) for term in terms]
        coarse = self._fold(terms, [f.outputs for f in self.filters])
        return window(coarse, [0] * len(self.axes), [axis.coarse for axis in self.axes])

    def up(self, coarse: Array, kernel: Array) -> Array:
        terms = self._products("mn,kn->mk", self._from_coarse(coarse), self._from_kernel(kernel))
        terms = [term.reshape(self.batch, *self.tiles, *self.strides, -1) for term in terms]
        fine = interleave(self._fold(terms, [f.inputs for f in self.filters]), len(self.axes))
        return window(fine, [axis.low for axis in self.axes], [axis.fine for axis in self.axes])

    def kernel(self, fine: Array, coarse: Array) -> Array:
        terms = self._products("mk,mn->kn", self._from_fine(fine), self._from_coarse(coarse))
        cells = (1,) * (1 + len(self.axes))
        terms = [term.reshape(*cells, *self.strides, -1) for term in terms]
        for i, f in reversed(list(enumerate(self.filters))):
            terms = [
                jnp.concatenate(_mix(f.taps.T, group), 1 + i)
                for group in _groups(terms, len(f.taps))
            ]
        taps = [axis.taps for axis in self.axes]
        kernel = window(interleave(terms[0], len(taps)), [0] * len(taps), taps)
        return kernel.reshape(*taps, fine.shape[-1], coarse.shape[-1])

    def _products(self, subscripts: str, left: list[Array], right: list[Array]) -> list[Array]:
        return [product(subscripts, a, b) for a, b in zip(left, right, strict=True)]

    def _from_fine(self, fine: Array) -> list[Array]:
        lengths = [
            ((tiles - 1) * f.tile + f.inputs.shape[1]) * stride
            for tiles, f, stride in zip(self.tiles, self.filters, self.strides, strict=True)
        ]
        fine = window(settled(fine, self.dtype), [-axis.low for axis in self.axes], lengths)
        cells = settled(separate(fine, self.strides), self.dtype)
        return self._unfold(cells, [f.inputs for f in self.filters])

    def _from_coarse(self, coarse: Array) -> list[Array]:
        lengths = [tiles * f.tile for tiles, f in zip(self.tiles, self.filters, strict=True)]
        coarse = window(settled(coarse, self.dtype), [0] * len(lengths), lengths)
        return self._unfold(coarse, [f.outputs for f in self.filters])

    def _from_kernel(self, kernel: Array) -> list[Array]:
        lengths = [f.taps.shape[1] * s for f, s in zip(self.filters, self.strides, strict=True)]
        grid = window(kernel.reshape(1, *kernel.shape[:-2], -1), [0] * len(lengths), lengths)
        terms = [separate(grid, self.strides)]
        for i, f in enumerate(self.filters):
            split = (jnp.split(term, f.taps.shape[1], 1 + i) for term in terms)
            terms = [term for taps in split for term in _mix(f.taps, taps)]
        return [settled(term, self.dtype).reshape(-1, kernel.shape[-1]) for term in terms]

    def _unfold(self, grid: Array, matrices: list[np.ndarray]) -> list[Array]:
        """For each product, a matrix with a row for each tile of `grid`."""
        grid = lax.collapse(grid, 1 + len(matrices))

        def at(offsets: Sequence[int]) -> Array:
            part = grid
            for i, (offset, f) in enumerate(zip(offsets, self.filters, strict=True)):
                part = every(part, 1 + i, offset, f.tile, self.tiles[i])
            return part.astype(jnp.promote_types(grid.dtype, jnp.float32))

        # All axes at once, so that each matrix is one pass over the grid and is rounded once.
        parts = list(map(at, np.ndindex(*(matrix.shape[1] for matrix in matrices))))
        terms = _mix(functools.reduce(np.kron, matrices), parts)
        return [settled(term, self.dtype).reshape(-1, grid.shape[-1]) for term in terms]

    def _fold(self, terms: list[Array], matrices: list[np.ndarray]) -> Array:
        """The transpose of `_unfold`: overlapping tiles add up."""
        for i in reversed(range(len(matrices))):
            matrix, tile = matrices[i], self.filters[i].tile
            terms = [
                _overlap(_mix(matrix.T, group), 1 + i, tile)
                for group in _groups(terms, len(matrix))
            ]
        return terms[0]


def _mix(matrix: np.ndarray, arrays: Sequence[Array]) -> list[Array]:
    """`matrix @ arrays`, written as sums that XLA fuses into their neighbours."""
    return [
        _total([a if c == 1 else float(c) * a for c, a in zip(row, arrays, strict=True) if c])
        for row in matrix
    ]


def _overlap(parts: list[Array], axis: int, tile: int) -> Array:
    """Add `parts[a][t]` to position `t * tile + a` of `axis`."""
    reach = (len(parts) - 1) // tile

    def shifted(a: int) -> Array:
        edges = [(0, 0)] * parts[a].ndim
        edges[axis] = (a // tile, reach - a // tile)
        return jnp.pad(parts[a], edges)

    phases = [_total([shifted(a) for a in range(p, len(parts), tile)]) for p in range(tile)]
    return lax.collapse(jnp.stack(phases, axis + 1), axis, axis + 2)


def _groups(arrays: list[Array], size: int) -> list[list[Array]]:
    return [arrays[i : i + size] for i in range(0, len(arrays), size)]


def _total(arrays: list[Array]) -> Array:
    return functools.reduce(operator.add, arrays)
