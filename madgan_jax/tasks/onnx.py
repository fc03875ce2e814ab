"""A function of `z` and `generator` as an ONNX model, through jax2onnx."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend import core
from jax.extend.core import primitives

from madgan_jax.errors import MadganError, first_line
from madgan_jax.lowering.rewrite import rewrite


def to_onnx(generate: Callable[..., Any], z: np.ndarray, generator: np.ndarray) -> bytes:
    """The model's file, for any batch size, once ONNX Runtime agrees with JAX on these inputs."""
    inputs, generate = {"z": z, "generator": generator}, _inlined(generate)
    expected = jax.jit(generate)(z, generator)
    with _contained():
        try:
            import jax2onnx
            import onnxruntime
        except ImportError as error:
            raise MadganError(f"ONNX needs the 'onnx' extra: {first_line(error)}") from error
        shapes = [jax.ShapeDtypeStruct(("batch", *x.shape[1:]), x.dtype) for x in inputs.values()]
        try:
            model = jax2onnx.to_onnx(
                generate, shapes, input_names=list(inputs), output_names=["samples"]
            )
            _set_strides(model, jax.make_jaxpr(generate)(z, generator))
            content, options = model.SerializeToString(), onnxruntime.SessionOptions()
            options.log_severity_level = 4
            session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
            found = session.run(None, inputs)[0]
        except Exception as error:  # Both raise many kinds for an operation that they lack.
            raise _refusal(first_line(error)) from error
    # A value on the edge between two levels or categories may round either way.
    close = np.isclose(found, expected, 1e-3, 1e-3 * np.ptp(np.float64(expected)), equal_nan=True)
    if close.mean() < 0.95:
        raise _refusal("its samples differ from JAX's")
    return content


def _refusal(reason: str) -> MadganError:
    return MadganError(f"jax2onnx cannot convert these generators ({reason}); a .jax file can")


def _inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function without nested calls, which jax2onnx reads through JAX's private names."""

    def call(*operands: Any, jaxpr: Any = None, call_jaxpr: Any = None, **_: Any) -> Any:
        return _inlined(core.jaxpr_as_fun(jaxpr or call_jaxpr))(*operands)

    def stack(*operands: Any, axis: int) -> Any:
        return lax.concatenate([lax.expand_dims(x, [axis]) for x in operands], axis)

    calls = (primitives.jit_p, primitives.custom_jvp_call_p, primitives.custom_vjp_call_p)
    newer = {getattr(lax, "stack_p", None): stack}  # than jax2onnx 0.13
    return rewrite(function, dict.fromkeys(calls, call) | newer)  # type: ignore[arg-type]


def _set_strides(model: Any, program: Any) -> None:
    """A ConvTranspose's strides are JAX's input dilation, where jax2onnx 0.13 writes ones."""
    dilations = (equation.params.get("lhs_dilation", ()) for equation in program.eqns)
    transposed = [dilation for dilation in dilations if max(dilation, default=1) > 1]
    nodes = [node for node in model.graph.node if node.op_type == "ConvTranspose"]
    for node, dilation in zip(nodes, transposed, strict=True):
        (strides,) = (attribute for attribute in node.attribute if attribute.name == "strides")
        strides.ints[:] = dilation


@contextlib.contextmanager
def _contained() -> Iterator[None]:
    """Keep jax2onnx's side effects from the caller's process.

    It logs a traceback for each of its plugins whose library does not import, and replaces
    `jnp.cumsum` for good with a function that takes no positional axis.
    """
    before, cumsum = logging.root.manager.disable, jnp.cumsum
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)
        jnp.cumsum = cumsum
