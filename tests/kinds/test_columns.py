"""A column comes back with what is plain in it."""

import numpy as np
import pytest
from scipy import stats

from madgan_jax import data
from madgan_jax.kinds.tables.columns import Column
from madgan_jax.kinds.tables.units import Columns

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
    # The few most extreme rows come back nearer to the rest.
    assert np.isclose(column.restore(packed), values, rtol=1e-9, atol=1e-9).mean() > 0.99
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


def drawn(values, **options):
    return Column.of(values, **options).restore(np.random.default_rng(1).normal(size=50_000))


@pytest.mark.parametrize("rows", [7, 12, 300, N])
@pytest.mark.parametrize("values", [*COLUMNS.values(), MODES, RANDOM.permutation(N) * 1.0])
def test_no_knot_is_a_value_of_fewer_than_five_rows(values, rows):
    column = Column.of(values := values[:rows], ranked=True)
    held = (np.array(column.values)[:, None] == values).sum(1)
    assert ((held == 0) | (held >= 5)).all()
    assert values.min() <= column.values[0] <= column.values[-1] <= values.max()


@pytest.mark.parametrize("outliers", [[999_999], [1e9] * 5, [1e6, 3e6, 9e6], [-1e5, 1e5]])
def test_outliers_leave_the_rest_alone(outliers):
    samples = drawn(np.r_[RANDOM.normal(50, 5, 1000).round(1), outliers])
    is_near = abs(samples - 50) < 25
    assert set(samples[~is_near]) == set(outliers * (len(outliers) == 5))
    assert samples[is_near].std() == pytest.approx(5, rel=0.1)


def test_codes_and_a_small_spike_come_back_exactly():
    codes = RANDOM.choice(np.r_[101:121, 201:221], 1000).astype(float)
    assert set(drawn(codes)) == set(codes)
    level = np.r_[np.zeros(32), RANDOM.normal(RANDOM.choice([20, 80], 968), 2).round(2)]
    assert (drawn(level) == 0).mean() == pytest.approx(0.032, abs=0.003)


@pytest.mark.parametrize("name", COLUMNS)
def test_missing_cells_keep_their_places_and_their_share(name):
    values = np.where(RANDOM.random(N) < 0.2, np.nan, COLUMNS[name])
    column = Column.of(values)
    packed = column.pack(values, RANDOM.random(N)).astype(np.float32)
    np.testing.assert_array_equal(np.isnan(column.restore(packed.astype(float))), np.isnan(values))
    assert np.isnan(drawn(values)).mean() == pytest.approx(np.isnan(values).mean(), abs=0.006)


def test_float32_keeps_the_decimals_that_were_typed():
    samples = drawn(RANDOM.uniform(0, 10, 500).round(2).astype(np.float32).astype(float))
    np.testing.assert_array_equal(samples, samples.round(2))


def test_units_keep_small_differences_of_large_numbers_and_constants():
    rows = np.array([[1e12 + i, 0.1] for i in range(70)])
    units = Columns.of(data.load(rows))
    inside = units.pack(rows)[3:-3]
    assert 0.5 < inside[:, 0].std() < 2
    np.testing.assert_array_equal(units.restore(inside + np.array([0, 5])), rows[3:-3])
