"""Rules that hold in every row of a table, and so are made to hold in every sample.

What mends samples takes a list of columns, of NumPy or of JAX, so that exports keep the rules too.
"""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from madgan_jax.data.schema import Field
from madgan_jax.kinds.tables.columns import Column

_FEWEST_ROWS, MOST_COLUMNS, _GLANCE = 50, 200, 2_000
# In nats: how unlikely a rule must be by chance, and how much simpler a remainder than its column.
_EVIDENCE, _SIMPLER = 25.0, 0.7


@dataclasses.dataclass(frozen=True)
class Fixes:
    """Where column `source` is `keys[i]`, column `target` is `values[i]`. None is missing."""

    source: int
    target: int
    keys: tuple[float | None, ...]
    values: tuple[float | None, ...]

    def of(self, source: Any) -> Any:
        return _looked_up(source, self.keys, self.values)

    def agreeing(self, source: Any, target: Any) -> Any:
        """`source`, with the first key that gives `target` wherever it gives another value."""
        first = dict(reversed(list(zip(self.values, self.keys, strict=True))))
        mended = _looked_up(target, tuple(first), tuple(first.values()))
        return source.__array_namespace__().where(same(self.of(source), target), source, mended)


@dataclasses.dataclass(frozen=True)
class Sum:
    """Column `target` is the sum of `parts` and a remainder, which is what the networks see.

    Where one of the parts is missing, it counts as the value in `fills`.
    """

    target: int
    parts: tuple[int, ...]
    fills: tuple[float, ...]
    bounds: tuple[float, float]
    decimals: int | None

    def base(self, cells: Any) -> Any:
        """The sum of the parts, from all columns."""
        xp, parts = cells[0].__array_namespace__(), zip(self.parts, self.fills, strict=True)
        return sum(xp.where(xp.isnan(cells[i]), fill, cells[i]) for i, fill in parts)

    def rounded(self, column: np.ndarray) -> np.ndarray:
        return column if self.decimals is None else column.round(self.decimals) + 0.0


@dataclasses.dataclass(frozen=True)
class Rules:
    """Each in the order of use. A pair in `orders` is a column and one that it never exceeds."""

    fixes: tuple[Fixes, ...] = ()
    orders: tuple[tuple[int, int], ...] = ()
    sums: tuple[Sum, ...] = ()

    @classmethod
    def of(cls, rows: np.ndarray, schema: Sequence[Field], columns: Sequence[Column]) -> "Rules":
        if len(rows) < _FEWEST_ROWS or len(columns) > MOST_COLUMNS:
            return cls()
        varying = [i for i, c in enumerate(columns) if c.bounds[0] != c.bounds[1] or c.missing]
        fixes = _fixes(rows, columns, [i for i in varying if columns[i].is_discrete])
        fixed = {rule.target for rule in fixes}
        amounts = [i for i in varying if not schema[i].labels and not schema[i].is_replaced]
        orders = [(a, b) for a, b in _orders(rows, schema, amounts) if {a, b} - fixed]
        free = [(a, b) for a, b in orders if not schema[b].is_discrete and b not in fixed]
        sums = _sums(rows, columns, free, {rule.source for rule in fixes})
        overlap = [(a, b) for a, b in orders if np.nanmax(rows[:, a]) > np.nanmin(rows[:, b])]
        return cls(tuple(fixes), tuple(overlap), tuple(sums))

    def remainders(self, rows: np.ndarray) -> np.ndarray:
        """The rows with a remainder in place of each sum."""
        left = rows.copy() if self.sums else rows
        for rule in self.sums:
            left[:, rule.target] = rule.rounded(rows[:, rule.target] - rule.base(rows.T))
        return left

    def enforce(self, cells: list[Any], columns: Sequence[Column]) -> None:
        """Turn remainders into sums, and mend the rows that break a rule."""
        targets = {rule.target for rule in self.sums}
        # Only among columns that hold their own values yet. So the sums stay exact.
        _lower(cells, columns, [pair for pair in self.orders if not targets & {*pair}], set())
        self._fix(cells)
        for rule in self.sums:
            total = cells[rule.target] + rule.base(cells)
            is_exact = columns[rule.target].is_discrete
            cells[rule.target] = rule.rounded(total if is_exact else total.clip(*rule.bounds))
        _lower(cells, columns, self.orders, targets)
        self._fix(cells)

    def _fix(self, cells: list[Any]) -> None:
        done = set()
        for rule in self.fixes:
            if rule.target in done:  # Another column has fixed it, so this one must agree.
                cells[rule.source] = rule.agreeing(cells[rule.source], cells[rule.target])
            else:
                cells[rule.target] = rule.of(cells[rule.source])
            done.add(rule.target)


def _lower(
    cells: list[Any], columns: Sequence[Column], pairs: Sequence[tuple[int, int]], sums: set[int]
) -> None:
    """Where the first of a pair exceeds the second, give it the greatest value that does not."""
    for a, b in pairs:
        xp, limit, column = cells[a].__array_namespace__(), cells[b], columns[a]
        if column.is_discrete and a not in sums:
            values = column.rounded(column.atoms[0])[None]
            limit = xp.where(values <= limit[:, None], values, values[:, :1]).max(1)
        elif column.decimals is not None:
            nearest = column.rounded(limit)
            limit = column.rounded(nearest - (nearest > limit) * 10.0**-column.decimals)
        is_broken = cells[a] > cells[b]
        cells[a] = xp.where(is_broken, limit, cells[a])
        cells[b] = xp.where(is_broken, xp.maximum(cells[b], limit), cells[b])


def _looked_up(cells: Any, keys: Sequence[float | None], values: Sequence[float | None]) -> Any:
    """Each cell's value under the nearest key, since an export's cells are only float32."""
    xp, far = cells.__array_namespace__(), 1e30
    places = np.array([far if key is None else key for key in keys])[None]
    nearest = xp.abs(xp.where(xp.isnan(cells), far, cells)[:, None] - places).argmin(1)
    return xp.asarray(np.array(values, float))[nearest]


def same(a: Any, b: Any) -> Any:
    """Equality, in which one missing cell equals another."""
    return (a == b) | ((a != a) & (b != b))


def _fixes(rows: np.ndarray, columns: Sequence[Column], discrete: list[int]) -> list[Fixes]:
    """Among the values that samples can take, with finer columns first."""
    keys, codes = {}, {}
    for i in discrete:
        keys[i] = np.r_[columns[i].atoms[0], [np.nan] * (columns[i].missing > 0)]
        found = np.searchsorted(keys[i], rows[:, i]).clip(0, len(keys[i]) - 1)
        codes[i] = np.where(same(keys[i][found], rows[:, i]), found, -1).astype(np.int16)

    def table(a: int, b: int, count: int) -> np.ndarray | None:
        pairs = np.stack([codes[a][:count], codes[b][:count]])
        source, target = pairs[:, (pairs >= 0).all(0)]
        found = np.zeros(len(keys[a]), int)
        found[source] = target
        if (found[source] != target).any():
            return None
        # The first row of each value agrees with itself. Each further one is evidence.
        surprise = -np.log(np.bincount(target)[target] / len(target))
        evidence = surprise.sum() - surprise[np.unique(source, return_index=True)[1]].sum()
        return found if count < len(rows) or evidence > _EVIDENCE else None

    def listed(values: np.ndarray) -> tuple[float | None, ...]:
        return tuple(None if np.isnan(value) else value for value in values.tolist())

    rules = []
    for a, b in itertools.combinations(sorted(discrete, key=lambda i: -len(keys[i])), 2):
        if table(a, b, _GLANCE) is not None and (found := table(a, b, len(rows))) is not None:
            source, target = columns[a].rounded(keys[a]), columns[b].rounded(keys[b][found])
            rules.append(Fixes(a, b, listed(source), listed(target)))
    return rules


def _orders(rows: np.ndarray, schema: Sequence[Field], amounts: list[int]) -> list[tuple[int, int]]:
    """The pairs in which the first never exceeds the second, from the greatest second down."""

    def holds(a: int, b: int) -> bool:
        if len({(schema[i].type == "datetime", schema[i].unit) for i in (a, b)}) > 1:
            return False
        if (rows[:_GLANCE, a] > rows[:_GLANCE, b]).any() or (rows[:, a] > rows[:, b]).any():
            return False
        return int((rows[:, a] <= rows[:, b]).sum()) >= _FEWEST_ROWS

    pairs = [pair for pair in itertools.permutations(amounts, 2) if holds(*pair)]
    pairs = [(a, b) for a, b in pairs if a < b or (b, a) not in pairs]
    above = {i: sum(a == i for a, _ in pairs) for i in amounts}
    return sorted(pairs, key=lambda pair: above[pair[1]])


def _sums(
    rows: np.ndarray, columns: Sequence[Column], orders: list[tuple[int, int]], kept: set[int]
) -> list[Sum]:
    """Take from a column those that never exceed it, while that leaves a simpler remainder."""
    rows, rules = rows[:: -(-len(rows) // (4 * _GLANCE))], []
    for target in dict.fromkeys(b for _, b in reversed(orders) if b not in kept):
        own, decimals = rows[:, target], columns[target].decimals
        fine = 1e-9 * np.nanmax(np.abs(own)) if decimals is None else 10.0**-decimals
        unused = [a for a, b in orders if b == target]
        fills = {a: float(columns[a].restore(np.zeros(1))[0]) for a in unused}
        fills = {a: columns[a].values[0] if np.isnan(fill) else fill for a, fill in fills.items()}
        parts: list[int] = []
        left, best = own, (_entropy(own, fine) - _SIMPLER, 0)
        while unused and len(parts) < 8:
            options = {a: left - np.nan_to_num(rows[:, a], nan=fills[a]) for a in unused}
            unused = [a for a in unused if np.nanmean(options[a] < -fine / 2) < 0.2]
            if unused:
                parts.append(min(unused, key=lambda a: np.nanstd(options[a])))
                left = options[unused.pop(unused.index(parts[-1]))]
                if (entropy := _entropy(left, fine)) < best[0] - 0.05:
                    best = entropy, len(parts)
        if parts := parts[: best[1]]:
            values = columns[target].values
            own_fills = tuple(fills[a] for a in parts)
            rules.append(Sum(target, tuple(parts), own_fills, (values[0], values[-1]), decimals))
    # Missing cells can make a circle, in which no sum could come first.
    return [r for i, r in enumerate(rules) if not {s.target for s in rules[i:]} & {*r.parts}]


def _entropy(column: np.ndarray, step: float) -> float:
    """Of the values on a grid: from their counts where they repeat, and else from their spacing."""
    ordered = np.sort((column[~np.isnan(column)] / step).round())
    _, inverse, counts = np.unique(ordered, return_inverse=True, return_counts=True)
    padded = np.pad(ordered, 5, "edge")
    nearby = 10 / (padded[10:] - padded[:-10] + 1)
    return -np.log(np.where(counts[inverse] > 2, counts[inverse], nearby) / len(ordered)).mean()
