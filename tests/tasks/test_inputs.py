"""New examples are brought to a run's form, or refused."""

import dataclasses

import numpy as np
import pytest
from PIL import Image

from madgan_jax.data import Dataset
from madgan_jax.errors import MadganError
from madgan_jax.tasks.inputs import load_inputs
from tests.tasks.untrained import SHAPE, images, painter, tabular


def described(run, **about):
    config = run.config.model_copy(update={"data": run.config.data.model_copy(update=about)})
    return dataclasses.replace(run, config=config)


@pytest.mark.parametrize("shape", [SHAPE, (12, 12, 1), (6, 10, 3), (10, 6, 1)])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_images_take_the_shape_of_the_run(tmp_path, shape, mode):
    for name in ("white", "black"):
        (tmp_path / name).mkdir()
        Image.new(mode, (90, 70), name).save(tmp_path / name / "a.png")
    dataset = load_inputs(described(painter(), shape=shape), tmp_path)
    np.testing.assert_array_equal(dataset.examples, [np.full(shape, 0), np.full(shape, 255)])
    assert dataset.labels.tolist() == ["black", "white"]


@pytest.mark.parametrize(
    ("given", "count"), [(SHAPE, 1), ((30, 20, 3), 1), ((12, 12), 1), ((5, 12, 12), 5)]
)
def test_one_image_or_many(given, count):
    assert load_inputs(painter(), images(1, shape=given)[0]).examples.shape == (count, *SHAPE)


def test_what_fits_is_unchanged():
    np.testing.assert_array_equal(load_inputs(painter(), images(3)).examples, images(3))
    assert load_inputs(tabular(), [1, 2, 3, 4, 5]).examples.tolist() == [[1, 2, 3, 4, 5]]


def test_columns_are_matched_by_name(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("b,extra,a\n1,2,3\n4,5,6\n")
    run = described(tabular(), shape=(2,), columns=("a", "b"))
    assert load_inputs(run, path).examples.tolist() == [[3, 1], [6, 4]]
    with pytest.raises(MadganError, match="has no column 'c'"):
        load_inputs(described(run, columns=("a", "c")), path)


def test_pairs_are_refused():
    pairs = Dataset(images(2, shape=(12, 12, 6)), "", "pairs", source="pairs:x", inputs=3)
    with pytest.raises(MadganError, match="pairs:x holds pairs"):
        load_inputs(painter(), pairs)
    with pytest.raises(MadganError, match="trained on pairs"):
        load_inputs(described(painter(), shape=pairs.shape, inputs=3), images(2))


@pytest.mark.parametrize(
    ("run", "source", "message"),
    [
        (painter, "ring", "trained on images, but ring holds tables"),
        (painter, "nothing.png", "does not exist"),
        (tabular, images(2), "trained on a table, but the array holds images"),
        (tabular, np.ones((2, 3)), r"shape \(5,\), but the array has \(3,\)"),
    ],
)
def test_refusals(run, source, message):
    with pytest.raises(MadganError, match=message):
        load_inputs(run(), source)
