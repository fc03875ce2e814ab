"""Any Equinox module, written for one example, as a `Network` on a batch."""

import inspect
from typing import Any

import equinox as eqx
import jax
from jax import Array

from madgan_jax.adapters.conventions import filled, mode_keywords, named
from madgan_jax.core.network import Prebuilt
from madgan_jax.errors import MadganError


class Equinox(Prebuilt):
    """Its float arrays are trained. Its `eqx.nn.State`, given or not, is the "state"."""

    def __init__(self, module: eqx.Module, state: eqx.nn.State | None = None) -> None:
        super().__init__(self._init, self._apply)
        if state is None:
            try:
                module, state = eqx.nn.make_with_state(lambda: module)()
            except ValueError:
                raise MadganError(
                    "this Equinox module came from make_with_state, so give the pair (model, state)"
                ) from None
        self._params, self._static = eqx.partition(module, eqx.is_inexact_array)
        self._state, self._layout = jax.tree.flatten(state)

    def restored(self, variables: dict[str, Any]) -> Any:
        module, state = self._merged(variables, train=False)
        return (module, state) if self._state else module

    def _init(self, key: Array, *inputs: Any) -> dict[str, Any]:
        return {"params": named(self._params), "state": self._state}

    def _apply(
        self,
        variables: dict[str, Any],
        key: Array,
        *inputs: Any,
        train: bool = True,
        axis_name: str | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        module, state = self._merged(variables, train)
        examples = "batch" if axis_name != "batch" else "examples"
        module = _normalising_over(module, (examples, axis_name) if axis_name else examples)
        parameters = inspect.signature(module.__call__).parameters

        def one(key: Array, *inputs: Any) -> tuple[Any, Any]:
            keywords: dict[str, Any] = mode_keywords(parameters, train)
            if "key" in parameters:
                keywords["key"] = key
            if not self._state:
                return module(*inputs, **keywords), state
            if "state" in parameters:
                return module(*inputs, state=state, **keywords)
            return module(*inputs, state, **keywords)

        keys = jax.random.split(key, len(inputs[0]))
        output, state = jax.vmap(one, out_axes=(0, None), axis_name=examples)(keys, *inputs)
        return output, {"state": jax.tree.leaves(state)}

    def _merged(self, variables: dict[str, Any], train: bool) -> tuple[Any, eqx.nn.State]:
        module = eqx.combine(filled(self._params, variables["params"]), self._static)
        state = jax.tree.unflatten(self._layout, variables["state"])
        return eqx.nn.inference_mode(module, not train), state


def _normalising_over(module: Any, axes: Any) -> Any:
    """The module, with its batch norms on these axes whatever names they were given."""

    def is_norm(node: Any) -> bool:
        return isinstance(node, eqx.nn.BatchNorm)

    def renamed(node: Any) -> Any:
        return eqx.tree_at(lambda norm: norm.axis_name, node, axes) if is_norm(node) else node

    return jax.tree.map(renamed, module, is_leaf=is_norm)
