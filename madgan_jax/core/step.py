"""The one training step, which every method runs."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from madgan_jax.core.batch import Batch, as_batch, as_batches
from madgan_jax.core.network import Variables
from madgan_jax.core.optimizers import descend, initial_state
from madgan_jax.core.parts import Parts
from madgan_jax.core.play import Round
from madgan_jax.core.shard import ambient_axis
from madgan_jax.core.state import AdversaryState, Info, State, cast_like, stack
from madgan_jax.errors import MadganError


class Candidate(NamedTuple):
    """The generators and their optimiser after one adversary's update, and the loss before it."""

    generator: Variables
    optimizer: optax.OptState
    loss: Array


class Step(Parts):
    """`step(state, key, batch) -> (state, info)`. `compose` describes the fields."""

    def init(self, key: Array, batch: Batch | Array) -> State:
        """The state before the first step."""
        generator_key, *keys = jax.random.split(key, 1 + len(self.adversaries))
        step = jnp.zeros((), jnp.int32)
        round = Round(self.generators, Variables({}, {}), as_batch(batch), key, step)
        if (classes := self.generators.classes) and [
            condition.shape[1:] for condition in round.condition
        ] != [(classes,)]:
            raise MadganError(f"a batch must be Conditioned on one-hot rows of {classes} classes")
        z = round.shard.draw(key, self.generators.latent)
        generator = self.generators.init(generator_key, z, *round.condition)
        fakes, _ = jax.eval_shape(self.generators.apply, generator, key, z, *round.condition)
        if fakes.shape[2:] != round.real.shape[1:]:
            raise MadganError(
                f"the generator makes examples of shape {fakes.shape[2:]}, "
                f"but the data's have shape {round.real.shape[1:]}"
            )
        count, shape = len(self.adversaries), (self.generators.count, self.generators.classes)
        optimizer = initial_state(self.optimizer, generator.params)
        state = State(
            step=step,
            generator=generator,
            optimizer=(optimizer,) * count if self._separate else optimizer,
            average=generator if self.average else None,
            weights=jnp.full(self.generators.count, 1 / self.generators.count, jnp.float32),
            adversaries=tuple(
                adversary.init(round.replace(variables=generator, key=key))
                for adversary, key in zip(self.adversaries, keys, strict=True)
            ),
            selection=self.selection.init(count, round.batch) if count > 1 else None,
            classes=jnp.full(shape, 1 / math.prod(shape), jnp.float32) if shape[1] else None,
        )
        # Leaves that share a buffer could not be donated, and weak types would compile again.
        return jax.tree.map(lambda leaf: jnp.array(leaf, jnp.result_type(leaf)), state)

    def __call__(
        self, state: State, key: Array, batch: Batch | Array | list[Any]
    ) -> tuple[State, Info]:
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
        batches = as_batches(batch)
        return self._compiled(self.axis_name or ambient_axis(), state, key, batches)

    @functools.cached_property
    def _compiled(self) -> Callable[..., tuple[State, Info]]:
        def advance(axis_name: str | None, *arrays: Any) -> tuple[State, Info]:
            step = functools.partial(self._advance, axis_name)
            return self.lowering(step, self.precision)(*arrays)

        return jax.jit(advance, static_argnums=0, inline=True)

    @property
    def _separate(self) -> bool:
        return len(self.adversaries) > 1 and self.selection.optimizers == "separate"

    def _advance(
        self, axis_name: str | None, state: State, key: Array, batches: list[Batch]
    ) -> tuple[State, Info]:
        chex.assert_trees_all_equal_shapes(batches[0], *batches)
        adversary_key, generator_key, judge_key, coin_key = jax.random.split(key, 4)
        round = Round(
            self.generators,
            state.generator,
            batches[-1],
            generator_key,
            state.step,
            axis_name,
            self.weighting.shares(state.weights),
            self.regularizer,
            classes=state.classes,
        )

        def turn(i: int) -> tuple[AdversaryState, Array, Candidate]:
            key = jax.random.fold_in(adversary_key, i)
            own, loss = self.adversaries[i].take_turn(state.adversaries[i], round, key, batches)
            return own, jnp.float32(loss), self._propose(i, own, self._optimizer(state, i), round)

        def skip(i: int) -> tuple[AdversaryState, Array, Candidate]:
            zero = jnp.zeros((), jnp.float32)
            unchanged = Candidate(state.generator, self._optimizer(state, i), zero)
            return state.adversaries[i], zero, unchanged

        core, loss, chosen = turn(0)
        info = {"discriminator_loss": loss, "generator_loss": chosen.loss}
        info |= self.adversaries[0].report(core)
        if state.selection is None:
            return self._adopt(state._replace(adversaries=(core,)), chosen, round, info)

        active = self.selection.active(state.selection)
        turns = [(core, loss, chosen)] + [
            lax.cond(active[i], functools.partial(turn, i), functools.partial(skip, i))
            for i in range(1, len(self.adversaries))
        ]
        adversaries, _, candidates = zip(*turns, strict=True)
        selection, judged = self.selection.judged_on(state.selection, round.replace(key=judge_key))
        distances, current = self._judge(
            adversaries, [c.generator for c in candidates], judged, active
        )
        choice, selection = self.selection.choose(selection, coin_key, distances, current)
        chosen = jax.tree.map(lambda *leaves: lax.select_n(choice, *leaves), *candidates)
        if self._separate:
            chosen = chosen._replace(optimizer=tuple(c.optimizer for c in candidates))
        info |= {
            "choice": choice,
            "distances": jnp.where(active, distances, 0),
            "active": self.selection.active(selection),
        }
        state = state._replace(adversaries=adversaries, selection=selection)
        return self._adopt(state, chosen, round, info)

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
            self.optimizer, optimizer, params, gradient, round.step, value, round.shard.whole(loss)
        )
        generator = cast_like(Variables(params, round.shard.mean(statistics)), round.variables)
        return Candidate(generator, optimizer, jnp.float32(value))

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
            own = self.selection.distance(round.real, fake, critics, round.shard)
            return jnp.float32(round.shard.mean(own))

        judged = [*candidates, round.variables][
            : len(active) + (self.selection.reference == "current")
        ]
        distances = lax.cond(
            active[1:].any(),
            lambda: jax.vmap(distance)(stack(judged)),
            lambda: jnp.full(len(judged), distance(judged[0])),
        )
        return distances[: len(active)], distances[-1]

    def _adopt(
        self, state: State, chosen: Candidate, round: Round, info: Info
    ) -> tuple[State, Info]:
        """Apply the chosen update, move the EMA toward it, and weigh the generators anew."""
        average = state.average
        if average is not None:
            # Early on the window is short, so that the average forgets the random start.
            decay = jnp.minimum(self.average, state.step / (state.step + 10))

            def blend(old: Array, new: Array) -> Array:
                is_float = jnp.issubdtype(new.dtype, jnp.inexact)  # not a counter or a flag
                return (new + decay * (old - new)).astype(new.dtype) if is_float else new

            average = jax.tree.map(blend, average, chosen.generator)
        state = state._replace(
            step=state.step + 1,
            generator=chosen.generator,
            optimizer=chosen.optimizer,
            average=average,
        )
        weighed, reported = self.weighting.update(state, round, self.adversaries[0])
        return cast_like(weighed, state), info | reported
