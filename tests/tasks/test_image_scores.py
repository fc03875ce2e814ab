"""A run's image scores: which real images they use, the floor, and the cache."""

import numpy as np
import pytest

from madgan_jax import data
from madgan_jax.errors import MadganError
from madgan_jax.metrics.extractors import Extractor
from madgan_jax.tasks.image_scores import image_scores, score_blocks
from tests.tasks.untrained import SHAPE, images, painter


@pytest.fixture
def seen(tmp_path, monkeypatch):
    monkeypatch.setenv("MADGAN_CACHE", str(tmp_path))
    return []


@pytest.fixture
def corner(seen):
    def apply(batch):
        seen.append(batch.tobytes())
        return batch[:, 0, 0] / 255, batch[:, 0, 1] / 255

    return Extractor("corner", apply, batch_size=1)


def test_a_run_beside_the_floor(corner, seen):
    run, dataset = painter(), data.load(images(200) // 4)
    result = image_scores(run, dataset, corner, seed=3)
    scores = ("fid", "kid", "precision", "recall", "coverage", "is")
    names = [f"{score}_corner_100" for score in scores]
    assert list(result["scores"]) == list(result["floor"]) == names
    assert result["scores"]["fid_corner_100"] > 100 * result["floor"]["fid_corner_100"] > 0
    assert b"".join(seen[:100]) == run.sample(100, seed=3).tobytes()
    assert sorted(seen[100:]) == sorted(image.tobytes() for image in dataset.examples)


def test_data_sorted_by_class_is_shuffled(corner):
    dataset = data.load(np.concatenate([images(200) // 4, 255 - images(200) // 4]))
    assert score_blocks([images(200)], dataset, corner)["floor"]["recall_corner_200"] > 0.9


@pytest.mark.parametrize(("n", "count"), [(6, "6"), (30, "30v10")])
def test_too_little_data_for_a_floor(corner, n, count):
    result = score_blocks([images(n, seed=1)], data.load(images(10)), corner)
    assert result["floor"] == {}
    assert result["scores"][f"fid_corner_{count}"] > 0


def test_the_targets_of_pairs_are_the_real_images(corner):
    pairs = data.Dataset(images(10, shape=(4, 4, 4)), "hash", "pairs", inputs=1)
    scores = score_blocks([pairs.examples[..., 1:]], pairs, corner)["scores"]
    assert scores["fid_corner_10"] == pytest.approx(0, abs=1e-12)


def test_the_cache_serves_only_the_same_question(corner, seen):
    def extracted(real, extractor=corner, n=5):
        seen.clear()
        result = score_blocks([images(n, seed=1)], data.load(real), extractor)
        return len(seen) - n, result

    (first, result), (second, again) = extracted(images(20)), extracted(images(20))
    assert (first, second, again) == (10, 0, result)
    assert extracted(images(20, seed=2))[0] == 10
    assert extracted(images(20).reshape(20, SHAPE[0] // 2, -1, 3))[0] == 10
    assert extracted(images(20), corner._replace(name="other"))[0] == 10
    assert extracted(images(20), n=6)[0] == 12


@pytest.mark.parametrize(
    ("real", "options", "message"),
    [
        (np.ones((9, 2)), {}, "is a table"),
        (images(1), {}, "at least 2 real images"),
        (images(9)[:, :4], {}, "the data's have shape"),
        (images(9), {"n": 1}, "at least 2 images"),
        (images(9), {"seed": -1}, "seed must"),
        (images(9), {"weights": "w.pth"}, "given by name"),
        (images(9), {"extractor": "vgg"}, "unknown extractor"),
    ],
)
def test_refusals(corner, real, options, message):
    with pytest.raises(MadganError, match=message):
        image_scores(painter(), data.load(real), **{"extractor": corner} | options)
