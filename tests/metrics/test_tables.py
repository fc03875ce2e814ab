"""The scores of tables and of pairs."""

import numpy as np
import pytest

from madgan_jax.metrics import tables
from madgan_jax.metrics.pairs import answer_scores
from madgan_jax.metrics.tables import copy_scores, two_sample_accuracy

RANDOM = np.random.default_rng(0)
ROWS, OTHERS = RANDOM.normal(size=(2, 400, 8)) * np.geomspace(1e-3, 1e3, 8)


def test_two_sample_accuracy_tells_only_what_differs():
    assert two_sample_accuracy(OTHERS[:, :2], ROWS[:, :2]) == pytest.approx(0.5, abs=0.06)
    assert two_sample_accuracy(OTHERS[:, :2] + np.array([0.01, 0]), ROWS[:, :2]) > 0.99


def test_copies_are_found_even_if_they_are_jittered():
    assert copy_scores(ROWS[:100], ROWS) == {"copied": 1, "too_near": 1}
    assert copy_scores(ROWS + OTHERS / 20, ROWS) == {"copied": 0, "too_near": 1}
    assert copy_scores(OTHERS, ROWS) == pytest.approx({"copied": 0, "too_near": 0}, abs=0.03)


def test_answers():
    answers = np.array([[0, 0], [255, 102]], np.uint8)[..., None]
    scores = answer_scores(answers, np.array([[255], [0]], np.uint8))
    assert scores == pytest.approx({"diversity": 0.7, "best_error": 0, "worst_error": 0.5})


def test_a_broken_column_and_a_broken_pair_are_named():
    rows, samples = np.random.default_rng(1).normal(size=(2, 1000, 4))
    rows[:, 1], samples[:200, 3] = rows[:, 0], np.nan
    assert tables.column_distances(samples, rows, ()).argmax() == 3
    assert next(iter(tables.pair_distances(samples, rows, (), range(4)))) == (0, 1)
    assert set(np.argsort(-tables.giveaways(samples, rows))[:2]) == {0, 1}


def test_nearer_to_training():
    assert tables.nearer_to_training(ROWS, ROWS, OTHERS) == 1
    assert tables.nearer_to_training(OTHERS, ROWS, ROWS) == 0.5


def test_rare_categories_count_from_half_to_double():
    rows, samples = (
        np.repeat([0.0, 1, 2, 3], n)[:, None] for n in ([988, 4, 4, 4], [981, 2, 8, 9])
    )
    assert tables.rare_kept(samples, rows, [0]) == pytest.approx(2 / 3)
