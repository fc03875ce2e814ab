"""Samples in which some columns have given values."""

import itertools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from madgan_jax.core.likelihood import Tractable, Within
from madgan_jax.data.schema import MISSING, Field, position
from madgan_jax.errors import MadganError, unknown
from madgan_jax.kinds.base import Samples
from madgan_jax.kinds.tables.columns import Column
from madgan_jax.kinds.tables.layout import is_outcome
from madgan_jax.kinds.tables.rules import same
from madgan_jax.kinds.tables.units import Columns

if TYPE_CHECKING:
    from madgan_jax.kinds.tables import Tables

# Rows are drawn in so many blocks at once, for the likely ones to be chosen from.
_POOL = 4
# Drawing stops if, after this many rows, under this share of them have matched.
_PATIENCE, _RAREST = 2**19, 2e-5


def subgroup(
    table: "Tables", run: Any, where: Mapping[str, Any], n: int, seed: int, generator: int | None
) -> Iterator[Samples]:
    """`n` rows. One autoregressive generator is steered to them; others' rows are only sifted."""
    wanted = {}
    for name, value in where.items():
        i = position(str(name), table.names)
        wanted[i] = _parsed(value, table.names[i], table.fields[i], table.units, i)
    if run.generators == 1 and isinstance(run.gan.parts.generators.whole, Tractable):
        blocks = _steered(run, _intervals(table.units, wanted), seed, table.block_size())
    else:
        blocks = run.stream(2**62, seed, generator)

    def matching() -> Iterator[Samples]:
        found = tried = 0
        for block in blocks:
            matches = [same(block.samples[:, i], np.array(value)) for i, value in wanted.items()]
            kept = np.flatnonzero(np.all(matches, 0))[: n - found]
            found, tried = found + len(kept), tried + len(block.samples)
            if len(kept):
                yield Samples(block.samples[kept], block.generator[kept]).of(block.z[kept])
            if found == n:
                return
            if tried >= _PATIENCE and found < _RAREST * tried:
                asked = " and ".join(f"{name}={value}" for name, value in where.items())
                raise MadganError(f"only {found} of {tried:,} samples have {asked}")

    return matching()


def _parsed(value: Any, name: str, field: Field, units: Columns, i: int) -> float:
    """The float that stands for a cell as a user types it."""
    text, column = "" if value is None else str(value).strip(), units.columns[i]
    if field.is_replaced:
        raise MadganError(f"{name} gets fresh values, so samples cannot be chosen by it")
    labels = [label.strip() for label in field.labels or ()]
    for own, given in [(labels, text), ([label.lower() for label in labels], text.lower())]:
        if given in own:
            return own.index(given)
    if column.missing and text.lower() in MISSING:
        return np.nan
    if labels:
        raise unknown(name, text, labels[:50] if len(text) == 0 else labels)
    try:
        if field.type == "datetime":
            import pandas as pd

            day = "1970-01-01 " * (field.dtype == "time")
            number = pd.Timestamp(day + text).timestamp() / field.unit
        else:
            number = float({"true": 1, "false": 0}.get(text.lower(), text))
    except ValueError:
        raise MadganError(
            f"{name}={text}: that is no {field.type.replace('category', 'number')}"
        ) from None
    if i not in _derived(units):
        values = column.rounded(column.atoms[0] if column.is_discrete else np.array(column.values))
        if column.is_discrete and number not in values:
            raise unknown(name, text, [f"{each:g}" for each in values])
        is_inside = None in column.bounds or values[0] <= number <= values[-1]
        if not is_inside or column.rounded(np.array(number)) != number:
            raise MadganError(f"no sample can have {name}={text}")
    return number


def _derived(units: Columns) -> set[int]:
    """The columns whose values the networks do not see as they are."""
    return {rule.target for rule in units.rules.sums} | {i for i, _ in units.clocks}


def _intervals(units: Columns, wanted: dict[int, float]) -> np.ndarray:
    """For each column, the scores that it may have: `[columns, any, 2]`."""
    values = {
        i: np.array([value], float) for i, value in wanted.items() if i not in _derived(units)
    }
    for rule in units.rules.fixes:
        if rule.target in wanted:
            keys = values.get(rule.source, np.array(rule.keys, float))
            values[rule.source] = keys[same(rule.of(keys), np.array(wanted[rule.target]))]
    if not all(map(len, values.values())):
        raise MadganError("no row of the data has those values together")
    most = max(map(len, values.values()), default=1)
    intervals = np.tile(np.float32([-np.inf, np.inf]), (len(units.columns), most, 1))
    for i, own in values.items():
        # Steering a late column would repeat the cells before it, and a common value is soon drawn.
        if not is_outcome(column := units.columns[i]):
            intervals[i] = np.resize([_scores(column, value) for value in own], (most, 2))
    return intervals


def _scores(column: Column, value: float) -> np.ndarray:
    if np.isnan(value):
        return np.array([-7, column.missing_below])
    atoms, ends = column.atoms
    if (is_it := column.rounded(atoms) == value).any():
        return ends[is_it.argmax()]
    half = 0.0 if column.decimals is None else 0.49 * 10.0**-column.decimals
    return column.pack(value + np.array([-half, half]), np.full(2, 0.5))


def _steered(run: Any, intervals: np.ndarray, seed: int, size: int) -> Iterator[Samples]:
    parts, variables = run.gan.parts, jax.device_put(run.state.sampled)
    steer, random = jax.jit(parts.generators.one), np.random.default_rng(seed)
    for number in itertools.count():
        key = jax.random.fold_in(jax.random.key(seed), number)
        within = Within(parts.latents(key, _POOL * size, run.truncation), jax.device_put(intervals))
        with jax.default_matmul_precision("highest"):
            pool = np.asarray(steer(variables, key, within, 0))
        # Resampling leaves the offspring of one row side by side.
        for z in np.split(random.permutation(pool), _POOL):
            yield Samples(run.generate(z), np.zeros(size, int)).of(z)
