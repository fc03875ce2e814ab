"""Run a function's convolutions and matrix products the fastest way the backend has.

The rewrite happens on the traced program, after differentiation. So it reaches every convolution,
whoever wrote it and to whichever order it was differentiated, and it leaves plain JAX operations
that any outer transformation accepts.
"""

import functools
from collections.abc import Callable

import jax
from jax import lax

from madgan_jax.lowering import products
from madgan_jax.lowering.products import Precision
from madgan_jax.lowering.rewrite import Rules, rewrite

__all__ = ["Precision", "lowered"]


NARROWS_ON_CPU = jax.__version_info__ >= (0, 10)
"""There JAX 0.7.2 cannot run a bfloat16 product that has a transposed operand."""


def lowered[**P, T](function: Callable[P, T], precision: Precision = "float32") -> Callable[P, T]:
    """Return `function` with its products lowered for the default backend.

    Args:
        function: A pure function of pytrees of arrays. Take gradients inside it.
        precision: With "bfloat16" the operands of each product are rounded to bfloat16. Everything
            else stays float32, as does a product that asks for a `precision` of its own. Float32
            products ask for the highest precision, which GPUs and TPUs would not give by default.
    """
    if precision not in ("float32", "bfloat16"):
        raise ValueError(f"precision must be 'float32' or 'bfloat16', not {precision!r}")

    @functools.wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        backend = jax.default_backend()
        narrow = precision == "bfloat16" and (backend != "cpu" or NARROWS_ON_CPU)
        rules: Rules = {
            lax.dot_general_p: functools.partial(products.dot, narrow=narrow),
            lax.conv_general_dilated_p: functools.partial(
                products.convolution, narrow=narrow, backend=backend
            ),
        }
        return rewrite(function, rules)(*args, **kwargs)

    return run
