"""Replace primitives in a traced function, inside its loops and branches too."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax
from jax.extend import core

Rules = Mapping[core.Primitive, Callable[..., Any]]


def rewrite(function: Callable[..., Any], rules: Rules) -> Callable[..., Any]:
    """Return `function` with `rules[p](*operands, **params)` in place of each primitive `p`."""

    def run(*args: Any, **kwargs: Any) -> Any:
        program, shapes = jax.make_jaxpr(function, return_shape=True)(*args, **kwargs)
        outputs = _as_function(program, rules)(*jax.tree.leaves((args, kwargs)))
        return jax.tree.unflatten(jax.tree.structure(shapes), outputs)

    return run


class _Substitute(core.Primitive):
    """Stands in an equation for a primitive, and calls a rule when the equation is evaluated."""

    def __init__(self, original: core.Primitive, rule: Callable[..., Any]) -> None:
        super().__init__(original.name)
        self.multiple_results, self.rule = original.multiple_results, rule

    def bind(self, *operands: Any, **params: Any) -> Any:
        return self.rule(*operands, **params)


def _as_function(program: Any, rules: Rules) -> Callable[..., Any]:
    def replace(equation: Any) -> Any:
        if rule := rules.get(equation.primitive):
            return equation.replace(primitive=_Substitute(equation.primitive, rule))
        if not _is_affected(equation, rules):
            return equation
        if equation.primitive.name in ("checkpoint", "remat2"):
            return equation.replace(primitive=_Substitute(equation.primitive, recompute))
        retrace = functools.partial(_retrace, rules=rules)
        return equation.replace(params={k: retrace(v) for k, v in equation.params.items()})

    def recompute(*operands: Any, jaxpr: core.Jaxpr, **_: Any) -> Any:
        # Once differentiated, a `jax.checkpoint` is only a barrier that keeps its body from being
        # merged with the forward pass.
        body = _as_function(core.ClosedJaxpr(jaxpr, []), rules)
        return body(*jax.lax.optimization_barrier(operands))

    jaxpr = program.jaxpr.replace(eqns=[replace(equation) for equation in program.jaxpr.eqns])
    return functools.partial(jax.core.eval_jaxpr, jaxpr, program.consts)


def _retrace(param: Any, rules: Rules) -> Any:
    """Rewrite one parameter of an equation, if it holds the body of a call, loop or branch."""
    if type(param) is tuple:
        return tuple(_retrace(item, rules) for item in param)
    if isinstance(param, core.ClosedJaxpr):
        return jax.make_jaxpr(_as_function(param, rules))(*param.in_avals)
    return param


def _is_affected(equation: Any, rules: Rules) -> bool:
    return equation.primitive in rules or any(
        _is_affected(inner, rules)
        for param in jax.tree.leaves(dict(equation.params))
        if isinstance(param, core.ClosedJaxpr | core.Jaxpr)
        for inner in param.eqns
    )
