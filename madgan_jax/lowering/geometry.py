"""The shape of a convolution, along one spatial axis.

A convolution ties three arrays together: a fine grid `[batch, *fine, c]`, a coarse grid
`[batch, *coarse, o]` and a kernel `[*taps, c, o]`. Any two give the third, and a convolution, a
transposed convolution and all their derivatives are each one of these three products:

    down(fine, kernel) -> coarse      up(coarse, kernel) -> fine      kernel(fine, coarse) -> kernel
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax


class Axis(NamedTuple):
    """Tap `t` joins `coarse[p]` to `fine[p * stride + t * dilation - low]`."""

    fine: int
    coarse: int
    taps: int
    stride: int
    dilation: int
    low: int


def window(grid: Array, starts: Sequence[int], lengths: Sequence[int]) -> Array:
    """Cut `lengths` positions from `starts` on each spatial axis; outside the grid lie zeros."""
    edges = [
        (-start, start + length - size, 0)
        for start, length, size in zip(starts, lengths, grid.shape[1:-1], strict=True)
    ]
    return lax.pad(grid, jnp.zeros((), grid.dtype), [(0, 0, 0), *edges, (0, 0, 0)])


def every(array: Array, axis: int, start: int, step: int, count: int) -> Array:
    """`count` entries along `axis`, `step` apart."""
    return lax.slice_in_dim(array, start, start + (count - 1) * step + 1, step, axis)


def interleave(array: Array, rank: int) -> Array:
    """`[batch, *tiles, *within a tile, channels]` to `[batch, *positions, channels]`."""
    pairs = [(1 + i, 1 + rank + i) for i in range(rank)]
    sizes = [array.shape[tile] * array.shape[within] for tile, within in pairs]
    order = [0, *(i for pair in pairs for i in pair), array.ndim - 1]
    return array.transpose(order).reshape(len(array), *sizes, array.shape[-1])


def separate(grid: Array, sizes: Sequence[int]) -> Array:
    """The inverse of `interleave`, for tiles of the given sizes."""
    rank = len(sizes)
    split = [n for i, size in enumerate(sizes) for n in (grid.shape[1 + i] // size, size)]
    order = [0, *range(1, 2 * rank, 2), *range(2, 2 * rank + 1, 2), 2 * rank + 1]
    return grid.reshape(len(grid), *split, grid.shape[-1]).transpose(order)


def product(subscripts: str, left: Array, right: Array) -> Array:
    """A matrix product, accumulated in at least float32."""
    dtype = jnp.promote_types(left.dtype, jnp.float32)
    return jnp.einsum(subscripts, left, right, preferred_element_type=dtype)


def settled(grid: Array, dtype: jnp.dtype) -> Array:
    """`grid` as `dtype`, in memory. Fused into padding and slicing, its sums are not vectorised."""
    return lax.optimization_barrier(grid.astype(dtype))
