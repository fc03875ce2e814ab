"""Clustering with the default method, and classifying after a few labels."""

import csv
import json

import flax.linen as nn
import numpy as np
import pytest
from PIL import Image
from scipy import special

import madgan_jax as mg
from madgan_jax.core.play import Round
from madgan_jax.runs.config.labels import with_labels
from tests.toys import KEY, assert_close, point_nets, points

SMALL = {"generator_width": 4, "discriminator_width": 8, "batch_size": 16, "devices": 1}
ONCE = {"sample_every": 1000, "checkpoint_every": 1000, "log_every": 50}


def read(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_default_finds_its_own_mixture_and_clusters_by_it(tmp_path, madgan, refusal):
    random = np.random.default_rng(0)
    modes = random.choice(3, 2_000, p=[0.75, 0.2, 0.05])
    rows = random.normal(np.array([[20, 0], [200, 5], [90, 9]])[modes], [4, 0.1])
    rows[:, 0] = rows[:, 0].round()
    np.save(tmp_path / "rows.npy", rows)
    flags = [
        f"--set={name}={value}"
        for name, value in (SMALL | ONCE | {"discriminator_width": 64}).items()
    ]
    run, data = tmp_path / "run", tmp_path / "rows.npy"
    assert "3 of 32 generators" in madgan("train", data, "--out", run, "--steps", 200, *flags)
    np.testing.assert_allclose(mg.load(run).state.weights[:3], [0.75, 0.2, 0.05], atol=0.03)

    madgan("assign", run, data, "--out", tmp_path / "clusters.csv")
    assert [int(row["generator"]) for row in read(tmp_path / "clusters.csv")] == modes.tolist()
    madgan("sample", run, "--generator", 2, "--out", tmp_path / "rare.csv")
    assert all(
        70 < int(line.split(",")[0]) < 110 for line in (tmp_path / "rare.csv").read_text().split()
    )
    assert "has faded" in refusal("sample", run, "--generator", 9, "--out", tmp_path / "x.csv")
    assert "knows no classes" in refusal("classify", run, data, "--out", tmp_path / "x.csv")
    assert "the data itself" in refusal("assign", run, data, "--out", data)

    scores = json.loads(madgan("evaluate", run, "--json", "-n", 500))["scores"]
    assert scores["two_sample_accuracy"] < 0.6
    assert scores["copied"] == 0


def test_a_few_labelled_images_teach_the_classes(tmp_path, madgan, refusal):
    random, shades = np.random.default_rng(0), {"=dark": 0, "light": 200}
    for name, shade in shades.items():
        (tmp_path / "photos" / name).mkdir(parents=True)
        for i in range(6):
            pixels = shade + random.integers(50, size=(4, 4), dtype=np.uint8)
            Image.fromarray(pixels).save(tmp_path / "photos" / name / f"{i}.png")
    settings = SMALL | ONCE | {"steps": 100, "precision": "float32", "discriminator_rate": 0.01}
    run = mg.train(tmp_path / "photos", tmp_path / "run", labels=2, **settings)
    madgan("classify", run.path, tmp_path / "photos", "--out", tmp_path / "classes.csv")
    rows = read(tmp_path / "classes.csv")
    assert [row["class"] for row in rows] == ["'=dark"] * 6 + ["light"] * 6
    assert rows[-1]["example"] == "light/5.png"
    scores = mg.evaluate(run)["scores"]
    assert scores == {"accuracy": 1, "accuracy of =dark": 1, "accuracy of light": 1}

    train = ["train", tmp_path / "photos", "--out", tmp_path / "other"]
    assert "has 12 labels" in refusal(*train, "--labels", 13)
    assert "go together" in refusal(*train, "--labels", 2, "--method", "madgan")
    assert "has no labels" in refusal("train", "ring", "--labels", 2, "--out", tmp_path / "other")
    config = json.loads(
        madgan(*train, "--labels", tmp_path / "photos", "--method=cesgan", "--dry-run")
    )
    assert config["model"]["options"]["core"] == "ct-semi"


def test_labels_are_revealed_evenly_and_a_negative_one_is_none(tmp_path):
    labels = np.array([-1] * 5 + [7] * 20 + [2] * 5)
    np.savez(tmp_path / "x.npz", data=np.arange(30.0), labels=labels)
    chosen = with_labels(mg.data.load(tmp_path / "x.npz"), 8, None, seed=1)
    assert chosen.classes == ("2", "7")
    assert labels[chosen.known[:, 0].astype(int)].tolist() == [7] * 4 + [2] * 4
    assert chosen.targets.tolist() == [1] * 4 + [0] * 4


@pytest.mark.parametrize("unlabelled", [0, 1])
def test_the_semi_supervised_losses_against_numpy(unlabelled):
    batch = mg.Labelled(points(), points(seed=1), np.arange(8) % 3)
    gan = mg.ct_semi(
        point_nets()[0], nn.Dense(4), classes=3, latent=3, unlabelled=unlabelled, consistency=0
    )
    state, (adversary,) = gan.init(KEY, batch), gan.parts.adversaries
    round = Round(gan.parts.generators, state.generator, batch, KEY, state.step)
    d, play = adversary.bind(state.adversaries[0], round)
    (real, real_features), (fake, fake_features) = map(d.with_features, (batch.real, play.fake))
    named = -special.log_softmax(d(batch.examples), 1)[range(8), batch.labels].mean()
    real, fake = special.logsumexp(real, 1), special.logsumexp(fake, 1)
    judged = 0.5 * (np.logaddexp(0, -real) + np.logaddexp(0, fake)).mean()
    assert_close(adversary.discriminator_loss(d, play), named + unlabelled * judged)
    matched = np.abs(real_features.mean(0) - fake_features.mean(0)).mean()
    assert_close(adversary.generator_loss(d, play), matched)
