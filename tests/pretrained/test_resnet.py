"""The frozen ResNet-18: its arithmetic, its files, and training without them."""

import flax.linen as nn
import huggingface_hub
import jax
import numpy as np
import pytest
import safetensors.numpy

import madgan_jax as mg
from madgan_jax.pretrained import resnet
from tests.toys import assert_close

RANDOM = np.random.default_rng(0)
SMALL = ["--steps", "2", "--batch-size", "4", "--set", "devices=1"]
SMALL += ["--set", "generator_width=2", "--set", "discriminator_width=2"]


@pytest.fixture
def images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("images.npy", RANDOM.integers(256, size=(12, 8, 8, 3), dtype=np.uint8))
    return "images.npy"


def go_offline(monkeypatch):
    def refuse(*_, **__):
        raise ConnectionError("no network")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)


def test_pooling_against_flax():
    x = np.float32(RANDOM.normal(size=(2, 7, 8, 3)))
    assert_close(resnet._max_pooled(x), nn.max_pool(x, (3, 3), (2, 2), [(1, 1)] * 2))


def test_offline_one_line_has_both_ways_out_and_nothing_is_written(
    images, refusal, monkeypatch, tmp_path
):
    go_offline(monkeypatch)
    line = refusal("train", images, "--out", "run", *SMALL)
    assert "backbone=FILE" in line
    assert "backbone=none" in line
    assert "is not a file" in refusal("train", images, "--out", "run", "--set", "backbone=lost")
    safetensors.numpy.save_file({"other": np.zeros(1)}, "other.safetensors")
    line = refusal("train", images, "--out", "run", *SMALL, "--set", "backbone=other.safetensors")
    assert "does not hold the weights of ResNet18" in line
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_a_run_samples_offline_and_trains_offline_without_a_backbone(images, madgan, monkeypatch):
    madgan("train", images, "--out", "run", *SMALL)
    assert mg.assign(mg.load("run"), images).labels.shape == (12,)
    go_offline(monkeypatch)
    madgan("sample", "run", "-n", "3", "--out", "samples.npy")
    assert np.load("samples.npy").shape == (3, 8, 8, 3)
    madgan("train", images, "--out", "plain", *SMALL, "--set", "backbone=none")
    assert mg.load("plain").config.model.backbone is None


@pytest.mark.slow
def test_against_torchvision():
    models, torch = pytest.importorskip("torchvision.models"), pytest.importorskip("torch")
    network = models.resnet18().eval()
    tensors = safetensors.numpy.load_file(resnet.PUBLISHED.fetch())
    network.load_state_dict({name: torch.tensor(tensor) for name, tensor in tensors.items()})
    images = np.float32(RANDOM.uniform(-1, 1, (2, 45, 64, 3)))
    x = ((images + 1) / 2 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    x = torch.tensor(x).float().permute(0, 3, 1, 2)
    with torch.no_grad():
        x = network.maxpool(network.relu(network.bn1(network.conv1(x))))
        for i, ours in enumerate(jax.jit(mg.resnet18())(images), 1):
            x = getattr(network, f"layer{i}")(x)
            assert_close(ours, x.permute(0, 2, 3, 1).numpy(), 1e-3)
