"""A table's rows in the networks' units, and back."""

import dataclasses
from typing import Any

import numpy as np

from madgan_jax.data.dataset import Dataset, Examples, blocks
from madgan_jax.data.schema import Field
from madgan_jax.errors import MadganError
from madgan_jax.kinds.base import Units
from madgan_jax.kinds.tables.columns import Column
from madgan_jax.kinds.tables.rules import MOST_COLUMNS, Rules

# A small table is packed several times over, each with its ties broken anew, up to either of these.
_PACKED_ROWS, _PACKED_CELLS = 2**15, 2**22
_DAY = 86_400


@dataclasses.dataclass(frozen=True)
class Columns(Units):
    """The networks see each column as its `Column` maps it.

    Attributes:
        columns: One for each of the table's, and then one for each of the `clocks`.
        rules: What holds in every row.
        clocks: The place of each column of timestamps, and its units in a day. The networks see its
            day there, and its time of day as a column of its own.
        is_numeric: Whether the floats are the cells themselves, and stand for nothing else.
    """

    columns: tuple[Column, ...]
    rules: Rules = Rules()  # noqa: RUF009 (frozen)
    clocks: tuple[tuple[int, int], ...] = ()
    is_numeric: bool = True

    @classmethod
    def of(cls, dataset: Dataset, standardize: bool = True, mixed: bool = False) -> "Columns":
        """Of a `mixed` table, all columns become normal scores, with finer knots."""
        rows, width = dataset.examples, dataset.shape[0]
        schema = dataset.schema or (Field(),) * width
        spacing = 0.05 if mixed and width <= 200 else 0.15

        def measure(column: np.ndarray, field: Field = Field()) -> Column:  # noqa: B008 (frozen)
            return Column.of(column, standardize, field=field, ranked=mixed, spacing=spacing)

        columns = [measure(rows[:, i], field) for i, field in enumerate(schema)]
        if not (dataset.schema and standardize):
            return cls(tuple(columns))
        rules = Rules.of(np.asarray(rows), schema, columns)
        for rule in rules.sums:
            columns[rule.target] = measure(
                rule.rounded(rows[:, rule.target] - rule.base(np.asarray(rows).T))
            )
        clocks = []
        for i, field in enumerate(schema):
            day, is_sum = _DAY // field.unit, any(rule.target == i for rule in rules.sums)
            is_dated = field.type == "datetime" and day > 1 and not columns[i].is_discrete
            if is_dated and not is_sum and np.ptp(columns[i].values) > 2 * day:
                days, times = np.divmod(rows[:, i], day)
                columns[i] = measure(days)
                columns.append(measure(times[~np.isnan(times)]))
                clocks.append((i, day))
        is_numeric = all(field.is_numeric and not field.is_replaced for field in schema)
        return cls(tuple(columns), rules, tuple(clocks), is_numeric)

    @classmethod
    def rules_of(cls, dataset: Dataset) -> Rules:
        return cls.of(dataset).rules if dataset.shape[0] <= MOST_COLUMNS else Rules()

    def pack(self, examples: np.ndarray, seed: int | None = None) -> np.ndarray:
        """With a `seed`, equal values of a column are spread at random over their scores."""
        cells = list(self.rules.remainders(examples).T)
        for i, day in self.clocks:
            cells[i], times = np.divmod(cells[i], day)
            cells.append(times)
        noise = np.full((len(cells), len(examples)), 0.5)
        if seed is not None:
            noise = np.random.default_rng(seed).random(noise.shape)
        return np.stack(list(map(Column.pack, self.columns, cells, noise)), 1, dtype=np.float32)

    def restore(self, outputs: np.ndarray) -> np.ndarray:
        pairs = zip(self.columns, outputs.T.astype(np.float64), strict=True)
        cells = [column.restore(packed) for column, packed in pairs]
        columns = list(self.columns)
        for i, day in reversed(self.clocks):
            cells[i] = cells[i] * day + cells.pop()
            columns[i] = dataclasses.replace(columns.pop(), values=(0, 1), scores=(0, 1))
        self.rules.enforce(cells, columns)
        return np.stack(cells, 1)

    def exported(self, outputs: Any) -> Any:
        import jax.numpy as jnp

        from madgan_jax.kinds.tables.exported import restored

        if not self.is_numeric:
            raise MadganError(
                "this table has words, dates or identifiers, which a file of float32 cannot give; "
                "export a folder instead"
            )
        cells = [restored(column, outputs[:, i]) for i, column in enumerate(self.columns)]
        self.rules.enforce(cells, self.columns)
        return jnp.stack(cells, 1)

    def for_step(self, examples: np.ndarray, step: int) -> np.ndarray:
        return self.pack(examples, step)

    def for_training(self, examples: Examples) -> Examples:
        count, width = len(examples), len(self.columns)
        copies = min(-(-_PACKED_ROWS // count), -(-_PACKED_CELLS // (count * width)))
        packed, done = np.empty((copies * count, width), np.float32), 0
        for seed, block in enumerate(blocks(examples)):
            part = self.pack(np.tile(block, (copies, 1)), seed)
            packed[done : (done := done + len(part))] = part
        return packed

    @property
    def varying(self) -> np.ndarray:
        bounds = (column.bounds for column in self.columns)
        return np.array([low is None or low != high for low, high in bounds])
