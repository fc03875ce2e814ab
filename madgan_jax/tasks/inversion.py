"""The search for the generator and the z that come closest to given examples."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from madgan_jax.core.network import Variables
from madgan_jax.core.play import Mixture
from madgan_jax.core.shard import Shard
from madgan_jax.lowering import lowered

_STARTS = 128
_PRIOR_DRAWS, _PRIOR_VALUES = 16_384, 2**24
# Each round's number of generators still in the race for an example, and its steps.
_ROUNDS = ((math.inf, 40), (12, 40), (3, 100))
# In deviations of the prior.
_RATE = 0.2
# A pull toward the prior's centre keeps z out of local minima at its rim, and fades as z settles.
# What remains decides among z that fit equally well, and costs an exact fit no visible error.
_FIRST_PULL, _LAST_PULL = 1.5e-2, 1e-4


class _Prior(NamedTuple):
    """Measured from draws, since a prior is any function of a key."""

    mean: Array
    deviation: Array
    low: Array
    high: Array


class Inversion:
    """Every generator starts from the nearest of some samples; the worst drop out in rounds.

    Examples and outputs are in the networks' units. The work is grouped by generator, so one
    compiled program serves any number of them, and never holds more than one's weights.

    Args:
        generators: The networks.
        variables: Their variables.
        key: Of the starting points.
        batch: How many examples go through a generator at once.
        varying: The columns or channels that are not constant, if only they count.
    """

    def __init__(
        self,
        generators: Mixture,
        variables: Variables,
        key: Array,
        batch: int,
        varying: np.ndarray | None = None,
    ) -> None:
        self._generators, self._variables = generators, jax.device_put(variables)
        self._key, self._batch, self._varying = key, batch, varying
        self._starts, self._prior = jax.jit(self._survey)()
        self._generate = jax.jit(lowered(self._output))
        self._descend = jax.jit(lowered(self._descent))

    def search(self, targets: np.ndarray, among: list[int], steps: int) -> tuple[np.ndarray, ...]:
        """For each target, the best generator `among` those, its z, and its output."""
        targets = self._counted(targets)
        chosen = np.tile(among, (len(targets), 1))  # [targets, candidates]
        z, losses = map(np.stack, zip(*(self._nearest(targets, i) for i in among), strict=True))
        z, losses = z.swapaxes(0, 1), losses.T
        rounds = [(most, length) for most, length in _ROUNDS if len(among) > 1]
        for most, length in [*rounds, (1, steps)]:
            rows = np.arange(len(targets))[:, None]
            best = np.argsort(losses, 1, kind="stable")[:, : int(min(most, len(among)))]
            chosen, z, losses = chosen[rows, best], z[rows, best], losses[rows, best]
            outputs = np.empty_like(targets)
            for i in np.unique(chosen):
                at = np.nonzero(chosen == i)
                z[at], losses[at], outputs[at[0]] = self._refine(i, z[at], targets[at[0]], length)
        return chosen[:, 0], z[:, 0], outputs

    def _nearest(self, targets: np.ndarray, generator: int) -> tuple[np.ndarray, np.ndarray]:
        starts, flat = np.asarray(self._starts), targets.reshape(len(targets), -1)
        blocks = [self._generate(self._variables, z, generator) for z in np.split(starts, 8)]
        samples = np.concatenate(blocks).reshape(_STARTS, -1)
        distances = np.square(samples).sum(1) - 2 * flat @ samples.T
        return starts[distances.argmin(1)], distances.min(1)

    def _refine(
        self, generator: int, z: np.ndarray, targets: np.ndarray, steps: int
    ) -> list[np.ndarray]:
        """`_descent` on any number of examples, in full batches."""
        batches = np.resize(np.arange(len(z)), (-(-len(z) // self._batch), self._batch))
        results = [
            self._descend(self._variables, self._prior, generator, z[at], targets[at], steps)
            for at in batches
        ]
        return [np.concatenate(parts)[: len(z)] for parts in zip(*results, strict=True)]

    def _survey(self) -> tuple[Array, _Prior]:
        size = jax.eval_shape(self._generators.prior, self._key).size
        count = max(_STARTS, min(_PRIOR_DRAWS, _PRIOR_VALUES // max(1, size)))
        z = Shard(count).draw(self._key, self._generators.prior)
        return z[:_STARTS], _Prior(z.mean(0), z.std(0), z.min(0), z.max(0))

    def _output(self, variables: Variables, z: Array, generator: Array) -> Array:
        return self._counted(self._generators.one(variables, self._key, z, generator))

    def _counted(self, examples: Any) -> Any:
        return examples if self._varying is None else examples * self._varying

    def _descent(
        self,
        variables: Variables,
        prior: _Prior,
        generator: Array,
        z: Array,
        targets: Array,
        steps: Array,
    ) -> tuple[Array, Array, Array]:
        """Adam on each z, within the prior's range. Returns the best z met, its loss and output."""
        mean, deviation, low, high = (statistic[None] for statistic in prior)
        adam = optax.scale_by_adam(0.9, 0.99, eps=1e-12)

        def loss(z: Array, pull: Array) -> tuple[Array, tuple[Array, Array, Array]]:
            outputs = self._output(variables, z, generator)
            error = jnp.square(outputs - targets).reshape(len(z), -1).mean(1)
            standard = (z - mean) / jnp.where(deviation > 0, deviation, 1)
            remoteness = jnp.square(standard).reshape(len(z), -1).mean(1)
            return (error + pull * remoteness).sum(), (z, error + _LAST_PULL * remoteness, outputs)

        def step(i: Array, carry: tuple) -> tuple:
            z, state, best = carry
            pull = _FIRST_PULL * (_LAST_PULL / _FIRST_PULL) ** (i / steps)
            gradient, now = jax.grad(loss, has_aux=True)(z, pull)
            best = jax.tree.map(
                lambda new, old: jax.vmap(jnp.where)(now[1] < best[1], new, old), now, best
            )
            direction, state = adam.update(gradient, state)
            rate = _RATE * (1 + jnp.cos(jnp.pi * i / steps)) / 2
            return (z - rate * deviation * direction).clip(low, high), state, best

        nothing = (z, jnp.full(len(z), jnp.inf, jnp.float32), jnp.zeros_like(targets))
        return jax.lax.fori_loop(0, steps, step, (z, adam.init(z), nothing))[2]
