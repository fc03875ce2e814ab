"""What stands in for JAX's two product primitives: the choice of precision and of lowering."""

import contextlib
import math
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import Array, lax

from madgan_jax.lowering.convolution import as_matrix_products

Precision = Literal["float32", "bfloat16"]

# A product with a side shorter than this, such as a network's first or last on points, would lose
# precision and gain no speed.
_THINNEST = 16

# With fewer channels than this, cuDNN pads them or falls back to kernels without tensor cores.
_FEWEST_FOR_CUDNN = 32


def dot(lhs: Array, rhs: Array, *, narrow: bool, **params: Any) -> Array:
    """`lax.dot_general_p`, on bfloat16 operands if `narrow`, and otherwise in full precision."""
    lhs, rhs = jnp.asarray(lhs), jnp.asarray(rhs)  # JAX 0.7.2's constants lack an array's methods.
    (summed, _), (batched, _) = params["dimension_numbers"]
    inner, batch = (math.prod(lhs.shape[i] for i in axes) for axes in (summed, batched))
    is_thin = min(lhs.size, rhs.size) < _THINNEST * inner * batch or inner < _THINNEST
    if narrow and not is_thin and _may_narrow(lhs, rhs, params):
        lhs, rhs = lhs.astype(jnp.bfloat16), rhs.astype(jnp.bfloat16)
        params["preferred_element_type"] = jnp.dtype(jnp.float32)
    params["precision"] = _precision(lhs, rhs, params)
    # A kernel's gradient sums over all leading axes, and XLA copies an operand unless they are one.
    leading = tuple(range(len(summed)))
    if len(leading) > 1 and params["dimension_numbers"] == ((leading, leading), ((), ())):
        lhs, rhs = (lax.collapse(x, 0, len(leading)) for x in (lhs, rhs))
        params["dimension_numbers"] = (((0,), (0,)), ((), ()))
    return lax.dot_general_p.bind(lhs, rhs, **params)


def convolution(lhs: Array, rhs: Array, *, narrow: bool, backend: str, **params: Any) -> Array:
    """`lax.conv_general_dilated_p`: matrix products where they are faster, else XLA's own."""
    lhs, rhs = jnp.asarray(lhs), jnp.asarray(rhs)
    dtype = params["preferred_element_type"] or lhs.dtype
    operands = jnp.dtype(jnp.bfloat16) if narrow and _may_narrow(lhs, rhs, params) else lhs.dtype
    precision = _precision(lhs, rhs, params) if operands == lhs.dtype else None
    # The kernel is the one of the three arrays that has space first, in Flax's layout.
    lhs_spec, rhs_spec, out_spec = params["dimension_numbers"]
    inputs = lhs.shape[lhs_spec[0]] if 0 in out_spec[2:] else rhs.shape[rhs_spec[1]]
    channels = min(inputs, rhs.shape[rhs_spec[0]])
    is_faster = backend == "cpu" or (backend == "gpu" and channels < _FEWEST_FOR_CUDNN)
    if is_faster and jnp.issubdtype(dtype, jnp.floating):
        with _for_each_product(precision):
            return as_matrix_products(lhs, rhs, operands, **params).astype(dtype)
    if operands != lhs.dtype:
        # cuDNN accumulates in float32 anyway, and XLA would widen the operands of a wider result.
        params["preferred_element_type"] = None
    lhs, rhs = lhs.astype(operands), rhs.astype(operands)
    return lax.conv_general_dilated_p.bind(lhs, rhs, **params | {"precision": precision}).astype(
        dtype
    )


def _precision(lhs: Array, rhs: Array, params: dict[str, Any]) -> Any:
    """A product's own, which includes `jax.default_matmul_precision`, or else the highest.

    Left to themselves, GPUs multiply float32 in TF32 and TPUs in bfloat16.
    """
    return (lax.Precision.HIGHEST,) * 2 if _may_narrow(lhs, rhs, params) else params["precision"]


def _for_each_product(precision: Any) -> contextlib.AbstractContextManager[Any]:
    """The context in which the products that make up a convolution have its precision."""
    if precision is None:
        return contextlib.nullcontext()
    if isinstance(precision, tuple):  # one for each operand
        return jax.default_matmul_precision(max(precision, key=lambda p: p.value).name.lower())
    return jax.default_matmul_precision(precision.name)


def _may_narrow(lhs: Array, rhs: Array, params: dict[str, Any]) -> bool:
    return lhs.dtype == rhs.dtype == jnp.float32 and params["precision"] is None
