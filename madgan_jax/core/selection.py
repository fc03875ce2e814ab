"""CES-GAN's choice among the updates that several adversaries propose.

Index 0 is the core adversary throughout, and the auxiliaries follow in the order they are tried.
"""

import dataclasses
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

import jax
import jax.numpy as jnp
from jax import Array

from madgan_jax.core import distances
from madgan_jax.core.batch import Batch
from madgan_jax.errors import MadganError

if TYPE_CHECKING:
    from madgan_jax.core.play import Round


class SelectionState(NamedTuple):
    """What the selector remembers.

    Attributes:
        smallest: The smallest distance after any applied update, the paper's S*.
        excess: For each adversary, how far its candidates have lain above the reference.
        failures: For each adversary, its failures in a row, and then its steps since the drop.
        fixed: The examples that every distance is measured on, if the rule keeps any.
    """

    smallest: Array
    excess: Array
    failures: Array
    fixed: Batch | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Selection:
    """A rule for choosing. The defaults are Algorithm 1 of the paper.

    With `core_probability` the core's update is taken. Otherwise it is that of the first auxiliary
    whose distance is at most the reference, and the core's if there is none.

    Attributes:
        distance: Measures each candidate, on the same data and noise.
        reference: The smallest distance seen so far, or on this batch that of the current
            generator or of the core's candidate. With "none" there is no selection: the
            auxiliaries take turns at random.
        core_probability: The paper's p.
        memory: The decay of a moving average over steps of each candidate's excess.
        patience: The failures in a row after which an auxiliary is dropped.
        rest: The steps after which a dropped auxiliary returns, if it ever does.
        optimizers: Whether all adversaries' gradients go through one optimiser state, as they are
            or scaled to unit norm, or each through its own.
        fixed_batch: Measure every distance on this many examples, the first of the run, and on the
            same noise. Only then can the distances of two steps be compared without sampling error.
    """

    distance: distances.Distance = distances.critic
    reference: Literal["smallest", "current", "core", "none"] = "smallest"
    core_probability: float = 0.5
    memory: float = 0.0
    patience: int = 200
    rest: int | None = None
    optimizers: Literal["shared", "normalized", "separate"] = "shared"
    fixed_batch: int | None = None

    def __post_init__(self) -> None:
        limits = {
            "core_probability must lie in [0, 1]": 0 <= self.core_probability <= 1,
            "memory must lie in [0, 1)": 0 <= self.memory < 1,
            "patience must be at least 1": self.patience >= 1,
            "rest must be at least 1": self.rest is None or self.rest >= 1,
            "fixed_batch must be at least 2": self.fixed_batch is None or self.fixed_batch >= 2,
        }
        for name in ("reference", "optimizers"):
            choices = get_args(Selection.__annotations__[name])
            limits[f"{name} must be one of {', '.join(choices)}"] = getattr(self, name) in choices
        for message, holds in limits.items():
            if not holds:
                raise MadganError(message)

    def init(self, adversaries: int, batch: Batch | None = None) -> SelectionState:
        """The state before the first step. A `fixed_batch` takes its shapes from `batch`."""

        def room(examples: Array) -> Array:
            return jnp.zeros((self.fixed_batch, *examples.shape[1:]), jnp.float32)

        return SelectionState(
            jnp.full((), jnp.inf, jnp.float32),
            jnp.zeros(adversaries, jnp.float32),
            jnp.zeros(adversaries, jnp.int32),
            jax.tree.map(room, _unlabelled(batch)) if self.fixed_batch and batch else None,
        )

    def judged_on(self, state: SelectionState, round: "Round") -> tuple[SelectionState, "Round"]:
        """The new state, and the data and the noise on which to measure this step's candidates."""
        if self.fixed_batch is None:
            return state, round
        # The step at which each place is filled, and by which example. Until then it is a repeat.
        steps, places = jnp.divmod(jnp.arange(self.fixed_batch), round.shard.total)

        def filled(kept: Array, examples: Array) -> Array:
            is_kept = jnp.expand_dims(steps < round.step, range(1, kept.ndim))
            # The mean of equal arrays tells `shard_map` that all devices have the same.
            new = round.shard.mean(round.shard.gather(examples)[places])
            return jnp.where(is_kept, kept, new.astype(kept.dtype))

        fixed = jax.tree.map(filled, state.fixed, _unlabelled(round.batch))
        smallest = jnp.where(steps[-1] < round.step, state.smallest, jnp.inf)
        whole = round.replace(
            batch=fixed, key=jax.random.key(0), step=0 * round.step, axis_name=None
        )
        return state._replace(smallest=smallest, fixed=fixed), whole

    def active(self, state: SelectionState) -> Array:
        """Which adversaries have not been dropped."""
        return state.failures < self.patience

    def choose(
        self, state: SelectionState, key: Array, distances: Array, current: Array
    ) -> tuple[Array, SelectionState]:
        """The index of the update to apply, given each candidate's distance and the current one."""
        index, active = jnp.arange(len(distances)), self.active(state)
        coin_key, turn_key = jax.random.split(key)
        cores_turn = jax.random.bernoulli(coin_key, jnp.float32(self.core_probability))
        excess = state.excess
        if self.reference == "none":
            passes = index == jax.random.randint(turn_key, (), 1, len(index), jnp.int32)
        elif self.reference == "smallest":
            passes = distances <= state.smallest
        else:
            gap = distances - (current if self.reference == "current" else distances[0])
            excess = jnp.where(active, self.memory * excess + (1 - self.memory) * gap, 0)
            passes = excess <= 0
        eligible = active & (index > 0) & ~cores_turn
        choice = jnp.argmax(eligible & passes)

        # Algorithm 1 stops at the first success, so the auxiliaries after it have not failed.
        failed = eligible & ((choice == 0) | (index < choice))
        failures = jnp.where(index == choice, 0, state.failures + failed)
        if self.rest is not None:
            failures = (failures + ~active) % (self.patience + self.rest)
        smallest = jnp.fmin(state.smallest, distances[choice])
        return choice, state._replace(smallest=smallest, excess=excess, failures=failures)


def _unlabelled(batch: Batch) -> Batch:
    return Batch(batch.real, batch.condition)
