"""Many steps in one call to the devices, with the host a chunk ahead of them."""

import dataclasses
import functools
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from madgan_jax.core.gan import GAN
from madgan_jax.core.step import State
from madgan_jax.data import Dataset
from madgan_jax.data.dataset import Examples
from madgan_jax.data.order import shuffled
from madgan_jax.generators import start as placing
from madgan_jax.runs.batches import as_batch, example_batch
from madgan_jax.runs.config import Config
from madgan_jax.runs.devices import AXIS
from madgan_jax.runs.labels import PartlyLabelled

_EVERYWHERE = PartitionSpec()
_BY_EXAMPLE = PartitionSpec(None, None, AXIS)  # [step, batch of that step, example, ...]


class Chunk(NamedTuple):
    """Steps that have run: each one's `info`, and the state after them if it was asked for."""

    stop: int
    info: dict[str, np.ndarray]
    state: State | None
    time: float


@dataclasses.dataclass(frozen=True)
class Stepper:
    """Runs a GAN's steps on a mesh. Keys and examples follow from the seed and the step."""

    gan: GAN
    config: Config
    dataset: Dataset
    mesh: Mesh

    def initial_state(self) -> State:
        """The state before the first step."""
        # It runs once, and optimising it would take longer than compiling the step.
        init = jax.jit(self.gan.init, compiler_options={"xla_backend_optimization_level": 0})
        state = init(self._key(0), example_batch(self.config.data))
        if placing.is_placed(state):
            # One copy of each row, or the fit would take repeats for evidence.
            rows = np.asarray(self._sources[0][: len(self.dataset)])
            state = placing.start(state, rows, self.config.training.seed)
        return state

    def run(
        self, state: State, start: int, plan: Callable[[int], tuple[int, bool] | None]
    ) -> Iterator[Chunk]:
        """Step on from `state`, which is that of step `start` and is used up.

        `plan(start)` gives the step at which the next chunk stops and whether its state is wanted,
        or None to end. A chunk is yielded only once the next is under way, so the devices never
        wait for the host.
        """
        behind = None
        state = jax.device_put(state, NamedSharding(self.mesh, _EVERYWHERE))
        while planned := plan(start):
            stop, wanted = planned
            state, info = self.advance(state, *self.inputs(start, stop))
            ahead = (stop, info, _copy(state) if wanted else None)
            if behind:
                yield _finished(*behind)
            start, behind = stop, ahead
        if behind:
            yield _finished(behind[0], behind[1], state)

    def inputs(self, start: int, stop: int) -> tuple[Array, list[Array]]:
        """What `advance` takes for these steps: a key, and each batch's arguments of `as_batch`."""
        training = self.config.training
        shape = (stop - start, self.gan.step.batches, training.batch_size)
        per_step = shape[1] * shape[2]

        def drawn(examples: Examples) -> Array:
            order = shuffled(len(examples), training.seed, start * per_step, stop * per_step)

            def read(part: Any) -> np.ndarray:
                return examples[order.reshape(shape)[part[:3]]]

            sharding = NamedSharding(self.mesh, _BY_EXAMPLE)
            return jax.make_array_from_callback((*shape, *examples.shape[1:]), sharding, read)

        return self._key(1), list(map(drawn, self._sources))

    @functools.cached_property
    def advance(self) -> Callable[[State, Array, list[Array]], tuple[State, dict[str, Array]]]:
        """`advance(state, *inputs)` takes a chunk of steps, and uses up the state."""
        several = self.mesh.size > 1
        step = dataclasses.replace(self.gan.step, axis_name=AXIS if several else None)

        def advance(state: State, key: Array, batches: Any) -> tuple[State, dict[str, Array]]:
            def one(state: State, packed: Any) -> tuple[State, dict[str, Array]]:
                real = [as_batch(self.config.data, *parts) for parts in zip(*packed, strict=True)]
                return step(state, jax.random.fold_in(key, state.step), real)

            return jax.lax.scan(one, state, batches)

        if not several:
            return jax.jit(advance, donate_argnums=0)
        mapped = jax.shard_map(
            advance,
            mesh=self.mesh,
            in_specs=(_EVERYWHERE, _EVERYWHERE, _BY_EXAMPLE),
            out_specs=_EVERYWHERE,
            check_vma=False,  # It would refuse some users' modules that are right.
        )
        return jax.jit(mapped, donate_argnums=0)

    @functools.cached_property
    def _sources(self) -> list[Examples]:
        units, dataset = self.config.data.units, self.dataset
        sources = [units.for_training(dataset.examples)]
        if isinstance(dataset, PartlyLabelled):
            sources += [units.pack(dataset.known), dataset.targets]
        return sources

    def _key(self, purpose: int) -> Array:
        return jax.random.fold_in(jax.random.key(self.config.training.seed), purpose)


@jax.jit
def _copy(state: State) -> State:
    return jax.tree.map(jnp.copy, state)


def _finished(stop: int, info: dict[str, Array], state: State | None) -> Chunk:
    return Chunk(stop, jax.device_get(info), state, time.time())
