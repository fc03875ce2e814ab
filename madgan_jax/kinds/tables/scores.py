"""The protocols for the built-in point sets, and for any other table."""

import functools

import numpy as np

from madgan_jax.data.mixtures import MIXTURES
from madgan_jax.errors import MadganError
from madgan_jax.kinds.base import Case, Result, beside_floor
from madgan_jax.metrics import points, tables

_MOST_ROWS = 10_000


def evaluate(case: Case, source: str | None) -> Result:
    if source not in MIXTURES or case.source not in (None, source):
        return _table(case)
    mixture = MIXTURES[source]
    if mixture.centres.shape[1] == 1:
        n = case.n or 65_536
        score = functools.partial(points.histogram_scores, data=mixture.sample(n, seed=1))
    else:
        n, centres, deviation = case.n or 2_500, mixture.centres, mixture.deviations[0]
        score = functools.partial(points.mode_scores, centres=centres, deviation=deviation)
    return beside_floor(case, source, score, mixture.sample(n, seed=2))


def _table(case: Case) -> Result:
    random, n = np.random.default_rng(0), case.n or _MOST_ROWS
    trained, rows = (
        d.examples[random.permutation(len(d))[:most]]
        for d, most in [(case.dataset, 20 * _MOST_ROWS), (case.test, n)]
    )
    if min(len(rows), len(trained)) < 4:
        raise MadganError("scores need at least 4 rows of data")
    samples = case.run.sample(n, case.seed)
    scores = {"two_sample_accuracy": tables.two_sample_accuracy(samples, rows)}
    scores |= tables.copy_scores(samples[:2_000], trained)
    first, second = np.array_split(trained, 2)
    floor = {"two_sample_accuracy": tables.two_sample_accuracy(first[: len(rows)], second)}
    floor |= tables.copy_scores(first[:2_000], second)
    about = {"protocol": "table", "samples": len(rows), "held_out": case.held_out}
    return about | {"scores": scores, "floor": floor}
