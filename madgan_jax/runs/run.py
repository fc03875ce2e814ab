"""A trained run, and sampling from it."""

import dataclasses
import functools
import itertools
import math
import os
import sys
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

import jax
import numpy as np
from jax import Array
from numpy.typing import ArrayLike
from tqdm.auto import tqdm

from madgan_jax.core.gan import GAN
from madgan_jax.core.state import State, by_class
from madgan_jax.errors import MadganError, lookup
from madgan_jax.kinds.base import Samples
from madgan_jax.lowering import lowered
from madgan_jax.runs import checkpoints
from madgan_jax.runs.config.schema import Config
from madgan_jax.runs.folder import Folder

# A generator whose share of a class is below this share of the largest has hardly trained on it.
_RAREST = 0.002


@dataclasses.dataclass(frozen=True, eq=False)
class Run:
    """A GAN with its trained state and all that is needed to read its outputs.

    Attributes:
        path: The run's folder.
        config: Its settings, and a description of its data.
        gan: The pure functions. They work in the networks' units; see `config.data.units`.
        state: The state at the checkpoint that was opened.
        truncation, label, where: See `steered`.
    """

    path: Path
    config: Config
    gan: GAN = dataclasses.field(repr=False)
    state: State = dataclasses.field(repr=False)
    truncation: float = 1.0
    label: str | None = None
    where: Mapping[str, Any] | None = None

    @property
    def generators(self) -> int:
        return len(self.state.weights)

    @property
    def in_use(self) -> list[int]:
        """The generators that have any weight in the mixture."""
        return np.flatnonzero(self._shares.sum(1)).tolist()

    @property
    def classes(self) -> list[str]:
        """After conditional training, their names. Each z ends in a one-hot row over these."""
        return list(self.config.data.conditions)

    @property
    def log(self) -> list[dict[str, Any]]:
        """The rows of `metrics.jsonl`."""
        return Folder(self.path).read_log()

    def sample(self, n: int, seed: int = 0, generator: int | None = None, **steering: Any) -> Any:
        """`n` examples in the data's own units: uint8 NHWC images, float64 rows, or fields.

        They come from the mixture, or from one generator. A larger `n` extends the same sequence.
        `steering` takes the keywords of `steered`. A table with words or dates is a data frame.
        """
        return self.config.data.present(self.draw(n, seed, generator, **steering).samples)

    def frame(self, n: int, seed: int = 0, generator: int | None = None, **steering: Any) -> Any:
        """The rows of `sample` as a pandas data frame, whatever the table holds."""
        rows = self.draw(n, seed, generator, **steering).samples
        return self.config.data.present(rows, as_frame=True)

    def draw(self, n: int, seed: int = 0, generator: int | None = None, **steering: Any) -> Samples:
        """The examples of `sample` as `samples`, with the `generator` and the `z` of each."""
        blocks = ((*block, block.z) for block in self.stream(n, seed, generator, **steering))
        samples, makers, z = map(np.concatenate, zip(*blocks, strict=True))
        return Samples(samples, makers).of(z)

    def stream(
        self, n: int, seed: int = 0, generator: int | None = None, **steering: Any
    ) -> Iterator[Samples]:
        """What `draw` gives, in blocks of bounded size."""
        run = self.steered(**steering)
        run.check(n, seed, generator)
        if run.where:
            everyone = dataclasses.replace(run, where=None)
            return run.config.data.subgroup(everyone, run.where, n, seed, generator)
        return run._stream(n, seed, generator)

    def steered(
        self,
        truncation: float | None = None,
        label: object = None,
        where: Mapping[str, Any] | None = None,
    ) -> "Run":
        """The same run, with other samples wherever it is used, as in `mg.evaluate`.

        Args:
            truncation: Scales each z's distance from the prior's mean. Below 1, samples are more
                typical and less varied.
            label: After conditional training, the one class to sample, as the data names it.
            where: For a table, the values that some columns must have, by their names.
        """
        changes: dict[str, Any] = {"where": dict(where)} if where else {}
        if truncation is not None:
            if not 0 <= truncation < math.inf:
                raise MadganError(f"truncation must be a number of at least 0, not {truncation}")
            changes["truncation"] = float(truncation)
        if label is not None:
            if not self.classes:
                raise MadganError(f"{self.path} was trained without --conditional")
            changes["label"] = unicodedata.normalize("NFC", str(label))
            lookup("class", changes["label"], self.config.data.conditions)
        return dataclasses.replace(self, **changes) if changes else self

    def generate(self, z: ArrayLike, generator: ArrayLike = 0) -> np.ndarray:
        """The examples for `z`, `[n, size]`, from one generator or from one for each row."""
        z, chosen = np.asarray(z), np.asarray(generator)
        like = jax.eval_shape(self.gan.parts.generators.prior, key := jax.random.key(0))
        if z.dtype.kind not in "fiu" or z.shape[1:] != like.shape or not np.isfinite(z).all():
            wanted = ", ".join(["n", *map(str, like.shape)])
            raise MadganError(f"z must be finite numbers of shape ({wanted}), not {z.shape}")
        if chosen.dtype.kind not in "iu" or chosen.shape not in ((), (len(z),)):
            raise MadganError(f"generator must be one whole number, or {len(z)} of them")
        chosen, size = np.broadcast_to(chosen, len(z)), self._block_size
        samples = self._empty(len(z))
        for i in np.unique(chosen).tolist():
            self.check(1, 0, i)
            own = np.flatnonzero(chosen == i)
            for rows in np.split(own, range(size, len(own), size)):
                block = z[np.resize(rows, size)].astype(like.dtype)
                samples[rows] = self._generate(key, block, i)[: len(rows)]
        return samples

    def side_by_side(self, n: int, seed: int, generator: int) -> np.ndarray:
        """Like `sample`, but from the same z for every generator, to show how they differ."""
        self.check(n, seed, generator)
        blocks = itertools.islice(self._blocks(seed, generator, 0), -(-n // self._block_size))
        return np.concatenate([samples for samples, _ in blocks])[:n]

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
            why = "has faded" if self.label is None else f"makes no {self.label}"
            raise MadganError(f"generator {generator} {why}; those in use are {in_use}")

    @property
    def _block_size(self) -> int:
        return self.config.data.block_size()

    @functools.cached_property
    def _on_device(self) -> State:
        return jax.device_put(self.state._replace(optimizer=(), adversaries=()))

    @functools.cached_property
    def _shares(self) -> np.ndarray:
        """Each generator's share of the samples, split by class if there are any."""
        weights = np.asarray(self.state.weights, np.float64)
        if self.state.classes is None:
            return weights[:, None]
        within = by_class(weights, np.asarray(self.state.classes, np.float64))
        counts = [n * (self.label in (None, c)) for c, n in self.config.data.conditions.items()]
        return np.where(within < _RAREST * within.max(0), 0, within) * counts

    def _empty(self, n: int) -> np.ndarray:
        nothing = self.config.data.units.restore(np.zeros((0, *self.config.data.output_shape)))
        return np.empty_like(nothing, shape=(n, *nothing.shape[1:]))

    def _generate(self, key: Array, z: Any, generator: int) -> np.ndarray:
        outputs = self.gan.parts.generate(self._on_device, key, z, generator)
        return self.config.data.units.restore(np.asarray(outputs))

    def _blocks(self, seed: int, generator: int, series: int) -> Iterator[list[np.ndarray]]:
        """One generator's samples and z. The blocks have one size, so no bit depends on `n`."""
        key = jax.random.fold_in(jax.random.key(seed), series)
        for number in itertools.count():
            block_key = jax.random.fold_in(key, number)
            z = np.asarray(self.gan.parts.latents(block_key, self._block_size, self.truncation))
            if self.classes:
                shares = self._shares[generator] / self._shares[generator].sum()
                one_hot = np.random.default_rng([seed, series, number]).multinomial(
                    1, shares, len(z)
                )
                z = np.hstack([z, one_hot], dtype=z.dtype)
            yield [self._generate(block_key, z, generator), z]

    def _stream(self, n: int, seed: int, generator: int | None) -> Iterator[Samples]:
        """Deal each generator's samples out in turn, so that each costs one generator's work."""
        weights = self._shares.sum(1)
        choices = np.random.default_rng(seed)
        sources = [self._blocks(seed, i, i) for i in range(self.generators)]
        spare: dict[int, list[np.ndarray]] = {}

        def take(i: int, count: int) -> list[np.ndarray]:
            held = spare.get(i) or next(sources[i])
            if len(held[0]) < count:
                held = list(map(np.concatenate, zip(held, next(sources[i]), strict=True)))
            spare[i] = [part[count:] for part in held]
            return [part[:count] for part in held]

        for start in range(0, n, self._block_size):
            size = min(self._block_size, n - start)
            chosen = choices.choice(self.generators, size, p=weights / weights.sum())
            if generator is not None:
                chosen[:] = generator
            grouped = (take(i, n) for i, n in enumerate(np.bincount(chosen).tolist()) if n)
            places = np.argsort(np.argsort(chosen, kind="stable"))
            samples, z = (np.concatenate(parts)[places] for parts in zip(*grouped, strict=True))
            yield Samples(samples, chosen).of(z)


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
    like = like.generators_only() if config.exported else like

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
