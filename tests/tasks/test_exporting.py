"""Samples come with their z, and exported generators make them again without this package."""

import functools
import importlib.util
import subprocess
import sys

import jax
import numpy as np
import pytest

import madgan_jax as mg
from tests.runs.small import SETTINGS, contents
from tests.tasks.untrained import images, painter

RANDOM = np.random.default_rng(0)
ROWS = np.c_[RANDOM.normal(900, 9, 300), RANDOM.integers(3, size=300), RANDOM.gamma(1, 1, 300)]
CASES = {
    "codes": (images(40, shape=(9, 10, 3)), {"method": "instance", "backbone": "none"}),
    "classes": ((images(4, shape=(8, 8, 1)), np.arange(4) % 2), {"conditional": True}),
    "heads": (images(4, shape=(8, 8, 1)), {"method": "madgan", "shared_layers": -1}),
    "signals": (RANDOM.normal(50, 9, (4, 2, 70)), {"method": "gan"}),
    "table": (ROWS, {"method": "balanced"}),
    "points": ("ring", {"method": "balanced"}),
}

ELSEWHERE = """
import sys
import numpy as np

for name in sys.argv[1:]:
    made = np.load(name + ".npz")
    if name.endswith(".onnx"):
        import onnxruntime
        session = onnxruntime.InferenceSession(name, providers=["CPUExecutionProvider"])
        call = lambda z, generator: session.run(None, {"z": z, "generator": generator})[0]
    else:
        import jax
        call = jax.export.deserialize(open(name, "rb").read()).call
    for n in (1, 20):
        found, expected = call(made["z"][:n], np.int32(made["generator"][:n])), made["samples"][:n]
        level = 1 if expected.dtype == np.uint8 else 1e-3
        np.testing.assert_allclose(np.float64(found), expected, rtol=1e-6, atol=level, strict=False)
        assert found.shape == expected.shape
assert "madgan_jax" not in sys.modules
"""


@functools.cache
def random_run(case):
    """Random weights, which unlike a start's give each generator varied samples of its own."""
    data, settings = CASES[case]
    setup = mg.build(data, generators=3, generator_width=4, discriminator_width=4, **settings)
    like = jax.eval_shape(setup.gan.init, setup.key(0), setup.config.data.example_batch())

    def draw(path, leaf):
        is_positive = any(name in str(path) for name in ("'var'", "weights", "classes", "'scale'"))
        return (RANDOM.uniform(-0.5, 0.5, leaf.shape) + is_positive).astype(leaf.dtype)

    return setup.run(jax.tree.map_with_path(draw, like))


def test_z_and_generator_give_the_same_samples_again():
    run = painter()
    made = run.draw(700, seed=3, truncation=0.7)  # more than a block
    np.testing.assert_array_equal(run.generate(made.z, made.generator), made.samples)
    np.testing.assert_allclose(made.z, 0.7 * run.draw(700, seed=3).z, rtol=1e-6)
    assert len(np.unique(run.sample(50, truncation=0), axis=0)) <= 3
    for z, generator, message in [
        (np.zeros(8), 0, r"shape \(n, 8\), not \(8,\)"),
        (np.zeros((2, 8)), [0], "one whole number, or 2"),
        (np.zeros((2, 8)), [0, 3], "no generator 3"),
    ]:
        with pytest.raises(mg.MadganError, match=message):
            run.generate(z, generator)


def test_truncation_goes_to_the_priors_own_mean_and_spares_a_code():
    def prior(key):
        return 5 + jax.random.normal(key, (2,))

    parts = mg.infogan(*[mg.nets.mlp_generator(2)] * 2, latent=prior, codes=3).parts
    z, truncated = (parts.latents(jax.random.key(0), 9, t) for t in (1, 0))
    np.testing.assert_allclose(truncated[:, :2], 5, atol=0.1)
    np.testing.assert_array_equal(truncated[:, 2:], z[:, 2:])


@pytest.mark.parametrize(
    ("suffix", "cases"),
    [
        (".jax", ["codes", "table"]),
        (".onnx", list(CASES)),
    ],
)
@pytest.mark.slow
def test_a_file_makes_the_samples_in_another_process(suffix, cases, tmp_path):
    if suffix == ".onnx" and not importlib.util.find_spec("jax2onnx"):
        pytest.skip("needs the onnx extra")
    for case in cases:
        made = (run := random_run(case)).draw(20)
        assert len(np.unique(made.samples, axis=0)) == 20
        path = mg.export(run, tmp_path / f"{case}{suffix}")
        np.savez(f"{path}.npz", z=made.z, **made._asdict())
    assert jax.numpy.cumsum(np.ones((1, 2)), 1).tolist() == [[1, 2]]  # A converter may replace it.
    names = [case + suffix for case in cases]
    subprocess.run([sys.executable, "-c", ELSEWHERE, *names], cwd=tmp_path, check=True)
    content = (tmp_path / names[0]).read_bytes()
    assert (b"ConvTranspose" if suffix == ".onnx" else b"convolution") in content


@pytest.mark.slow
def test_a_folder_samples_alike_and_holds_nothing_of_the_data(tmp_path, madgan, refusal):
    np.save(data := tmp_path / "secret.npy", ROWS)
    run, small = mg.train(data, tmp_path / "run", **SETTINGS | {"steps": 4}), tmp_path / "small"
    madgan("export", run.path, "--out", small)
    assert {path.name for path in small.iterdir()} == {"config.json", "checkpoints"}
    before = contents(small)
    assert not any(b"secret" in c or b"adversaries" in c for _, c in before.values())

    madgan("sample", small, "-n", 5000, "--truncation", 0.5, "--out", tmp_path / "x.npz")
    with np.load(tmp_path / "x.npz") as made:
        np.testing.assert_array_equal(made["samples"], run.sample(5000, truncation=0.5))
        np.testing.assert_array_equal(made["samples"], run.generate(made["z"], made["generator"]))
    for message, arguments in {
        "no discriminator": ("assign", small, data, "--out", tmp_path / "x.csv"),
        "is an export": ("train", data, "--out", small),
        "names no data": ("evaluate", small),
        "not an empty folder": ("export", run.path, "--out", small),
        "can go to .onnx": ("export", run.path, "--out", tmp_path / "x.pt"),
        "at least 0": ("sample", small, "--truncation", "nan", "--out", tmp_path / "x.npy"),
    }.items():
        assert message in refusal(*arguments)
    assert contents(small) == before
