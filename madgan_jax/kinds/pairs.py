"""Pairs of images: the input's channels, and then the target's."""

from typing import Any

import numpy as np
from PIL import Image

from madgan_jax import data
from madgan_jax.data import images
from madgan_jax.data.dataset import Dataset
from madgan_jax.errors import MadganError
from madgan_jax.kinds.base import Case, Result, Sampler, spread
from madgan_jax.kinds.images import COLOURS, MOST_SCORED, Images, sheets
from madgan_jax.methods.model import Architecture, Problem, Shape
from madgan_jax.metrics.pairs import answer_scores

# Sides are rounded to a share of the training size, so that few shapes have to be compiled.
_STEPS_PER_SIDE = 4
_LONGEST_IN_SIDES = 8


class Pairs(Images):
    """Images for translation, whose first `inputs` channels are the generators' condition."""

    noun = family = "pairs"
    method = "madgan"
    inert = {"standardize": True}  # noqa: RUF012

    @classmethod
    def describe(cls, dataset: Dataset) -> list[str]:
        height, width, channels = dataset.shape
        sides = f"{COLOURS[dataset.inputs]} input to {COLOURS[channels - dataset.inputs]} target"
        return [f"{len(dataset)} pairs, {height} x {width} ({sides}, height first)"]

    @classmethod
    def draw_data(cls, dataset: Dataset) -> bytes:
        return sheets.sheet(np.split(spread(dataset, 16), [dataset.inputs], -1))

    @classmethod
    def architectures(cls) -> dict[str, Architecture]:
        from madgan_jax import nets

        unet = Architecture(
            nets.unet_generator,
            lambda d: nets.PatchDiscriminator(d.width, d.norm, d.dropout, d.patches),
            has_norm=True,
            smallest_latent=lambda shape: 0,
            settings=("roll",),
        )
        return {
            "unet": unet,
            "unet-masked": unet._replace(generator=nets.masked_unet),
            "unet-whole": unet._replace(generator=nets.whole_unet),
        }

    @classmethod
    def defaults(cls, problem: Problem) -> dict[str, Any]:
        return super().defaults(problem) | {
            "nets": "unet",
            "shared_layers": -1,
            "discriminator_width": 16,
            "latent_size": 0,
            "generator_rate": 4e-4,
            "discriminator_rate": 4e-4,
            "beta1": 0.5,
            "batch_size": 8,
            # With fewer, the heads part before they know what the input decides. With many more,
            # the trunk memorises the targets and the heads merge again.
            "steps": max(4_000, problem.steps(180, 100_000)),
            "l1": 100.0,
            "relax": 0.1,
            "roll": 0.125,
        }

    @property
    def output_shape(self) -> Shape:
        return *self.shape[:2], self.shape[2] - self.inputs

    def batch(self, packed: Any, *labelled: Any) -> Any:
        from madgan_jax.core.batch import Conditioned

        both = self.units.unpack(packed)
        return Conditioned(both[..., self.inputs :], both[..., : self.inputs])

    def draw(
        self,
        run: Sampler,
        n: int | None = None,
        seed: int = 0,
        generator: int | None = None,
        dataset: Dataset | None = None,
    ) -> bytes:
        """Inputs above each generator's outputs. People pass it on, so it shows no target."""
        assert dataset is not None
        inputs = spread(dataset, n or 16)[..., : self.inputs]
        return sheets.sheet([inputs, *run.answers(inputs, seed)])

    def monitor(self, run: Sampler, dataset: Dataset) -> dict[str, float]:
        inputs, targets = np.split(spread(dataset, 32), [self.inputs], -1)
        return {"score": answer_scores(run.answers(inputs), targets)["best_error"]}

    def evaluate(self, case: Case) -> Result:
        answers = self.outputs(case)
        count = answers.shape[1]
        scores = answer_scores(answers, case.test.examples[:count][..., self.inputs :])
        about = {"protocol": "pairs", "samples": count, "held_out": case.held_out}
        return about | {"scores": scores, "floor": {}}

    def outputs(self, case: Case) -> np.ndarray:
        """Each generator's answers to the inputs that are scored."""
        inputs = case.test.examples[: case.n or MOST_SCORED][..., : self.inputs]
        return case.run.answers(inputs, case.seed)

    def picture_of(self, pixels: np.ndarray) -> Image.Image:
        """An input that is given as an array."""
        pixels = np.atleast_3d(pixels)
        if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] > 4:
            found = f"{pixels.dtype} of shape {pixels.shape}"
            raise MadganError(f"an image is uint8 [height, width, channels], not {found}")
        return images.as_shown(images.from_pixels(pixels), range=self.range)

    def translate(self, run: Sampler, image: Image.Image, seed: int) -> list[Image.Image]:
        """Each answer to a whole image of any size, at that size."""
        trained = np.array(self.shape[1::-1])  # width, height
        sides = np.array(image.size) / trained * (trained / image.size).max()
        sides = np.rint(sides.clip(max=_LONGEST_IN_SIDES) * _STEPS_PER_SIDE) / _STEPS_PER_SIDE
        width, height = np.rint(sides * trained).astype(int).tolist()
        seen = image.convert("L" if self.inputs == 1 else "RGB")
        pixels = np.atleast_3d(np.asarray(seen.resize((width, height), Image.Resampling.LANCZOS)))
        return [
            images.from_pixels(answer).resize(image.size, Image.Resampling.LANCZOS)
            for answer in run.answers(pixels[None], seed)[:, 0]
        ]

    def _load(self, source: Any) -> Dataset:
        return data.load(source, self._side, range=self.range)

    def _conform(self, dataset: Dataset, name: str) -> Dataset:
        if dataset.inputs != self.inputs:
            raise MadganError(f"the inputs of {name} are not {COLOURS[self.inputs]}, as the run's")
        return dataset
