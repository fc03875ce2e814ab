"""A column comes back with what is plain in it."""

import numpy as np
import pytest
from scipy import stats

from madgan_jax.kinds.tables.columns import Column

RANDOM, N = np.random.default_rng(0), 4_000
COLUMNS = {
    "skewed": RANDOM.lognormal(0, 2, N),
    "heavy": RANDOM.standard_cauchy(N),
    "bounded": RANDOM.random(N),
    "counts": RANDOM.poisson(3, N).astype(float),
    "flag": (RANDOM.random(N) < 0.02).astype(float),
    "mostly zero": RANDOM.exponential(50, N).round(2) * (RANDOM.random(N) < 0.3),
    "levels": RANDOM.choice([-np.pi, np.e, 1e3 / 7], N),
    "constant": np.full(N, np.pi),
}
MODES = RANDOM.normal(RANDOM.choice([10, 500], N), 3).round()


@pytest.mark.parametrize("name", COLUMNS)
def test_values_become_normal_scores_and_normal_scores_their_distribution(name):
    values, random = COLUMNS[name], np.random.default_rng(1)
    column = Column.of(values)
    packed = column.pack(values, random.random(N))
    assert stats.kstest(packed, "norm").statistic < 0.03
    np.testing.assert_allclose(column.restore(packed), values, rtol=1e-9, atol=1e-9)
    samples = column.restore(random.normal(size=N))
    assert stats.ks_2samp(samples, values, method="asymp").statistic < 0.03
    if len(np.unique(values)) < 20:
        assert np.isin(samples, values).all()


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("values", [*COLUMNS.values(), MODES])
def test_whatever_the_networks_make_stays_whole_constant_or_non_negative(values, standardize):
    samples = Column.of(values, standardize).restore(np.linspace(-1e3, 1e3, 100_001))
    assert (samples.min() >= 0) >= (values.min() >= 0)
    assert (samples % 1 == 0).all() >= (values % 1 == 0).all()
    assert (np.ptp(samples) == 0) == (np.ptp(values) == 0)


def test_separate_modes_are_only_scaled():
    packed = Column.of(MODES).pack(MODES, np.full(N, 0.5))
    np.testing.assert_allclose(packed, stats.zscore(MODES), atol=1e-9)
