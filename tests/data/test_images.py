"""Image files give what a person sees in a viewer."""

import errno
import os
import zipfile

import numpy as np
import pytest
from PIL import Image, ImageCms

from madgan_jax import MadganError, data
from madgan_jax.data.images import read_image

PIXELS = np.random.default_rng(0).integers(256, size=(3, 6, 10, 3), dtype=np.uint8)


def save(folder, name, image, **options):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(folder / name, **options)
    return folder / name


def test_a_folder_and_its_zip_in_sorted_order_without_litter(tmp_path):
    folder = tmp_path / "photos"
    for name, pixels in zip(["a/1.PNG", "a/2.bmp", "ж/写真.tiff"], PIXELS, strict=True):
        save(folder, name, pixels)
    for name in [".DS_Store", "a/._1.PNG", "Thumbs.db", "__MACOSX/1.png", "notes.txt"]:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("not an image")
    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as archive:
        for path in sorted(folder.rglob("*"), reverse=True):
            archive.write(path, path.relative_to(folder))
    for source in (folder, tmp_path / "photos.zip"):
        dataset = data.load(source)
        np.testing.assert_array_equal(dataset.examples, PIXELS)
        assert dataset.labels.tolist() == ["a", "a", "ж"]
        assert dataset.skipped == ("notes.txt",)


def test_modes(tmp_path):
    colours = {
        "1.png": (Image.new("L", (4, 4), 70), (70, 70, 70)),
        "2.png": (Image.new("RGBA", (4, 4), (255, 0, 0, 0)), (255, 255, 255)),
        "3.png": (Image.new("LA", (4, 4), (0, 128)), (127, 127, 127)),
        "4.png": (Image.new("I;16", (4, 4), 257 * 200), (200, 200, 200)),
        "5.tif": (Image.new("CMYK", (4, 4), (255, 0, 0, 0)), (0, 255, 255)),
        "6.gif": (Image.new("RGB", (4, 4), (9, 99, 199)).quantize(), (9, 99, 199)),
        "7.tif": (Image.new("F", (4, 4), 0.2), (51, 51, 51)),
        "8.tif": (Image.new("I;16B", (4, 4), 257 * 9), (9, 9, 9)),
        "9.bmp": (Image.new("1", (4, 4), 1), (255, 255, 255)),
    }
    for name, (image, _) in colours.items():
        save(tmp_path, name, image)
    assert data.load(tmp_path).examples[:, 0, 0].tolist() == [list(c) for _, c in colours.values()]


@pytest.mark.parametrize(("mode", "key"), [("P", 0), ("L", 0), ("I;16", 0), ("RGB", (0, 0, 0))])
def test_a_transparent_colour_is_white(tmp_path, mode, key):
    assert (
        read_image(save(tmp_path, "a.png", Image.new(mode, (2, 2)), transparency=key)) == 255
    ).all()


def test_a_colour_profile_is_applied(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    # The same space under another name, with the primaries of red and blue exchanged.
    swapped = srgb.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    for name, profile in [("1.png", srgb), ("2.png", swapped), ("3.png", b"damaged")]:
        save(tmp_path, name, PIXELS[0], icc_profile=profile)
    expected = [PIXELS[0], PIXELS[0, ..., ::-1], PIXELS[0]]
    np.testing.assert_allclose(data.load(tmp_path).examples, np.float32(expected), atol=1)


def test_a_mixed_folder_through_the_command(tmp_path, madgan):
    colour, exif = (200, 40, 90), Image.Exif()
    exif[0x0112] = 3
    for name, size in [("a.JPG", (900, 70)), ("b.webp", (3, 50)), ("c/d.jpeg", (300, 400))]:
        upside_down = Image.new("RGB", size, "white")
        upside_down.paste(colour, (0, size[1] // 2, *size))
        save(tmp_path / "photos", name, upside_down, exif=exif, quality=100, lossless=True)
    madgan("inspect", tmp_path / "photos", "--size", 8, "--out", tmp_path / "seen.npz")
    seen = np.load(tmp_path / "seen.npz")["samples"]
    np.testing.assert_allclose(seen[:, [0, -1], 4], [[colour, (255,) * 3]] * 3, atol=25)


@pytest.mark.parametrize("suffix", ["png", "tiff", "webp"])
def test_exif_rotation(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = save(tmp_path, f"turned.{suffix}", np.rot90(PIXELS[0]), exif=exif, lossless=True)
    np.testing.assert_array_equal(data.load(path).examples, PIXELS[:1])
    np.testing.assert_array_equal(read_image(path), PIXELS[0])
    assert read_image(path, channels=1).shape == (6, 10, 1)


def test_resizing_is_antialiased_and_crops_the_centre(tmp_path):
    stripes = np.tile(np.uint8([0, 255]), (90, 90))
    stripes[:, :30] = stripes[:, -30:] = 0
    save(tmp_path, "stripes.png", stripes)
    examples = data.load(tmp_path, size=9).examples
    assert examples.shape == (1, 9, 9, 1)
    assert np.abs(examples.astype(int) - 127).max() <= 3
    assert data.load(tmp_path).shape == (64, 64, 1)


def test_a_broken_file_is_named(tmp_path):
    path = save(tmp_path, "cut.jpg", np.tile(PIXELS[0], (9, 9, 1)))
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(MadganError, match=r"cut\.jpg.*truncated"):
        data.load(tmp_path)
    path.write_text("<html>")
    with pytest.raises(MadganError, match=r"cut\.jpg: it is not an image"):
        data.load(tmp_path)


@pytest.mark.parametrize("suffix", ["png", "webp", "tiff", "bmp", "gif"])
def test_a_truncated_file_of_any_format_is_named(tmp_path, suffix, refusal):
    path = save(tmp_path, f"cut.{suffix}", np.tile(PIXELS[0], (9, 9, 1)))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert f"cut.{suffix}" in refusal("inspect", tmp_path)


def test_zips_with_odd_names(tmp_path):
    content = save(tmp_path, "a.png", PIXELS[0]).read_bytes()
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ["../up.png", "set\\1.png", "set\\Thumbs.db", "__MACOSX\\._1.png"]:
            archive.writestr(name, content)
    dataset = data.load(tmp_path / "a.zip")
    assert (len(dataset), dataset.skipped) == (2, ())
    assert not list(tmp_path.parent.rglob("up.png"))
    with zipfile.ZipFile(tmp_path / "a.zip", "a") as archive:
        archive.writestr("set/1.png", content)
    with pytest.raises(MadganError, match=r"two files named set/1\.png"):
        data.load(tmp_path / "a.zip")


def test_a_full_cache_is_named_and_keeps_nothing_half_written(tmp_path, monkeypatch):
    def fill(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    for name in ("a/1.png", "b/1.png"):
        save(tmp_path, name, PIXELS[0])
    with monkeypatch.context() as patch:
        patch.setattr(np, "save", fill)
        with pytest.raises(MadganError, match="MADGAN_CACHE"):
            data.load(tmp_path)
    assert data.load(tmp_path).labels.tolist() == ["a", "b"]


def test_decoding_happens_once_and_again_after_a_change(tmp_path, monkeypatch):
    path = save(tmp_path, "1.bmp", PIXELS[0])
    first, stat = data.load(tmp_path), path.stat()
    with monkeypatch.context() as patch:
        patch.delattr(Image, "open")
        again = data.load(tmp_path)
    assert again.fingerprint == first.fingerprint
    assert not again.examples.flags.owndata

    save(tmp_path, "1.bmp", PIXELS[1])
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    np.testing.assert_array_equal(data.load(tmp_path).examples, PIXELS[1:2])
