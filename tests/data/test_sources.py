"""Arrays, idx files, TFDS, triples, and the order of examples."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from madgan_jax import MadganError, data
from madgan_jax.data import triples
from madgan_jax.data.order import shuffled
from madgan_jax.data.sources import load_test_split

PIXELS = np.random.default_rng(0).integers(256, size=(5, 6, 8, 3), dtype=np.uint8)
DIGITS = np.random.default_rng(1).integers(256, size=(7, 28, 28), dtype=np.uint8)


@pytest.mark.parametrize(
    "array",
    [
        PIXELS,
        PIXELS.transpose(0, 3, 1, 2),
        PIXELS / 255,
        PIXELS / 127.5 - 1,
        PIXELS.astype(int),
        PIXELS * 1.0,
    ],
)
def test_image_arrays(array, tmp_path):
    np.save(tmp_path / "a.npy", array)
    np.savez_compressed(tmp_path / "a.npz", labels=np.arange(5), images=array)
    for source in (array, tmp_path / "a.npy", str(tmp_path / "a.npz")):
        np.testing.assert_array_equal(data.load(source).examples, PIXELS)
    assert data.load(tmp_path / "a.npz").labels.tolist() == [0, 1, 2, 3, 4]


def uniform(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


@pytest.mark.parametrize(
    "array",
    [
        np.uint8(255 * uniform(3, 8, 8, 4)),
        uniform(3, 4, 8, 8),
        uniform(3, 8, 8, 2),
        uniform(3, 100, 6),
        uniform(3, 256, 2),
        uniform(3, 50, 3),
        2 * uniform(3, 32, 1) - 1,
        np.uint8(255 * uniform(3, 256, 2)),
        uniform(3, 48, 96),
        uniform(3, 1, 48, 96),
        uniform(3, 8, 8) * 0.003,
        uniform(3, 8, 8) * 5 + 250,
        uniform(3, 8, 8, 3) * 6 - 3,
        np.uint16(uniform(3, 8, 8) * 4095),
        np.int16(uniform(3, 8, 8) * 3000 - 1000),
        uniform(3, 4, 4, 4, 1),
    ],
)
def test_fields_keep_their_shape_and_values(array, tmp_path):
    np.save(tmp_path / "a.npy", array)
    for dataset in (data.load(array), data.load(tmp_path / "a.npy")):
        assert (dataset.kind, dataset.range) == ("fields", None)
        np.testing.assert_array_equal(dataset.examples, np.float32(array), strict=True)
    if array.shape[-2:] != (48, 96):
        with pytest.raises(MadganError, match=r"size is for images, but .* holds fields"):
            data.load(array, 4)


def test_fields_keep_every_digit():
    array = 1e9 + np.arange(24.0).reshape(2, 3, 4)
    np.testing.assert_array_equal(data.load(array).examples, array, strict=True)
    assert data.load(array - 1e9).examples.dtype == np.float32


def test_an_array_is_cropped_only_on_request():
    array = np.uint8(255 * uniform(2, 48, 96, 3))
    np.testing.assert_array_equal(data.load(array).examples, array)
    assert data.load(array.repeat(4, 1).repeat(4, 2)).shape == (64, 128, 3)
    np.testing.assert_array_equal(data.load(array / 255, 48).examples, array[:, :, 24:72])


def test_an_array_that_could_be_either_is_what_the_run_expects(tmp_path):
    np.save(tmp_path / "a.npy", PIXELS / 255)
    assert data.load(tmp_path / "a.npy").range == (0, 1)
    fields = data.load(tmp_path / "a.npy", kind="fields")
    np.testing.assert_array_equal(fields.examples, PIXELS / 255)

    dark = PIXELS // 16
    assert data.load(dark / 255).kind == "fields"
    for array, levels in [(dark / 255, None), (dark * 1.0, None), (dark / 510 + 0.5, (0.5, 1))]:
        np.testing.assert_array_equal(data.load(array, kind="images", range=levels).examples, dark)
    np.testing.assert_array_equal(data.load(PIXELS / 255, range=(0, 255)).examples, PIXELS)
    assert data.load(PIXELS * 9.0, kind="images").kind == "fields"
    assert data.load(np.ones((3, 2)), kind="images").kind == "tables"


def test_masks_and_an_opaque_alpha():
    for masks in (PIXELS % 2, PIXELS % 2 == 1):
        np.testing.assert_array_equal(data.load(masks).examples, PIXELS % 2 * 255)
    opaque = np.concatenate([PIXELS, np.full_like(PIXELS[..., :1], 255)], -1)
    np.testing.assert_array_equal(data.load(opaque).examples, PIXELS)


def test_other_shapes():
    assert data.load(PIXELS[..., 0]).shape == (6, 8, 1)
    assert data.load(PIXELS, size=4).shape == (4, 4, 3)
    assert data.load([1, 2, 3]).examples.tolist() == [[1], [2], [3]]


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[1, 2], [3, np.nan]]), r"nan at index \[1, 1\]"),
        (np.where(PIXELS[0, 0, 0, 0] == PIXELS, np.inf, 0), r"inf at index \[0, 0, 0, 0\]"),
        (PIXELS[0], "one colour image or many grey"),
        (np.zeros((0, 2)), "shape"),
        (np.array(["a"]), "not numbers"),
        (np.array([{}]), "cannot read"),
    ],
)
def test_bad_arrays(array, message, tmp_path):
    np.savez(tmp_path / "a.npz", array)
    with pytest.raises(MadganError, match=message):
        data.load(tmp_path / "a.npz")


@pytest.fixture
def idx(tmp_path):
    for prefix, images in [("train", DIGITS), ("t10k", DIGITS[:2])]:
        for kind, array in [
            ("images-idx3", images),
            ("labels-idx1", np.arange(len(images), dtype=np.uint8)),
        ]:
            header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
            (tmp_path / f"{prefix}-{kind}-ubyte.gz").write_bytes(
                gzip.compress(header + array.tobytes())
            )
    return str(tmp_path)


def test_idx(idx):
    np.testing.assert_array_equal(data.load(idx).examples[..., 0], DIGITS)
    assert data.load(idx).labels.tolist() == list(range(7))
    assert len(load_test_split(idx)) == 2

    path = Path(idx, "train-images-idx3-ubyte.gz")
    path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes())[:-9]))
    with pytest.raises(MadganError, match=r"train-images.*length"):
        data.load(idx)


@pytest.mark.parametrize(
    ("layout", "shape"), [("stacked", (32, 32, 3)), ("compositional", (64, 64, 1))]
)
def test_triples(idx, layout, shape):
    dataset = data.load(f"{layout}:{idx}")
    assert (len(dataset), dataset.shape) == (128_000, shape)
    examples = dataset.examples[np.arange(9)]
    parts = triples.take_apart(examples, layout)
    np.testing.assert_array_equal(parts[..., 2:-2, 2:-2, 0], DIGITS[dataset.examples.choices[:9]])
    assert parts.sum() == examples.sum()
    assert len(np.unique(dataset.examples.choices, axis=0)) == 7**3
    assert data.load(f"{layout}:{idx}", size=16).shape == (16, 16, shape[2])


def as_tfrecords(folder):
    """Rewrite a prepared set in the older format, for which TFDS would need TensorFlow."""
    from array_record.python.array_record_module import ArrayRecordReader

    for path in list(folder.rglob("*.array_record-*")):
        records = ArrayRecordReader(str(path)).read_all()
        framed = (
            len(record).to_bytes(8, "little") + bytes(4) + record + bytes(4) for record in records
        )
        path.rename(path := path.with_name(path.name.replace("array_record", "tfrecord")))
        path.write_bytes(b"".join(framed))
    (about,) = folder.rglob("dataset_info.json")
    about.write_text(about.read_text().replace("array_record", "tfrecord"))


def test_tfds(tmp_path, monkeypatch):
    tfds = pytest.importorskip("tensorflow_datasets")
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path))  # read on import
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)

    class MadganSquares(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            features = {
                "photo": tfds.features.Image(shape=(6, 8, 3)),
                "label": tfds.features.ClassLabel(num_classes=5),
            }
            return tfds.core.DatasetInfo(
                builder=self, features=tfds.features.FeaturesDict(features)
            )

        def _split_generators(self, manager):
            return {"train": self._generate_examples(5), "test": self._generate_examples(2)}

        def _generate_examples(self, count):
            for i in range(count):
                # Given an array rather than a file, TFDS would need TensorFlow to encode it.
                Image.fromarray(PIXELS[i] % 2).save(tmp_path / f"{i}.png")
                yield i, {"photo": str(tmp_path / f"{i}.png"), "label": i}

    dataset = data.load("tfds:madgan_squares")
    assert sorted(dataset.labels) == list(range(5))
    np.testing.assert_array_equal(dataset.examples, PIXELS[dataset.labels] % 2 * 255)
    assert len(load_test_split("tfds:madgan_squares")) == 2
    assert data.load("tfds:madgan_squares", size=4).shape == (4, 4, 3)

    as_tfrecords(tmp_path)
    again = data.load("tfds:madgan_squares")
    assert (again.fingerprint, again.range) == (dataset.fingerprint, (0, 1))
    np.testing.assert_array_equal(again.labels, dataset.labels)


@pytest.mark.parametrize("count", [1, 7, 70_000])
def test_every_epoch_is_a_shuffle_and_any_stretch_can_be_had_alone(count):
    stream = shuffled(count, 3, 0, 210_000)
    assert (np.sort(stream.reshape(-1, count)) == np.arange(count)).all()
    np.testing.assert_array_equal(shuffled(count, 3, 65_000, 141_000), stream[65_000:141_000])
    if count > 1:
        assert (stream[:count] != stream[count : 2 * count]).any()
        assert (stream != shuffled(count, 4, 0, 210_000)).any()


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        (["cat", "dog"], ["cat", "dog"]),
        ([b"cat", b"dog"], ["cat", "dog"]),
        ([[3.0], [1.0]], [3, 1]),
        ([True, False], [1, 0]),
        ([0.5, 1.0], None),
        ([np.nan, 1.0], None),
    ],
)
def test_an_npz_has_classes_as_names_or_whole_numbers(tmp_path, saved, expected):
    np.savez(tmp_path / "set.npz", images=np.zeros((2, 4, 4, 1), np.uint8), labels=saved)
    labels = data.load(tmp_path / "set.npz").labels
    assert (labels if labels is None else labels.tolist()) == expected


def test_loaded_data_is_not_taken_for_a_data_frame():
    with pytest.raises(MadganError, match="loaded already"):
        data.load(data.load("ring"))
