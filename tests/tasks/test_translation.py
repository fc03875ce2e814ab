"""Training on pairs, and translating."""

import json
import types
import zipfile

import jax
import numpy as np
import pytest
from PIL import Image

import madgan_jax as mg
from tests.runs.small import SETTINGS
from tests.toys import KEY, assert_close

RANDOM = np.random.default_rng(0)


def noise(height, width):
    return RANDOM.integers(256, size=(height, width, 3), dtype=np.uint8)


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    for name in ("train/1.png", "train/2.png", "val/3.png"):
        (folder / name).parent.mkdir(exist_ok=True)
        Image.fromarray(noise(4, 8)).save(folder / name)
    return f"pairs:{folder}"


def train(pairs, out, **settings):
    small = {"generator_width": 2, "discriminator_width": 1, "batch_size": 1, "steps": 4}
    return mg.train(pairs, out, **SETTINGS | small | settings)


def test_k_files_for_each_image_of_any_size_and_nothing_else(pairs, tmp_path, madgan, refusal):
    run, photos, out = train(pairs, tmp_path / "run"), tmp_path / "photos", tmp_path / "out"
    (photos / "in").mkdir(parents=True)
    sizes = {"a.png": (9, 9), "a.bmp": (4, 4), "in/wide.png": (12, 21)}
    for name, size in sizes.items():
        Image.fromarray(noise(*size)).save(photos / name)
    assert "6 images" in madgan("translate", run.path, photos, "--out", out)
    stems = ["a.bmp", "a.png", "in/wide"]
    written = sorted(p.relative_to(out).as_posix() for p in out.rglob("*") if p.is_file())
    assert written == [f"{stem}-{i}.png" for stem in stems for i in range(2)]
    alone = mg.translate(run, photos / "in/wide.png")
    assert alone.shape == (2, 12, 21, 3)
    assert (alone[0] != alone[1]).any()
    np.testing.assert_array_equal(Image.open(out / "in/wide-1.png"), alone[1])

    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as archive:
        archive.write(photos / "a.bmp", "x/../../up.bmp")
    madgan("translate", run.path, tmp_path / "photos.zip", "--out", tmp_path / "zipped")
    assert {p.relative_to(tmp_path).parts[0] for p in tmp_path.rglob("up-0.png")} == {"zipped"}

    result = json.loads(madgan("evaluate", run.path, "--json"))
    assert (result["samples"], result["held_out"]) == (1, True)
    assert 0 < result["scores"]["best_error"] <= result["scores"]["worst_error"]
    assert "not an empty folder" in refusal("translate", run.path, photos, "--out", out)
    assert "use translate" in refusal("sample", run.path, "--out", tmp_path / "x.png")
    assert "cannot train on pairs" in refusal(
        "train", pairs, "--out", out / "r", "--method=balanced"
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "generators", "answers"),
    [("gan", 1, 1), ("infogan", 1, 3), ("madgan-sim", 2, 2), ("wgan-gp", 1, 1)],
)
def test_other_methods_translate(method, generators, answers, pairs, tmp_path):
    run = train(pairs, tmp_path, method=method, generators=generators)
    outputs = mg.translate(run, noise(4, 4))
    assert len(np.unique(outputs, axis=0)) == len(outputs) == answers


def test_a_patch_sees_70_pixels():
    body, image = mg.nets.PatchDiscriminator(1, normalize=False), np.ones((1, 256, 256, 1), "f")
    shapes = jax.eval_shape(body.init, KEY, image, image)
    ones = jax.tree.map(lambda leaf: np.ones(leaf.shape, leaf.dtype), shapes)
    assert jax.eval_shape(body.apply, ones, image, image).features.shape[:3] == (1, 30, 30)
    seen = jax.jit(jax.grad(lambda x: body.apply(ones, x, image).features[0, 15, 15, 0]))(image)
    assert np.count_nonzero(seen) == 70 * 70


def test_the_l1_term():
    real = np.ones((1, 12, 12, 3), np.float32)
    real[:, 6:, 6:] = -1  # a quarter, so the mean distance from the background is 0.5
    shape = (real < 0).astype(np.float32)

    def colour_term(change):
        play = types.SimpleNamespace(real=real, fakes=np.stack([real, real + change]))
        assert_close(mg.L1(10)(play), 10 * np.abs(change).mean())
        return (mg.L1(10, apart=0.2)(play) - mg.L1(10)(play)) / (10 * 4)

    assert_close(colour_term(0 * real), 0.1)
    assert_close(colour_term(shape - 1), 0.1)  # Painting the background does not help.
    assert_close(colour_term(0.4 * shape), 0.1 - 0.4 / 4 / 2)
    assert_close(colour_term(shape * np.float32([0.6, -0.3, -0.3])[None, None, None]), 0)
