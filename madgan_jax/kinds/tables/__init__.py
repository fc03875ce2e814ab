"""Tables: float64 `[n, columns]` with what each column stands for, and the built-in point sets."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from madgan_jax import data
from madgan_jax.data.dataset import Dataset, Size
from madgan_jax.data.schema import Field
from madgan_jax.errors import MadganError
from madgan_jax.kinds import writers
from madgan_jax.kinds.base import Case, Findings, Kind, Result, Sampler, Samples, drawn, spread
from madgan_jax.kinds.tables import layout, plots, scores, summary
from madgan_jax.kinds.tables.conform import conformed
from madgan_jax.kinds.tables.rules import Rules
from madgan_jax.kinds.tables.units import Columns
from madgan_jax.methods.model import Architecture, Problem, Shape
from madgan_jax.metrics import monitoring

_POINTS, _SHOWN_CELLS = 8192, 2**20
_FEWEST_COMPARED = 200


class Tables(Kind):
    """Rows, under the names in `columns` if they have a header.

    Attributes:
        cells: What each column holds, unless the rows came as an array.
        mixed: Whether it has more than numbers, or many columns of codes.
        order: For the autoregressive nets, that in which they draw the columns.
        parents: For those nets on a wide table, the columns that each depends on.
        block: The fewest rows that go through a network at once.
    """

    noun = "a table"
    family = "tables"
    inert = Kind.inert | {"shift": 0.0, "jitter": 0.0, "flip": False}

    units: Columns
    columns: tuple[str, ...] | None
    cells: tuple[Field, ...] | None = None
    mixed: bool = False
    order: tuple[int, ...] | None = None
    parents: tuple[tuple[int, ...], ...] | None = None
    block: int = 1

    @classmethod
    def measure(cls, dataset: Dataset, standardize: bool) -> dict[str, Any]:
        if not standardize and _has_more_than_numbers(dataset):
            raise MadganError("standardize=false is for tables of numbers with no cell missing")
        mixed = standardize and _is_mixed(dataset)
        units, parents = Columns.of(dataset, standardize, mixed), None
        order = layout.drawing_order(units.columns, _coded(dataset.schema or ()))
        if mixed:
            parents = layout.parents_of(units.pack(spread(dataset, _shown(dataset.shape))), order)
        own = {"columns": dataset.columns, "cells": dataset.schema, "block": 256}
        return own | {"units": units, "mixed": mixed, "order": order, "parents": parents}

    @classmethod
    def describe(cls, dataset: Dataset) -> list[str]:
        rules = Columns.rules_of(dataset) if dataset.schema else Rules()
        schema = dataset.schema or (Field(),) * dataset.shape[0]
        return summary.describe(dataset, _names(dataset.columns, dataset.shape), schema, rules)

    @classmethod
    def draw_data(cls, dataset: Dataset) -> bytes:
        rows = spread(dataset, _shown(dataset.shape))
        if dataset.schema and _is_mixed(dataset):
            names = _names(dataset.columns, dataset.shape)
            return plots.columns({"data": rows}, names, dataset.schema)
        return plots.points({}, rows, dataset.columns)

    @classmethod
    def architectures(cls) -> dict[str, Architecture]:
        from madgan_jax.kinds.tables.nets import ARCHITECTURES

        return ARCHITECTURES

    def architecture(self, name: str) -> Architecture:
        from madgan_jax.kinds.tables import nets

        if name != nets.AUTOREGRESSIVE:
            return super().architecture(name)
        slots = layout.slots(self.units.columns, self.coded, self.order, self.parents)
        return nets.autoregressive(slots, self.count)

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

    @property
    def interval(self) -> int:
        return 1000 if self.mixed else 1  # Its picture takes as long as hundreds of steps.

    def usual_method(self, dataset: Dataset) -> str:
        return "autoregressive" if self.mixed else self.method

    @property
    def names(self) -> tuple[str, ...]:
        return _names(self.columns, self.shape)

    @property
    def fields(self) -> tuple[Field, ...]:
        """`cells`; or for an array, whole numbers where the data had them."""
        is_whole = (c.decimals == 0 and np.abs(c.values).max() < 2**53 for c in self.units.columns)
        return self.cells or tuple(Field(dtype="int64" if w else "float64") for w in is_whole)

    @property
    def coded(self) -> list[int]:
        """The columns of categories."""
        return _coded(self.cells or ())

    @property
    def output_shape(self) -> Shape:
        return (len(self.units.columns),)

    def block_size(self, most: int = 4096, values: int = 2**18) -> int:
        return max(super().block_size(most, values), min(most, self.block))

    def draw(
        self,
        run: Sampler,
        n: int | None = None,
        seed: int = 0,
        generator: int | None = None,
        dataset: Dataset | None = None,
    ) -> bytes:
        stream = run.stream(n or _shown(self.shape) // (1 + self.mixed), seed, generator)
        samples, makers = map(np.concatenate, zip(*stream, strict=True))
        real = spread(dataset, _shown(self.shape)) if dataset else None
        if self.mixed:
            sets = ({} if real is None else {"data": real}) | {"samples": samples}
            return plots.columns(sets, self.names, self.fields)
        groups = {f"generator {i}": samples[makers == i] for i in np.unique(makers)}
        return plots.points(groups, real, self.columns)

    def monitor(self, run: Sampler, dataset: Dataset) -> dict[str, float]:
        count = min(1024, _shown(self.shape))
        both = scores.sampled(run, count), drawn(dataset, count)
        if self.mixed:
            both = self.units.pack(both[0]).astype(float), self.units.pack(both[1]).astype(float)
        samples, real = monitoring.standardized(*both)
        score = monitoring.log_energy_distance(samples, real)
        return {"score": score, "diversity": monitoring.diversity(samples, real)}

    def findings(self, run: Sampler, dataset: Dataset) -> Findings:
        is_worth_it = self.cells and len(dataset) >= _FEWEST_COMPARED
        return scores.for_report(self, run, dataset) if is_worth_it else {}

    def evaluate(self, case: Case) -> Result:
        return scores.evaluate(case, self)

    def subgroup(
        self, run: Any, where: Mapping[str, Any], n: int, seed: int, generator: int | None
    ) -> Iterator[Samples]:
        from madgan_jax.kinds.tables.subgroups import subgroup

        return subgroup(self, run, where, n, seed, generator)

    def present(self, samples: np.ndarray, as_frame: bool = False) -> Any:
        """Floats if they can hold every column, and else a data frame."""
        if as_frame or not all(field.is_numeric for field in self.cells or ()):
            from madgan_jax.kinds.tables import frames  # Arrow is slow to import.

            return frames.frame(samples, self.names, self.fields)
        for i, field in enumerate(self.cells or ()):
            if field.first is not None:
                samples[:, i] += field.first + np.arange(len(samples))
        return samples

    def write(self, path: Path, blocks: Iterator[Samples], n: int) -> None:
        from madgan_jax.kinds.tables import frames

        if not path.name.lower().endswith(frames.FORMS):
            raise writers.unwritable(path, "rows", *frames.FORMS, ".npz", ".npy", ".png")
        frames.write(path, (block.samples for block in blocks), n, self.columns, self.fields)

    def reload(self, source: Any, size: Size | None) -> Dataset:
        """As it is detected; or if that differs, with the run's own columns and types."""
        try:
            detected = super().reload(source, size)
        except MadganError:
            with contextlib.suppress(MadganError):
                return self._load(source)
            raise
        if detected.fingerprint != self.fingerprint and detected.schema:
            with contextlib.suppress(MadganError):
                return self._load(source)
        return detected

    def matching(
        self, source: Any, size: Size | None, **columns: Any
    ) -> tuple[Dataset, Size | None]:
        dataset, size = super().matching(source, size, **columns)
        is_comparable = self.mixed and (dataset.kind, dataset.shape) == (self.kind, self.shape)
        if is_comparable and (changed := self._recoded(Tables.of(dataset))):
            raise MadganError(
                f"the networks were made for the categories and common values of another table, "
                f"and those of {changed[0]!r} differ; train without --init"
            )
        return dataset, size

    def after(self, origin: "Tables") -> Self:
        return self.model_copy(update={"order": origin.order, "parents": origin.parents})

    def _recoded(self, other: "Tables") -> list[str]:
        """The columns to whose outputs the other table would give another meaning."""
        own, theirs = (
            [
                (field.labels, len(layout.tokens(column, field.is_discrete)))
                for field, column in zip(table.fields, table.units.columns, strict=False)
            ]
            for table in (self, other)
        )
        return [name for name, a, b in zip(self.names, own, theirs, strict=True) if a != b]

    def _load(self, source: Any) -> Dataset:
        types = [field.type for field in self.fields]
        return data.load(
            source, kind=self.kind, keep=self.columns or [""] * len(types), types=types
        )

    def _conform(self, dataset: Dataset, name: str) -> Dataset:
        return conformed(dataset, name, self.columns, self.fields)


def _names(columns: tuple[str, ...] | None, shape: Shape) -> tuple[str, ...]:
    return columns or tuple(str(i + 1) for i in range(shape[0]))


def _coded(schema: tuple[Field, ...]) -> list[int]:
    return [i for i, field in enumerate(schema) if field.is_discrete]


def _shown(shape: Shape) -> int:
    return min(_POINTS, max(256, _SHOWN_CELLS // shape[0]))


def _has_more_than_numbers(dataset: Dataset) -> bool:
    if not dataset.schema:
        return False
    is_plain = all(field.is_numeric and not field.is_replaced for field in dataset.schema)
    return not is_plain or bool(np.isnan(np.asarray(dataset.examples).sum()))


def _is_mixed(dataset: Dataset) -> bool:
    """Whether it has more than numbers, or at least a third of its columns are codes."""
    codes = len(_coded(dataset.schema or ()))
    return _has_more_than_numbers(dataset) or (codes > 1 and 3 * codes >= dataset.shape[0])
