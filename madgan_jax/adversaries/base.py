"""An adversary: a discriminator together with its cost."""

import abc
import dataclasses
from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
import jax
import optax
from jax import Array

from madgan_jax.core import network
from madgan_jax.core.network import Chain, Variables
from madgan_jax.core.optimizers import ADAM, descend
from madgan_jax.core.play import Discriminator, Headed, Play, Round
from madgan_jax.errors import MadganError
from madgan_jax.generators.latent import Latent
from madgan_jax.generators.mixture import Move


class AdversaryState(NamedTuple):
    """An adversary's networks, their optimiser's state, and whatever else its cost remembers."""

    variables: Variables
    optimizer: optax.OptState
    memory: dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Adversary(abc.ABC):
    """The base of every cost. A subclass gives the two losses; the other hooks have defaults.

    Attributes:
        body: Takes a batch of examples to features. The cost adds the head.
        optimizer: Trains all of the adversary's networks.
        steps: The number of its updates for each update of the generators.
    """

    body: nn.Module
    _: dataclasses.KW_ONLY
    optimizer: optax.GradientTransformation = ADAM
    steps: int = 1

    # What the cost asks of a body that is made for it.
    allows_batch_norm: ClassVar[bool] = True
    allows_patches: ClassVar[bool] = False
    needs_dropout: ClassVar[bool] = False

    # Whether, as the core, it has `rebalance` called after each step.
    learns_weights: ClassVar[bool] = False

    @abc.abstractmethod
    def discriminator_loss(self, d: Discriminator, play: Play) -> Array:
        """What the adversary's networks minimise: a mean over the batch."""

    @abc.abstractmethod
    def generator_loss(self, d: Discriminator, play: Play) -> Array:
        """What the generators minimise: a mean over the batch."""

    def head(self, round: Round) -> nn.Module:
        """The layer on the body's features. By default it gives one number for each example."""
        return Chain((nn.Dense(1), lambda score: score[:, 0]))

    def networks(self, round: Round) -> dict[str, Headed]:
        """All that the adversary owns. Each network takes examples."""
        return {"discriminator": Headed(self.body, self.head(round))}

    def realness(self, d: Discriminator, examples: Array) -> Array:
        """One number for each example, higher the more real it looks."""
        return d(examples)

    def latent(self, prior: Latent) -> Latent:
        """The generators' input, given the one that the user asked for."""
        return prior

    def variations(self, z: Array) -> Array:
        """Given one input of the generators, all that make its distinct answers, stacked."""
        return z[None]

    def initial_memory(self, variables: Variables, round: Round) -> dict[str, Any]:
        """The first value of `Play.memory`."""
        return {}

    def constrain(self, params: dict[str, Any]) -> dict[str, Any]:
        """The parameters to keep after each update."""
        return params

    def posterior(self, d: Discriminator, examples: Array, weights: Array) -> Array:
        """Each example's probability of each generator, `[batch, k]`, if this cost can tell."""
        raise MadganError("only the discriminators of balanced and madgan tell generators apart")

    def rebalance(self, state: AdversaryState, round: Round) -> tuple[AdversaryState, Array, Move]:
        """Its own new state, the mixture's new weights, and a generator to move."""
        raise NotImplementedError

    def report(self, state: AdversaryState) -> dict[str, Array]:
        """What it adds to the step's `info`, as the core."""
        return {}

    # The hooks end here; the training step calls what follows.

    def init(self, round: Round) -> AdversaryState:
        """The initial state."""
        networks = {
            name: network.init(
                module, jax.random.fold_in(round.key, i), round.real, *round.condition
            )
            for i, (name, module) in enumerate(self.networks(round).items())
        }
        variables = Variables.of(**networks)
        memory = self.initial_memory(variables, round)
        return AdversaryState(variables, self.optimizer.init(variables.params), memory)

    def bind(self, state: AdversaryState, round: Round) -> tuple[Discriminator, Play]:
        """The arguments of a loss."""
        play = Play(round, self.networks(round), state.variables, state.memory)
        return play.networks["discriminator"], play

    def update(self, state: AdversaryState, round: Round) -> tuple[AdversaryState, Array]:
        """One update of the adversary's networks, and their loss before it."""

        def loss(params: dict[str, Any]) -> tuple[Array, Any]:
            variables = state.variables._replace(params=params)
            d, play = self.bind(state._replace(variables=variables), round)
            value = self.discriminator_loss(d, play)
            return value, ({name: n.statistics for name, n in play.networks.items()}, play.memory)

        params = state.variables.params
        gradient, value, (statistics, memory) = round.shard.gradient(loss, params)
        params, optimizer = descend(
            self.optimizer, state.optimizer, params, gradient, gan_step=round.step
        )
        variables = Variables(self.constrain(params), round.shard.mean(statistics))
        return AdversaryState(variables, optimizer, memory), value

    def generator_objective(self, state: AdversaryState, round: Round) -> tuple[Array, Any]:
        """The generators' loss as a function of `round.variables`, and their new statistics."""
        d, play = self.bind(state, round)
        loss = self.generator_loss(d, play)
        if round.regularizer:
            loss += round.regularizer(play)
        return loss, play.generator_statistics
