"""Tables: float64 `[n, columns]`, and the built-in point sets."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from madgan_jax.data import store
from madgan_jax.data.dataset import Dataset, blocks
from madgan_jax.errors import MadganError
from madgan_jax.kinds import writers
from madgan_jax.kinds.base import Case, Kind, Result, Sampler, Samples, drawn, spread
from madgan_jax.kinds.tables import plots
from madgan_jax.kinds.tables.units import Columns
from madgan_jax.methods.model import Architecture, Problem
from madgan_jax.metrics import monitoring

_POINTS = 8192


class Tables(Kind):
    """Rows of numbers, under the names in `columns` if they have a header."""

    noun = "a table"
    family = "tables"
    inert = Kind.inert | {"shift": 0.0, "jitter": 0.0, "flip": False}

    units: Columns
    columns: tuple[str, ...] | None

    @classmethod
    def measure(cls, dataset: Dataset, standardize: bool) -> dict[str, Any]:
        return {"units": Columns.of(dataset, standardize), "columns": dataset.columns}

    @classmethod
    def describe(cls, dataset: Dataset) -> list[str]:
        names = dataset.columns or [str(i + 1) for i in range(dataset.shape[0])]
        headings = ("least", "mean", "greatest", "deviation", "first row")
        lines = [f"{len(dataset)} rows, {len(names)} columns"]
        lines.append(f"{'column':24}" + "".join(f"{heading:>14}" for heading in headings))
        for i, name in enumerate(names):
            column = dataset.examples[:, i]
            values = column.min(), column.mean(), column.max(), column.std(), column[0]
            lines.append(f"{name:24}" + "".join(f"{value:14.6g}" for value in values))
        return lines

    @classmethod
    def draw_data(cls, dataset: Dataset) -> bytes:
        return plots.points({}, spread(dataset, _POINTS), dataset.columns)

    @classmethod
    def architectures(cls) -> dict[str, Architecture]:
        from madgan_jax.kinds.tables.nets import ARCHITECTURES

        return ARCHITECTURES

    @classmethod
    def defaults(cls, problem: Problem) -> dict[str, Any]:
        return {
            "generators": 8,
            "nets": "relu",
            "generator_width": 64,
            "discriminator_width": 128,
            "dropout": 0.02,
            "latent_size": max(4, 2 * problem.shape[0]),
            "generator_rate": 3e-4,
            "discriminator_rate": 2e-3,
            "batch_size": 128,
            "steps": 10_000,
            # Eight bits of mantissa cannot place a point within a narrow mode.
            "precision": "float32",
        }

    def draw(
        self,
        run: Sampler,
        n: int | None = None,
        seed: int = 0,
        generator: int | None = None,
        dataset: Dataset | None = None,
    ) -> bytes:
        stream = run.stream(n or _POINTS, seed, generator)
        samples, makers = map(np.concatenate, zip(*stream, strict=True))
        groups = {f"generator {i}": samples[makers == i] for i in np.unique(makers)}
        return plots.points(groups, spread(dataset, _POINTS) if dataset else None, self.columns)

    def monitor(self, run: Sampler, dataset: Dataset) -> dict[str, float]:
        samples, real = monitoring.standardized(run.sample(1024), drawn(dataset, 1024))
        score = monitoring.log_energy_distance(samples, real)
        return {"score": score, "diversity": monitoring.diversity(samples, real)}

    def evaluate(self, case: Case) -> Result:
        from madgan_jax.kinds.tables import scores

        return scores.evaluate(case, self.source)

    def write(self, path: Path, blocks: Iterator[Samples], n: int) -> None:
        if path.suffix.lower() not in writers.DELIMITERS:
            raise writers.unwritable(path, "rows", ".npz", ".npy", ".png", *writers.DELIMITERS)

        def rows() -> Iterator[tuple[float, ...]]:
            for block in blocks:
                pairs = zip(self.units.columns, block.samples.T.tolist(), strict=True)
                cells = (map(int, cells) if c.decimals == 0 else cells for c, cells in pairs)
                yield from zip(*cells, strict=True)

        writers.write_rows(path, self.columns, rows())

    def _conform(self, dataset: Dataset, name: str) -> Dataset:
        """Columns are matched by name if both tables have a header, and else by position."""
        own, given = self.columns, dataset.columns
        if not own or not given or own == given:
            return dataset
        if missing := [column for column in own if column not in given]:
            raise MadganError(f"{name} has no column {missing[0]!r}, which the run needs")
        order = [given.index(column) for column in own]
        ordered = store.Decoded(
            (block[:, order] for block in blocks(dataset.examples)), self.kind, own
        )
        return dataclasses.replace(store.in_memory(ordered), source=dataset.source)
