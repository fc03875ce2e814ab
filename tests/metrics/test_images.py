"""The formulas of the image scores, and the summary of a stream that they are computed from."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import linalg, special, stats
from scipy.spatial.distance import cdist

from madgan_jax.errors import MadganError
from madgan_jax.metrics import images as scoring
from madgan_jax.metrics.extractors import Extractor
from madgan_jax.metrics.feature_distances import (
    coverage,
    frechet_distance,
    kernel_distance,
    precision_recall,
)
from madgan_jax.metrics.images import compare, summarize


def flat(images):
    return images.reshape(len(images), -1).astype(np.float32) / 32


PIXELS = Extractor("pixels", lambda images: (flat(images), flat(images)[:, :5]), 100)


def noise(n, seed=0, high=256):
    return np.random.default_rng(seed).integers(high, size=(n, 2, 2, 3), dtype=np.uint8)


def two_sets(n=700, m=600):
    random = np.random.default_rng(0)
    mixing = random.normal(np.eye(8), 0.2)
    return random.normal(size=(n, 8)), random.normal(0.3, size=(m, 8)) @ mixing


def moments(x):
    return x.mean(0), np.cov(x.T)


def test_frechet_distance_of_commuting_covariances():
    turn = stats.ortho_group.rvs(3, random_state=0)
    a, b = (turn * variances @ turn.T for variances in ([1, 4, 0], [9, 4, 1]))
    assert frechet_distance(np.zeros(3), a, np.ones(3), b) == pytest.approx(3 + 2**2 + 0 + 1)


@pytest.mark.parametrize("n", [2, 3, 10])
def test_fewer_images_than_features(n):
    x, y = np.random.default_rng(n).normal(size=(2, n, 200))
    assert 0 <= frechet_distance(*moments(x), *moments(x)) < 1e-9
    # The same trace from the n x n products of the examples, with no covariance in between.
    a, b = ((v - v.mean(0)) / np.sqrt(n - 1) for v in (x, y))
    spread = np.sum(a**2) + np.sum(b**2) - 2 * np.linalg.norm(a @ b.T, "nuc")
    expected = np.sum((x.mean(0) - y.mean(0)) ** 2) + spread
    assert frechet_distance(*moments(x), *moments(y)) == pytest.approx(expected, 1e-10)


def test_kid_precision_and_recall_by_their_definitions():
    x, y = two_sets()
    xx, yy, xy = ((a @ b.T / 8 + 1) ** 3 for a, b in [(x, x), (y, y), (x, y)])
    apart = sum(k[~np.eye(len(k), dtype=bool)].mean() for k in (xx, yy))
    assert kernel_distance(x, y) == pytest.approx(apart - 2 * xy.mean())
    expected = [
        (cdist(a, b) <= np.sort(cdist(b, b))[:, 3]).any(1).mean() for a, b in [(x, y), (y, x)]
    ]
    assert precision_recall(x, y) == pytest.approx(expected)
    assert coverage(x, y) == (cdist(x, y) <= np.sort(cdist(y, y))[:, 5]).any(0).mean()
    # Naeem et al.'s closed form for two large samples of one distribution.
    assert coverage(x[:350], x[350:]) == pytest.approx(1 - 2**-5, abs=0.03)


def test_a_collapsed_generator_has_precision_but_no_recall():
    real = noise(200)
    collapsed = summarize([real[:1].repeat(200, 0)], PIXELS)
    scores = compare(collapsed, summarize([real], PIXELS), "pixels")
    assert (scores["precision_pixels_200"], scores["recall_pixels_200"]) == (1, 1 / 200)
    assert compare(collapsed, collapsed, "pixels")["fid_pixels_200"] == 0


@pytest.mark.slow
def test_against_pytorch_fid_and_torch_fidelity(monkeypatch):
    # pytorch-fid passes `disp`, which SciPy 1.18 no longer has.
    reference = pytest.importorskip("pytorch_fid.fid_score")
    monkeypatch.setattr(
        reference, "linalg", SimpleNamespace(sqrtm=lambda a, disp: (linalg.sqrtm(a), None))
    )
    torch, (x, y) = pytest.importorskip("torch"), two_sets(600, 600)
    fid = reference.calculate_frechet_distance(*moments(x), *moments(y))
    assert frechet_distance(*moments(x), *moments(y)) == pytest.approx(fid, 1e-8)

    pair = torch.tensor(x), torch.tensor(y)
    kid = pytest.importorskip("torch_fidelity.metric_kid").kid_features_to_metric(
        *pair, kid_subsets=1, kid_subset_size=600, verbose=False
    )
    assert kernel_distance(x, y) == pytest.approx(kid["kernel_inception_distance_mean"], 1e-8)
    shares = pytest.importorskip("torch_fidelity.metric_prc").prc_features_to_metric(
        *pair, verbose=False
    )
    assert precision_recall(x, y) == pytest.approx((shares["precision"], shares["recall"]))


@pytest.mark.slow
@pytest.mark.parametrize(("splits", "tolerance"), [(1, 1e-9), (10, 2e-3)])
def test_inception_score_against_torch_fidelity(monkeypatch, splits, tolerance):
    """With several splits, the two draw them differently."""
    monkeypatch.setattr(scoring, "_SPLITS", splits)
    logits = pytest.importorskip("torch").tensor(flat(images := noise(5000))[:, :5])
    expected = pytest.importorskip("torch_fidelity.metric_isc").isc_features_to_metric(
        logits, splits
    )
    found = summarize([images], PIXELS).inception_score
    assert found == pytest.approx(expected["inception_score_mean"], tolerance)


def test_inception_score_of_images_sorted_by_class():
    images = noise(5000)
    images = images[np.argsort(flat(images)[:, :5].argmax(1))]
    p = special.softmax(flat(images)[:, :5], 1)
    expected = np.exp(special.rel_entr(p, p.mean(0)).sum(1).mean())
    assert summarize([images], PIXELS).inception_score == pytest.approx(expected, 0.01)


def test_a_summary_does_not_depend_on_the_blocks():
    images = noise(1234)
    summary = summarize(np.split(images, [1, 1, 700]), PIXELS)
    np.testing.assert_equal(tuple(summary), tuple(summarize([images], PIXELS)))
    np.testing.assert_array_equal(summary.kept, flat(images))
    np.testing.assert_allclose(summary.mean, flat(images).mean(0, float))
    np.testing.assert_allclose(summary.covariance, np.cov(flat(images).T), atol=1e-12)


def test_grey_is_scored_as_rgb():
    grey = noise(5)[..., :1]
    np.testing.assert_array_equal(summarize([grey], PIXELS).kept, flat(grey.repeat(3, 3)))


def test_names_carry_what_went_into_each_score(monkeypatch):
    monkeypatch.setattr(scoring, "MOST_KEPT", 20)
    many, some, few = (summarize([noise(n)], PIXELS) for n in (50, 30, 3))
    names = ["fid_x_50v30", "kid_x_20", "precision_x_20", "recall_x_20", "coverage_x_20", "is_x_50"]
    assert list(compare(many, some, "x")) == names
    assert list(compare(few._replace(inception_score=None), few, "x")) == ["fid_x_3", "kid_x_3"]


def peak_memory(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_memory_is_bounded_at_50000_images():
    """Block i is all of level i, so the kept features tell which images they came from."""
    corner = Extractor("corner", lambda x: (flat(x[:, :4, :4]), flat(x[:, 0, :4])), 250)

    def run(count):
        blocks = (np.full((250, 32, 32, 3), i, np.uint8) for i in range(count))
        return summarize(blocks, corner)

    (_, smaller), (summary, larger) = (peak_memory(lambda n=n: run(n)) for n in (50, 200))
    assert (summary.size, len(summary.kept)) == (50_000, 10_000)
    assert larger < 1.1 * smaller < 50_000 * 32 * 32 * 3 / 10
    quarters, _ = np.histogram(summary.kept[:, 0] * 32, 4, (0, 200))
    np.testing.assert_allclose(quarters, 2500, 0.1)


@pytest.mark.slow
def test_no_matrix_of_all_pairs_is_held():
    generated, real = (summarize([noise(50_000, seed)], PIXELS) for seed in (1, 2))
    scores, peak = peak_memory(lambda: compare(generated, real, "pixels"))
    assert peak < 10_000**2 * 8 / 4
    assert scores["fid_pixels_50000"] < 0.01
    assert scores["recall_pixels_10000"] > 0.8


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ([], "at least 2 images, not 0"),
        ([noise(1)], "at least 2 images, not 1"),
        ([noise(4) / 255], "uint8 blocks"),
        (noise(4), "uint8 blocks"),
        ([noise(4), noise(4)[:, :1]], "one shape"),
    ],
)
def test_bad_images(blocks, message):
    with pytest.raises(MadganError, match=message):
        summarize(blocks, PIXELS)


def test_features_that_are_not_finite():
    with pytest.raises(MadganError, match="not finite"):
        summarize([noise(4)], Extractor("broken", lambda x: (flat(x) * np.nan, None)))
