"""Fields and signals: float arrays of any shape, in their own units."""

import math
from typing import Any

import numpy as np

from madgan_jax.data.dataset import Dataset
from madgan_jax.kinds import base, grids
from madgan_jax.kinds.base import Case, Kind, Result, Sampler
from madgan_jax.kinds.fields.plots import panels
from madgan_jax.kinds.fields.scores import field_scores
from madgan_jax.kinds.fields.units import Channels
from madgan_jax.kinds.images import Images
from madgan_jax.methods.model import Architecture, Problem, Shape

_SHOWN = 8


class Fields(Kind):
    """Arrays whose axes are space or time, but for at most one of channels."""

    noun = "fields"
    family = "images"

    units: Channels

    @classmethod
    def measure(cls, dataset: Dataset, standardize: bool) -> dict[str, Any]:
        return {"units": Channels.of(dataset, standardize)}

    @classmethod
    def describe(cls, dataset: Dataset) -> list[str]:
        units, headings = Channels.of(dataset), ("least", "mean", "greatest", "deviation")
        where = {None: "one channel", 0: "channels first", -1: "channels last"}[units.axis]
        lines = [f"{len(dataset)} fields, {' x '.join(map(str, dataset.shape))} ({where})"]
        lines.append(f"{'channel':24}" + "".join(f"{heading:>14}" for heading in headings))
        for i, values in enumerate(
            zip(units.low, units.mean, units.high, units.scale, strict=True)
        ):
            lines.append(f"{i:<24}" + "".join(f"{value:14.6g}" for value in values))
        return lines

    @classmethod
    def draw_data(cls, dataset: Dataset) -> bytes:
        units = Channels.of(dataset)
        return panels(units.channels_last(base.spread(dataset, _SHOWN)), units.low, units.high)

    @classmethod
    def architectures(cls) -> dict[str, Architecture]:
        from madgan_jax.kinds.fields import nets

        return {"conv": Architecture(nets.generator, nets.discriminator, True, nets.latent_size)}

    @classmethod
    def defaults(cls, problem: Problem) -> dict[str, Any]:
        from madgan_jax.kinds.fields.nets import latent_size

        # A first layer must have room for all channels.
        width = min(128, max(16, 2 ** math.ceil(math.log2(2 * problem.shape[-1]))))
        widths = {"generator_width": width, "discriminator_width": width}
        own = {"nets": "conv", "latent_size": latent_size(problem.shape)}
        return Images.defaults(problem) | widths | own

    @property
    def output_shape(self) -> Shape:
        return self.units.channels_last(np.empty((0, *self.shape))).shape[1:]

    def draw(
        self,
        run: Sampler,
        n: int | None = None,
        seed: int = 0,
        generator: int | None = None,
        dataset: Dataset | None = None,
    ) -> bytes:
        samples = run.sample(min(n or _SHOWN, _SHOWN), seed, generator)
        return panels(self.units.channels_last(samples), self.units.low, self.units.high)

    def monitor(self, run: Sampler, dataset: Dataset) -> dict[str, Any]:
        return grids.monitor(run, dataset, self.units.pack, max(16, self.block_size(256, 2**24)))

    def evaluate(self, case: Case) -> Result:
        n = case.n or max(4, self.block_size(min(len(case.test), 2_048), 2**25))
        reference, floor = base.drawn(case.test, 2, n)
        reference = self.units.pack(reference)
        result = base.beside_floor(
            case, "fields", lambda samples: field_scores(self.units.pack(samples), reference), floor
        )
        return grids.evaluate(case, result | {"held_out": case.held_out}, self.units.pack)
