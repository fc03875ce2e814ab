"""What a generator that knows its own likelihood can be given in place of z."""

from typing import NamedTuple

from jax import Array

from madgan_jax.core.network import Network


class Tractable(Network):
    """A generator that also takes `Observed` and `Within`."""


class Observed(NamedTuple):
    """Asks for the log-likelihood of each of `examples`, `[batch]`."""

    examples: Array


class Within(NamedTuple):
    """Asks for other z, whose rows have each column in its `intervals`, `[columns, any, 2]`."""

    z: Array
    intervals: Array
