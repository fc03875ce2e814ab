"""Projection finds the generator and the z that made an example."""

import dataclasses

import jax
import numpy as np
import pytest
from PIL import Image

from madgan_jax.errors import MadganError
from madgan_jax.generators.latent import Uniform
from madgan_jax.tasks.projection import export_projection, project
from tests.tasks.untrained import images, painter, tabular


def test_generated_images_are_recovered(tmp_path):
    run = painter()
    made = next(run.stream(10, seed=1))
    found = export_projection(run, made.samples, tmp_path / "out.npz")
    assert found.psnr.min() >= 30
    np.testing.assert_array_equal(found.generator, made.generator)
    squared = np.square(found.samples - made.samples.astype(float)).mean((1, 2, 3))
    np.testing.assert_allclose(found.error, np.sqrt(squared), 1e-5)
    again = jax.jit(run.gan.step.generators.one)(
        run.state.sampled, jax.random.key(0), found.z[:1], found.generator[0]
    )
    np.testing.assert_allclose(
        run.config.data.units.restore(np.asarray(again)), found.samples[:1], atol=1
    )
    with np.load(tmp_path / "out.npz") as written:
        np.testing.assert_equal(dict(written), found._asdict())


@pytest.mark.slow
def test_among_32_generators():
    made = next(painter(32).stream(70, seed=1))
    assert np.median(project(painter(32), made.samples, generator=0).psnr) < 20
    found = project(painter(32), made.samples)
    assert found.psnr.min() >= 30
    np.testing.assert_array_equal(found.generator, made.generator)


@pytest.mark.slow
def test_a_generator_without_weight_is_not_searched():
    state = painter().state._replace(weights=np.float32([0.5, 0, 0.5]))
    found = project(dataclasses.replace(painter(), state=state), painter().sample(4, generator=1))
    assert 1 not in found.generator


@pytest.mark.slow
def test_z_stays_within_its_prior():
    run = painter(1, Uniform(8))  # The same weights as with a Gaussian prior.
    assert 0.99 < np.abs(project(run, painter(1).sample(20)).z).max() <= 1


@pytest.mark.slow
def test_more_images_than_are_searched_at_once():
    samples = painter(1).sample(1300)
    found = project(painter(1), samples, steps=100)
    np.testing.assert_array_equal(found.targets, samples)
    assert found.psnr.min() >= 30


def test_rows_of_a_table_in_their_own_units():
    made = next(tabular().stream(6))
    found = project(tabular(), made.samples)
    np.testing.assert_array_equal(found.generator, made.generator)
    np.testing.assert_allclose(found.samples, made.samples, atol=0.1)
    assert found.error.max() < 0.01


@pytest.mark.slow
def test_the_picture_has_each_target_above_its_projection(tmp_path):
    found = export_projection(painter(), images(2), tmp_path / "out.png", steps=2, generator=1)
    assert found.generator.tolist() == [1, 1]
    sheet = np.asarray(Image.open(tmp_path / "out.png"))
    np.testing.assert_array_equal(sheet[2:14, 16:28], images(2)[1])
    np.testing.assert_array_equal(sheet[16:28, 16:28], found.samples[1])


@pytest.mark.parametrize(
    ("run", "out", "options", "message"),
    [
        (painter, "out.npz", {"steps": 0}, "steps must be at least 1"),
        (painter, "out.npz", {"generator": 3}, "no generator 3"),
        (painter, "out.gif", {}, r"go to \.npz, \.png"),
        (painter, "in.png", {}, "is the data itself"),
        (tabular, "out.png", {}, r"go to \.npz$"),
    ],
)
def test_refusals(tmp_path, run, out, options, message):
    Image.fromarray(images(1)[0]).save(tmp_path / "in.png")
    with pytest.raises(MadganError, match=message):
        export_projection(run(), tmp_path / "in.png", tmp_path / out, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["in.png"]
