"""Image files give what a person sees in a viewer."""

import base64
import json
import shutil
import struct
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from madgan_jax import MadganError, data
from madgan_jax.data.folders import open_album
from madgan_jax.data.images import read_image
from madgan_jax.data.sources import load_test_split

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


RAMP = np.arange(256, dtype=np.uint8).reshape(2, 8, 16)


@pytest.mark.parametrize(
    ("pixels", "suffix", "levels"),
    [
        (np.rint(RAMP * (4095 / 255)).astype(np.uint16), "png", (0, 4095)),
        (RAMP * np.uint16(2) + np.uint16(29000), "png", (29000, 29510)),
        (RAMP * np.uint16(257), "png", (0, 65535)),
        (RAMP.astype(np.int32), "tif", (0, 255)),
        (RAMP.astype(np.int32) * 8 - 1000, "tif", (-1000, 1040)),
        (RAMP.astype(np.float32), "tif", (0, 255)),
        (np.float32(RAMP / 127.5 - 1), "tif", (-1, 1)),
        (np.float32(RAMP / 2**16), "tif", (0, 255 / 2**16)),
        (RAMP, "png", None),
    ],
)
def test_a_set_has_one_range_which_also_reads_each_of_its_files(tmp_path, pixels, suffix, levels):
    for i, image in enumerate(pixels):
        save(tmp_path, f"train/{i}.{suffix}", image)
    path = save(tmp_path, f"val/0.{suffix}", pixels[0])
    dataset = data.load(tmp_path)
    assert dataset.range == levels
    np.testing.assert_array_equal(dataset.examples[..., 0], RAMP)
    for alone in (
        read_image(path, range=levels),
        data.load(path, range=levels).examples[0],
        load_test_split(str(tmp_path)).examples[0],
    ):
        np.testing.assert_array_equal(alone[..., 0], RAMP[0])


def test_masks_of_0_and_1_are_black_and_white_unless_the_set_has_more(tmp_path):
    save(tmp_path, "0.png", RAMP[0] * 0)
    mask = save(tmp_path, "1.png", RAMP[0] % 2)
    assert data.load(tmp_path).range == (0, 1)
    np.testing.assert_array_equal(data.load(tmp_path).examples[1, ..., 0], RAMP[0] % 2 * 255)
    assert read_image(mask, range=(0, 1)).max() == 255
    plain = save(tmp_path, "2.png", RAMP[1])
    assert data.load(tmp_path).examples[1].max() == 1
    for levels in [(0, 1), (0, 4095)]:
        np.testing.assert_array_equal(read_image(plain, range=levels)[..., 0], RAMP[1])


def test_pixels_that_cannot_be_shown_are_refused_by_name(tmp_path):
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    def colour(value):  # Pillow cannot write 16 bits of colour.
        header = chunk(b"IHDR" + struct.pack(">2I5B", 1, 1, 16, 2, 0, 0, 0))
        pixel = chunk(b"IDAT" + zlib.compress(struct.pack(">B3H", 0, value, 0, 0)))
        (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + pixel + chunk(b"IEND"))
        return data.load(tmp_path / "a.png").examples.ravel().tolist()

    assert colour(200 * 257) == [200, 0, 0]
    with pytest.raises(MadganError, match=r"a\.png: its colours use few of their 16 bits"):
        colour(4095)
    save(tmp_path, "b/1.tif", np.float32([[0, 1]]))
    save(tmp_path, "b/2.tif", np.float32([[0, np.nan]]))
    with pytest.raises(MadganError, match=r"^cannot read [^ ]*2\.tif: some of its pixels are not"):
        data.load(tmp_path / "b")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_mistyped_exif_tag_does_not_stop_the_turning(tmp_path, orientation):
    tags = struct.pack("<HHIHH", 0x0112, 3, 1, orientation, 0)
    mistyped = struct.pack("<HHI4s", 0x011A, 2, 3, b"72")  # a resolution as text
    for name, entries in [("good.jpg", [tags]), ("bad.jpg", [tags, mistyped])]:
        exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + b"".join(entries) + bytes(4)
        save(tmp_path, name, PIXELS[0], exif=exif)
    expected = ImageOps.exif_transpose(Image.open(tmp_path / "good.jpg"))
    np.testing.assert_array_equal(data.load(tmp_path).examples, [expected, expected])


def test_damaged_exif_and_megabytes_of_text_are_passed_over(tmp_path):
    text = PngImagePlugin.PngInfo()
    text.add_text("history", "x" * 2**22, zip=True)
    save(tmp_path, "1.png", PIXELS[0], pnginfo=text)
    save(tmp_path, "2.png", PIXELS[1], exif=b"Exif\0\0damaged")
    np.testing.assert_array_equal(data.load(tmp_path).examples, PIXELS[:2])


# 32 x 16 pixels, red on the left and blue on the right, and marked as turned by a quarter.
HEIC = base64.b64decode(
    "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAcdtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAA"
    "AAAAAAAAADRpbG9jAAAAAERAAAIAAQAAAAAB6wABAAAAAAAAAOUAAgAAAAAC0AABAAAAAAAAACQAAAA4aWluZgAAAAAA"
    "AgAAABVpbmZlAgAAAAABAABodmMxAAAAABVpbmZlAgAAAQACAABFeGlmAAAAAA5waXRtAAAAAAABAAABBmlwcnAAAADl"
    "aXBjbwAAAHVodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNgAAEAGEABDAH//wNwAAADAJAAAAMAAAMAHroCQGEAAQAp"
    "QgEBA3AAAAMAkAAAAwAAAwAeoCCBBZbqrprm4CGgwIAAAAyAAAADAIRiAAEABkQBwXPBiQAAABNjb2xybmNseAABAA0A"
    "BoAAAAAUaXNwZQAAAAAAAABAAAAAQAAAAChjbGFwAAAAIAAAAAEAAAAQAAAAAf///+AAAAAC////0AAAAAIAAAAQcGl4"
    "aQAAAAADCAgIAAAACWlyb3QDAAAAGWlwbWEAAAAAAAAAAQABBoECAwWEhgAAABppcmVmAAAAAAAAAA5jZHNjAAIAAQAB"
    "AAABEW1kYXQAAADhKAGvBPIdBAeQcWTS3/yXf///K03sv5LqPDA/s6KH3+B73//xkBRGMjfoLWF5a4oVgXOH4X8n4//J"
    "iUKNncss9wi1pCS6CW83zw81mGYW0Gspte2uW1k5LPTAGDC8WUrnkXV4nsKFxLa9C0BHAcLIcMx3+rGIkvbAiUvU7sLp"
    "M2Cl3j8YsedBLuaqme4jva0lcjt6wrGukNttH1abuKpdErYOweyRG9YYARmG1P/Fk37lV53zz75VmShdkw8cBOznMzqd"
    "+FFVuI7wJd+Nugy/B1aYYP2RqS4c1XxserzrFGQGAAAABkV4aWYAAE1NACoAAAAIAAEBEgADAAAAAQAGAAAAAAAA"
)


def test_heic(tmp_path):
    (tmp_path / "IMG_1.HEIC").write_bytes(HEIC)
    (photo,) = data.load(tmp_path).examples
    assert photo.shape == (32, 16, 3)
    np.testing.assert_allclose(photo[[4, -4], 8], [(255, 0, 0), (0, 0, 255)], atol=10)


@pytest.mark.parametrize(
    "typed", ["new.png", "./new.png", ".", "../a/", "~/a/new.png", "../a/b/.."]
)
def test_an_album_by_any_spelling_of_its_path(tmp_path, monkeypatch, typed):
    save(tmp_path, "a/new.png", PIXELS[0])
    (tmp_path / "a/b").mkdir()
    monkeypatch.chdir(tmp_path / "a")
    monkeypatch.setenv("HOME", str(tmp_path))
    with open_album(typed).open("new.png") as image:
        np.testing.assert_array_equal(image, PIXELS[0])
    np.testing.assert_array_equal(data.load(typed).examples, PIXELS[:1])


@pytest.mark.parametrize("layout", ["{split}/{label}", "set/{label}/{split}"])
@pytest.mark.parametrize("held_out", ["val", "valid", "Validation", "test"])
def test_a_folder_beside_train_is_held_out(tmp_path, layout, held_out):
    places = [("train", "cat"), ("train", "dog"), (held_out, "cat"), (held_out, "dog")]
    for i, (split, label) in enumerate(places):
        save(tmp_path / "a" / layout.format(split=split, label=label), "1.png", PIXELS[i % 3])
    for source in (str(tmp_path / "a"), shutil.make_archive(tmp_path / "a", "zip", tmp_path / "a")):
        train, test = data.load(source), load_test_split(source)
        np.testing.assert_array_equal(train.examples, PIXELS[:2])
        np.testing.assert_array_equal(test.examples, PIXELS[[2, 0]])
        assert train.labels.tolist() == test.labels.tolist() == ["cat", "dog"]
        assert len(data.load(source, held_out=True)) == 4


def test_trains_are_a_class_like_any_other(tmp_path):
    for name in ("bus/1.png", "train/1.png"):
        save(tmp_path, name, PIXELS[0])
    assert data.load(tmp_path).labels.tolist() == ["bus", "train"]
    assert load_test_split(str(tmp_path)) is None


@pytest.mark.parametrize(
    ("labels", "expected"),
    [([7, 3, 7], [7, 3, 7]), (None, None), ([[0.5, 1]] * 3, None), ([0.5, 1, 2], None)],
)
def test_stylegan_sets_list_their_classes(tmp_path, labels, expected):
    names = ["00000/img0.png", "00000/img1.png", "00001/img2.png"]
    for name, pixels in zip(names, PIXELS, strict=True):
        save(tmp_path / "a", name, pixels)
    listed = labels and list(zip(names, labels, strict=True))
    (tmp_path / "a/dataset.json").write_text(json.dumps({"labels": listed}))
    dataset = data.load(shutil.make_archive(tmp_path / "a", "zip", tmp_path, "a"))
    assert (dataset.labels if expected is None else dataset.labels.tolist()) == expected
    assert dataset.skipped == ()
    (tmp_path / "a/dataset.json").write_text('{"labels": [')
    with pytest.raises(MadganError, match=r"dataset\.json is not JSON"):
        data.load(tmp_path / "a")


def test_what_is_no_album_is_named(tmp_path):
    for name, message in [("a.zip", r"cannot read .*a\.zip"), ("a.txt", r"a\.txt holds no images")]:
        (tmp_path / name).write_text("text")
        with pytest.raises(MadganError, match=message):
            open_album(tmp_path / name)


@pytest.mark.parametrize("spelling", ["café".encode(), "cafe\u0301".encode(), b"caf\x82"])
def test_zip_names_without_the_flag_for_utf8(tmp_path, spelling):
    content, path = save(tmp_path, "a.png", PIXELS[0]).read_bytes(), tmp_path / "a.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for folder in ("#" * len(spelling), "tea"):
            archive.writestr(f"{folder}/1.png", content)
    path.write_bytes(path.read_bytes().replace(b"#" * len(spelling), spelling))
    assert data.load(path).labels.tolist() == ["café", "tea"]
