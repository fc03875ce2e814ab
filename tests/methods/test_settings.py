"""Where each setting comes from, and that none is ignored."""

import json

import numpy as np
import pytest
from PIL import Image

import madgan_jax as mg
from madgan_jax.kinds import KINDS
from madgan_jax.methods.presets import PRESETS
from madgan_jax.runs import devices
from madgan_jax.runs.config.schema import Config
from tests.toys import point_nets, points


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    arrays = {
        "tables": points(),
        "images": np.zeros((4_000, 8, 8, 3), np.uint8),
        "fields": np.random.default_rng(0).normal(size=(8, 20, 2)),
    }
    for name, examples in arrays.items():
        np.savez(folder / name, data=examples, labels=np.arange(len(examples)) % 2)
    Image.new("RGB", (16, 8)).save(folder / "pair.png")
    return {name: folder / f"{name}.npz" for name in arrays} | {"pairs": f"pairs:{folder}/pair.png"}


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_resolves(preset, sources, madgan, tmp_path):
    (kind,) = (name for name, k in KINDS.items() if PRESETS[preset]["nets"] in k.architectures())
    arguments = [sources[kind], "--preset", preset, "--out", tmp_path / "run", "--dry-run"]
    small = ["--size", 32] * (kind != "tables")
    config = json.loads(madgan("train", *arguments, *small))
    settings = config["training"] | config["model"] | config["model"]["options"]
    expected = PRESETS[preset] | PRESETS[preset].get(settings["method"], {})
    expected |= PRESETS[preset].get(settings.get("core"), {})
    wrong = {name for name, value in expected.items() if settings.get(name) != value}
    assert wrong <= {"size", *mg.METHODS}
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("method", "kind"),
    [
        (name, kind)
        for name, method in mg.METHODS.items()
        for kind in ("tables", "images", "fields")
        if KINDS[kind].family not in getattr(method, "unfit", ())
    ],
)
def test_every_method_is_built_again_from_its_stored_settings(method, kind, sources):
    setup = mg.build(sources[kind], method=method, labels=2 if method == "ct-semi" else None)
    stored = Config.parse(setup.config.text.encode(), "the config")
    assert stored == setup.config
    again, parts = stored.build().parts, setup.gan.parts
    assert list(map(type, again.adversaries)) == list(map(type, parts.adversaries))
    assert again.selection == parts.selection
    assert (again.generators.count > 1) == (mg.METHODS[method].defaults.get("generators", 1) > 1)


def test_a_method_keeps_what_is_its_own_under_anothers_preset(sources):
    def settings(data, preset, method, **more):
        return mg.build(sources[data], preset=preset, method=method, **more).config.settings

    wgan = settings("tables", "madgan-gmm1d", "wgan")
    assert (wgan["optimizer"], wgan["generators"], wgan["latent"]) == ("rmsprop", 1, "uniform")
    assert settings("tables", "madgan-gmm1d", "infogan")["codes"] == 5
    assert settings("tables", "madgan-gmm1d", "cesgan", core="infogan")["codes"] == 5
    for method, weight in {"madgan-sim": 1e-4, "infogan": 1, "modereg": 0.01}.items():
        assert settings("images", "madgan-svhn", method, size=8)["weight"] == weight


def test_no_preset_holds_a_methods_setting_outside_that_methods_name():
    options = {name for method in mg.METHODS.values() for name in method.option_types({})}
    assert {name for preset in PRESETS.values() for name in preset} & options == set()


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("pairs", {"shared_layers": 0}),
        ("tables", {"shared_layers": 1}),
        ("images", {"shared_layers": 1, "code_size": 4}),
        ("images", {"l1": 5}),
        ("tables", {"mirror": True}),
        ("tables", {"zoom": 1.1}),
        ("tables", {"apart": 0.1}),
        ("pairs", {"apart": 0.1, "method": "gan"}),
        ("images", {"dropout": 0.3}),
        ("images", {"discriminator_norm": True, "method": "wgan-gp"}),
        ("tables", {"discriminator_norm": True}),
        ("tables", {"beta1": 0.5, "method": "wgan"}),
        ("tables", {"shift": 0.1}),
        ("images", {"standardize": False}),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(kind, settings, sources):
    with pytest.raises(mg.MadganError, match=f"^{next(iter(settings))}.* (no effect|not apply)"):
        mg.build(sources[kind], **settings)


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        ("infogan", {"codes": 0}, "codes=0: input should be greater than 0"),
        ("wgan-gp", {"penalty": -1.0}, "penalty=-1.0: input should be greater"),
        ("madgan-sim", {"constraint": "all"}, "constraint=all: input should be 'mean'"),
        ("gan", {"saturate": True}, "unknown setting 'saturate'; did you mean 'saturating'"),
        ("cesgan", {"core": "wgan-pg"}, "did you mean 'wgan-gp'"),
    ],
)
def test_python_and_the_command_refuse_alike(method, settings, message):
    with pytest.raises(mg.MadganError, match=message):
        mg.METHODS[method](*point_nets(), **settings)
    with pytest.raises(mg.MadganError, match=message):
        mg.build(points(), method=method, **settings)


@pytest.mark.parametrize(("flags", "precision"), [("avx512_bf16", "bfloat16"), ("", "float32")])
def test_images_train_in_bfloat16_where_the_cpu_has_it(flags, precision, tmp_path, monkeypatch):
    (tmp_path / "cpuinfo").write_text(f"flags : avx2 {flags} fma\n")
    monkeypatch.setattr(devices, "_CPU_FLAGS", tmp_path / "cpuinfo")
    assert mg.build(np.zeros((2, 8, 8, 1), np.uint8)).config.model.precision == precision


def test_photographs_and_drawings_get_their_own_method():
    noise = np.random.default_rng(0).integers(256, size=(40, 8, 8, 3), dtype=np.uint8)
    strokes = np.where(noise > 220, noise // 2, 255).astype(np.uint8)
    photographs, drawings = (mg.build(images).config.model for images in (noise, strokes))
    assert (photographs.method, photographs.nets) == ("instance", "projected")
    assert photographs.options["cutout"] > 0
    assert (drawings.method, drawings.nets) == ("balanced", "dcgan")
