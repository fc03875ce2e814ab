"""Narrow convolutions as one product of image patches and a banded matrix.

With few channels, a patch for each output would be mostly copying, and the product too thin for
the processor. So each patch covers a tile of neighbouring outputs, and the kernel is spread over a
banded matrix that computes the whole tile. The zeros in the band cost less than they save.
"""

import math, os
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from madgan_jax.lowering.geometry import Axis, every, interleave, product, separate, window

E_ = os.environ.get

# The width of a product's result from which the processor's vector units are full.
_COLUMNS = int(E_("COL", 64))


class Tiling(NamedTuple):
    """Tile `t` reads inputs from `t * step + start`; `taps[i, j]` joins input i to its output j."""

    tiles: int
    step: int
    start: int
    taps: np.ndarray  # [inputs, outputs], with -1 where no tap joins them


class Banded:
    """The three products of one convolution."""

    def __init__(self, axes: Sequence[Axis], dtype: jnp.dtype) -> None:
        self.axes, self.dtype = axes, dtype

    def down(self, fine: Array, kernel: Array) -> Array:
        tilings = self._downward(kernel.shape[-1])
        return self._convolve(fine, kernel, tilings, [axis.coarse for axis in self.axes])

    def up(self, coarse: Array, kernel: Array) -> Array:
        if kernel.shape[-1] >= int(E_("FOLD", 8)) * kernel.shape[-2]:
            tilings = self._downward(coarse.shape[-1])
            tile = [tiling.taps.shape[1] for tiling in tilings]
            lengths = [tiling.tiles * size for tiling, size in zip(tilings, tile, strict=True)]
            coarse = separate(window(coarse.astype(self.dtype), [0] * len(tile), lengths), tile)
            band = _band(kernel, tilings).astype(self.dtype)
            p = product("mn,kn->mk", coarse.reshape(-1, band.shape[1]), band)
            fine = jnp.zeros_like(
                p, shape=(len(coarse), *[a.fine for a in self.axes], kernel.shape[-2])
            )
            return jax.linear_transpose(lambda x: _patches(x, tilings), fine)(p)[0]
        columns = kernel.shape[-2] * math.prod(axis.stride for axis in self.axes)
        tilings = list(map(_upward, self.axes, self._tile(columns)))
        sizes = [axis.fine for axis in self.axes]
        return self._convolve(coarse, kernel.swapaxes(-1, -2), tilings, sizes)

    def kernel(self, fine: Array, coarse: Array) -> Array:
        tilings = self._downward(coarse.shape[-1])
        tile = [tiling.taps.shape[1] for tiling in tilings]
        lengths = [tiling.tiles * size for tiling, size in zip(tilings, tile, strict=True)]
        patches = _patches(fine.astype(self.dtype), tilings)
        coarse = separate(window(coarse.astype(self.dtype), [0] * len(tile), lengths), tile)
        n = math.gcd(len(patches), int(E_("SK", 1 << 30)))
        if "SK" in os.environ and n < len(patches):
            band = product(
                "gmk,gmn->gkn",
                patches.reshape(-1, n, patches.shape[1]),
                coarse.reshape(len(patches) // n, n, -1),
            ).sum(0)
        else:
            band = product("mk,mn->kn", patches, coarse.reshape(len(patches), -1))
        shape = (*(axis.taps for axis in self.axes), fine.shape[-1], coarse.shape[-1])
        kernel = jnp.zeros_like(band, shape=shape)
        return jax.linear_transpose(lambda k: _band(k, tilings), kernel)(band)[0]

    def _tile(self, columns: int) -> list[int]:
        """How many coarse positions a tile spans: one, or along the last axis enough to be wide."""
        coarse = self.axes[-1].coarse
        tiles = -(-coarse // 2 ** max(0, round(math.log2(int(E_("COL", 64)) / columns))))
        return [1] * (len(self.axes) - 1) + [-(-coarse // tiles)]

    def _downward(self, columns: int) -> list[Tiling]:
        return list(map(_downward, self.axes, self._tile(columns)))

    def _convolve(
        self, grid: Array, kernel: Array, tilings: list[Tiling], sizes: list[int]
    ) -> Array:
        patches = _patches(grid.astype(self.dtype), tilings)
        tiles = product("mk,kn->mn", patches, _band(kernel, tilings).astype(self.dtype))
        shape = [tiling.tiles for tiling in tilings] + [tiling.taps.shape[1] for tiling in tilings]
        result = interleave(tiles.reshape(len(grid), *shape, -1), len(sizes))
        return window(result, [0] * len(sizes), sizes)


def _joins(axis: Axis, fine: np.ndarray, coarse: np.ndarray) -> np.ndarray:
    tap, rest = np.divmod(fine - coarse * axis.stride + axis.low, axis.dilation)
    return np.where((rest == 0) & (tap >= 0) & (tap < axis.taps), tap, -1)


def _downward(axis: Axis, tile: int) -> Tiling:
    fine = np.arange((tile - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1) - axis.low
    taps = _joins(axis, fine[:, None], np.arange(tile))
    return Tiling(-(-axis.coarse // tile), tile * axis.stride, -axis.low, taps)


def _upward(axis: Axis, tile: int) -> Tiling:
    fine = np.arange(tile * axis.stride)
    first = -(((axis.taps - 1) * axis.dilation - axis.low) // axis.stride)
    coarse = np.arange(first, (fine[-1] + axis.low) // axis.stride + 1)
    return Tiling(-(-axis.fine // len(fine)), tile, first, _joins(axis, fine, coarse[:, None]))


def _patches(grid: Array, tilings: list[Tiling]) -> Array:
    """A row for each tile, holding the inputs that it reads."""
    lengths = [(t.tiles - 1) * t.step + len(t.taps) for t in tilings]
    *outer, last = tilings
    # Along the last axis a patch is contiguous, so it is copied as a few long runs.
    runs = -(-len(last.taps) // last.step)
    lengths[-1] = (last.tiles + runs - 1) * last.step
    channels = grid.shape[-1]
    if E_("B0", "1") == "1":
        grid = lax.optimization_barrier(grid)
    starts = [t.start for t in tilings]
    starts[-1] *= channels
    lengths[-1] *= channels
    grid = window(grid.reshape(*grid.shape[:-2], -1, 1), starts, lengths)
    if E_("B1", "1") == "1":
        grid = lax.optimization_barrier(grid)
    grid = grid.reshape(*grid.shape[:-2], -1, last.step * channels)
    if E_("BB", "0") == "1":
        grid = lax.optimization_barrier(grid)
    pieces = [
        grid[..., run : run + last.tiles, : (len(last.taps) - run * last.step) * channels]
        for run in range(runs)
    ]
    if E_("TWO", "0") == "2":
        grid = jnp.concatenate(pieces, -1)
        for i, t in reversed(list(enumerate(outer))):
            if E_("B2", "1") == "1":
                grid = lax.optimization_barrier(grid)
            grid = lax.collapse(
                jnp.stack([every(grid, 1 + i, a, t.step, t.tiles) for a in range(len(t.taps))], -2),
                grid.ndim - 1,
            )
    elif E_("TWO", "0") == "1":
        grid = jnp.concatenate(pieces, -1)
        for i, t in reversed(list(enumerate(outer))):
            if E_("B2", "1") == "1":
                grid = lax.optimization_barrier(grid)
            grid = jnp.concatenate(
                [every(grid, 1 + i, a, t.step, t.tiles) for a in range(len(t.taps))], -1
            )
    else:
        for i, t in reversed(list(enumerate(outer))):
            pieces = [
                every(p, 1 + i, a, t.step, t.tiles) for a in range(len(t.taps)) for p in pieces
            ]
        grid = jnp.concatenate(pieces, -1)
    return grid.reshape(-1, grid.shape[-1])


def _band(kernel: Array, tilings: list[Tiling]) -> Array:
    """The matrix that takes a patch to its tile of outputs."""
    rank = len(tilings)
    for i, tiling in enumerate(tilings):
        kernel = jnp.take(kernel, np.maximum(tiling.taps, 0), axis=2 * i, mode="clip")
        kernel = kernel * (tiling.taps >= 0).reshape(
            (1,) * 2 * i + tiling.taps.shape + (1,) * (kernel.ndim - 2 * i - 2)
        )
    order = [*range(0, 2 * rank + 1, 2), *range(1, 2 * rank + 2, 2)]
    kernel = kernel.transpose(order)
    return kernel.reshape(math.prod(kernel.shape[: rank + 1]), -1)
