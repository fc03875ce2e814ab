"""From the modules of network libraries to `Network`s, one file for each library."""

import functools
import inspect
import sys
from typing import Any

import flax.linen as nn

from madgan_jax.adapters import plain
from madgan_jax.adapters.linen import Linen
from madgan_jax.core.network import Network
from madgan_jax.errors import MadganError

Module = Any
"""What `as_network` takes. NNX and Equinox are optional, so their types cannot be named here."""


def as_network(module: Module) -> Network:
    """The pure functions of any module that there is an adapter for."""
    if isinstance(module, Network):
        return module
    if isinstance(module, nn.Module):
        return Linen(module)
    if _is_of(module, "flax.nnx", "Module"):
        from madgan_jax.adapters.nnx import NNX

        return NNX(module)
    if _is_of(module, "equinox", "Module") or _is_with_state(module):
        from madgan_jax.adapters.equinox import Equinox

        return Equinox(*module) if _is_with_state(module) else Equinox(module)
    if _is_functions(module):
        return plain.network(*module)
    is_class = isinstance(module, type)
    found = f"the class {module.__name__}" if is_class else f"a {type(module).__name__}"
    raise MadganError(
        f"a network is a Linen, NNX or Equinox module, or a pair (init, apply), not {found}"
    )


def parts_of(modules: Module) -> list[Module]:
    """The modules in a tuple or list. A pair that makes one network is one module."""
    is_one = _is_with_state(modules) or _is_functions(modules)
    return list(modules) if isinstance(modules, tuple | list) and not is_one else [modules]


def _is_of(thing: Any, library: str, name: str) -> bool:
    """Whoever made such a thing has imported its library, so this need not."""
    return isinstance(thing, getattr(sys.modules.get(library), name, ()))


def _is_pair(thing: Any) -> bool:
    return isinstance(thing, tuple | list) and len(thing) == 2


def _is_with_state(thing: Any) -> bool:
    return _is_pair(thing) and _is_of(thing[1], "equinox.nn", "State")


def _is_functions(thing: Any) -> bool:
    def is_function(part: Any) -> bool:
        return inspect.isroutine(part) or isinstance(part, functools.partial)

    return _is_pair(thing) and all(map(is_function, thing))
