"""A GAN with its settings and its data: all that training needs but a folder."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array

from madgan_jax.core.gan import GAN
from madgan_jax.core.state import State
from madgan_jax.data.dataset import Dataset, Examples
from madgan_jax.data.order import shuffled
from madgan_jax.data.streams import Stream, is_stream
from madgan_jax.errors import MadganError
from madgan_jax.generators.classes import dealt
from madgan_jax.runs.config import resolve
from madgan_jax.runs.config.conditions import Classed
from madgan_jax.runs.config.labels import PartlyLabelled
from madgan_jax.runs.config.schema import Config
from madgan_jax.runs.finetuning import adopted
from madgan_jax.runs.run import Run, load


@dataclasses.dataclass(frozen=True, eq=False)
class Setup:
    """What `mg.train` would train. Keys and batches follow from the seed and the step alone.

    Attributes:
        gan: The pure functions.
        config: Every setting, and a description of the data.
        dataset: The examples, in their own units.
    """

    gan: GAN = dataclasses.field(repr=False)
    config: Config
    dataset: Dataset = dataclasses.field(repr=False)

    def init(self) -> State:
        """The state before the first step, with its start from the data if the nets have one."""
        # It runs once, and optimising it would take longer than compiling the step.
        init = jax.jit(self.gan.init, compiler_options={"xla_backend_optimization_level": 0})
        seed = self.config.training.seed
        key = jax.random.fold_in(jax.random.key(seed), 0)
        state = init(key, self.config.data.example_batch())
        if origin := self.config.training.init:
            state = adopted(state, load(origin, None if self.config.model else self.gan))
        # One copy of each example, or a fit would take repeats for evidence.
        once = _Chosen(self._packed, np.arange(len(self.dataset)))
        state = self.gan.parts.start(state, once, seed)
        if isinstance(self.dataset, Classed):
            examples, targets = self.sources
            state = dealt(self.gan.parts, state, examples, targets[:], seed)
        return state

    def key(self, step: int | Array) -> Array:
        """The key of a step."""
        return jax.random.fold_in(self.root_key, step)

    def batch(self, step: int) -> Any:
        """The batch of a step, in the networks' units; a list of them if a critic takes several."""
        if self.config.data.streamed:
            raise MadganError("a stream has no batch by step; take the next one from it")
        orders = ((source, self.order(source, step, step + 1)[0]) for source in self.sources)
        return self.unpacked([gather(source, order) for source, order in orders])

    def run(self, state: State) -> Run:
        """A `Run` of this state that has no folder, to sample in the data's own units."""
        return Run(Path("(no folder)"), self.config, self.gan, state)

    @property
    def root_key(self) -> Array:
        return jax.random.fold_in(jax.random.key(self.config.training.seed), 1)

    @functools.cached_property
    def sources(self) -> list[Examples]:
        """The packed examples, with their classes or with packed labelled ones and theirs."""
        dataset, packed = self.dataset, self._packed
        if isinstance(dataset, Classed):
            epoch = dataset.epoch(len(packed))
            return [_Chosen(packed, epoch), dataset.targets[epoch % len(dataset)]]
        if isinstance(dataset, PartlyLabelled):
            return [packed, self.config.data.units.pack(dataset.known), dataset.targets]
        return [packed]

    @functools.cached_property
    def _packed(self) -> Examples:
        return self.config.data.units.for_training(self.dataset.examples)

    def order(self, source: Examples, start: int, stop: int) -> np.ndarray:
        # The indices into a source: [step, batch of that step, example]
        training = self.config.training
        shape = (stop - start, self.gan.parts.batches, training.batch_size)
        each = shape[1] * shape[2]
        return shuffled(len(source), training.seed, start * each, stop * each).reshape(shape)

    def unpacked(self, packed: list[Any]) -> Any:
        batches = [self.config.data.batch(*parts) for parts in zip(*packed, strict=True)]
        return batches if len(batches) > 1 else batches[0]


def build(data: Any, **settings: Any) -> Setup:
    """Exactly what `mg.train` would train with these arguments, for a loop of your own."""
    dataset, config = resolve.new(Stream(data) if is_stream(data) else data, settings, None)
    return Setup(config.build(), config, dataset)


def gather(source: Examples, indices: np.ndarray) -> np.ndarray:
    """The examples at `indices` of any shape."""
    examples = source[indices.ravel()]
    return examples.reshape(*indices.shape, *examples.shape[1:])


@dataclasses.dataclass(frozen=True)
class _Chosen:
    """The examples at some indices, unread."""

    examples: Examples
    indices: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self.examples.shape[1:]

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: Any) -> np.ndarray:
        return self.examples[self.indices[index]]
