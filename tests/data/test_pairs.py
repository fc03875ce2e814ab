"""Pairs, in the layouts that translation sets come in."""

import shutil

import numpy as np
import pytest

from madgan_jax import MadganError, data
from madgan_jax.data.sources import load_test_split
from tests.data.test_images import save

LEFT, RIGHT = np.random.default_rng(0).integers(256, size=(2, 3, 6, 5, 3), dtype=np.uint8)


def joined(*sides):
    return np.concatenate(sides, -1)


def test_side_by_side_in_a_folder_and_its_zip(tmp_path):
    for i, name in enumerate(["train/1.png", "train/2.png", "val/1.png"]):
        save(tmp_path / "a,b", name, np.hstack([LEFT[i], RIGHT[i]]))
    archive = shutil.make_archive(tmp_path / "set", "zip", tmp_path, "a,b")
    for source in (tmp_path / "a,b", archive):
        left, right = data.load(f"pairs:{source}"), data.load(f"pairs-right:{source}")
        np.testing.assert_array_equal(left.examples, joined(LEFT, RIGHT)[:2])
        np.testing.assert_array_equal(right.examples, joined(RIGHT, LEFT)[:2])
        np.testing.assert_array_equal(
            load_test_split(left.source).examples, joined(LEFT, RIGHT)[2:]
        )
        assert left.inputs == right.inputs == 3
    assert load_test_split(f"pairs:{tmp_path}/a,b/train") is None
    assert data.load(archive).inputs == 0

    small = data.load(f"pairs:{archive}", size=3).examples
    np.testing.assert_array_equal(small[..., 3:], data.load(RIGHT[:2], size=3).examples)


@pytest.mark.parametrize(
    ("layout", "source"),
    [("{side}/{split}", "{0}"), ("{split}/{side}", "{0}"), ("{side}/{split}", "{0}/A,{0}/B")],
)
def test_two_folders_with_their_own_channels_and_suffixes(tmp_path, monkeypatch, layout, source):
    for i, split in enumerate(["train", "train", "test"]):
        save(tmp_path / "set" / layout.format(side="A", split=split), f"{i}.png", LEFT[i, ..., 0])
        save(tmp_path / "set" / layout.format(side="B", split=split), f"{i}.BMP", RIGHT[i])
    monkeypatch.chdir(tmp_path)
    dataset, swapped = (data.load(f"{p}:{source.format('set')}") for p in ("pairs", "pairs-right"))
    monkeypatch.undo()
    expected = joined(LEFT[..., :1], RIGHT)
    np.testing.assert_array_equal(dataset.examples, expected[:2])
    np.testing.assert_array_equal(swapped.examples, joined(RIGHT, LEFT[..., :1])[:2])
    np.testing.assert_array_equal(load_test_split(dataset.source).examples, expected[2:])
    assert (dataset.inputs, swapped.inputs) == (1, 3)


def test_the_fingerprint_tells_which_channels_are_the_input(tmp_path):
    save(tmp_path, "a/1.png", np.zeros((4, 4), np.uint8))
    save(tmp_path, "b/1.png", np.zeros((4, 4, 3), np.uint8))
    one, other = data.load(f"pairs:{tmp_path}"), data.load(f"pairs-right:{tmp_path}")
    np.testing.assert_array_equal(one.examples, other.examples)
    assert one.fingerprint != other.fingerprint


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("a/2.png", r"a.2\.png has no partner .*b$"),
        ("b/2.png", r"b.2\.png has no partner .*a$"),
        ("b/1.bmp", r"1\.bmp and .*1\.png would have the same partner"),
    ],
)
def test_a_file_without_a_partner_of_its_own_is_named(tmp_path, extra, message):
    for name in ("a/1.png", "b/1.png", extra):
        save(tmp_path, name, LEFT[0])
    with pytest.raises(MadganError, match=message):
        data.load(f"pairs:{tmp_path}")
    with pytest.raises(MadganError, match="nowhere does not exist"):
        data.load(f"pairs:{tmp_path},nowhere")


def test_no_folder_is_passed_over_or_halved_in_silence(tmp_path):
    for name in ("train/1.png", "val/1.png", "more/1.png"):
        save(tmp_path / "one", name, LEFT[0])
    assert data.load(f"pairs:{tmp_path}/one").skipped == ("more/1.png",)
    for name in ("trainA", "trainB", "testA", "testB"):
        save(tmp_path / "other" / name, "1.png", LEFT[0])
    with pytest.raises(MadganError, match=r"pairs:.*trainA,.*trainB"):
        data.load(f"pairs:{tmp_path}/other")


@pytest.mark.parametrize(
    "folders",
    [
        ("train_img", "train_inst", "train_label"),
        ("train_img", "train_label", "val_img", "val_label"),
        ("depth", "photo", "sketch"),
    ],
)
def test_more_than_two_sides_are_not_halved(tmp_path, folders):
    for folder in folders:
        save(tmp_path / folder, "1.png", LEFT[0])
    with pytest.raises(MadganError, match="name those of the inputs and of the targets") as refusal:
        data.load(f"pairs:{tmp_path}")
    suggested = data.load(str(refusal.value).partition("such as ")[2])
    assert suggested.shape == (6, 5, 6)
    assert "val_" not in suggested.source.replace(str(tmp_path), "")


def test_a_held_out_split_needs_both_sides(tmp_path):
    for folder in ("A/train", "A/test", "B/train"):
        save(tmp_path / folder, "1.png", LEFT[0])
    sources = f"pairs:{tmp_path}", f"pairs:{tmp_path}/A,{tmp_path}/B"
    assert [(len(data.load(s)), load_test_split(s)) for s in sources] == [(1, None)] * 2
    for folder in ("A/val", "B/val"):
        save(tmp_path / folder, "1.png", RIGHT[0])
    for source in sources:
        np.testing.assert_array_equal(load_test_split(source).examples, joined(RIGHT, RIGHT)[:1])


def test_side_by_side_files_in_two_subfolders(tmp_path):
    left, right = LEFT[:, :5], RIGHT[:, :5]
    for i, name in enumerate(["train/day/1_d.png", "train/night/1_n.png", "val/day/2.png"]):
        save(tmp_path, name, np.hstack([left[i], right[i]]))
    source = f"pairs:{tmp_path}"
    np.testing.assert_array_equal(data.load(source).examples, joined(left, right)[:2])
    np.testing.assert_array_equal(load_test_split(source).examples, joined(left, right)[2:])


@pytest.mark.parametrize("prefix", ["pairs", "pairs-right"])
def test_sides_of_other_proportions_stay_aligned(tmp_path, prefix):
    ramp = np.tile(np.arange(0, 240, 2, dtype=np.uint8), (60, 1))
    save(tmp_path, "a/1.png", ramp[:, ::2])
    save(tmp_path, "b/1.png", ramp)
    examples = data.load(f"{prefix}:{tmp_path}").examples.astype(int)
    np.testing.assert_allclose(examples[..., 0], examples[..., 1], atol=3)


def test_each_side_has_its_own_range(tmp_path):
    depth = np.uint16([[0, 4095]])
    save(tmp_path, "a/1.png", depth)
    save(tmp_path, "b/1.png", np.uint8([[1, 0]]))
    dataset = data.load(f"pairs:{tmp_path}")
    assert (dataset.kind, dataset.range, dataset.target_range) == ("pairs", (0, 4095), (0, 1))
    assert dataset.examples.tolist() == [[[[0, 255], [255, 0]]]]
