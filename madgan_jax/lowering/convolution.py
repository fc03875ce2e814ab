"""XLA's general convolution, written as matrix products.

On a CPU, XLA's own is many times slower when it is transposed or inside a loop, and it never uses
the processor's bfloat16 units.
"""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from madgan_jax.lowering.banded import Banded
from madgan_jax.lowering.geometry import Axis
from madgan_jax.lowering.winograd import Winograd

# From this many channels on both sides, arithmetic outweighs the traffic to memory.
WIDE = 64

# Winograd's filters pay for transforming the kernel from this many outputs for each weight, and for
# their many small operations, which are slow to compile, from this many products for each tap.
# Both are for bfloat16. Products of wider numbers take longer, and so pay sooner.
FEWEST_ROWS, LEAST_WORK = 512, 2**25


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

    lhs_size, rhs_size = lhs.shape[1:-1], rhs.shape[:-2]
    out_size = [
        ((n - 1) * lhs_dilation[i] + sum(padding[i]) - (rhs_size[i] - 1) * rhs_dilation[i])
        // window_strides[i]
        + 1
        for i, n in enumerate(lhs_size)
    ]
    low = [low for low, _ in padding]
    geometry = _Geometry(out_size, window_strides, low, lhs_dilation, rhs_dilation)
    # Differentiation hands the kernel's role to any of the three arrays. Each choice gives the same
    # result, but only the true one is fast: Flax's kernels have space first, and others are small.
    sizes = (rhs_size, out_size, lhs_size)
    specs = (rhs_spec, out_spec, lhs_spec)
    role = min(range(3), key=lambda i: (0 not in specs[i][2:], math.prod(sizes[i])))
    product = (_kernel_is_rhs, _kernel_is_result, _kernel_is_lhs)[role]
    # Whether the kernel is stored with its two channel axes the other way round from here.
    swapped = (rhs_spec[0] < rhs_spec[1], out_spec[0] > out_spec[1], lhs_spec[0] < lhs_spec[1])
    convolve = functools.partial(product, geometry=geometry, storage=_Storage(dtype, swapped[role]))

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


class _Geometry(NamedTuple):
    """`out[p]` sums `lhs[i] rhs[q]` where `i * lhs_step == p * stride + q * rhs_step - low`."""

    size: Sequence[int]
    stride: Sequence[int]
    low: Sequence[int]
    lhs_step: Sequence[int]
    rhs_step: Sequence[int]


class _Storage(NamedTuple):
    dtype: jnp.dtype
    transposed: bool

    @property
    def flipped(self) -> "_Storage":
        return self._replace(transposed=not self.transposed)


def _kernel_is_rhs(lhs: Array, rhs: Array, geometry: _Geometry, storage: _Storage) -> Array:
    if max(geometry.stride) > 1:
        lhs, geometry = _with_zeros(lhs, geometry)
    size, stride, low, lhs_step, rhs_step = geometry
    grid, taps = lhs.shape[1:-1], rhs.shape[:-2]
    if max(lhs_step) == 1:
        axes = map(Axis, grid, size, taps, stride, rhs_step, low)
        return _lowering(axes, len(lhs), rhs.shape[-2:], storage).down(lhs, rhs)
    low = [(n - 1) * step - start for n, step, start in zip(taps, rhs_step, low, strict=True)]
    axes = map(Axis, size, grid, taps, lhs_step, rhs_step, low)
    kernel = jnp.flip(rhs, range(len(taps))).swapaxes(-1, -2)
    return _lowering(axes, len(lhs), rhs.shape[-2:], storage.flipped).up(lhs, kernel)


def _kernel_is_result(lhs: Array, rhs: Array, geometry: _Geometry, storage: _Storage) -> Array:
    if max(geometry.rhs_step) > 1:
        lhs, geometry = _with_zeros(lhs, geometry)
    if max(geometry.lhs_step) > 1:
        return _exchanged(_kernel_is_result, lhs, rhs, geometry, storage.flipped)
    fine, coarse = lhs.swapaxes(0, -1), jnp.moveaxis(rhs, -2, 0)
    taps, dilation, low, _, stride = geometry
    axes = map(Axis, fine.shape[1:-1], coarse.shape[1:-1], taps, stride, dilation, low)
    lowering = _lowering(axes, len(fine), (fine.shape[-1], coarse.shape[-1]), storage)
    return jnp.moveaxis(lowering.kernel(fine, coarse), -2, 0)


def _kernel_is_lhs(lhs: Array, rhs: Array, geometry: _Geometry, storage: _Storage) -> Array:
    return _exchanged(_kernel_is_rhs, lhs, rhs, geometry, storage)


def _exchanged(
    product: Callable[..., Array], lhs: Array, rhs: Array, geometry: _Geometry, storage: _Storage
) -> Array:
    """With its operands exchanged, a convolution gives the mirror image of its result."""
    size, stride, low, lhs_step, rhs_step = geometry
    low = [(n - 1) * step - start for n, step, start in zip(size, stride, low, strict=True)]
    as_lhs, as_rhs = jnp.moveaxis(rhs, -1, 0), jnp.moveaxis(lhs, 0, -1)
    out = product(as_lhs, as_rhs, _Geometry(size, stride, low, rhs_step, lhs_step), storage)
    return jnp.flip(out, range(1, out.ndim - 1)).swapaxes(0, -1)


def _with_zeros(lhs: Array, geometry: _Geometry) -> tuple[Array, _Geometry]:
    """Write out the dilation of `lhs`. No common layer has any where this is needed."""
    holes = [(0, 0, 0), *((0, 0, step - 1) for step in geometry.lhs_step), (0, 0, 0)]
    dense = geometry._replace(lhs_step=[1] * len(geometry.size))
    return lax.pad(lhs, jnp.zeros((), lhs.dtype), holes), dense


def _lowering(
    axes: Iterable[Axis], batch: int, channels: Sequence[int], storage: _Storage
) -> Banded | Winograd:
    axes = list(axes)
    rows = batch * math.prod(axis.coarse for axis in axes)
    rows *= jnp.dtype(storage.dtype).itemsize // 2
    minimal = rows >= FEWEST_ROWS and rows * math.prod(channels) >= LEAST_WORK
    is_strided = any(axis.stride > 1 for axis in axes)  # A band would rearrange the whole kernel.
    if min(channels) >= WIDE and (minimal or is_strided) and all(a.dilation == 1 for a in axes):
        return Winograd(axes, batch, *storage, minimal)
    return Banded(axes, storage.dtype)
