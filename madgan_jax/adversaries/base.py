"""An adversary: a discriminator together with its cost."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar

import flax.linen as nn
import jax
import optax
from jax import Array, lax

from madgan_jax.adapters import Module, as_network
from madgan_jax.adapters.linen import Chain
from madgan_jax.core.batch import Batch
from madgan_jax.core.frozen import shapes_only
from madgan_jax.core.network import Headed, Network, Variables, initialized
from madgan_jax.core.optimizers import ADAM, descend, initial_state
from madgan_jax.core.play import Discriminator, Play, Round
from madgan_jax.core.state import AdversaryState, State, cast_like, stack
from madgan_jax.errors import MadganError
from madgan_jax.generators.fitted import Move
from madgan_jax.generators.latent import Latent


@dataclasses.dataclass(frozen=True)
class Adversary(abc.ABC):
    """The base of every cost. A subclass gives the two losses; the other hooks have defaults.

    Attributes:
        body: Takes a batch of examples to features. The cost adds the head.
        optimizer: Trains all of the adversary's networks.
        steps: The number of its updates for each update of the generators.
    """

    body: Module
    _: dataclasses.KW_ONLY
    optimizer: optax.GradientTransformation = ADAM
    steps: int = 1

    # What the cost asks of its body. `init` checks the first and the last.
    allows_batch_norm: ClassVar[bool] = True
    allows_patches: ClassVar[bool] = False
    needs_dropout: ClassVar[bool] = False

    # Whether, as the core, it has `rebalance` called after each step unless `weighting` is given.
    learns_weights: ClassVar[bool] = False
    # Whether, as the core, its `start` stands in for the default one, and sets the weights.
    fits_weights: ClassVar[bool] = False

    @abc.abstractmethod
    def discriminator_loss(self, d: Discriminator, play: Play) -> Array:
        """What the adversary's networks minimise: a mean over the batch."""

    @abc.abstractmethod
    def generator_loss(self, d: Discriminator, play: Play) -> Array:
        """What the generators minimise: a mean over the batch."""

    def head(self, round: Round) -> Module:
        """The layer on the body's features. By default it gives one number for each example."""
        return Chain((nn.Dense(1), lambda score: score[:, 0]))

    def networks(self, round: Round) -> dict[str, Network]:
        """All that the adversary owns. Each network takes examples."""
        return {"discriminator": self.headed(self.head(round))}

    def realness(self, d: Discriminator, examples: Array) -> Array:
        """One number for each example, higher the more real it looks."""
        return d(examples)

    def latent(self, prior: Latent) -> Latent:
        """The generators' input, given the one that the user asked for."""
        return prior

    def generator(self, given: Any) -> Any:
        """As the core: the generators' network or its parts, given those that the user passed."""
        return given

    def start(self, state: State, examples: Any, seed: int = 0) -> State:
        """With `fits_weights`, the state after a start from the data."""
        return state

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
        raise MadganError("only balanced, madgan and instance tell generators apart")

    def rebalance(self, state: AdversaryState, round: Round) -> tuple[AdversaryState, Array, Move]:
        """Its own new state, the mixture's new weights, and a generator to move."""
        raise MadganError(f"{type(self).__name__} cannot learn weights; use balanced as the core")

    def report(self, state: AdversaryState) -> dict[str, Array]:
        """What it adds to the step's `info`, as the core."""
        return {}

    def without_dropout(self) -> str | None:
        """If these settings need dropout in the body, what to choose for a body that has none."""
        return "choose another cost" if self.needs_dropout else None

    # The hooks end here; the hooks and the training step call what follows.

    def headed(self, head: Module) -> Network:
        """A network for `networks`: the body's architecture, with this head."""
        return Headed(as_network(self.body), as_network(head))

    @shapes_only()
    def init(self, round: Round) -> AdversaryState:
        """The initial state."""
        networks, inputs = self._networks(round), (round.real, *round.condition)
        variables = Variables.of(
            **{
                name: initialized(network, jax.random.fold_in(round.key, i), *inputs)[0]
                for i, (name, network) in enumerate(networks.items())
            }
        )
        self._check(networks["discriminator"], variables.network("discriminator"), round)
        memory = self.initial_memory(variables, round)
        return AdversaryState(variables, initial_state(self.optimizer, variables.params), memory)

    def bind(self, state: AdversaryState, round: Round) -> tuple[Discriminator, Play]:
        """The arguments of a loss."""
        play = Play(round, self._networks(round), state.variables, state.memory)
        return play.networks["discriminator"], play

    def take_turn(
        self, state: AdversaryState, round: Round, key: Array, batches: list[Batch]
    ) -> tuple[AdversaryState, Array]:
        """All of its updates in one step, on noise from `key`, and the loss of the last."""
        if self.steps == 1:
            return self.update(state, round.replace(key=key))
        own = stack([batches[i % len(batches)] for i in range(-self.steps, 0)])
        state, losses = lax.scan(
            lambda state, given: self.update(state, round.replace(key=given[0], batch=given[1])),
            state,
            (jax.random.split(key, self.steps), own),
        )
        return state, losses[-1]

    def update(self, state: AdversaryState, round: Round) -> tuple[AdversaryState, Array]:
        """One update of the adversary's networks, and their loss before it."""

        def loss(params: dict[str, Any]) -> tuple[Array, Any]:
            variables = state.variables._replace(params=params)
            d, play = self.bind(state._replace(variables=variables), round)
            value = self.discriminator_loss(d, play)
            return value, ({name: n.statistics() for name, n in play.networks.items()}, play.memory)

        params = state.variables.params
        gradient, value, (statistics, memory) = round.shard.gradient(loss, params)
        params, optimizer = descend(
            self.optimizer,
            state.optimizer,
            params,
            gradient,
            round.step,
            value,
            round.shard.whole(loss),
        )
        variables = Variables(self.constrain(params), round.shard.mean(statistics))
        return cast_like(AdversaryState(variables, optimizer, memory), state), value

    def generator_objective(self, state: AdversaryState, round: Round) -> tuple[Array, Any]:
        """The generators' loss as a function of `round.variables`, and their new statistics."""
        d, play = self.bind(state, round)
        loss = self.generator_loss(d, play)
        if round.regularizer:
            loss += round.regularizer(play)
        return loss, play.generator_statistics

    def _networks(self, round: Round) -> dict[str, Network]:
        return {name: as_network(module) for name, module in self.networks(round).items()}

    def _check(self, network: Network, variables: dict[str, Any], round: Round) -> None:
        """Refuse a body on which this cost would silently be another, by what the body does."""

        def apply(key: Array, real: Array) -> tuple[Any, Any]:
            return network.apply(variables, key, real, *round.condition, train=True, axis_name=None)

        cost, key, real = type(self).__name__, round.key, round.real
        if not self.allows_batch_norm and _depends(lambda real: apply(key, real)[1], real):
            raise MadganError(
                f"the {cost} cost penalises each example's own gradient, which batch norm mixes "
                "with the others'; give the discriminator layer norm, spectral norm or none"
            )
        way_out = self.without_dropout()
        if way_out and not _depends(lambda key: apply(key, real)[0], key):
            raise MadganError(
                f"the {cost} cost compares two dropout passes, but the discriminator has no "
                f"dropout; add some, or {way_out}"
            )


def _depends(function: Callable[[Array], Any], argument: Array) -> bool:
    """Whether a function's result depends on its argument, which `vmap` finds as it traces."""
    try:
        jax.eval_shape(jax.vmap(function, out_axes=None), stack([argument] * 2))
    except ValueError:
        return True
    return False
