"""A run knows its data again, and no output replaces or joins it."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from madgan_jax import MadganError, data
from madgan_jax.data.manifest import Manifest
from madgan_jax.data.outputs import refuse_overwriting
from tests.data.test_images import PIXELS, save


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("TFDS_DATA_DIR", "sets")
    for i, pixels in enumerate(PIXELS):
        save(tmp_path, f"photos/cats/{i}.png", pixels)
        save(tmp_path, f"masks/cats/{i}.png", pixels[..., 0])
    save(tmp_path, "sets/mnist/1.png", PIXELS[0] // 2)
    np.savez("d.npz", PIXELS[..., 0])
    shutil.make_archive("photos", "zip", "photos")
    Path("links").mkdir()
    Path("links/folder").symlink_to("../masks/cats")
    Path("links/1.png").symlink_to("../photos/cats/1.png")


def kept(source):
    return Manifest.from_bytes(Manifest.of(data.load(source)).to_bytes())


@pytest.mark.parametrize(
    ("out", "source"),
    [
        ("photos/cats/1.png", "photos"),
        ("photos/new/deep/9.png", "~/photos/"),
        ("masks/../photos/9.png", "./photos"),
        ("photos", "photos/cats"),
        ("~/d.npz", "stacked:d.npz"),
        ("photos.zip", "pairs:photos.zip"),
        ("masks/9.png", "pairs-right:photos,masks"),
        ("masks/9.png", "pairs:gone,masks"),
        ("photos/cats/1.png", "links"),
        ("masks/cats/9.png", "links"),
        ("links/folder/9.png", "masks"),
        ("sets/mnist/9.png", "compositional:tfds:mnist:3.0.1"),
    ],
)
def test_no_output_replaces_or_joins_the_data(out, source):
    with pytest.raises(MadganError, match="choose another path"):
        refuse_overwriting(Path(out), None, source)


@pytest.mark.parametrize("source", ["photos", "photos.zip", "d.npz", "photos/cats/1.png", "ring"])
def test_earlier_samples_and_places_beside_the_data_are_free(source):
    np.savez("samples.npz", PIXELS[..., 1])
    save(Path(), "samples.png", 255 - PIXELS[0])
    for manifest in (kept(source), Manifest(fingerprint=kept(source).fingerprint, size=3)):
        for out in ("samples.npz", "samples.png", "photos-2/1.png", "ring", "masks/cats/1.png"):
            assert refuse_overwriting(Path(out), source, "gone", manifest=manifest) is None


@pytest.mark.parametrize(
    ("source", "old", "new", "out"),
    [
        ("photos", "photos", "moved", "moved/cats/1.png"),
        ("photos", "photos", "moved", "moved/dogs/9.png"),
        ("photos", "photos/cats/1.png", "one.png", "one.png"),
        ("pairs:photos,masks", "masks", "moved", "moved/9.png"),
        ("photos.zip", "photos.zip", "moved.zip", "moved.zip"),
        ("stacked:d.npz", "d.npz", "moved.npz", "moved.npz"),
    ],
)
def test_the_data_is_known_after_a_move(source, old, new, out):
    manifest = kept(source)
    Path(old).rename(new)
    with pytest.raises(MadganError, match="choose another path"):
        refuse_overwriting(Path(out), source, manifest=manifest)


@pytest.mark.parametrize("source", ["d.npz", "stacked:d.npz"])
def test_a_fingerprint_alone_knows_a_moved_array(source):
    manifest = Manifest(fingerprint=data.load(source).fingerprint, size=3)
    Path("d.npz").rename("moved.npz")
    with pytest.raises(MadganError, match="trained on"):
        refuse_overwriting(Path("moved.npz"), source, manifest=manifest)


@pytest.mark.parametrize("source", ["photos", "photos.zip"])
def test_changes_are_named(source, tmp_path):
    def changes(manifest):
        shutil.make_archive("photos", "zip", "photos")
        return manifest.changes(data.load(source))

    manifest = kept(source)
    assert changes(manifest) is None
    assert str(tmp_path).encode() not in manifest.listings[0].names
    for name in ("cats/9.png", "dogs/1.png"):
        save(Path("photos"), name, PIXELS[0])
    assert changes(manifest) == "2 files were added, such as cats/9.png"
    assert changes(Manifest(fingerprint="old", size=3)) == "it has 5 examples, not 3"
    assert changes(Manifest(fingerprint="old", size=5)) is None
    Path("photos/cats/0.png").unlink()
    save(Path("photos"), "cats/1.png", PIXELS[0])
    assert changes(manifest).endswith("; cats/0.png was removed; cats/1.png was changed")


def test_a_changed_file_under_another_name_and_a_damaged_manifest():
    manifest = kept("d.npz")
    np.savez("e.npz", PIXELS[..., 1])
    assert manifest.changes(data.load("e.npz")) == "e.npz was changed"
    with pytest.raises(MadganError, match="damaged"):
        Manifest.from_bytes(manifest.to_bytes()[:-30])
