"""The way between two examples, and its files."""

import jax
import numpy as np
import pytest
from PIL import Image, ImageSequence

from madgan_jax.errors import MadganError
from madgan_jax.tasks.interpolation import Point, export_interpolation, interpolate
from tests.tasks.untrained import images, painter, tabular

A, B = 2 * np.eye(2, 8, dtype=np.float32)


def outputs(run, generator, z):
    one = jax.jit(run.gan.step.generators.one)
    return np.asarray(one(run.state.sampled, jax.random.key(0), np.float32(z), generator))


@pytest.mark.parametrize("last", [0, 2])
def test_z_keeps_its_length_and_generators_fade(last):
    run, shares = painter(), np.linspace(0, 1, 700)[:, None]  # More than one block.
    arc = np.cos(shares * np.pi / 2) * A + np.sin(shares * np.pi / 2) * B
    fade = shares[..., None, None]
    expected = (1 - fade) * outputs(run, 0, arc) + fade * outputs(run, last, arc)
    frames = interpolate(run, Point(0, A), Point(last, B), frames=700)
    np.testing.assert_allclose(frames, run.config.data.units.restore(expected), atol=1)


@pytest.mark.parametrize("scale", [1, 0, -1])
def test_ends_in_line_with_the_origin(scale):
    run, z = tabular(), np.array([1.0, 2.0])
    frames = interpolate(run, Point(1, z), Point(1, scale * z), frames=3)
    expected = outputs(run, 1, [z, (1 + scale) / 2 * z, scale * z])
    np.testing.assert_allclose(frames, run.config.data.units.restore(expected), atol=1e-4)


def test_a_strip_between_two_files(tmp_path):
    ends = [painter().sample(1, generator=i)[0] for i in (0, 1)]
    for name, end in zip("ab", ends, strict=True):
        Image.fromarray(end).save(tmp_path / f"{name}.png")
    paths = (tmp_path / name for name in ("a.png", "b.png", "strip.png"))
    export_interpolation(painter(), *paths, frames=5)
    strip = np.asarray(Image.open(tmp_path / "strip.png"), float)
    assert strip.shape == (16, 5 * 14 + 2, 3)
    for frame, end in zip([strip[2:14, 2:14], strip[2:14, -14:-2]], ends, strict=True):
        assert 10 * np.log10(255**2 / (np.square(frame - end).mean() + 1e-9)) >= 30


def test_animations_go_there_and_back(tmp_path):
    for name in ("frames.npy", "loop.gif", "loop.WEBP"):
        export_interpolation(painter(), None, None, tmp_path / name, frames=4, seed=1)
    frames = np.load(tmp_path / "frames.npy")
    assert not np.array_equal(frames, interpolate(painter(), frames=4, seed=2))
    for name in ("loop.gif", "loop.WEBP"):  # These have few enough colours for a GIF's palette.
        with Image.open(tmp_path / name) as loop:
            shown = [np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(loop)]
        np.testing.assert_array_equal(shown, frames[[0, 1, 2, 3, 2, 1]])


@pytest.mark.parametrize(
    ("ends", "out", "options", "message"),
    [
        ((None, None), "out.mp4", {}, "these frames can go to"),
        ((None, None), "out.png", {"frames": 1}, "at least 2 frames"),
        ((None, None), "out.png", {"generator": -1}, "no generator -1"),
        ((images(1), None), "out.png", {}, "both ends"),
        ((images(1), images(2)), "out.png", {}, "the array holds 2"),
        ((Point(0, A), Point(3, B)), "out.png", {}, "no generator 3"),
        ((Point(0, A), Point(0, B[:3])), "out.png", {}, r"z has shape \(8,\), not \(3,\)"),
        (("in.png", "in.png"), "in.png", {}, "is the data itself"),
    ],
)
def test_refusals(tmp_path, monkeypatch, ends, out, options, message):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(images(1)[0]).save("in.png")
    with pytest.raises(MadganError, match=message):
        export_interpolation(painter(), *ends, out, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["in.png"]
