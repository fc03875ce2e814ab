"""A trained run, and sampling from it."""

import dataclasses
import itertools
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from madgan_jax.core import GAN
from madgan_jax.errors import MadganError
from madgan_jax.runs import checkpoints
from madgan_jax.runs.build import build
from madgan_jax.runs.chunks import example_batch
from madgan_jax.runs.config import Config
from madgan_jax.runs.folder import Folder
from madgan_jax.step import State


class Samples(NamedTuple):
    """Examples in the data's own units, and the index of the generator that made each."""

    samples: np.ndarray
    generator: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Run:
    """A GAN with its trained state and all that is needed to read its outputs.

    Attributes:
        path: The run's folder.
        config: Its settings, and a description of its data.
        gan: The pure functions. They work in the networks' units; see `config.data.units`.
        state: The state at the last checkpoint.
    """

    path: Path
    config: Config
    gan: GAN = dataclasses.field(repr=False)
    state: State = dataclasses.field(repr=False)

    @property
    def generators(self) -> int:
        return len(self.state.weights)

    def sample(self, n: int, seed: int = 0, generator: int | None = None) -> np.ndarray:
        """`n` examples in the data's own units: uint8 NHWC images, or float64 rows.

        They come from the mixture, or from one generator. A larger `n` extends the same sequence.
        """
        return np.concatenate([block.samples for block in self.stream(n, seed, generator)])

    def stream(self, n: int, seed: int = 0, generator: int | None = None) -> Iterator[Samples]:
        """The examples of `sample` in blocks of bounded size, with their generators."""
        if n < 1:
            raise MadganError(f"the number of samples must be at least 1, not {n}")
        if not 0 <= seed < 2**32:
            raise MadganError(f"seed must lie between 0 and {2**32 - 1}, not {seed}")
        if generator is not None and not 0 <= generator < self.generators:
            raise MadganError(
                f"there is no generator {generator}; this run has 0 to {self.generators - 1}"
            )
        return self._stream(n, seed, generator)

    def _stream(self, n: int, seed: int, generator: int | None) -> Iterator[Samples]:
        # Each generator makes blocks of one fixed size, so no bit of a sample depends on `n`, and
        # each sample costs the work of one generator.
        size = min(4096, max(1, 2**18 // math.prod(self.config.data.shape)))
        state = jax.device_put(self.state._replace(optimizer=(), adversaries=()))
        weights = np.asarray(state.weights, np.float64)
        choices, key = np.random.default_rng(seed), jax.random.key(seed)
        numbers = [itertools.count(i, self.generators) for i in range(self.generators)]
        spare = [self.config.data.units.restore(example_batch(self.config)[:0])] * self.generators
        for start in range(0, n, size):
            chosen = choices.choice(
                self.generators, min(size, n - start), p=weights / weights.sum()
            )
            if generator is not None:
                chosen[:] = generator
            samples = np.empty((len(chosen), *spare[0].shape[1:]), spare[0].dtype)
            for i, count in zip(*np.unique(chosen, return_counts=True), strict=True):
                if len(spare[i]) < count:
                    made = self.gan.sample(
                        state, jax.random.fold_in(key, next(numbers[i])), size, int(i)
                    )
                    spare[i] = np.concatenate(
                        [spare[i], self.config.data.units.restore(np.asarray(made))]
                    )
                samples[chosen == i], spare[i] = spare[i][:count], spare[i][count:]
            yield Samples(samples, chosen)


def load(path: str | os.PathLike[str], gan: GAN | None = None) -> Run:
    """Open a run at its newest checkpoint. Its data is not needed.

    Args:
        path: The run's folder.
        gan: For a run that was trained with `gan=`, the same GAN: a run's folder holds no code.
    """
    folder = Folder(Path(path).expanduser())
    config, step = folder.read_config(), checkpoints.latest(folder.checkpoints)
    if config is None:
        problem = (
            "is not a run: it has no config.json" if folder.path.exists() else "does not exist"
        )
        raise MadganError(f"{path} {problem}")
    if step is None:
        raise MadganError(f"{path} has no checkpoint yet")
    if gan is None:
        if config.model is None:
            raise MadganError(
                f"{path} was trained with its own modules; open it with load(path, gan=...)"
            )
        gan = build(config.model, config.data.shape, config.training.steps)
    like = jax.eval_shape(gan.init, jax.random.key(0), example_batch(config))
    return Run(folder.path, config, gan, checkpoints.restore(folder.checkpoints, step, like))
