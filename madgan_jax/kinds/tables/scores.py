"""The protocols for the built-in point sets, and for any other table."""

import functools
from typing import TYPE_CHECKING

import numpy as np

from madgan_jax.data.dataset import Dataset
from madgan_jax.data.mixtures import MIXTURES
from madgan_jax.errors import MadganError
from madgan_jax.kinds.base import Case, Findings, Result, Sampler, beside_floor
from madgan_jax.metrics import points, tables

if TYPE_CHECKING:
    from madgan_jax.kinds.tables import Tables

_MOST_ROWS, _COMPARED, _MOST_CELLS = 10_000, 2_000, 2**22
_MOST_PAIRED, _LISTED = 30, 5


def evaluate(case: Case, table: "Tables") -> Result:
    source = table.source
    if source not in MIXTURES or case.source not in (None, source):
        return _table(case, table)
    mixture = MIXTURES[source]
    if mixture.centres.shape[1] == 1:
        n = case.n or 65_536
        score = functools.partial(points.histogram_scores, data=mixture.sample(n, seed=1))
    else:
        n, centres, deviation = case.n or 2_500, mixture.centres, mixture.deviations[0]
        score = functools.partial(points.mode_scores, centres=centres, deviation=deviation)
    return beside_floor(case, source, score, mixture.sample(n, seed=2))


def sampled(run: Sampler, n: int, seed: int = 0) -> np.ndarray:
    """Rows as floats, whatever their table's types."""
    return np.concatenate([block.samples for block in run.stream(n, seed)])


def shuffled(dataset: Dataset, most: int) -> np.ndarray:
    most = min(most, max(500, _MOST_CELLS // dataset.shape[0]))
    return dataset.examples[np.random.default_rng(0).permutation(len(dataset))[:most]]


def _table(case: Case, table: "Tables") -> Result:
    n, coded = case.n or _MOST_ROWS, table.coded
    trained, rows = shuffled(case.dataset, 20 * _MOST_ROWS), shuffled(case.test, n)
    if min(len(rows), len(trained)) < 4:
        raise MadganError("scores need at least 4 rows of data")
    samples = sampled(case.run, min(n, max(500, _MOST_CELLS // rows.shape[1])), case.seed)
    first, second = np.array_split(trained, 2)

    def score(own: np.ndarray, fresh: np.ndarray, seen: np.ndarray) -> dict[str, float]:
        scores = {"two_sample_accuracy": tables.two_sample_accuracy(own[: len(rows)], fresh, coded)}
        scores |= tables.copy_scores(own[:_COMPARED], seen, coded)
        scores["column_distance"] = float(tables.column_distances(own, fresh, coded).mean())
        return scores

    scores, floor = score(samples, rows, trained), score(first, second, second)
    if (kept := tables.rare_kept(samples, trained, coded)) is not None:
        scores["rare_kept"] = kept
        real = (rows, trained) if case.held_out else (first, second)
        floor["rare_kept"] = tables.rare_kept(*real, coded) or 0.0
    if case.held_out:
        scores["nearer_to_training"] = tables.nearer_to_training(samples, trained, rows, coded)
        floor["nearer_to_training"] = 0.5
    about = {"protocol": "table", "samples": len(rows), "held_out": case.held_out}
    return about | {
        "scores": scores,
        "floor": floor,
        "findings": compare(table, samples, rows, trained),
    }


def compare(
    table: "Tables", samples: np.ndarray, rows: np.ndarray, trained: np.ndarray
) -> Findings:
    """Where the samples differ from real `rows`. In each list the worst comes first."""
    names, coded = table.names, table.coded
    distances = tables.column_distances(samples, rows, coded)
    columns = [i for i in np.argsort(-distances).tolist() if not table.fields[i].is_replaced]
    worst = columns[:_MOST_PAIRED]
    pairs = list(tables.pair_distances(samples, rows, coded, sorted(worst)).items())[:_LISTED]
    own = [worst.index(i) for i in coded if i in worst]
    both = samples[: 2 * _COMPARED, worst], rows[: 2 * _COMPARED, worst]
    losses = tables.giveaways(*both, own) if worst else np.zeros(0)
    # A number that few rows hold is not written down.
    rare = {
        f"{names[i]} = {labels[int(value)] if labels else f'{value:g}'}": ratio
        for (i, value), ratio in tables.rare_ratios(samples, trained, coded).items()
        if (labels := table.fields[i].labels) or value in table.units.columns[i].atoms[0]
    }
    farthest = sorted(rare, key=lambda name: -abs(np.log(rare[name] + 1e-3)))[: 2 * _LISTED]
    findings = {
        "columns: total variation from the data": {names[i]: distances[i] for i in columns[:100]},
        "worst pairs: total variation from the data": {
            f"{names[a]} x {names[b]}": distance for (a, b), distance in pairs
        },
        "columns that give samples away: a classifier's loss of accuracy without each": {
            names[worst[i]]: losses[i] for i in np.argsort(-losses)[:_LISTED] if losses[i] > 0.005
        },
        "worst rare categories: share of samples over share of rows": {
            n: rare[n] for n in farthest
        },
    }
    return {
        title: {name: round(float(value), 4) for name, value in entries.items()}
        for title, entries in findings.items()
        if entries
    }


def for_report(table: "Tables", run: Sampler, dataset: Dataset) -> Findings:
    """The same against the training rows, and how much is copied."""
    rows, coded = shuffled(dataset, 2 * _MOST_ROWS), table.coded
    samples = sampled(run, min(len(rows), _MOST_ROWS))
    first, second = np.array_split(rows, 2)
    sets = {"samples": (samples, rows), "one half of the data, against the other": (first, second)}
    copying = {
        f"{name}: {score.replace('_', ' ')}": round(share, 4)
        for name, (own, seen) in sets.items()
        for score, share in tables.copy_scores(own[: _COMPARED // 2], seen, coded).items()
    }
    title = "copying: shares that equal a training row, or lie too near one"
    return compare(table, samples, rows, rows) | {title: copying}
