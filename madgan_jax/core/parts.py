"""The parts of a GAN, what the step asks of each, and what they tell of a trained state."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Protocol

import chex
import jax
import jax.numpy as jnp
import optax
from jax import Array

from madgan_jax.core.batch import Batch, as_batch
from madgan_jax.core.play import Discriminator, Mixture, Play, Round
from madgan_jax.core.selection import Selection
from madgan_jax.core.shard import Shard
from madgan_jax.core.state import AdversaryState, Info, State, by_class
from madgan_jax.errors import MadganError

_PRIOR_DRAWS = 4096

Start = Callable[[State, Any, int], State]
"""`start(state, examples, seed)` initialises a state from the data, on the host. `examples` has a
length and NumPy's indexing."""


class Opponent(Protocol):
    """What is asked of an adversary. `madgan_jax.Adversary` describes each."""

    @property
    def steps(self) -> int: ...

    def init(self, round: Round) -> AdversaryState: ...

    def bind(self, state: AdversaryState, round: Round) -> tuple[Discriminator, Play]: ...

    def take_turn(
        self, state: AdversaryState, round: Round, key: Array, batches: list[Batch]
    ) -> tuple[AdversaryState, Array]: ...

    def generator_objective(self, state: AdversaryState, round: Round) -> tuple[Array, Any]: ...

    def realness(self, d: Discriminator, examples: Array) -> Array: ...

    def posterior(self, d: Discriminator, examples: Array, weights: Array) -> Array: ...

    def variations(self, z: Array) -> Array: ...

    def rebalance(
        self, state: AdversaryState, round: Round
    ) -> tuple[AdversaryState, Array, Any]: ...

    def report(self, state: AdversaryState) -> Info: ...


class Weighting(Protocol):
    """How the weights of the mixture change."""

    def shares(self, weights: Array) -> Array | None:
        """The generators' shares of a batch of fakes, or None if they take turns."""

    def update(self, state: State, round: Round, core: Opponent) -> tuple[State, Info]:
        """The state at the end of a step, and what to add to its `info`."""


@dataclasses.dataclass(frozen=True, eq=False)
class Parts:
    """What a GAN is made of. `compose` describes the fields.

    Attributes:
        lowering: `lowering(function, precision)` compiles a function's products for the device.
    """

    generators: Mixture
    adversaries: tuple[Opponent, ...]
    selection: Selection
    optimizer: optax.GradientTransformation
    average: float
    regularizer: Callable[[Play], Array] | None
    weighting: Weighting
    start: Start
    precision: str
    axis_name: str | None
    lowering: Callable[..., Callable[..., Any]]

    @property
    def batches(self) -> int:
        """How many batches one step can use."""
        return max(adversary.steps for adversary in self.adversaries)

    def discriminator(self, state: State, batch: Batch | Array) -> Discriminator:
        """The core's, for batches like this one, with running statistics and no dropout."""
        if not state.adversaries:
            raise MadganError("an exported run has no discriminator; use the run that it came from")
        key = jax.random.key(0)
        round = Round(self.generators, state.sampled, as_batch(batch), key, state.step, train=False)
        return self.adversaries[0].bind(state.adversaries[0], round)[0]

    def posterior(self, state: State, examples: Batch | Array) -> Array:
        """Each example's probability of coming from each generator, `[batch, k]`."""
        return self._in_float32(Parts._posterior, state, as_batch(examples))

    def features(self, state: State, examples: Batch | Array) -> Array:
        """Each layer's output in the core's discriminator, max-pooled to 4x4 and concatenated."""
        return self._in_float32(Parts._features, state, as_batch(examples))

    def sample(
        self,
        state: State,
        key: Array,
        n: int,
        generator: Array | int | None = None,
        condition: Array | None = None,
    ) -> Array:
        """Draw `n` examples from the mixture, or from one generator.

        The generators' EMA is used if there is one, with its running statistics, so an example
        does not depend on how many are drawn with it. `madgan_jax.makers` tells which generator
        made each. After conditional training, pass `n` conditions.
        """
        self._check(generator)
        given = () if condition is None else (condition,)
        chex.assert_tree_shape_prefix(given, (n,))
        return self._in_float32(Parts._sample, state, key, generator, *given, n=n)

    def latents(self, key: Array, n: int, truncation: float = 1.0) -> Array:
        """The z behind `sample(state, key, n)`, each `truncation` times as far from their mean.

        Entries that name a choice, as InfoGAN's code does, stay as they are.
        """
        z = self._in_float32(Parts._latents, key, n=n)
        return z if truncation == 1 else self._in_float32(Parts._truncated, z, truncation)

    def generate(self, state: State, key: Array, z: Array, generator: Array | int) -> Array:
        """One generator's examples for `z`. The key matters only if it adds noise of its own."""
        self._check(generator)
        return self._in_float32(Parts._generate, state, key, z, generator)

    def module(self, state: State, generator: int = 0) -> Any:
        """One generator that `sample` uses, as the module or tuple of modules that was given.

        NNX and Equinox modules come back in evaluation mode, and Linen's bound to their variables.
        """
        self._check(generator)
        return self.generators.restored(state.sampled, generator)

    def _check(self, generator: Array | int | None) -> None:
        count = self.generators.count
        if isinstance(generator, int) and not 0 <= generator < count:
            raise MadganError(f"generator must lie between 0 and {count - 1}, not {generator}")

    @functools.cached_property
    def _in_float32(self) -> Callable[..., Array]:
        def run(method: Callable[..., Array], *arrays: Any, **static: Any) -> Array:
            return self.lowering(functools.partial(method, self, **static), "float32")(*arrays)

        return jax.jit(run, static_argnums=0, static_argnames="n")

    def _posterior(self, state: State, batch: Batch) -> Array:
        d = self.discriminator(state, batch)
        return self.adversaries[0].posterior(d, batch.real, state.weights)

    def _features(self, state: State, batch: Batch) -> Array:
        return self.discriminator(state, batch).layer_features(batch.real)

    def _latents(self, key: Array, n: int) -> Array:
        return Shard(n).draw(jax.random.fold_in(key, 0), self.generators.latent)

    def _truncated(self, z: Array, truncation: Array) -> Array:
        # A prior is any function of a key, so its mean is measured. Most are zero within the error.
        draws = self._latents(jax.random.key(0), _PRIOR_DRAWS)
        mean, error = draws.mean(0), draws.std(0) / _PRIOR_DRAWS**0.5
        mean = jnp.where(jnp.abs(mean) > 6 * error, mean, 0)[None]
        is_choice = ((draws == 0) | (draws == 1)).all(0)[None]
        return jnp.where(is_choice, z, mean + truncation * (z - mean))

    def _generate(self, state: State, key: Array, z: Array, generator: Array) -> Array:
        return self.generators.one(state.sampled, key, z, generator)

    def _sample_classes(
        self, state: State, key: Array, generator: Any, *condition: Array, n: int
    ) -> Array:
        def choose(series: int, shares: Array) -> Array:
            keys = Shard(n).draw(jax.random.fold_in(key, series), lambda key: key)
            return jax.vmap(jax.random.categorical)(keys, jnp.log(shares))

        assert state.classes is not None
        if not condition:
            shares = state.classes.sum(0) if generator is None else state.classes[generator]
            chosen = choose(2, jnp.tile(shares, (n, 1)))
            condition = (jax.nn.one_hot(chosen, len(shares), dtype=jnp.float32),)
        makers = choose(1, condition[0] @ by_class(state.weights, state.classes).T)
        makers = makers if generator is None else jnp.full(n, generator)
        z = self._latents(key, n)
        return self.generators.route(state.sampled, key, z, makers, *condition, train=False)[0]

    def _sample(self, state: State, key: Array, generator: Any, *condition: Array, n: int) -> Array:
        if state.classes is not None:
            return self._sample_classes(state, key, generator, *condition, n=n)
        return self.generators.sample(state.sampled, state.weights, key, n, generator, *condition)
