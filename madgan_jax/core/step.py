"""The one training step, which every method runs."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import chex
import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from madgan_jax.adversaries.base import Adversary, AdversaryState
from madgan_jax.core.network import Variables
from madgan_jax.core.optimizers import descend
from madgan_jax.core.play import Batch, Discriminator, Play, Round
from madgan_jax.core.selection import Selection, SelectionState
from madgan_jax.generators.mixture import Generators
from madgan_jax.lowering import Precision, lowered

T = TypeVar("T")
Info = dict[str, Array]


class State(NamedTuple):
    """Everything that training changes, as a plain pytree.

    Attributes:
        step: The number of steps taken.
        generator: The variables of the "trunk" and of the stacked "heads".
        optimizer: The state of the generators' optimiser; a tuple if each adversary has its own.
        average: The moving average of `generator`, if one is kept.
        weights: Each generator's share of the mixture.
        adversaries: Their states, the core's first.
        selection: The selector's state, if there are auxiliaries.
    """

    step: Array
    generator: Variables
    optimizer: optax.OptState
    average: Variables | None
    weights: Array
    adversaries: tuple[AdversaryState, ...]
    selection: SelectionState | None

    @property
    def sampled(self) -> Variables:
        """The generators that samples come from."""
        return self.generator if self.average is None else self.average


class Candidate(NamedTuple):
    """The generators and their optimiser after one adversary's update, and the loss before it."""

    generator: Variables
    optimizer: optax.OptState
    loss: Array


@dataclasses.dataclass(frozen=True, eq=False)
class Step:
    """`step(state, key, batch) -> (state, info)`. `compose` describes the fields."""

    generators: Generators
    adversaries: tuple[Adversary, ...]
    selection: Selection
    optimizer: optax.GradientTransformation
    average: float
    regularizer: Callable[[Play], Array] | None
    precision: Precision
    axis_name: str | None

    @property
    def batches(self) -> int:
        """How many batches one step can use."""
        return max(adversary.steps for adversary in self.adversaries)

    def init(self, key: Array, batch: Batch) -> State:
        """The state before the first step."""
        generator_key, *keys = jax.random.split(key, 1 + len(self.adversaries))
        round = Round(self.generators, Variables({}, {}), batch, key, jnp.zeros((), jnp.int32))
        z = round.shard.draw(key, self.generators.latent)
        generator = self.generators.init(generator_key, z, *round.condition)
        fakes, _ = jax.eval_shape(self.generators.apply, generator, key, z, *round.condition)
        if fakes.shape[2:] != round.real.shape[1:]:
            raise ValueError(
                f"the generator makes examples of shape {fakes.shape[2:]}, "
                f"but the data's have shape {round.real.shape[1:]}"
            )
        count = len(self.adversaries)
        optimizer = self.optimizer.init(generator.params)
        state = State(
            step=round.step,
            generator=generator,
            optimizer=(optimizer,) * count if self._separate else optimizer,
            average=generator if self.average else None,
            weights=jnp.full(self.generators.count, 1 / self.generators.count, jnp.float32),
            adversaries=tuple(
                adversary.init(round.replace(variables=generator, key=key))
                for adversary, key in zip(self.adversaries, keys, strict=True)
            ),
            selection=self.selection.init(count) if count > 1 else None,
        )
        # Leaves that share a buffer could not be donated, and weak types would compile again.
        return jax.tree.map(lambda leaf: jnp.array(leaf, jnp.result_type(leaf)), state)

    def __call__(self, state: State, key: Array, batch: Batch | list[Batch]) -> tuple[State, Info]:
        """Update the adversaries, then the generators.

        Args:
            state: From `init` or the step before.
            key: A new one for each step.
            batch: Real examples. Given a list of batches, a critic that takes several steps uses a
                new one for each; the generators' update uses the last.

        Returns:
            The new state, and `info`: the core's "discriminator_loss" and "generator_loss", its
            "confusion" among generators if it names them, and their "weights" if it learns them.
            With auxiliaries it also has the "choice" and, for each adversary, its candidate's
            "distances" (0 once dropped) and whether it is still "active".
        """
        return self._compiled(state, key, batch if isinstance(batch, list) else [batch])

    def discriminator(self, state: State, batch: Batch) -> Discriminator:
        """The core's, for batches like this one, with running statistics and no dropout."""
        round = Round(self.generators, state.sampled, batch, jax.random.key(0), state.step)
        return self.adversaries[0].bind(state.adversaries[0], round.replace(train=False))[0]

    def posterior(self, state: State, examples: Array) -> Array:
        """Each example's probability of coming from each generator, `[batch, k]`."""
        d = self.discriminator(state, examples)
        return self.adversaries[0].posterior(d, examples, state.weights)

    @functools.cached_property
    def _compiled(self) -> Callable[..., tuple[State, Info]]:
        return jax.jit(lowered(self._advance, self.precision), inline=True)

    @property
    def _separate(self) -> bool:
        return len(self.adversaries) > 1 and self.selection.optimizers == "separate"

    def _advance(self, state: State, key: Array, batches: list[Batch]) -> tuple[State, Info]:
        chex.assert_trees_all_equal_shapes(batches[0], *batches)
        adversary_key, generator_key, judge_key, coin_key = jax.random.split(key, 4)
        weights = state.weights if self.adversaries[0].learns_weights else None
        round = Round(
            self.generators,
            state.generator,
            batches[-1],
            generator_key,
            state.step,
            self.axis_name,
            weights,
            self.regularizer,
        )

        def turn(i: int) -> tuple[AdversaryState, Array, Candidate]:
            # On the generators' own noise, XLA computes their forward pass once for both updates.
            is_routed = self.adversaries[i].learns_weights
            own = round if is_routed else round.replace(key=jax.random.fold_in(adversary_key, i))
            adversary, loss = _train(self.adversaries[i], state.adversaries[i], own, batches)
            return adversary, loss, self._propose(i, adversary, self._optimizer(state, i), round)

        def skip(i: int) -> tuple[AdversaryState, Array, Candidate]:
            zero = jnp.zeros(())
            unchanged = Candidate(state.generator, self._optimizer(state, i), zero)
            return state.adversaries[i], zero, unchanged

        core, loss, chosen = turn(0)
        info = {"discriminator_loss": loss, "generator_loss": chosen.loss}
        info |= self.adversaries[0].report(core)
        if state.selection is None:
            state = self._adopt(state._replace(adversaries=(core,)), chosen)
            return self._rebalance(state, info, round)

        active = self.selection.active(state.selection)
        turns = [(core, loss, chosen)] + [
            lax.cond(active[i], functools.partial(turn, i), functools.partial(skip, i))
            for i in range(1, len(self.adversaries))
        ]
        adversaries, _, candidates = zip(*turns, strict=True)
        distances, current = self._judge(
            adversaries, [c.generator for c in candidates], round.replace(key=judge_key), active
        )
        choice, selection = self.selection.choose(state.selection, coin_key, distances, current)
        chosen = jax.tree.map(lambda *leaves: lax.select_n(choice, *leaves), *candidates)
        if self._separate:
            chosen = chosen._replace(optimizer=tuple(c.optimizer for c in candidates))
        info |= {
            "choice": choice,
            "distances": jnp.where(active, distances, 0),
            "active": self.selection.active(selection),
        }
        state = self._adopt(state._replace(adversaries=adversaries, selection=selection), chosen)
        return self._rebalance(state, info, round)

    def _optimizer(self, state: State, i: int) -> optax.OptState:
        return state.optimizer[i] if self._separate else state.optimizer  # type: ignore[index]

    def _propose(
        self, i: int, adversary: AdversaryState, optimizer: optax.OptState, round: Round
    ) -> Candidate:
        """The generators' update against adversary `i`."""

        def loss(params: dict[str, Any]) -> tuple[Array, Any]:
            trial = round.replace(variables=round.variables._replace(params=params))
            return self.adversaries[i].generator_objective(adversary, trial)

        params = round.variables.params
        gradient, value, statistics = round.shard.gradient(loss, params)
        if len(self.adversaries) > 1 and self.selection.optimizers == "normalized":
            gradient = optax.tree.scale(1 / (optax.tree.norm(gradient) + 1e-12), gradient)
        params, optimizer = descend(
            self.optimizer, optimizer, params, gradient, gan_step=round.step
        )
        return Candidate(Variables(params, round.shard.mean(statistics)), optimizer, value)

    def _judge(
        self,
        adversaries: tuple[AdversaryState, ...],
        candidates: list[Variables],
        round: Round,
        active: Array,
    ) -> tuple[Array, Array]:
        """The distance of each candidate, and of the current generators if the rule needs it."""

        def distance(generator: Variables) -> Array:
            trial = round.replace(variables=generator)
            bound = [a.bind(s, trial) for a, s in zip(self.adversaries, adversaries, strict=True)]
            critics = [
                functools.partial(adversary.realness, d)
                for adversary, (d, _) in zip(self.adversaries, bound, strict=True)
            ]
            fake = bound[0][1].fake
            return round.shard.mean(self.selection.distance(round.real, fake, critics, round.shard))

        judged = [*candidates, round.variables][
            : len(active) + (self.selection.reference == "current")
        ]
        distances = lax.cond(
            active[1:].any(),
            lambda: jax.vmap(distance)(_stack(judged)),
            lambda: jnp.full(len(judged), distance(judged[0])),
        )
        return distances[: len(active)], distances[-1]

    def _adopt(self, state: State, chosen: Candidate) -> State:
        """Apply the chosen update, and move the average toward it."""
        average = state.average
        if average is not None:
            # Early on the window is short, so that the average forgets the random start.
            decay = jnp.minimum(self.average, state.step / (state.step + 10))
            average = jax.tree.map(
                lambda old, new: (new + decay * (old - new)).astype(new.dtype),
                average,
                chosen.generator,
            )
        return state._replace(
            step=state.step + 1,
            generator=chosen.generator,
            optimizer=chosen.optimizer,
            average=average,
        )

    def _rebalance(self, state: State, info: Info, round: Round) -> tuple[State, Info]:
        """Let the core weigh the generators anew, and move one that has faded."""
        if round.weights is None:
            return state, info
        core, weights, move = self.adversaries[0].rebalance(state.adversaries[0], round)
        return state._replace(
            generator=self.generators.moved(state.generator, move),
            average=state.average and self.generators.moved(state.average, move),
            weights=weights,
            adversaries=(core, *state.adversaries[1:]),
        ), info | {"weights": weights}


def _train(
    adversary: Adversary, state: AdversaryState, round: Round, batches: list[Batch]
) -> tuple[AdversaryState, Array]:
    """All of an adversary's updates in one step, and the loss of the last."""
    if adversary.steps == 1:
        return adversary.update(state, round)
    own = _stack([batches[i % len(batches)] for i in range(-adversary.steps, 0)])
    state, losses = lax.scan(
        lambda state, given: adversary.update(state, round.replace(key=given[0], batch=given[1])),
        state,
        (jax.random.split(round.key, adversary.steps), own),
    )
    return state, losses[-1]


def _stack(trees: list[T]) -> T:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)
