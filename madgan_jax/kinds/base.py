"""What a kind of data declares. JAX is imported only to train, so that `inspect` stays quick."""

import abc
import dataclasses
import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from madgan_jax import data
from madgan_jax.data.dataset import Dataset, Examples, Size, parse_size
from madgan_jax.data.dataset import Kind as KindName
from madgan_jax.data.sources import NotImagesError
from madgan_jax.errors import MadganError
from madgan_jax.kinds import writers
from madgan_jax.methods.model import Architecture, Problem, Shape
from madgan_jax.metrics.neighbours import Nearest
from madgan_jax.settings import Settings

if TYPE_CHECKING:
    from madgan_jax.core.batch import Batch

Result = dict[str, Any]
Findings = dict[str, dict[str, float]]
"""Lists of named figures, each under its title."""


class _Made(NamedTuple):
    samples: np.ndarray
    generator: np.ndarray


class Samples(_Made):
    """Examples in the data's own units, and the index of the generator that made each.

    It unpacks as those two. `z` holds each one's latent vector.
    """

    z: np.ndarray

    def of(self, z: np.ndarray) -> Self:
        self.z = z
        return self


class Sampler(Protocol):
    """As much of a `Run` as a kind needs."""

    @property
    def in_use(self) -> list[int]: ...
    def sample(self, n: int, seed: int = 0, generator: int | None = None) -> np.ndarray: ...
    def stream(self, n: int, seed: int = 0, generator: int | None = None) -> Iterator[Samples]: ...
    def side_by_side(self, n: int, seed: int, generator: int) -> np.ndarray: ...
    def answers(self, inputs: np.ndarray, seed: int = 0) -> np.ndarray: ...


class Case(Protocol):
    """What `evaluate` was asked for. The data is read only if a score needs it."""

    run: Any
    seed: int
    n: int | None
    source: Any
    nearest: Nearest | None  # set by a kind that looks for copies

    @property
    def dataset(self) -> Dataset: ...
    @property
    def test(self) -> Dataset: ...
    @property
    def held_out(self) -> bool: ...


@dataclasses.dataclass(frozen=True)
class Units(abc.ABC):
    """Between the data's own units and the networks'."""

    def pack(self, examples: np.ndarray) -> np.ndarray:
        """The host's half of the way in: what needs float64."""
        return examples

    def unpack(self, packed: Any) -> Any:
        """The device's half of the way in."""
        return packed

    @abc.abstractmethod
    def restore(self, outputs: np.ndarray) -> np.ndarray:
        """A generator's outputs in the data's own units."""

    def exported(self, outputs: Any) -> Any:
        """`restore` in `jax.numpy`, for a file that runs without this package."""
        raise MadganError("these samples are decoded in Python; export a folder instead")

    def for_step(self, examples: np.ndarray, step: int) -> np.ndarray:
        """A stream's batch, packed."""
        return self.pack(examples)

    def for_training(self, examples: Examples) -> Examples:
        """All examples, packed."""
        return examples

    @property
    def varying(self) -> np.ndarray | None:
        """Which entries of the last axis are not constant in the data, unless all count."""
        return None


class Kind(Settings):
    """What a run keeps of its data, and all that depends on the data's kind.

    Attributes:
        noun: How messages call such data.
        family: The kind whose tuned settings each method applies to this one.
        method: The default method.
        conditional_method: The default method with classes as a condition.
        inert: The settings that mean nothing for it, each with its neutral value.
        inputs: How many of an example's channels are given to the generators, and not made.
        streamed: Whether batches came from an iterator, of whose first examples all this tells.
        conditions: The classes that are learned as a condition, each with its number of examples.
    """

    noun: ClassVar[str]
    family: ClassVar[str]
    method: ClassVar[str] = "balanced"
    conditional_method: ClassVar[str] = "balanced"
    inert: ClassVar[dict[str, Any]] = {"l1": 0.0, "apart": 0.0, "relax": 1.0, "roll": 0.0}

    kind: KindName
    source: str | None
    fingerprint: str
    count: int
    shape: Shape
    inputs: int = 0
    classes: tuple[str, ...] | None = None
    conditions: dict[str, int] = {}  # noqa: RUF012 (pydantic copies it)
    streamed: bool = False
    labels_source: str | None = None
    labels_fingerprint: str | None = None
    units: Units

    @classmethod
    def of(cls, dataset: Dataset, standardize: bool = True) -> Self:
        """Measure the data."""
        return cls(
            kind=dataset.kind,
            source=dataset.source,
            fingerprint=dataset.fingerprint,
            count=len(dataset),
            shape=dataset.shape,
            inputs=dataset.inputs,
            **cls.measure(dataset, standardize),
        )

    @classmethod
    @abc.abstractmethod
    def measure(cls, dataset: Dataset, standardize: bool) -> dict[str, Any]:
        """Its `units`, and any other fields of its own."""

    @classmethod
    @abc.abstractmethod
    def describe(cls, dataset: Dataset) -> list[str]:
        """The lines that `inspect` prints."""

    @classmethod
    @abc.abstractmethod
    def draw_data(cls, dataset: Dataset) -> bytes:
        """A PNG of examples from all over the data."""

    @classmethod
    @abc.abstractmethod
    def architectures(cls) -> dict[str, Architecture]:
        """What the `nets` setting can name."""

    @classmethod
    @abc.abstractmethod
    def defaults(cls, problem: Problem) -> dict[str, Any]:
        """The default settings, where the method has none of its own."""

    @abc.abstractmethod
    def draw(
        self,
        run: Sampler,
        n: int | None = None,
        seed: int = 0,
        generator: int | None = None,
        dataset: Dataset | None = None,
    ) -> bytes:
        """A PNG of `n` samples. During training it is given the data too."""

    @abc.abstractmethod
    def monitor(self, run: Sampler, dataset: Dataset) -> dict[str, Any]:
        """A cheap "score", best when lowest; and if it can, the "diversity" and each "variety"."""

    @abc.abstractmethod
    def evaluate(self, case: Case) -> Result:
        """The "protocol", its "scores" and their "floor"."""

    def architecture(self, name: str) -> Architecture:
        """One of `architectures`, made for this data if it has to be."""
        return self.architectures()[name]

    def findings(self, run: Sampler, dataset: Dataset) -> Findings:
        """What the report of a finished run lists."""
        return {}

    def subgroup(
        self, run: Any, where: Mapping[str, Any], n: int, seed: int, generator: int | None
    ) -> Iterator[Samples]:
        """Samples whose named columns have the given values."""
        raise MadganError(f"where is for tables, but {run.path} has {self.noun}")

    def present(self, samples: np.ndarray, as_frame: bool = False) -> Any:
        """What `Run.sample` returns for these."""
        if as_frame:
            raise MadganError(f"data frames are for tables, not {self.noun}")
        return samples

    @property
    def interval(self) -> int:
        """By default, pictures and checkpoints lie at least about so many steps apart."""
        return 1

    def usual_method(self, dataset: Dataset) -> str:
        """The default method for this data."""
        return self.method

    @property
    def output_shape(self) -> Shape:
        """Of what a generator makes, in the networks' layout."""
        return self.shape

    @property
    def problem(self) -> Problem:
        classes, conditions = len(self.classes or ()), len(self.conditions)
        return Problem(self.family, self.output_shape, self.count, classes, conditions=conditions)

    def block_size(self, most: int = 4096, values: int = 2**18) -> int:
        """How many examples go through a network at once."""
        return min(most, max(1, values // math.prod(self.shape)))

    def batch(self, packed: Any, *labelled: Any) -> "Batch | Any":
        """A step's batch, from packed examples, and their classes or labelled ones with theirs."""
        from madgan_jax.core.batch import Conditioned, Labelled

        real = self.units.unpack(packed)
        if self.conditions:
            one_hot = labelled[0][:, None] == np.arange(len(self.conditions))[None]
            return Conditioned(real, one_hot.astype(np.float32))
        return Labelled(real, self.units.unpack(labelled[0]), labelled[1]) if labelled else real

    def example_batch(self) -> "Batch | Any":
        """A batch of the right shape for `GAN.init`."""
        classes = [np.zeros(2, np.int32)] * bool(self.conditions)
        return self.batch(self.units.pack(np.zeros((2, *self.shape), np.float32)), *classes)

    def reload(self, source: Any, size: Size | None) -> Dataset:
        """What should be the run's own data. Compare the fingerprints."""
        return data.load(source, size, kind=self.kind)

    def matching(
        self, source: Any, size: Size | None, **columns: Any
    ) -> tuple[Dataset, Size | None]:
        """Other data for the run's networks, and the `size` that gives it their shape."""
        dataset = data.load(source, size, **columns)
        if dataset.kind in ("images", "pairs") and dataset.shape[:2] != self.shape[:2]:
            size = parse_size(self.shape[:2]) if dataset.kind == self.kind else size
            dataset = data.load(source, size)
        return dataset, size

    def after(self, origin: Any) -> Self:
        """This description, with whatever in `origin`'s gave its networks their layout."""
        return self

    def read(self, source: Any, run: object) -> Dataset:
        """DATA, an array or one example, in the form that the data of `run` had."""
        is_named = isinstance(source, str | os.PathLike)
        if not is_named and not isinstance(source, Dataset) and self._is_single(np.shape(source)):
            source = np.asarray(source)[None]
        try:
            dataset = source if isinstance(source, Dataset) else self._load(source)
        except NotImagesError:  # Its message is of a size, which the user did not give.
            dataset = data.load(source)
        name = str(source) if is_named else dataset.source or "the array"
        if dataset.kind != self.kind:
            raise MadganError(f"{run} was trained on {self.noun}, but {name} holds {dataset.kind}")
        dataset = self._conform(dataset, name)
        if dataset.shape != self.shape:
            shapes = f"examples of shape {self.shape}, but {name} has {dataset.shape}"
            raise MadganError(f"{run} was trained on {shapes}")
        return dataset

    def _load(self, source: Any) -> Dataset:
        return data.load(source, kind=self.kind)

    def _is_single(self, shape: Shape) -> bool:
        """Whether an array is one example, which `data.load` would take for many."""
        return shape == self.shape

    def _conform(self, dataset: Dataset, name: str) -> Dataset:
        return dataset

    def outputs(self, case: Case) -> np.ndarray:
        """For a kind with `inputs`, blocks of what the generators make of the scored inputs."""
        raise NotImplementedError

    def write(self, path: Path, blocks: Iterator[Samples], n: int) -> None:
        """Write samples in any form but the `.png`, `.npy` and `.npz` that every kind has."""
        raise writers.unwritable(path, "these samples", ".npz", ".npy", ".png")

    def picture_writers(self) -> dict[str, writers.Pictures]:
        """By suffix, how rows of given examples can be shown."""
        return {}

    def describe_errors(self, errors: np.ndarray) -> str:
        """A summary of root mean square errors in packed units."""
        return f"median error {np.median(errors):.3g}, worst {errors.max():.3g}"


def spread(dataset: Dataset, n: int) -> np.ndarray:
    """At most `n` examples from all over the data."""
    return dataset.examples[np.linspace(0, len(dataset) - 1, min(n, len(dataset))).astype(int)]


def drawn(dataset: Dataset, *shape: int) -> np.ndarray:
    """Examples drawn independently, as a generator's are."""
    return dataset.examples[np.random.default_rng(0).integers(len(dataset), size=shape)]


def beside_floor(case: Case, protocol: str, score: Any, floor: np.ndarray) -> Result:
    """Score as many samples as there are in `floor`, a second sample of the true data."""
    scores = score(case.run.sample(len(floor), case.seed))
    return {"protocol": protocol, "samples": len(floor), "scores": scores, "floor": score(floor)}
