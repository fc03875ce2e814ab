"""XLA's general convolution, written as matrix products.

On a CPU, XLA's own is many times slower when it is transposed or inside a loop, and it never uses
the processor's bfloat16 units.
"""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from madgan_jax.lowering.banded import Banded
from madgan_jax.lowering.geometry import Axis
from madgan_jax.lowering.winograd import Winograd


# From this many channels on both sides, arithmetic outweighs the traffic to memory.
WIDE = 64


def as_matrix_products(
    lhs: Array,
    rhs: Array,
    dtype: jnp.dtype,
    *,
    window_strides: Sequence[int],
    padding: Sequence[tuple[int, int]],
    lhs_dilation: Sequence[int],
    rhs_dilation: Sequence[int],
    dimension_numbers: lax.ConvDimensionNumbers,
    feature_group_count: int,
    batch_group_count: int,
    **_: Any,
) -> Array:
    """Compute `lax.conv_general_dilated_p` from products of matrices of the given `dtype`."""
    lhs_spec, rhs_spec, out_spec = dimension_numbers
    lhs = lhs.transpose(lhs_spec[0], *lhs_spec[2:], lhs_spec[1])  # [batch, *space, channels]
    rhs = rhs.transpose(*rhs_spec[2:], rhs_spec[1], rhs_spec[0])  # [*space, channels, outputs]

    def convolve(lhs: Array, rhs: Array) -> Array:
        return _convolve(lhs, rhs, dtype, window_strides, padding, lhs_dilation, rhs_dilation)

    groups = feature_group_count * batch_group_count
    if groups == 1:
        out = convolve(lhs, rhs)
    else:
        axis = 0 if batch_group_count > 1 else lhs.ndim - 1
        lhs = lhs.reshape(*lhs.shape[:axis], groups, -1, *lhs.shape[axis + 1 :])
        rhs = rhs.reshape(*rhs.shape[:-1], groups, -1)
        # Groups mostly come from `vmap`; with them in front, these moves cancel its own.
        out = jax.vmap(convolve)(jnp.moveaxis(lhs, axis, 0), jnp.moveaxis(rhs, -2, 0))
        out = lax.collapse(jnp.moveaxis(out, 0, -2), out.ndim - 2)
    order = (out_spec[0], *out_spec[2:], out_spec[1])
    return out.transpose([order.index(i) for i in range(out.ndim)])


def _convolve(
    lhs: Array,
    rhs: Array,
    dtype: jnp.dtype,
    strides: Sequence[int],
    padding: Sequence[tuple[int, int]],
    lhs_dilation: Sequence[int],
    rhs_dilation: Sequence[int],
) -> Array:
    """Tell which of the three products this is, and compute it."""
    lhs_size, rhs_size = lhs.shape[1:-1], rhs.shape[:-2]
    space = tuple(range(len(strides)))
    low = [low for low, _ in padding]
    spans = [(rhs_size[i] - 1) * rhs_dilation[i] for i in space]
    out_size = [
        ((lhs_size[i] - 1) * lhs_dilation[i] + sum(padding[i]) - spans[i]) // strides[i] + 1
        for i in space
    ]

    def lowering(batch: int, channels: Sequence[int], *columns: Sequence[int]) -> Banded | Winograd:
        axes = list(map(Axis, *columns))
        if min(channels) >= WIDE and all(axis.dilation == 1 for axis in axes):
            return Winograd(axes, batch, dtype)
        return Banded(axes, dtype)

    transposed = max(lhs_dilation) > 1
    if transposed and max(strides) > 1 and max(rhs_dilation) > 1:
        # No layer leads here, nor does any derivative of one: insert the zeros.
        holes = [(0, 0, 0), *((0, 0, d - 1) for d in lhs_dilation), (0, 0, 0)]
        lhs = lax.pad(lhs, jnp.zeros((), lhs.dtype), holes)
        return _convolve(lhs, rhs, dtype, strides, padding, [1] * len(space), rhs_dilation)

    # In a kernel's gradient, a whole grid serves as the filter and the batch is summed over.
    if transposed:
        of_kernel = max(strides) > 1 or (
            max(rhs_dilation) == 1 and math.prod(out_size) < math.prod(rhs_size)
        )
    else:
        of_kernel = math.prod(out_size) < math.prod(spans[i] + 1 for i in space)
    if of_kernel:
        left, right = lhs.swapaxes(0, -1), jnp.moveaxis(rhs, -2, 0)
        shape = len(left), (left.shape[-1], right.shape[-1])
        if not transposed:
            kernel = lowering(*shape, lhs_size, rhs_size, out_size, rhs_dilation, strides, low)
            return jnp.moveaxis(kernel.kernel(left, right), -2, 0)
        low = [(out_size[i] - 1) * strides[i] - low[i] for i in space]
        kernel = lowering(*shape, rhs_size, lhs_size, out_size, lhs_dilation, strides, low)
        return jnp.moveaxis(jnp.flip(kernel.kernel(right, left), space), -1, 0)

    shape = len(lhs), rhs.shape[-2:]
    if not transposed:
        return lowering(*shape, lhs_size, out_size, rhs_size, strides, rhs_dilation, low).down(
            lhs, rhs
        )
    low = [spans[i] - low[i] for i in space]
    up = lowering(*shape, out_size, lhs_size, rhs_size, lhs_dilation, rhs_dilation, low).up
    return up(lhs, jnp.flip(rhs, space).swapaxes(-1, -2))
