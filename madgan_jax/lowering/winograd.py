"""Wide convolutions by Winograd's minimal filtering (Lavin and Gray, 2016).

Each cell of `stride` positions is first folded into the channels, which leaves a convolution of
stride 1 with two or three taps. Two outputs of that take 3 products in place of 4, or 4 in place of
6, along each axis: 9/16 of the arithmetic for DCGAN's layers, and 4/9 for a 3x3 kernel.
"""

import functools
import itertools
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


class Winograd:
    """The three products of one convolution.

    XLA vectorises a loop only if its last axis is one that it reads in order. So channels are never
    merged with another axis before a matrix is in memory, and a kernel that is stored `transposed`,
    with the coarse side's channels first, stays so. Unless `minimal`, each tap has its own product.
    """

    def __init__(
        self, axes: Sequence[Axis], batch: int, dtype: jnp.dtype, transposed: bool, minimal: bool
    ) -> None:
        self.axes, self.batch, self.dtype, self.transposed = axes, batch, dtype, transposed
        self.filters = []
        for axis in axes:
            taps = -(-axis.taps // axis.stride)
            direct = Filter(np.eye(taps), np.eye(taps), np.ones((taps, 1)))
            is_minimal = minimal and axis.coarse > 1
            self.filters.append(_MINIMAL.get(taps, direct) if is_minimal else direct)
        self.strides = [axis.stride for axis in axes]
        self.tiles = [-(-a.coarse // f.tile) for a, f in zip(axes, self.filters, strict=True)]
        self.subscripts = "nk" if transposed else "kn"
        # How much of a cell each product needs: an odd kernel ends within its last cell.
        self.spans = list(itertools.product(*map(_spans, axes, self.filters)))

    def down(self, fine: Array, kernel: Array) -> Array:
        subscripts = f"mk,{self.subscripts}->mn"
        terms = _products(subscripts, self._from_fine(fine), self._from_kernel(kernel))
        terms = [term.reshape(self.batch, *self.tiles, -1) for term in terms]
        coarse = self._fold(terms, [f.outputs for f in self.filters])
        return window(coarse, [0] * len(self.axes), [axis.coarse for axis in self.axes])

    def up(self, coarse: Array, kernel: Array) -> Array:
        subscripts = f"mn,{self.subscripts}->mk"
        terms = _products(subscripts, self._from_coarse(coarse), self._from_kernel(kernel))
        terms = self._whole_cells(terms, (self.batch, *self.tiles))
        fine = interleave(self._fold(terms, [f.inputs for f in self.filters]), len(self.axes))
        return window(fine, [axis.low for axis in self.axes], [axis.fine for axis in self.axes])

    def kernel(self, fine: Array, coarse: Array) -> Array:
        sides = self._from_fine(fine), self._from_coarse(coarse)
        if self.transposed:
            terms = self._whole_cells(_products("mn,mk->nk", *sides[::-1]), coarse.shape[-1:])
            terms = [jnp.moveaxis(term, 0, -2) for term in terms]
        else:
            terms = self._whole_cells(_products("mk,mn->kn", *sides), (), coarse.shape[-1:])
        for i, f in reversed(list(enumerate(self.filters))):
            groups = _groups(terms, len(f.taps))
            terms = [jnp.concatenate(_mix(f.taps.T, group), i) for group in groups]
        kernel = terms[0][*(slice(axis.taps) for axis in self.axes)]
        return kernel.swapaxes(-1, -2) if self.transposed else kernel

    def _whole_cells(
        self, terms: list[Array], before: Sequence[int], after: Sequence[int] = ()
    ) -> list[Array]:
        """Each matrix as `[*before, *cell, channels, *after]`, with zeros beyond its span."""

        def whole(term: Array, span: Sequence[int]) -> Array:
            lacking = [(0, stride - n) for stride, n in zip(self.strides, span, strict=True)]
            edges = [(0, 0)] * len(before) + lacking + [(0, 0)] * (1 + len(after))
            return jnp.pad(term.reshape(*before, *span, -1, *after), edges)

        return list(map(whole, terms, self.spans))

    def _from_fine(self, fine: Array) -> list[Array]:
        lengths = [
            ((tiles - 1) * f.tile + f.inputs.shape[1]) * stride
            for tiles, f, stride in zip(self.tiles, self.filters, self.strides, strict=True)
        ]
        fine = window(settled(fine, self.dtype), [-axis.low for axis in self.axes], lengths)
        cells = settled(separate(fine, self.strides), self.dtype)
        terms = self._unfold(cells, [f.inputs for f in self.filters])
        return [
            self._matrix(term[..., *map(slice, span), :], 1 + len(span))
            for term, span in zip(terms, self.spans, strict=True)
        ]

    def _from_coarse(self, coarse: Array) -> list[Array]:
        lengths = [tiles * f.tile for tiles, f in zip(self.tiles, self.filters, strict=True)]
        coarse = window(settled(coarse, self.dtype), [0] * len(lengths), lengths)
        terms = self._unfold(coarse, [f.outputs for f in self.filters])
        return [self._matrix(term, -1) for term in terms]

    def _from_kernel(self, kernel: Array) -> list[Array]:
        kernel = kernel.swapaxes(-1, -2) if self.transposed else kernel
        terms = [kernel]
        for i, (f, axis) in enumerate(zip(self.filters, self.axes, strict=True)):
            edges = [(0, 0)] * kernel.ndim
            edges[i] = (0, -axis.taps % axis.stride)
            split = (jnp.split(jnp.pad(term, edges), f.taps.shape[1], i) for term in terms)
            terms = [term for taps in split for term in _mix(f.taps, taps)]
        terms = [term[*map(slice, span)] for term, span in zip(terms, self.spans, strict=True)]
        if self.transposed:
            return [self._matrix(jnp.moveaxis(term, -2, 0), 1) for term in terms]
        return [self._matrix(term, -1) for term in terms]

    def _matrix(self, term: Array, columns: int) -> Array:
        """`term` in memory, with the axes from `columns` on as its columns."""
        return settled(term, self.dtype).reshape(math.prod(term.shape[:columns]), -1)

    def _unfold(self, grid: Array, matrices: list[np.ndarray]) -> list[Array]:
        """For each product, what it takes from each tile of `grid`."""

        def at(offsets: Sequence[int]) -> Array:
            part = grid
            for i, (offset, f) in enumerate(zip(offsets, self.filters, strict=True)):
                part = every(part, 1 + i, offset, f.tile, self.tiles[i])
            return part.astype(jnp.promote_types(grid.dtype, jnp.float32))

        # All axes at once, so that each matrix is one pass over the grid and is rounded once.
        parts = list(map(at, np.ndindex(*(matrix.shape[1] for matrix in matrices))))
        return _mix(functools.reduce(np.kron, matrices), parts)

    def _fold(self, terms: list[Array], matrices: list[np.ndarray]) -> Array:
        """The transpose of `_unfold`: overlapping tiles add up."""
        for i in reversed(range(len(matrices))):
            matrix, tile = matrices[i], self.filters[i].tile
            terms = [
                _overlap(_mix(matrix.T, group), 1 + i, tile)
                for group in _groups(terms, len(matrix))
            ]
        return terms[0]


def _spans(axis: Axis, filter: Filter) -> list[int]:
    """For each product, how many positions of a cell have a tap in it."""
    firsts = (np.flatnonzero(row)[0] for row in filter.taps)
    return [min(axis.stride, axis.taps - int(first) * axis.stride) for first in firsts]


def _products(subscripts: str, left: list[Array], right: list[Array]) -> list[Array]:
    return [product(subscripts, a, b) for a, b in zip(left, right, strict=True)]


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
