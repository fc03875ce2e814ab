"""A trained run, and sampling from it."""

import dataclasses
import functools
import itertools
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

import jax
import numpy as np
from jax import Array
from tqdm.auto import tqdm

from madgan_jax.core.gan import GAN
from madgan_jax.core.state import State
from madgan_jax.errors import MadganError
from madgan_jax.kinds.base import Samples
from madgan_jax.lowering import lowered
from madgan_jax.runs import checkpoints
from madgan_jax.runs.config.schema import Config
from madgan_jax.runs.folder import Folder


@dataclasses.dataclass(frozen=True, eq=False)
class Run:
    """A GAN with its trained state and all that is needed to read its outputs.

    Attributes:
        path: The run's folder.
        config: Its settings, and a description of its data.
        gan: The pure functions. They work in the networks' units; see `config.data.units`.
        state: The state at the checkpoint that was opened.
    """

    path: Path
    config: Config
    gan: GAN = dataclasses.field(repr=False)
    state: State = dataclasses.field(repr=False)

    @property
    def generators(self) -> int:
        return len(self.state.weights)

    @property
    def in_use(self) -> list[int]:
        """The generators that have any weight in the mixture."""
        return np.flatnonzero(self.state.weights).tolist()

    @property
    def log(self) -> list[dict[str, Any]]:
        """The rows of `metrics.jsonl`."""
        return Folder(self.path).read_log()

    def sample(self, n: int, seed: int = 0, generator: int | None = None) -> np.ndarray:
        """`n` examples in the data's own units: uint8 NHWC images, float64 rows, or fields.

        They come from the mixture, or from one generator. A larger `n` extends the same sequence.
        """
        return np.concatenate([block.samples for block in self.stream(n, seed, generator)])

    def stream(self, n: int, seed: int = 0, generator: int | None = None) -> Iterator[Samples]:
        """The examples of `sample` in blocks of bounded size, with their generators."""
        self.check(n, seed, generator)
        return self._stream(n, seed, generator)

    def side_by_side(self, n: int, seed: int, generator: int) -> np.ndarray:
        """Like `sample`, but from the same z for every generator, to show how they differ."""
        self.check(n, seed, generator)
        blocks = itertools.islice(self._blocks(seed, generator, 0), -(-n // self._block_size))
        return np.concatenate(list(blocks))[:n]

    def answers(self, inputs: np.ndarray, seed: int = 0) -> np.ndarray:
        """After training on pairs, each generator's output for uint8 `inputs`: `[k, n, ...]`.

        InfoGAN gives one for each code. Images go through singly, so none depends on another.
        """
        key, units = jax.random.key(seed), self.config.data.units
        outputs = [self._answer(self._on_device, key, image[None]) for image in inputs]
        return units.restore(np.concatenate(outputs, 1))

    @functools.cached_property
    def _answer(self) -> Callable[[State, Array, np.ndarray], Array]:
        parts = self.gan.parts

        def answer(state: State, key: Array, packed: np.ndarray) -> Array:
            z = parts.adversaries[0].variations(parts.generators.latent(key))
            image = self.config.data.units.unpack(packed).repeat(len(z), 0)
            outputs, _ = parts.generators.apply(state.sampled, key, z, image, train=False)
            return outputs.reshape(-1, 1, *outputs.shape[2:])

        return jax.jit(lowered(answer))

    def check(self, n: int, seed: int, generator: int | None) -> None:
        """Refuse a request for samples that this run cannot meet."""
        if self.config.data.inputs:
            raise MadganError(f"{self.path} was trained on pairs; use translate, with an input")
        if n < 1:
            raise MadganError(f"the number of samples must be at least 1, not {n}")
        if not 0 <= seed < 2**32:
            raise MadganError(f"seed must lie between 0 and {2**32 - 1}, not {seed}")
        if generator is not None and not 0 <= generator < self.generators:
            raise MadganError(f"there is no generator {generator}, only 0 to {self.generators - 1}")
        if generator is not None and generator not in self.in_use:
            in_use = ", ".join(map(str, self.in_use))
            raise MadganError(f"generator {generator} has faded; those in use are {in_use}")

    @property
    def _block_size(self) -> int:
        return self.config.data.block_size()

    @functools.cached_property
    def _on_device(self) -> State:
        return jax.device_put(self.state._replace(optimizer=(), adversaries=()))

    def _blocks(self, seed: int, generator: int, series: int) -> Iterator[np.ndarray]:
        """One generator's samples. The blocks have one size, so no bit of them depends on `n`."""
        key = jax.random.fold_in(jax.random.key(seed), series)
        for number in itertools.count():
            block_key = jax.random.fold_in(key, number)
            block = self.gan.sample(self._on_device, block_key, self._block_size, generator)
            yield self.config.data.units.restore(np.asarray(block))

    def _stream(self, n: int, seed: int, generator: int | None) -> Iterator[Samples]:
        """Deal each generator's samples out in turn, so that each costs one generator's work."""
        weights = np.asarray(self.state.weights, np.float64)
        choices = np.random.default_rng(seed)
        sources = [self._blocks(seed, i, i) for i in range(self.generators)]
        nothing = self.config.data.units.restore(np.zeros((0, *self.config.data.output_shape)))
        spare = [nothing] * self.generators
        for start in range(0, n, self._block_size):
            size = min(self._block_size, n - start)
            chosen = choices.choice(self.generators, size, p=weights / weights.sum())
            if generator is not None:
                chosen[:] = generator
            samples = np.empty_like(nothing, shape=(size, *nothing.shape[1:]))
            for i, count in zip(*np.unique(chosen, return_counts=True), strict=True):
                if len(spare[i]) < count:
                    spare[i] = np.concatenate([spare[i], next(sources[i])])
                samples[chosen == i], spare[i] = spare[i][:count], spare[i][count:]
            yield Samples(samples, chosen)


def load(
    path: str | os.PathLike[str], gan: GAN | None = None, step: int | Literal["best"] | None = None
) -> Run:
    """Open a run. Its data is not needed.

    Args:
        path: The run's folder, on a disk or in a bucket.
        gan: For a run that was trained with `gan=`, the same GAN: a run's folder holds no code.
        step: That of a checkpoint, or "best" for the one with the lowest logged `score`. By default
            the newest, or the one before if that is damaged.
    """
    folder = Folder(path)
    config, saved = folder.config(), checkpoints.steps(folder)
    if not saved:
        raise MadganError(f"{path} has no checkpoint yet")
    if step == "best":
        if not (best := checkpoints.best(folder.read_log(), saved)):
            raise MadganError(f"{path} has logged no score, so it has no best step")
        step = best["step"]
    if step is not None and step not in saved:
        raise MadganError(f"{path} has no step {step}; choose best, {', '.join(map(str, saved))}")
    if gan is None and config.model is None:
        raise MadganError(
            f"{path} was trained with its own modules; open it with load(path, gan=...)"
        )
    gan = gan or config.build()
    like = jax.eval_shape(gan.init, jax.random.key(0), config.data.example_batch())

    def opened(step: Any, *older: int) -> Run:
        try:
            return Run(folder.path, config, gan, checkpoints.restore(folder, step, like))
        except checkpoints.DamagedError as error:
            if not older:
                raise
            notify(f"{error}; using step {older[0]}")
            return opened(*older)

    return opened(*saved[::-1]) if step is None else opened(step)


def notify(message: str) -> None:
    """A line on standard error, above any progress bar."""
    tqdm.write(f"madgan: {message}", sys.stderr)
