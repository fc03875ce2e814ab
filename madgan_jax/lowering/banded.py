"""Narrow convolutions as one product of image patches and a banded matrix.

With few channels, a patch for each output would be mostly copying, and the product too thin for
the processor. So each patch covers a tile of neighbouring outputs, and the kernel is spread over a
banded matrix that computes the whole tile. The zeros in the band cost less than they save.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from madgan_jax.lowering.geometry import Axis, every, interleave, product, separate, settled, window

# The width of a product's result from which the processor's vector units are full.
_COLUMNS = 64

# How many times more channels one side must have than the other to count as the wide side.
_LOPSIDED = 8


class Tiling(NamedTuple):
    """Tile t reads from `t * step + start`; `taps[i, j]` one-hot joins input i to output j."""

    tiles: int
    step: int
    start: int
    taps: np.ndarray


class Banded:
    """The three products of one convolution."""

    def __init__(self, axes: Sequence[Axis], dtype: jnp.dtype) -> None:
        self.axes, self.dtype = axes, dtype

    def down(self, fine: Array, kernel: Array) -> Array:
        tilings = self._downward(kernel.shape[-1])
        return self._convolve(fine, kernel, tilings, [axis.coarse for axis in self.axes])

    def up(self, coarse: Array, kernel: Array) -> Array:
        channels, outputs = kernel.shape[-2:]
        sizes = [axis.fine for axis in self.axes]
        if outputs < _LOPSIDED * channels:
            columns = channels * math.prod(axis.stride for axis in self.axes)
            tilings = list(map(_upward, self.axes, self._tile(columns)))
            return self._convolve(coarse, kernel.swapaxes(-1, -2), tilings, sizes)
        # Patches of the wide side would be large, so make the narrow side's and add them up.
        tilings = self._downward(outputs)
        band = _band(kernel, tilings).astype(self.dtype)
        patches = product("mn,kn->mk", _tiles(settled(coarse, self.dtype), tilings), band)
        fine = jnp.zeros_like(patches, shape=(len(coarse), *sizes, channels))
        (fine,) = jax.linear_transpose(lambda grid: _patches(grid, tilings), fine)(patches)
        return settled(fine, fine.dtype)

    def kernel(self, fine: Array, coarse: Array) -> Array:
        tilings = self._downward(coarse.shape[-1])
        patches = _patches(settled(fine, self.dtype), tilings)
        band = product("mk,mn->kn", patches, _tiles(settled(coarse, self.dtype), tilings))
        shape = (*(axis.taps for axis in self.axes), fine.shape[-1], coarse.shape[-1])
        kernel = jnp.zeros_like(band, shape=shape)
        return jax.linear_transpose(lambda kernel: _band(kernel, tilings), kernel)(band)[0]

    def _tile(self, columns: int) -> list[int]:
        """How many coarse positions a tile spans: one, but on the last axis enough to be wide."""
        coarse = self.axes[-1].coarse
        tiles = -(-coarse // 2 ** max(0, round(math.log2(_COLUMNS / columns))))
        return [1] * (len(self.axes) - 1) + [-(-coarse // tiles)]

    def _downward(self, columns: int) -> list[Tiling]:
        return list(map(_downward, self.axes, self._tile(columns)))

    def _convolve(
        self, grid: Array, kernel: Array, tilings: list[Tiling], sizes: list[int]
    ) -> Array:
        patches = _patches(settled(grid, self.dtype), tilings)
        tiles = product("mk,kn->mn", patches, _band(kernel, tilings).astype(self.dtype))
        shape = [tiling.tiles for tiling in tilings] + [tiling.taps.shape[1] for tiling in tilings]
        result = interleave(tiles.reshape(len(grid), *shape, -1), len(sizes))
        return window(result, [0] * len(sizes), sizes)


def _joins(axis: Axis, fine: np.ndarray, coarse: np.ndarray) -> np.ndarray:
    offsets = fine - coarse * axis.stride + axis.low
    return offsets[..., None] == np.arange(axis.taps) * axis.dilation


def _downward(axis: Axis, tile: int) -> Tiling:
    fine = np.arange((tile - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1) - axis.low
    taps = _joins(axis, fine[:, None], np.arange(tile))
    return Tiling(-(-axis.coarse // tile), tile * axis.stride, -axis.low, taps)


def _upward(axis: Axis, tile: int) -> Tiling:
    fine = np.arange(tile * axis.stride)
    first = -(((axis.taps - 1) * axis.dilation - axis.low) // axis.stride)
    coarse = np.arange(first, max(first, (len(fine) - 1 + axis.low) // axis.stride) + 1)
    return Tiling(-(-axis.fine // len(fine)), tile, first, _joins(axis, fine, coarse[:, None]))


def _patches(grid: Array, tilings: list[Tiling]) -> Array:
    """A row for each tile, holding the inputs that it reads."""
    *outer, last = tilings
    # Along the last axis a patch is contiguous, channels and all, so it is copied in long runs.
    channels = grid.shape[-1]
    runs, run = -(-len(last.taps) // last.step), last.step * channels
    starts = [t.start for t in outer] + [last.start * channels]
    lengths = [(t.tiles - 1) * t.step + len(t.taps) for t in outer] + [
        (last.tiles + runs - 1) * run
    ]
    grid = window(grid.reshape(*grid.shape[:-2], -1, 1), starts, lengths)
    grid = grid.reshape(*grid.shape[:-2], -1, run)
    pieces = [
        grid[..., i : i + last.tiles, : len(last.taps) * channels - i * run] for i in range(runs)
    ]
    for axis, t in reversed(list(enumerate(outer, 1))):
        pieces = [every(p, axis, i, t.step, t.tiles) for i in range(len(t.taps)) for p in pieces]
    patches = jnp.concatenate(pieces, -1)
    return patches.reshape(-1, patches.shape[-1])


def _tiles(grid: Array, tilings: list[Tiling]) -> Array:
    """A row for each tile, holding its outputs."""
    sizes = [tiling.taps.shape[1] for tiling in tilings]
    lengths = [tiling.tiles * size for tiling, size in zip(tilings, sizes, strict=True)]
    tiles = separate(window(grid, [0] * len(sizes), lengths), sizes)
    return tiles.reshape(-1, math.prod(sizes) * grid.shape[-1])


def _band(kernel: Array, tilings: list[Tiling]) -> Array:
    """The matrix that takes a patch to its tile of outputs."""
    taps = functools.reduce(np.kron, (tiling.taps for tiling in tilings))
    kernel = kernel.reshape(-1, *kernel.shape[-2:])
    if taps.shape[1] == 1 and np.array_equal(taps[:, 0], np.eye(len(kernel))):
        return kernel.reshape(-1, kernel.shape[-1])
    band = jnp.einsum("ijt,tco->icjo", taps.astype(kernel.dtype), kernel)
    return band.reshape(len(taps) * kernel.shape[1], -1)
