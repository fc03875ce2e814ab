"""Common subexpression and dead code elimination, on a traced program.

A step's two losses repeat each other's forward passes. XLA merges only some of those, and only once
all have been lowered and handed to it, which is most of the time before a first step.
"""

import collections
import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend import core

_CALLS = {"jit": "jaxpr", "pjit": "jaxpr", "custom_jvp_call": "call_jaxpr"}


def shared(program: Any) -> Any:
    """The jaxpr of a closed one, changed to compute each value once, and only if it is used."""
    values, jaxpr = _Values(), program.jaxpr
    numbers = values.number(program, [values.fresh() for _ in jaxpr.invars])
    first = {numbers[var]: var for var in jaxpr.constvars}

    def earliest(atom: Any) -> Any:
        return atom if isinstance(atom, core.Literal) else first.get(numbers[atom], atom)

    equations = []
    for equation in jaxpr.eqns:
        equations.append(equation.replace(invars=list(map(earliest, equation.invars))))
        for var in equation.outvars:
            if type(var) is core.Var:  # and not a result that was dropped
                first.setdefault(numbers[var], var)
    outputs = list(map(earliest, jaxpr.outvars))
    return jaxpr.replace(eqns=_used(equations, outputs), outvars=outputs)


class _Values:
    """Value numbering: two results get one number if equal operations made them of equal inputs."""

    def __init__(self) -> None:
        self.fresh = itertools.count().__next__
        self._known: dict[Hashable, int] = collections.defaultdict(self.fresh)

    def number(self, program: Any, inputs: Sequence[int]) -> dict[Any, int]:
        """The number of each variable of a closed jaxpr, given those of its inputs."""
        jaxpr = program.jaxpr
        constants = map(self._constant, jaxpr.constvars, program.consts)
        numbers = dict(zip((*jaxpr.constvars, *jaxpr.invars), (*constants, *inputs), strict=True))
        for equation in jaxpr.eqns:
            given = tuple(self._of(atom, numbers) for atom in equation.invars)
            numbers.update(zip(equation.outvars, self._results(equation, given), strict=True))
        return numbers

    def _of(self, atom: Any, numbers: dict[Any, int]) -> int:
        return self._constant(atom, atom.val) if isinstance(atom, core.Literal) else numbers[atom]

    def _constant(self, atom: Any, value: Any) -> int:
        """Reading an array of JAX's would wait for its device, or fail if it is traced."""
        content = id(value) if isinstance(value, jax.Array) else np.asarray(value).tobytes()
        return self._known[atom.aval, content]

    def _results(self, equation: Any, inputs: tuple[int, ...]) -> list[int]:
        name, params = equation.primitive.name, equation.params
        if _has_effects(equation) or not (name in _CALLS or _is_hashable(params)):
            return [self.fresh() for _ in equation.outvars]
        if name not in _CALLS:
            operation = (equation.primitive, *sorted(params.items()), *inputs)
            return [self._known[operation, i] for i in range(len(equation.outvars))]
        # Differentiation gives a call more results, so two are compared by what is inside them.
        call = params[_CALLS[name]]
        body, numbers = call.jaxpr, self.number(call, inputs)
        results = [self._of(atom, numbers) for atom in body.outvars]
        if name == "custom_jvp_call":  # Its derivative is not that of its body.
            return [self._known[body.debug_info.func_src_info, result] for result in results]
        return results


def _has_effects(equation: Any) -> bool:
    """JAX marks a sum over devices with an effect that only names their axis."""
    return any(type(effect).__name__ != "NamedAxisEffect" for effect in equation.effects)


def _is_hashable(params: dict[str, Any]) -> bool:
    try:
        hash(tuple(params.values()))
    except TypeError:  # JAX 0.7.2 keeps a list in those of `custom_vjp`.
        return False
    return True


def _used(equations: list[Any], outputs: list[Any]) -> list[Any]:
    live, kept = set(map(id, outputs)), []
    for equation in reversed(equations):
        if _has_effects(equation) or not live.isdisjoint(map(id, equation.outvars)):
            live.update(map(id, equation.invars))
            kept.append(equation)
    return kept[::-1]
