"""Images: uint8 `[n, height, width, 1 or 3]`."""

import contextlib
import dataclasses
import functools
import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import numpy as np

from madgan_jax import data
from madgan_jax.data import images, store, triples
from madgan_jax.data.dataset import Dataset, Range, Size
from madgan_jax.data.folders import SUFFIXES
from madgan_jax.data.sources import NotImagesError
from madgan_jax.errors import MadganError
from madgan_jax.kinds import base, grids, writers
from madgan_jax.kinds.base import Case, Kind, Result, Sampler, Samples
from madgan_jax.kinds.images import sheets
from madgan_jax.methods.model import BACKBONE, Architecture, Problem, Shape
from madgan_jax.metrics import points

COLOURS = {1: "grey", 3: "RGB"}
MOST_SCORED = 2_048

_MOST_PIXELS, _MOST_ROWS = 2**27, 64
# In a drawing, more than this share of the values lies within so many levels of black or of white.
_TWO_TONED, _INK = 0.85, 32


@dataclasses.dataclass(frozen=True)
class Pixels(base.Units):
    """Images travel to the device as bytes, and the networks see them in [-1, 1]."""

    def unpack(self, packed: Any) -> Any:
        return packed.astype(np.float32) / 127.5 - 1

    def restore(self, outputs: np.ndarray) -> np.ndarray:
        return self.exported(outputs)

    def exported(self, outputs: Any) -> Any:
        return (outputs * 127.5 + 127.5).round().clip(0, 255).astype(np.uint8)


class Images(Kind):
    """Images, whose source had black and white at `range` if it was not in bytes."""

    noun = family = "images"
    inert = Kind.inert | {"standardize": True}

    units: Pixels = Pixels()
    range: Range | None = None

    @classmethod
    def measure(cls, dataset: Dataset, standardize: bool) -> dict[str, Any]:
        return {"range": dataset.range}

    @classmethod
    def describe(cls, dataset: Dataset) -> list[str]:
        shape, colour = " x ".join(map(str, dataset.shape)), COLOURS[dataset.shape[2]]
        return [f"{len(dataset)} images, {shape} ({colour}, height first)"]

    @classmethod
    def draw_data(cls, dataset: Dataset) -> bytes:
        return sheets.sheet(sheets.square(base.spread(dataset, 64)))

    @classmethod
    def architectures(cls) -> dict[str, Architecture]:
        from madgan_jax.kinds.images.nets import ARCHITECTURES

        return ARCHITECTURES

    @classmethod
    def defaults(cls, problem: Problem) -> dict[str, Any]:
        return {
            "generators": 3,
            "nets": "dcgan",
            "backbone": BACKBONE,
            "generator_width": 32,
            "discriminator_width": 32,
            "dropout": 0.5,
            "latent_size": 128,
            "generator_rate": 2e-4,
            "discriminator_rate": 1e-3,
            "batch_size": 32,
            "steps": problem.steps(90),
            "precision": "bfloat16",
        }

    def usual_method(self, dataset: Dataset) -> str:
        """Strokes on a blank ground have none of the texture that ImageNet's features describe."""
        values = base.spread(dataset, 256)
        is_drawn = np.mean((values < _INK) | (values > 255 - _INK)) > _TWO_TONED
        return self.method if is_drawn or self.inputs else "instance"

    def draw(
        self,
        run: Sampler,
        n: int | None = None,
        seed: int = 0,
        generator: int | None = None,
        dataset: Dataset | None = None,
    ) -> bytes:
        """A row for each generator, and one z for each column."""
        shown = run.in_use if generator is None else [generator]
        if n is None:
            shown = shown[:_MOST_ROWS]
            n = 16 * len(shown)
        if n * math.prod(self.shape[:2]) > _MOST_PIXELS:
            raise MadganError(f"{n} images are too many for one picture; use a folder or an .npz")
        counts = (len(range(row, n, len(shown))) for row in range(len(shown)))
        rows = [
            run.side_by_side(count, seed, i) for i, count in zip(shown[:n], counts, strict=False)
        ]
        return sheets.sheet(rows if len(shown) > 1 else sheets.square(rows[0]))

    def monitor(self, run: Sampler, dataset: Dataset) -> dict[str, Any]:
        return grids.monitor(run, dataset, self.units.pack, 256)

    def evaluate(self, case: Case) -> Result:
        if isinstance(case.dataset.examples, triples.Triples):
            return _digit_scores(case, case.dataset.examples)
        reference, floor = base.drawn(case.dataset, 2, case.n or min(self.count, MOST_SCORED))

        def score(samples: np.ndarray) -> Result:
            both = map(self.units.unpack, (samples, reference))
            return {"sliced_wasserstein": points.sliced_wasserstein(*both)}

        return grids.evaluate(
            case, base.beside_floor(case, "images", score, floor), self.units.pack
        )

    def write(self, path: Path, blocks: Iterator[Samples], n: int) -> None:
        if path.suffix.lower() in {".zip", *writers.DELIMITERS, *SUFFIXES}:
            raise writers.unwritable(path, "images", ".npz", ".npy", ".png", "a folder")
        examples = itertools.chain.from_iterable(zip(*block, strict=True) for block in blocks)
        with writers.new_folder(path) as folder:
            for i, (image, generator) in enumerate(examples):
                name = f"{i:0{len(str(n - 1))}}-generator{generator}.png"
                images.from_pixels(image).save(folder / name)

    def picture_writers(self) -> dict[str, writers.Pictures]:
        loops = {f".{f}": functools.partial(sheets.animation, format=f) for f in ("gif", "webp")}
        return {".png": sheets.sheet, **loops}

    def describe_errors(self, errors: np.ndarray) -> str:
        return f"median {np.median(psnr(errors)):.1f} dB, worst {psnr(errors).min():.1f} dB"

    def reload(self, source: Any, size: Size | None) -> Dataset:
        dataset = super().reload(source, size) if size else data.load(source)
        if len(dataset) < self.count or dataset.shape != self.shape or dataset.kind != self.kind:
            # Format 1 trained on a folder's held-out images too, and cropped oblong arrays.
            side = size or (self._side if dataset.shape != self.shape else None)
            with contextlib.suppress(NotImagesError):
                older = data.load(source, side, kind=self.kind, held_out=True)
                return older if older.fingerprint == self.fingerprint else dataset
        return dataset

    def _is_single(self, shape: Shape) -> bool:
        has_channels = len(shape) == 3 and shape[2] in (1, 3, 4) and shape[1:] != self.shape[:2]
        return has_channels or shape == self.shape[:2]

    def _load(self, source: Any) -> Dataset:
        return data.load(source, self._side, kind=self.kind, range=self.range, held_out=True)

    @property
    def _side(self) -> Size:
        """Loading goes straight to the run's size, so images are resampled once."""
        return self.shape[0], self.shape[1]

    def _conform(self, dataset: Dataset, name: str) -> Dataset:
        if dataset.shape == self.shape:
            return dataset

        def convert(i: int) -> np.ndarray:
            image = images.from_pixels(dataset.examples[i])
            return images.to_pixels(image, cast(images.Shape, self.shape))

        fitted = store.cached(
            ("inputs", dataset.fingerprint, dataset.shape, self.shape),
            [],
            lambda: store.Decoded(images.in_parallel(convert, len(dataset)), self.kind),
        )
        return dataclasses.replace(
            dataset, examples=fitted.examples, fingerprint=fitted.fingerprint
        )


def psnr(errors: np.ndarray) -> np.ndarray:
    """In dB, from root mean square errors in levels of 255; infinite for an exact match."""
    with np.errstate(divide="ignore"):
        return 20 * np.log10(255 / errors)


def _digit_scores(case: Case, examples: triples.Triples) -> Result:
    from madgan_jax.metrics.digits import Reader

    parts, layout = examples.parts[:], examples.layout
    reader = Reader.of(cast(str, case.dataset.source).partition(":")[2], parts)
    floor = triples.Triples.draw(parts, layout, case.n or 25_600, seed=2)[:]
    result = base.beside_floor(case, layout, lambda samples: reader.score(samples, layout), floor)
    return {"classifier_accuracy": reader.accuracy} | result
