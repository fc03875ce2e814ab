"""The feature nets against their references, and the ways that weights reach them."""

import functools
import hashlib
import http.server
import threading

import flax.linen as nn
import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

from madgan_jax.errors import MadganError
from madgan_jax.metrics import extractors
from madgan_jax.metrics.extractors import load_extractor
from madgan_jax.pretrained.downloads import Download

IMAGES = np.random.default_rng(0).integers(256, size=(2, 32, 40, 3), dtype=np.uint8)
WEIGHT = np.arange(6, dtype=np.float32).reshape(2, 3)
CONTENT = safetensors.numpy.save({"fc.weight": WEIGHT})


class Colour(nn.Module):
    @nn.compact
    def __call__(self, images):
        return nn.Dense(2, use_bias=False, name="fc")(images.mean((1, 2))), None


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The extractor "colour", and the file that a server on the loopback has its weights in."""
    path = tmp_path / "colour.safetensors"
    path.write_bytes(CONTENT)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/{path.name}"
        published = Download(url, hashlib.sha256(CONTENT).hexdigest())
        monkeypatch.setitem(extractors.EXTRACTORS, "colour", (Colour(), published))
        monkeypatch.setenv("MADGAN_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield path
        server.shutdown()


def test_weights_are_downloaded_once(served):
    load_extractor("colour")
    served.unlink()
    extractor = load_extractor("colour")
    assert extractor.name == "colour"
    np.testing.assert_allclose(extractor.apply(IMAGES)[0], IMAGES.mean((1, 2)) @ WEIGHT.T, 1e-5)


def test_a_bad_download_is_refused_and_not_kept(served):
    served.write_bytes(CONTENT[:-1] + b"\1")
    with pytest.raises(MadganError, match=r"cannot download .*SHA256.*--weights$"):
        load_extractor("colour")
    assert not list((served.parent / "cache" / "weights").iterdir())
    served.unlink()
    with pytest.raises(MadganError, match=r"cannot download .*404"):
        load_extractor("colour")


def test_the_hub_is_asked_for_one_commit(served, monkeypatch):
    asked = []
    monkeypatch.setattr(
        "huggingface_hub.hf_hub_download", lambda *_, revision: asked.append(revision) or served
    )
    assert extractors.EXTRACTORS["dinov2-small"][1].fetch() == served
    assert len(bytes.fromhex(*asked)) == 20


def test_other_weights_change_the_name(served):
    assert load_extractor("colour", served).name == "colour"
    served.write_bytes(other := safetensors.numpy.save({"fc.weight": -WEIGHT}))
    digest = hashlib.sha256(other).hexdigest()
    assert load_extractor("colour", served).name == f"colour-{digest[:8]}"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (safetensors.numpy.save({"other": WEIGHT}), "it has no fc.weight"),
        (safetensors.numpy.save({"fc.weight": WEIGHT[:1]}), r"fc.weight has shape \(1, 3\)"),
        (CONTENT[:-1], "cannot read"),
    ],
    ids=["name", "shape", "cut short"],
)
def test_unfit_weights(served, content, message):
    served.write_bytes(content)
    with pytest.raises(MadganError, match=message):
        load_extractor("colour", served)


def test_unknown_names_and_paths(tmp_path):
    with pytest.raises(MadganError, match="did you mean 'inception'"):
        load_extractor("inceptoin")
    with pytest.raises(MadganError, match="does not exist"):
        load_extractor("inception", tmp_path / "nothing.pth")
    with pytest.raises(MadganError, match="is not a file"):
        load_extractor("inception", tmp_path)


@pytest.mark.slow
def test_inception_against_pytorch_fid(tmp_path, monkeypatch):
    reference, torch = pytest.importorskip("pytorch_fid.inception"), pytest.importorskip("torch")
    torch.manual_seed(0)
    with monkeypatch.context() as patch:  # Its constructor would fetch the published weights.
        patch.setattr(reference, "load_state_dict_from_url", lambda *_, **__: None)
        patch.setattr(torch.nn.Module, "load_state_dict", lambda *_: None)
        whole = reference.fid_inception_v3()
    monkeypatch.setattr(reference, "fid_inception_v3", lambda: whole)
    # These scales carry the image through all layers; PyTorch's own would leave only the biases.
    for layer in whole.requires_grad_(False).modules():
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)
        elif isinstance(layer, torch.nn.BatchNorm2d):
            layer.weight.uniform_(0.85, 1.25), layer.running_var.uniform_(0.7, 1.3)
            layer.bias.normal_(0, 0.05), layer.running_mean.normal_(0, 0.05)
    # The published file is in the older format.
    torch.save(whole.state_dict(), tmp_path / "w.pth", _use_new_zipfile_serialization=False)

    network = reference.InceptionV3().eval()
    extractor = load_extractor("inception", tmp_path / "w.pth")
    for size in [(32, 40), (320, 400)]:
        images = np.random.default_rng(0).integers(256, size=(2, *size, 3), dtype=np.uint8)
        images[1] //= 3
        expected = network(torch.tensor(images).permute(0, 3, 1, 2) / 255)[0].flatten(1)
        features, logits = extractor.apply(images)
        assert (expected[0] - expected[1]).abs().mean() > 0.1
        np.testing.assert_allclose(features, expected, rtol=0, atol=1e-3)
        np.testing.assert_allclose(logits, expected @ whole.fc.weight.T, rtol=0, atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "side"), [("dinov2-small", 224), ("dinov2-small-112", 112)])
def test_dinov2_against_transformers(name, side):
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    network = transformers.Dinov2Model.from_pretrained("facebook/dinov2-small").eval()
    extractor = load_extractor(name)
    assert extractor.name == name

    def scaled(channel):  # In floats, where Pillow does not round between its two passes.
        return Image.fromarray(channel / np.float32(255)).resize((side, side), Image.BICUBIC)

    for size in [(32, 40), (320, 400)]:
        images = np.random.default_rng(0).integers(256, size=(2, *size, 3), dtype=np.uint8)
        pixels = np.array([[scaled(image[..., c]) for c in range(3)] for image in images])
        mean, deviation = np.reshape([0.485, 0.456, 0.406, 0.229, 0.224, 0.225], (2, 3, 1, 1))
        with torch.no_grad():
            expected = network(torch.tensor((pixels.clip(0, 1) - mean) / deviation).float())
        features, logits = extractor.apply(images)
        assert logits is None
        np.testing.assert_allclose(features, expected.pooler_output, rtol=0, atol=1e-3)
