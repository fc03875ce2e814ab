"""Replace primitives in a traced function, inside its loops and branches too."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax
from jax.extend import core

from madgan_jax.lowering.sharing import shared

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


class _Enclosing(_Substitute):
    """Stands for a call, loop or branch. It rewrites the body only when the equation is evaluated,
    since the axes that the body may name are not bound before.
    """

    def __init__(self, original: core.Primitive, rewritten: Callable[[Any], Any]) -> None:
        super().__init__(original, original.bind)
        self.original, self.rewritten = original, rewritten

    def get_bind_params(self, params: Any) -> Any:
        return self.original.get_bind_params({k: self.rewritten(v) for k, v in params.items()})


def _as_function(program: Any, rules: Rules) -> Callable[..., Any]:
    jaxpr = _marked(shared(program), rules)
    return functools.partial(jax.core.eval_jaxpr, jaxpr, program.consts)


def _marked(jaxpr: Any, rules: Rules) -> Any:
    """The program with stand-ins for its affected primitives, fit only to be evaluated."""

    def stand_in(equation: Any) -> core.Primitive:
        primitive = equation.primitive
        if rule := rules.get(primitive):
            return _Substitute(primitive, rule)
        if not _is_affected(equation, rules):
            return primitive
        if primitive.name in ("checkpoint", "remat2"):
            return _Substitute(primitive, recompute)
        if primitive.name in ("shard_map", "xla_pmap"):
            return _Enclosing(primitive, mapped)
        return _Enclosing(primitive, functools.partial(_retrace, rules=rules))

    def recompute(*operands: Any, jaxpr: core.Jaxpr, **_: Any) -> Any:
        # Once differentiated, a `jax.checkpoint` is only a barrier that keeps its body from being
        # merged with the forward pass. It would make all operands vary across devices if one does.
        pairs = zip(jax.lax.optimization_barrier(operands), operands, strict=True)
        held = [new if jax.typeof(new) == jax.typeof(old) else old for new, old in pairs]
        return jax.core.eval_jaxpr(_marked(jaxpr, rules), [], *held)

    def mapped(param: Any) -> Any:
        # A map over devices evaluates its body itself, under its own axes.
        return _marked(param, rules) if isinstance(param, core.Jaxpr) else param

    return jaxpr.replace(eqns=[eqn.replace(primitive=stand_in(eqn)) for eqn in jaxpr.eqns])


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
