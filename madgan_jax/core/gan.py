"""What a method returns."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

from jax import Array

from madgan_jax.core.batch import Batch
from madgan_jax.core.parts import Parts
from madgan_jax.core.state import Info, State


@dataclasses.dataclass(frozen=True)
class GAN:
    """Three pure functions over a `State`, which unpack as `init, step, sample = gan`.

    Attributes:
        init: `init(key, batch) -> state`. Only the batch's shape matters.
        step: `step(state, key, batch) -> (state, info)` updates the adversaries, then the
            generators. `gan._replace(step=...)` puts a function of your own around it.
        sample: `sample(state, key, n, generator=None, condition=None) -> examples`.
        parts: What those are made of.
    """

    init: Callable[[Array, Batch | Array], State]
    step: Callable[[State, Array, Any], tuple[State, Info]]
    sample: Callable[..., Array]
    parts: Parts = dataclasses.field(default=None, repr=False)  # type: ignore[assignment]

    _replace = dataclasses.replace

    def __post_init__(self) -> None:
        if self.parts is None and isinstance(self.step, Parts):
            object.__setattr__(self, "parts", self.step)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.init, self.step, self.sample))
