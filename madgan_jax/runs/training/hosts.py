"""Several processes that train one run. They stop and fail together, and the first one writes."""

import contextlib
import os
import signal
import zlib
from collections.abc import Iterator

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from madgan_jax.errors import MadganError, first_line


def join() -> None:
    """Connect to the other hosts if `$MADGAN_HOSTS` says there are any. JAX must not yet run."""
    count = os.environ.get("MADGAN_HOSTS")
    if not count or jax.distributed.is_initialized():
        return
    try:
        if count == "auto":
            jax.distributed.initialize()
        else:
            address = os.environ["MADGAN_COORDINATOR"]
            jax.distributed.initialize(
                address,
                int(count),
                int(os.environ["MADGAN_HOST"]),
                cluster_detection_method="deactivate",
                coordinator_bind_address=address,  # JAX would listen on every interface.
            )
    except KeyError as error:
        raise MadganError(f"MADGAN_HOSTS={count} also needs {error.args[0]}") from None
    except (ValueError, IndexError, RuntimeError) as error:
        raise MadganError(f"cannot join MADGAN_HOSTS={count}: {first_line(error)}") from error
    # JAX's preemption service has taken SIGTERM behind Python's back, and would swallow it.
    with contextlib.suppress(ValueError):  # Only the main thread may set a handler.
        signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM))


def is_first() -> bool:
    """Whether this is the host that writes to the run's folder."""
    return jax.process_index() == 0


def all_see(text: str) -> bool:
    """Whether every host has the same `text`. All must ask."""
    return len(set(_gather(zlib.crc32(text.encode()) >> 1))) == 1


def any_says(flag: bool) -> bool:
    """Whether `flag` is true on any host. All must ask."""
    return any(_gather(flag))


@contextlib.contextmanager
def together() -> Iterator[None]:
    """No host leaves the block before all are through it, and if one fails in it, all do."""
    try:
        yield
    except (MadganError, OSError):
        _gather(1)
        raise
    if any(failed := _gather(0)):
        raise MadganError(f"host {failed.index(1)} has failed, and has printed why")


class Poll:
    """`poll(a, b, ...)` gives the largest `a`, `b`... of any host. All must call it in step.

    Among several hosts, the answer is to the call before, so that none waits for its devices.
    """

    def __init__(self, mesh: Mesh) -> None:
        self._split = NamedSharding(mesh, PartitionSpec(mesh.axis_names))
        whole = NamedSharding(mesh, PartitionSpec())
        self._largest = jax.jit(lambda votes: votes.max(0), out_shardings=whole)
        self._pending: jax.Array | None = None

    def __call__(self, *values: int) -> list[int]:
        if jax.process_count() == 1:
            return list(values)
        answer = [0] * len(values) if self._pending is None else np.asarray(self._pending).tolist()
        own = np.array([values], np.int32)
        shape = (self._split.mesh.size, len(values))
        self._pending = self._largest(
            jax.make_array_from_callback(shape, self._split, lambda _: own)
        )
        return answer


def _gather(value: int) -> list[int]:
    if jax.process_count() == 1:
        return [value]
    return multihost_utils.process_allgather(np.int32(value)).tolist()
