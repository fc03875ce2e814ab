"""Each lowering against XLA's own convolution, to second derivatives."""

import re

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

import madgan_jax as mg
from madgan_jax.lowering import NARROWS_ON_CPU, convolution, lowered
from tests.toys import KEY, point_nets


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def derivatives(function):
    """The value, the gradient, and the gradient of a penalty on that gradient."""
    gradient = jax.grad(lambda x, w: jnp.sin(function(x, w)).sum(), (0, 1))
    penalty = jax.grad(lambda x, w: sum(jnp.square(g).sum() for g in gradient(x, w)), (0, 1))
    return lambda x, w: (function(x, w), gradient(x, w), penalty(x, w))


def assert_agrees(function, *arguments, precision="float32", tolerance=1e-4):
    ours, theirs = jax.jit(lowered(function, precision))(*arguments), jax.jit(function)(*arguments)
    for a, b in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        assert a.dtype == b.dtype
        assert a.shape == b.shape
        assert np.linalg.norm(a - b) <= tolerance * max(np.linalg.norm(b), 1)


@pytest.fixture(params=["banded", "winograd", "direct"])
def lowering(request, monkeypatch):
    """Send small arrays down the paths that are meant for large ones."""
    if request.param != "banded":
        monkeypatch.setattr(convolution, "WIDE", 1)
    if request.param == "winograd":
        monkeypatch.setattr(convolution, "FEWEST_ROWS", 1)
        monkeypatch.setattr(convolution, "LEAST_WORK", 1)


LAYERS = {
    "dcgan": ((8, 8), (4, 4), {"window_strides": (2, 2), "padding": [(1, 1)] * 2}),
    "dcgan transposed": ((3, 4), (4, 4), {"lhs_dilation": (2, 2), "padding": [(2, 2)] * 2}),
    "odd sizes": ((7, 9), (5, 3), {"window_strides": (2, 1), "padding": [(2, 1), (0, 3)]}),
    "one axis, dilated": (
        (17,),
        (3,),
        {"rhs_dilation": (3,), "window_strides": (2,), "padding": [(-1, 2)]},
    ),
}


def general(x, w, **given):
    numbers = (0, x.ndim - 1, *range(1, x.ndim - 1))
    kernel = (x.ndim - 1, x.ndim - 2, *range(x.ndim - 2))
    given.setdefault("window_strides", (1,) * (x.ndim - 2))
    numbers = lax.ConvDimensionNumbers(numbers, kernel, numbers)
    return lax.conv_general_dilated(x, w, dimension_numbers=numbers, **given)


@pytest.mark.parametrize(
    ("lowering", "layer"),
    [("banded", layer) for layer in LAYERS]
    + [("winograd", "dcgan transposed"), ("winograd", "odd sizes"), ("direct", "dcgan")],
    indirect=["lowering"],
)
def test_layers_to_second_derivatives(lowering, layer):
    size, taps, given = LAYERS[layer]
    function = derivatives(lambda x, w: general(x, w, **given))
    assert_agrees(function, normal(2, *size, 3), normal(*taps, 3, 4) / 6)


@pytest.mark.usefixtures("lowering")
def test_random_geometries():
    random, cases = np.random.default_rng(1), []
    while len(cases) < 12:
        size, taps, stride, lhs, rhs = (int(random.integers(1, most)) for most in (9, 6, 4, 4, 3))
        low, high = map(int, random.integers(-1, 5, 2))
        if (size - 1) * lhs + low + high >= (taps - 1) * rhs:
            given = {"window_strides": (stride,), "lhs_dilation": (lhs,), "rhs_dilation": (rhs,)}
            cases.append((size, taps, given | {"padding": [(low, high)]}))

    def channels_first(x, w, window_strides, **given):
        return lax.conv_general_dilated(x.swapaxes(1, 2), w.T, window_strides, **given)

    def everything(x, w):
        return [
            jax.value_and_grad(
                lambda x, w, given=given: jnp.sin(channels_first(x, w, **given)).sum(), (0, 1)
            )(x[:, :size], w[:taps])
            for size, taps, given in cases
        ]

    assert_agrees(everything, normal(2, 8, 2), normal(5, 2, 3) / 3)


@pytest.mark.parametrize("channels", [(1, 16), (16, 1)])
def test_unequal_channels(channels):
    function = derivatives(lambda x, w: general(x, w, **LAYERS["dcgan"][2]))
    assert_agrees(function, normal(2, 6, 22, channels[0]), normal(4, 4, *channels) / 9)


def test_groups_and_channels_first():
    def function(x, w):
        return lax.conv_general_dilated(x, w, (2, 1), "SAME", feature_group_count=2)

    assert_agrees(derivatives(jax.vmap(function)), normal(2, 3, 4, 5, 5), normal(2, 6, 2, 3, 3) / 4)


def test_the_default_step_on_images_runs_in_bfloat16():
    small = {"generator_width": 2, "discriminator_width": 16, "latent_size": 4}
    setup = mg.build(np.zeros((2, 8, 8, 3), np.uint8), precision="bfloat16", gamma=0, **small)
    _, info = setup.gan.step(setup.init(), setup.key(0), setup.batch(0))
    assert np.isfinite(info["discriminator_loss"])


@pytest.mark.skipif(not NARROWS_ON_CPU, reason="this JAX stays in float32 on a CPU")
def test_bfloat16_is_close_but_not_equal():
    x, w = normal(16, 12, 12, 64), normal(4, 4, 64, 64) / 32

    def function(x, w):
        return general(x, w, **LAYERS["dcgan"][2]), x @ w[0, 0]

    assert_agrees(function, x, w, precision="bfloat16", tolerance=1e-2)
    if jax.default_backend() == "cpu":
        with pytest.raises(AssertionError):
            assert_agrees(function, x, w, precision="bfloat16", tolerance=1e-4)


@pytest.mark.parametrize(
    "subscripts", ["abi,io->abo", "abi,abo->io", "abi,bao->io", "abi,abo->aio"]
)
def test_products_over_several_axes(subscripts):
    x, w = (
        normal(*(3 if c in "ab" else 4 for c in s)) for s in subscripts.split("->")[0].split(",")
    )
    assert_agrees(derivatives(lambda x, w: jnp.einsum(subscripts, x, w + 1)), x / 2, w / 2)


def test_a_product_that_asks_for_precision_keeps_it():
    def function(x, w):
        return jnp.dot(x, w, precision="highest")

    assert_agrees(function, normal(32, 32), normal(32, 32), precision="bfloat16", tolerance=1e-6)


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="accelerators keep XLA's convolution")
def test_no_convolution_survives_in_loops_branches_or_checkpoints():
    layer, x = nn.remat(nn.ConvTranspose)(2, (3, 3)), normal(2, 4, 4, 2)
    variables = layer.init(jax.random.key(0), x)

    def loss(x):
        def body(x, i):
            return lax.cond(i > 0, jax.jit(lambda x: layer.apply(variables, x)), jnp.sin, x), None

        return lax.scan(body, x, jnp.arange(3))[0].sum()

    assert "convolution" in jax.jit(jax.grad(loss)).lower(x).as_text()
    assert "convolution" not in jax.jit(lowered(jax.grad(loss))).lower(x).as_text()
    assert_agrees(jax.grad(loss), x)


def precisions(function, *arguments):
    """What the products of the compiled program ask for."""
    lines = jax.jit(function).lower(*arguments).as_text().splitlines()
    products = [line for line in lines if re.search(r"stablehlo\.(dot_general|convolution)", line)]
    return {"".join(re.findall("HIGHEST|HIGH", line)[:1]) or "DEFAULT" for line in products}


@pytest.mark.parametrize("backend", ["cpu", "tpu"])
@pytest.mark.parametrize(("own", "expected"), [(None, "HIGHEST"), ("high", "HIGH")])
def test_float32_products_ask_for_full_precision_or_their_own(backend, own, expected, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)

    def loss(x, w, precision=own):
        y = general(x, w, precision=precision, **LAYERS["dcgan"][2])
        return jnp.dot(y, w[0, 0].T, precision=precision).sum() ** 2

    arguments = normal(2, 8, 8, 3), normal(4, 4, 3, 4)
    assert precisions(lowered(jax.grad(loss, (0, 1))), *arguments) == {expected}
    with jax.default_matmul_precision("bfloat16"):
        assert precisions(lowered(lambda x, w: loss(x, w, None)), *arguments) == {"DEFAULT"}


def test_steps_and_samples_ask_for_full_precision():
    gan, x = mg.madgan(*point_nets(), latent=2), normal(4, 2)
    state = gan.init.eval_shape(KEY, x)

    def everything(state):
        return gan.step(state, KEY, x), gan.sample(state, KEY, 2), gan.parts.posterior(state, x)

    assert precisions(everything, state) == {"HIGHEST"}


def summed(x):
    return lax.psum(x @ x.T, "i")


@jax.custom_vjp
def custom(x):
    return x @ x.T


custom.defvjp(lambda x: (x @ x.T, x), lambda x, g: ((g + g.T) @ x,))


def mapped(function):
    mesh = Mesh(np.array(jax.devices()), ("i",))
    return jax.shard_map(function, mesh=mesh, in_specs=P("i"), out_specs=P())


@pytest.mark.parametrize(
    "function",
    [
        mapped(summed),
        jax.jit(mapped(lambda x: lax.map(jax.jit(summed), x[None]))),
        jax.grad(lambda x: mapped(jax.checkpoint(summed))(x).sum()),
        mapped(lambda x: jax.grad(jax.checkpoint(lambda w: summed(x @ w).sum()))(jnp.eye(3))),
        mapped(lambda x: lax.psum(lax.conv(x[None, None], x[None, None], (1, 1), "SAME"), "i")),
        lambda x: jax.pmap(summed, "i")(x.reshape(4, 2, 3)),
        custom,
        jax.grad(lambda x: custom(x).sum()),
        lambda x: lax.while_loop(lambda x: (x.T @ x).trace() > 1, lambda x: x @ x.T @ x / 99, x),
    ],
    ids=[
        "map",
        "loop in map",
        "map's gradient",
        "remat",
        "convolution",
        "pmap",
        "custom",
        "vjp",
        "while",
    ],
)
@pytest.mark.filterwarnings("ignore:The .* includes a pmap")
def test_the_rewrite_reaches_into_maps_and_other_bodies(function):
    assert_agrees(function, normal(8, 3))
    assert precisions(lowered(function), normal(8, 3)) == {"HIGHEST"}


def test_a_kernel_may_be_a_constant():
    kernel = np.asarray(normal(2, 3, 3, 3))
    assert_agrees(lambda x: lax.conv(x, kernel, (1, 1), "SAME"), normal(2, 3, 5, 5))
