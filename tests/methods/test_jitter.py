"""Mirroring and random crops of images and pairs."""

import jax
import numpy as np
from PIL import Image

import madgan_jax as mg
from madgan_jax.core.shard import Shard
from madgan_jax.core.step import Step
from madgan_jax.methods.jitter import jittered, with_jitter
from tests.toys import KEY, assert_close

IMAGE = np.random.default_rng(0).random((8, 8), np.float32)
BATCH = mg.Conditioned(*(np.tile(x[..., None], (64, 1, 1, 1)) for x in (IMAGE, 1 - IMAGE)))


def test_every_crop_and_its_mirror_image_occurs_alike_in_both_halves():
    batch = jax.device_get(jax.jit(lambda b: jittered(b, KEY, Shard(64), True, 9 / 8))(BATCH))
    assert_close(batch.condition, 1 - batch.real)
    larger = np.asarray(Image.fromarray(IMAGE).resize((9, 9), Image.Resampling.BILINEAR))
    crops = [larger[y : y + 8, x : x + 8][:, ::s] for y in (0, 1) for x in (0, 1) for s in (1, -1)]
    errors = np.abs(batch.real[:, None, ..., 0] - np.stack(crops)[None]).max((2, 3))
    assert errors.min(1).max() < 1e-4
    assert set(errors.argmin(1)) == set(range(8))


def test_each_batch_of_a_step_is_jittered_by_itself():
    gan = mg.gan(mg.nets.unet_generator((8, 8, 1)), mg.nets.PatchDiscriminator())
    assert with_jitter(gan, False, 1.0) is gan
    seen = with_jitter(gan._replace(step=lambda state, key, batches: batches), True, 1.0)
    first, second = jax.jit(seen.step)(None, KEY, [BATCH, BATCH])
    assert not np.array_equal(first.real, second.real)


def test_classes_stay_as_they_are():
    classes = np.eye(64, dtype=np.float32)
    batch = jittered(mg.Conditioned(BATCH.real, classes), KEY, Shard(64), True, 1.0)
    assert_close(batch.condition, classes)
    assert {tuple(row) for row in np.asarray(batch.real)[:, 0, :, 0]} == {
        tuple(IMAGE[0]),
        tuple(IMAGE[0, ::-1]),
    }


def test_the_setting_reaches_the_step_of_any_method_for_images(monkeypatch):
    monkeypatch.setattr(Step, "__call__", lambda self, state, key, batches: batches[0].real)
    images = np.repeat((255 * BATCH.real).astype(np.uint8), 3, -1)
    for settings in [{"method": "gan"}, {"method": "instance", "backbone": "none"}]:
        setup = mg.build(images, mirror=True, **settings)
        seen = setup.gan.step(None, KEY, setup.batch(0))
        assert len(np.unique(seen, axis=0)) == 2
