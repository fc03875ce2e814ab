"""From the modules of network libraries to `Network`s, one file for each library."""

from typing import Any

import flax.linen as nn

from madgan_jax.adapters.linen import Linen
from madgan_jax.core.network import Network
from madgan_jax.errors import MadganError

Module = nn.Module | Network
"""What `as_network` takes. It also serves in `isinstance`."""


def as_network(module: Any) -> Network:
    """The pure functions of any module that there is an adapter for."""
    if isinstance(module, Network):
        return module
    if isinstance(module, nn.Module):
        return Linen(module)
    is_class = isinstance(module, type)
    found = f"the class {module.__name__}" if is_class else f"a {type(module).__name__}"
    raise MadganError(f"a network is a Flax Linen module or mg.Network(init, apply), not {found}")
