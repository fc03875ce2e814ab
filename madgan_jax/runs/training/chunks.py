"""Many steps in one call to the devices, with the host a chunk ahead of them."""

import dataclasses
import functools
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import psutil
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from madgan_jax.core.shard import BATCH_AXIS
from madgan_jax.core.state import Info, State
from madgan_jax.data.dataset import Examples
from madgan_jax.runs import devices
from madgan_jax.runs.setup import Setup, gather
from madgan_jax.runs.training.feed import Feed

_EVERYWHERE = PartitionSpec()
# A row of the log would grow with the square of the generators.
_LARGEST_CONFUSION = 65


class Chunk(NamedTuple):
    """Steps that have run: each one's `info`, and the state after them if it was asked for."""

    stop: int
    info: dict[str, np.ndarray]
    state: State | None
    time: float
    position: bytes | None = None  # of a stream


@dataclasses.dataclass(frozen=True)
class Stepper:
    """Runs a GAN's steps on a mesh."""

    setup: Setup
    mesh: Mesh
    feed: Feed | None = dataclasses.field(default=None, kw_only=True)

    @classmethod
    def of(cls, setup: Setup, feed: Feed | None = None) -> "Stepper":
        """On the devices that the settings ask for."""
        training, axis = setup.config.training, setup.gan.parts.axis_name or BATCH_AXIS
        return cls(setup, devices.mesh(training.batch_size, training.devices, axis), feed=feed)

    def run(
        self, state: State, start: int, plan: Callable[[int], tuple[int, bool] | None]
    ) -> Iterator[Chunk]:
        """Step on from `state`, which is that of step `start` and is used up.

        `plan(start)` gives the step at which the next chunk stops and whether its state is wanted,
        or None to end. A chunk is yielded only once the next is under way, so the devices never
        wait for the host.
        """
        behind, programs = None, {}
        state = jax.device_put(state, NamedSharding(self.mesh, _EVERYWHERE))
        while planned := plan(start):
            stop, wanted = planned
            inputs = self.inputs(start, stop)
            if stop - start not in programs:
                programs[stop - start] = self._compiled(state, *inputs)
            state, info = programs[stop - start](state, *inputs)
            ahead = (stop, info, _copy(state) if wanted else None)
            if behind:
                yield _finished(*behind)
            start, behind = stop, ahead
        if behind:
            yield _finished(behind[0], behind[1], state)

    def inputs(self, start: int, stop: int) -> tuple[Array, list[Array]]:
        """What `advance` takes for these steps: a key, and packed examples from each source."""
        sharding = NamedSharding(self.mesh, self._by_example)
        if self.feed:
            packed = self.feed.packed()
            streamed = [jax.make_array_from_callback(packed.shape, sharding, packed.__getitem__)]
        else:
            streamed = []

        def drawn(source: Examples) -> Array:
            _check_room(source[:1].nbytes * (stop - start) * self.setup.config.training.batch_size)
            order = self.setup.order(source, start, stop)
            return jax.make_array_from_callback(
                (*order.shape, *source.shape[1:]),
                sharding,
                lambda part: gather(source, order[part[:3]]),  # type: ignore[index]
            )

        return self.setup.root_key, [*streamed, *map(drawn, self.setup.sources[len(streamed) :])]

    @functools.cached_property
    def advance(self) -> Any:
        """`advance(state, *inputs)` takes a chunk of steps, and uses up the state."""
        gan = self.setup.gan

        def advance(state: State, key: Array, packed: list[Array]) -> tuple[State, Info]:
            def one(state: State, packed: list[Array]) -> tuple[State, Info]:
                batch = self.setup.unpacked(packed)
                state, info = gan.step(state, jax.random.fold_in(key, state.step), batch)
                if len(info.get("confusion", ())) > _LARGEST_CONFUSION:
                    info["confusion_diagonal"] = jnp.diagonal(info.pop("confusion"))
                return state, info

            return jax.lax.scan(one, state, packed)

        if self.mesh.size == 1 and gan.parts.axis_name is None:
            return jax.jit(advance, donate_argnums=0)
        mapped = jax.shard_map(
            advance,
            mesh=self.mesh,
            in_specs=(_EVERYWHERE, _EVERYWHERE, self._by_example),
            out_specs=_EVERYWHERE,
            check_vma=False,  # It would refuse some users' modules that are right.
        )
        return jax.jit(mapped, donate_argnums=0)

    @property
    def _by_example(self) -> PartitionSpec:
        return PartitionSpec(None, None, *self.mesh.axis_names)  # [step, batch, example, ...]

    def _compiled(self, *arguments: Any) -> Any:
        program = self.advance.lower(*arguments).compile()
        # An accelerator refuses what it cannot hold, but the system would kill the process.
        if jax.default_backend() == "cpu" and (memory := program.memory_analysis()):
            _check_room(memory.temp_size_in_bytes * len(self.mesh.local_devices))
        return program


def _check_room(size: int) -> None:
    if size > _host_memory():
        raise MemoryError(f"it needs {size / 2**30:,.0f} GiB")


@functools.cache
def _host_memory() -> int:
    return psutil.virtual_memory().total + psutil.swap_memory().total


@jax.jit
def _copy(state: State) -> State:
    return jax.tree.map(jnp.copy, state)


def _finished(stop: int, info: Info, state: State | None) -> Chunk:
    return Chunk(stop, jax.device_get(info), state, time.time())
