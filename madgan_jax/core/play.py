"""What a cost can see and call while its loss is computed."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any, Protocol

import jax
import jax.numpy as jnp
from jax import Array

from madgan_jax.core.batch import Batch, as_batch
from madgan_jax.core.network import Network, Variables, in_groups, statistics_of
from madgan_jax.core.shard import Shard
from madgan_jax.core.state import by_class

Index = int | tuple[int, ...]


class Mixture(Protocol):
    """What is asked of the generators. `madgan_jax.generators.mixture` describes each."""

    @property
    def count(self) -> int: ...

    @property
    def classes(self) -> int: ...

    @property
    def latent(self) -> Callable[[Array], Array]: ...

    @property
    def whole(self) -> Network: ...

    def prior(self, key: Array) -> Array: ...

    def init(self, key: Array, z: Array, *condition: Array) -> Variables: ...

    def apply(
        self, variables: Variables, key: Array, z: Array, *condition: Array, **mode: Any
    ) -> tuple[Array, dict[str, Any]]: ...

    def route(
        self, variables: Variables, key: Array, z: Array, chosen: Array, *given: Array, **mode: Any
    ) -> tuple[Array, dict[str, Any]]: ...

    def one(
        self, variables: Variables, key: Array, z: Array, generator: Array | int, *condition: Array
    ) -> Array: ...

    def selected(self, variables: Variables, key: Array, z: Array, chosen: Array) -> Array: ...

    def sample(
        self, variables: Variables, weights: Array, key: Array, n: int, which: Any, /, *given: Array
    ) -> Array: ...

    def restored(self, variables: Variables, generator: int) -> Any: ...

    def moved(self, parts: dict[str, Any], move: Any) -> dict[str, Any]: ...


@dataclasses.dataclass(frozen=True)
class Round:
    """One meeting of the generators with an adversary: who plays, on which data and noise."""

    generators: Mixture
    variables: Variables
    batch: Batch
    key: Array
    step: Array
    axis_name: str | None = None
    weights: Array | None = None  # of the mixture, if they are learned
    regularizer: Callable[["Play"], Array] | None = None
    train: bool = True
    classes: Array | None = None  # as in the state

    replace = dataclasses.replace

    def __post_init__(self) -> None:
        object.__setattr__(self, "batch", as_batch(self.batch))

    @property
    def real(self) -> Array:
        return self.batch.real

    @property
    def condition(self) -> tuple[Array, ...]:
        """The arguments that each network takes after its first."""
        return () if self.batch.condition is None else (self.batch.condition,)

    @property
    def mixture_weights(self) -> Array:
        count = self.generators.count
        return jnp.full(count, 1 / count, jnp.float32) if self.weights is None else self.weights

    def by_example(self, shares: Array) -> Array:
        """The generators' shares given each example's class: `[batch, k]`, or else `[1, k]`."""
        if self.classes is None:
            return shares[None]
        return by_class(shares, self.classes).T[self.condition[0].argmax(1)]

    @property
    def shard(self) -> Shard:
        return Shard(len(self.real), self.axis_name)

    @property
    def latent_size(self) -> int:
        return jax.eval_shape(self.generators.latent, self.key).size


class Discriminator:
    """One of an adversary's networks, bound to its variables for the span of one loss.

    It takes a batch, or batches stacked on leading axes. Each batch is normalised by itself and has
    its own dropout. Its running statistics come from real data alone: see `Play.mark_real`.
    """

    def __init__(self, network: Network, variables: dict[str, Any], play: "Play") -> None:
        self.network, self.variables, self.play = network, variables, play
        self.rank = play.real.ndim  # of one batch
        self._statistics: dict[str, Any] | None = None  # until it has seen real data

    def __call__(self, examples: Array) -> Array:
        """The head's output."""
        return self.with_features(examples)[0]

    def with_features(self, examples: Array) -> tuple[Array, Any]:
        """The head's output, and the penultimate features that it was computed from."""
        output, statistics = self._apply(examples)
        self._keep(statistics, examples)
        return output

    def layer_features(self, examples: Array) -> Array:
        """The output of each layer of the body, max-pooled to 4x4 and concatenated."""
        return self.network.features(self.variables, examples, *self.play.round.condition)

    def using(self, variables: dict[str, Any]) -> "Discriminator":
        """The same network with other variables. Calls to it leave no trace in this one."""
        return Discriminator(self.network, variables, self.play)

    def vjp(self, examples: Array) -> tuple[Array, Callable[[Array], tuple[Array]]]:
        """The head's output, and its pullback to `examples`, as `jax.vjp` gives them."""

        def head(examples: Array) -> tuple[Array, Any]:
            (output, _), statistics = self._apply(examples)
            return output, statistics

        output, pull_back, statistics = jax.vjp(head, examples, has_aux=True)
        self._keep(statistics, examples)
        return output, pull_back

    def input_gradient(self, examples: Array) -> tuple[Array, Array]:
        """The scores of `examples`, and the squared norm of each score's gradient by its input."""
        scores, pull_back = self.vjp(examples)
        (gradient,) = pull_back(jnp.ones_like(scores))
        return scores, jnp.square(gradient).reshape(*scores.shape, -1).sum(-1)

    def statistics(self) -> dict[str, Any]:
        """Its statistics after real data. That takes a pass, if no call was known to be on it."""
        if self._statistics is None and jax.tree.leaves(statistics_of(self.variables)):
            self(self.play.real)
        return self._statistics or statistics_of(self.variables)

    def _apply(self, examples: Array) -> tuple[tuple[Array, Array], dict[str, Any]]:
        variables, round = self.variables | (self._statistics or {}), self.play.round

        def apply(key: Array, batch: Array) -> tuple[Any, Any]:
            return self.network.apply(
                variables,
                key,
                batch,
                *round.condition,
                train=round.train,
                axis_name=round.axis_name,
            )

        return in_groups(apply, round.shard.local(self.play.key()), examples, self.rank)

    def _keep(self, statistics: dict[str, Any], examples: Array) -> None:
        for marked, index in self.play.marked_real:
            if marked is examples and self.play.round.train:
                self._statistics = jax.tree.map(operator.itemgetter(index), statistics)


class Play:
    """The data, the networks and the noise of one loss. What a cost does not use is not computed.

    Attributes:
        real: A batch of data, `[batch, ...]`.
        networks: The adversary's networks, by name.
        memory: The adversary's private state. What its discriminator loss stores here is kept.
        round: The step number, the generators and their variables, and this device's shard.
    """

    def __init__(
        self, round: Round, networks: Mapping[str, Network], variables: Variables, memory: Any
    ) -> None:
        self.round, self.real, self.memory = round, round.real, dict(memory)
        self.networks = {
            name: Discriminator(network, variables.network(name), self)
            for name, network in networks.items()
        }
        self.marked_real: list[tuple[Array, Index]] = [(self.real, ())]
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

    @functools.cached_property
    def real_and_fake(self) -> Array:
        """`real` and `fake`, stacked for one pass: `[2, batch, ...]`."""
        return self.mark_real(jnp.stack([self.real, self.fake]), 0)

    def mark_real(self, examples: Array, index: Index = ()) -> Array:
        """Return `examples`, and note that `examples[index]` is a batch of real data.

        A network that is called on them takes its running statistics from that batch. Otherwise
        those cost one more pass, on `real`.
        """
        self.marked_real.append((examples, index))
        return examples

    def route(self, shares: Array) -> tuple[Array, Array]:
        """One batch in which the generators have these shares, and each example's generator."""
        makers = self.deal(shares)
        return self.made_by(makers, self.z), makers

    def deal(self, shares: Array) -> Array:
        """A generator for each example of a batch in which they have these shares."""
        shard = self.round.shard
        # Evenly spaced draws give each generator its share to within one example.
        offset = jax.random.uniform(self._key(2**20), dtype=jnp.float32)
        draws = (shard.positions + offset) / shard.total
        ends = jnp.cumsum(self.round.by_example(shares), 1)
        return (ends < draws[:, None] * ends[:, -1:]).sum(1)

    def made_by(self, makers: Array, z: Array) -> Array:
        """One batch, with each example from its own generator and its own z."""
        round = self.round
        fake, statistics = round.generators.route(
            round.variables,
            round.shard.local(self._key(2**20 + 1)),
            z,
            makers,
            *round.condition,
            axis_name=round.axis_name,
        )
        self._generator_statistics = self._generator_statistics or statistics
        return fake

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

        fakes, statistics = in_groups(apply, round.shard.local(self.key()), z, self.z.ndim)
        if self._generator_statistics is None and variables is None:
            for _ in range(z.ndim - self.z.ndim):
                statistics = jax.tree.map(lambda s: s.mean(0).astype(s.dtype), statistics)
            self._generator_statistics = statistics
        return fakes

    def noise[T](self, sample: Callable[[Array], T]) -> T:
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
