"""Any Flax NNX module as a `Network`. The user's own object is never changed."""

import inspect
from typing import Any

import jax
from flax import nnx
from jax import Array

from madgan_jax.adapters.conventions import filled, mode_keywords, named
from madgan_jax.core.network import Prebuilt


class NNX(Prebuilt):
    """`nnx.Param`s are trained, random streams follow the step's key, and the rest is "state"."""

    def __init__(self, module: nnx.Module) -> None:
        super().__init__(self._init, self._apply)
        parts: Any = nnx.split(module, nnx.Param, nnx.RngKey, nnx.RngCount, ...)
        self._graph, self._params, self._keys, self._counts, self._state = parts

    def restored(self, variables: dict[str, Any]) -> nnx.Module:
        return self._merged(variables, jax.random.key(0), train=False)

    def _init(self, key: Array, *inputs: Any) -> dict[str, Any]:
        return {"params": named(self._params), "state": named(self._state)}

    def _apply(
        self,
        variables: dict[str, Any],
        key: Array,
        *inputs: Any,
        train: bool = True,
        axis_name: str | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        own, passed = jax.random.split(key)
        module: Any = self._merged(variables, own, train)
        if axis_name is not None:
            module.set_attributes(nnx.BatchNorm, axis_name=axis_name, raise_if_not_found=False)
        parameters = inspect.signature(module.__call__).parameters
        rngs = {"rngs": nnx.Rngs(passed)} if "rngs" in parameters else {}
        output = module(*inputs, **mode_keywords(parameters, train), **rngs)
        after = named(nnx.state(module, nnx.Not(nnx.Param)))
        return output, {"state": {name: after[name] for name in variables["state"]}}

    def _merged(self, variables: dict[str, Any], key: Array, train: bool) -> nnx.Module:
        keys = {
            name: jax.random.split(jax.random.fold_in(key, i), old.shape)
            for i, (name, old) in enumerate(named(self._keys).items())
        }
        module = nnx.merge(
            self._graph,
            filled(self._params, variables["params"]),
            filled(self._state, variables["state"]),
            filled(self._keys, keys),
            jax.tree.map(jax.numpy.zeros_like, self._counts),
        )
        # `update_stats` is spectral norm's mode, which `train` and `eval` leave alone.
        (module.train if train else module.eval)(update_stats=train)
        return module
