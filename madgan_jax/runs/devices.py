"""Which devices train, and how JAX is set up for them."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
from jax.experimental.compilation_cache import compilation_cache
from jax.sharding import Mesh

from madgan_jax.errors import MadganError
from madgan_jax.files import cache_folder

_CPU_FLAGS = Path("/proc/cpuinfo")
_MOST_COMPILED_BYTES = 2**30


def mesh(batch_size: int, count: int | None, axis: str) -> Mesh:
    """`count` devices, or as many as can share the batch evenly; as many from every host."""
    hosts = [jax.local_devices(host) for host in range(jax.process_count())]
    possible = [len(hosts) * n for n in range(1, min(map(len, hosts)) + 1)]
    if count is None:
        count = max((n for n in possible if batch_size % n == 0), default=len(hosts))
    if count > possible[-1]:
        raise MadganError(f"devices={count}, but JAX sees {possible[-1]}")
    if count not in possible:
        raise MadganError(f"devices={count} does not divide among {len(hosts)} hosts")
    if batch_size % count:
        raise MadganError(f"batch_size={batch_size} does not divide among {count} devices")
    return Mesh(np.array([own[: count // len(hosts)] for own in hosts]).ravel(), (axis,))


def split_cpu(count: int | None) -> None:
    """Let `--devices N` work on a machine with no accelerator, as N devices on its CPU."""
    if count:
        with contextlib.suppress(RuntimeError):  # JAX is already running, with the devices it has.
            jax.config.update("jax_num_cpu_devices", count)


def has_bfloat16() -> bool:
    """Whether the default device multiplies bfloat16 matrices faster than float32 ones."""
    device = jax.local_devices()[0]
    if device.platform == "cpu":
        return _CPU_FLAGS.exists() and "avx512_bf16" in _CPU_FLAGS.read_text().split()
    if device.platform == "gpu":
        return device.compute_capability.split(".")[0] not in ("5", "6", "7")
    return device.platform == "tpu"


@contextlib.contextmanager
def compilation_cached() -> Iterator[None]:
    """Keep compiled programs on disk for the span of the block, unless the user has a cache."""
    if jax.config.values["jax_compilation_cache_dir"]:
        yield
        return
    ours = {
        "jax_compilation_cache_dir": str(cache_folder("programs")),
        "jax_compilation_cache_max_size": _MOST_COMPILED_BYTES,
        "jax_persistent_cache_min_compile_time_secs": 0.0,
    }
    theirs = {name: jax.config.values[name] for name in ours}

    def configure(values: dict[str, object]) -> None:
        for name, value in values.items():
            jax.config.update(name, value)
        compilation_cache.reset_cache()

    configure(ours)
    try:
        yield
    finally:
        configure(theirs)
