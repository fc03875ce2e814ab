"""What a cost can see and call while its loss is computed."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from madgan_jax.core import network
from madgan_jax.core.network import Patches, Variables
from madgan_jax.core.shard import Shard
from madgan_jax.generators.mixture import Generators

T = TypeVar("T")


class Conditioned(NamedTuple):
    """A batch for conditional training. Every network gets `condition` as its second argument."""

    real: Array
    condition: Array


class Labelled(NamedTuple):
    """A batch for semi-supervised training: `real`, and as many `examples` with their `labels`."""

    real: Array
    examples: Array
    labels: Array


Batch = Array | Conditioned | Labelled


@dataclasses.dataclass(frozen=True)
class Round:
    """One meeting of the generators with an adversary: who plays, on which data and noise."""

    generators: Generators
    variables: Variables
    batch: Batch
    key: Array
    step: Array
    axis_name: str | None = None
    weights: Array | None = None  # of the mixture, if they are learned
    regularizer: Callable[["Play"], Array] | None = None
    train: bool = True

    replace = dataclasses.replace

    @property
    def real(self) -> Array:
        return self.batch.real if isinstance(self.batch, Conditioned | Labelled) else self.batch

    @property
    def condition(self) -> tuple[Array, ...]:
        """The arguments that each network takes after its first."""
        return (self.batch.condition,) if isinstance(self.batch, Conditioned) else ()

    @property
    def mixture_weights(self) -> Array:
        count = self.generators.count
        return jnp.full(count, 1 / count) if self.weights is None else self.weights

    @property
    def shard(self) -> Shard:
        return Shard(len(self.real), self.axis_name)

    @property
    def latent_size(self) -> int:
        return jax.eval_shape(self.generators.latent, self.key).size


class Headed(nn.Module):
    """A discriminator's body with a cost's head on its flattened features.

    Given `Patches`, it answers for each patch as if it were an example of a larger batch.
    """

    body: nn.Module
    head: nn.Module

    def __call__(self, *inputs: Array, train: bool = True) -> tuple[Array, Array]:
        features = network.call(self.body, *inputs, train=train)
        if isinstance(features, Patches):
            features = features.features.reshape(-1, features.features.shape[-1])
        features = features.reshape(len(features), -1)
        return network.call(self.head, features, train=train), features


class Discriminator:
    """One of an adversary's networks, bound to its variables for the span of one loss.

    It takes a batch, or batches stacked on leading axes. Each batch is normalised by itself and has
    its own dropout.
    """

    def __init__(self, module: Headed, variables: dict[str, Any], play: "Play") -> None:
        self.module, self.variables, self._play = module, variables, play
        self.rank = play.real.ndim  # of one batch
        self.statistics = {name: tree for name, tree in variables.items() if name != "params"}

    def __call__(self, examples: Array) -> Array:
        """The head's output."""
        return self.with_features(examples)[0]

    def with_features(self, examples: Array) -> tuple[Array, Array]:
        """The head's output, and the penultimate features that it was computed from."""
        variables = self.variables | self.statistics
        round = self._play.round

        def apply(key: Array, batch: Array) -> tuple[Any, Any]:
            inputs = (batch, *round.condition)
            return network.apply(
                self.module, variables, key, *inputs, train=round.train, axis_name=round.axis_name
            )

        key = round.shard.local(self._play.key())
        output, self.statistics = network.in_groups(apply, key, examples, self.rank)
        return output

    def using(self, variables: dict[str, Any]) -> "Discriminator":
        """The same network with other variables. Calls to it leave no trace in this one."""
        return Discriminator(self.module, variables, self._play)

    def input_gradient(self, examples: Array) -> tuple[Array, Array]:
        """The scores of `examples`, and the squared norm of each score's gradient by its input."""

        def score(examples: Array) -> tuple[Array, Any]:
            return self(examples), self.statistics

        scores, pull_back, self.statistics = jax.vjp(score, examples, has_aux=True)
        (gradient,) = pull_back(jnp.ones_like(scores))
        return scores, jnp.square(gradient).reshape(*scores.shape, -1).sum(-1)


class Play:
    """The data, the networks and the noise of one loss. What a cost does not use is not computed.

    Attributes:
        real: A batch of data, `[batch, ...]`.
        networks: The adversary's networks, by name.
        memory: The adversary's private state. What its discriminator loss stores here is kept.
        round: The step number, the generators and their variables, and this device's shard.
    """

    def __init__(
        self, round: Round, modules: Mapping[str, Headed], variables: Variables, memory: Any
    ) -> None:
        self.round, self.real, self.memory = round, round.real, dict(memory)
        self.networks = {
            name: Discriminator(module, variables.flax(name), self)
            for name, module in modules.items()
        }
        self._keys = 0
        self._generator_statistics: dict[str, Any] | None = None

    @functools.cached_property
    def z(self) -> Array:
        """The latent vectors behind `fakes`, the same for all generators."""
        return self.round.shard.draw(self._key(0), self.round.generators.latent)

    @functools.cached_property
    def fakes(self) -> Array:
        """A batch from each generator, `[k, batch, ...]`."""
        return self.generate(self.z)

    @functools.cached_property
    def fake(self) -> Array:
        """One batch in all, `[batch, ...]`."""
        weights = self.round.weights
        return self.pool(self.fakes) if weights is None else self.route(weights)[0]

    def route(self, shares: Array) -> tuple[Array, Array]:
        """One batch in which the generators have these shares, and each example's generator."""
        round, shard = self.round, self.round.shard
        # Evenly spaced draws give each generator its share to within one example.
        draws = (shard.positions + jax.random.uniform(self._key(2**20))) / shard.total
        ends = jnp.cumsum(shares)
        makers = (ends[None] < (draws * ends[-1])[:, None]).sum(1)
        fake, statistics = round.generators.route(
            round.variables,
            shard.local(self._key(2**20 + 1)),
            self.z,
            makers,
            *round.condition,
            axis_name=round.axis_name,
        )
        self._generator_statistics = self._generator_statistics or statistics
        return fake, makers

    def pool(self, fakes: Array) -> Array:
        """One batch from a batch of each generator, in which they take turns."""
        count, shard = len(fakes), self.round.shard
        if count == 1:
            return fakes[0]
        turns = (shard.positions + self.round.step % count * shard.total) % count
        return fakes[turns, jnp.arange(shard.size)]

    def generate(self, z: Array, variables: Variables | None = None) -> Array:
        """Every generator's output for `z`: `[..., batch, size]` to `[..., k, batch, ...]`."""
        round = self.round

        def apply(key: Array, z: Array) -> tuple[Any, Any]:
            return round.generators.apply(
                variables or round.variables, key, z, *round.condition, axis_name=round.axis_name
            )

        fakes, statistics = network.in_groups(apply, round.shard.local(self.key()), z, self.z.ndim)
        if self._generator_statistics is None and variables is None:
            self._generator_statistics = statistics
        return fakes

    def noise(self, sample: Callable[[Array], T]) -> T:
        """Fresh noise for each example, the same on any number of devices."""
        return self.round.shard.draw(self.key(), sample)

    def key(self) -> Array:
        """A fresh key, the same on all devices."""
        self._keys += 1
        return self._key(self._keys)

    @property
    def generator_statistics(self) -> dict[str, Any]:
        """The generators' statistics after their first pass, which is the one on their prior."""
        return self._generator_statistics or self.round.variables.statistics

    def _key(self, number: int) -> Array:
        return jax.random.fold_in(self.round.key, number)
