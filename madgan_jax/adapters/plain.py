"""A pair of plain functions as a `Network`. Their parameters' names say what they are given."""

import inspect
from collections.abc import Callable
from typing import Any

from jax import Array

from madgan_jax.adapters.conventions import mode_keywords
from madgan_jax.core.network import Network
from madgan_jax.errors import MadganError, first_line


def network(init: Callable[..., Any], apply: Callable[..., Any]) -> Network:
    """From `init(key, *inputs) -> params` and `apply(params, *inputs) -> output`.

    `init` may also take the key alone. `apply` gets a key, the mode or the axis of devices if it
    has a parameter for it. With one named `state`, both functions return a pair that ends in that.
    """
    first, *names = inspect.signature(apply).parameters or [""]
    if first == "variables" and "axis_name" in names:
        return Network(init, apply)
    has_state, takes_inputs = "state" in names, len(_required(init)) != 1

    def own_init(key: Array, *inputs: Any) -> dict[str, Any]:
        made = _call(init, [key, *inputs * takes_inputs], {})
        return dict(zip(("params", "state"), _pair(made) if has_state else [made], strict=False))

    def own_apply(
        variables: dict[str, Any],
        key: Array,
        *inputs: Any,
        train: bool = True,
        axis_name: str | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        offered = {"key": key, "rng": key, "state": variables.get("state"), "axis_name": axis_name}
        output = _call(apply, [variables["params"], *inputs], offered | mode_keywords(names, train))
        return (_pair(output)[0], {"state": output[1]}) if has_state else (output, {})

    return Network(own_init, own_apply)


def _required(function: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.default is p.empty]


def _call(function: Callable[..., Any], inputs: list[Any], offered: dict[str, Any]) -> Any:
    """Each parameter takes what is `offered` under its name, or else the next of `inputs`."""
    signature, keywords = inspect.signature(function), {}
    arguments: list[Any] = []
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_POSITIONAL:
            arguments, inputs = [*arguments, *inputs], []
        elif name in offered and (parameter.kind is parameter.KEYWORD_ONLY or not inputs):
            keywords[name] = offered[name]
        elif inputs and parameter.kind < parameter.VAR_POSITIONAL:
            arguments.append(offered[name] if name in offered else inputs.pop(0))
    try:
        bound = signature.bind(*arguments, *inputs, **keywords)
    except TypeError as error:
        raise MadganError(
            f"a pair of functions is init(key, x) and apply(params, x), but one takes {signature}: "
            f"{first_line(error)}"
        ) from None
    return function(*bound.args, **bound.kwargs)


def _pair(result: Any) -> Any:
    if not isinstance(result, tuple) or len(result) != 2:
        raise MadganError("with a state, init returns (params, state) and apply (output, state)")
    return result
