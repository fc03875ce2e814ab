"""Linen modules as networks: their keys, and the features of their layers."""

import flax.linen as nn
import jax
import numpy as np

from madgan_jax import nets
from madgan_jax.adapters.linen import Chain, Linen
from madgan_jax.core.network import sequential
from tests.toys import KEY, Hidden, assert_close, points

X = np.random.default_rng(0).normal(size=(3, 16, 16, 3)).astype(np.float32)


def pooled(x):
    n, side, _, channels = x.shape
    cell = max(1, side // 4)
    cells = np.reshape(x, (n, side // cell, cell, side // cell, cell, channels))
    return cells.max((2, 4)).reshape(n, -1)


def jittered(module):
    """Variables of the right shapes, with running statistics unlike any batch's."""
    random = np.random.default_rng(0)
    like = jax.eval_shape(lambda: Linen(module).init(KEY, X))

    def draw(path, leaf):
        return np.float32(random.uniform(-0.3, 0.3, leaf.shape) + ("'var'" in str(path)))

    return jax.tree.map_with_path(draw, like)


def test_every_layer_of_dcgan_after_its_activation():
    body = nets.dcgan_discriminator((32, 32, 3), width=2, dropout=0.5)
    variables = jittered(body)

    @jax.jit
    def both(v):
        parts = [Chain(body.layers[:depth]) for depth in (1, 2, 3)]
        layers = [Linen(part).apply(v, KEY, X, train=False)[0] for part in parts]
        return Linen(body).features(v, X), layers

    found, layers = both(variables)
    np.testing.assert_allclose(found, np.hstack([pooled(x) for x in layers]), atol=1e-6)


class Own(nn.Module):
    """Functions for activations, two branches, lifted transformations, and a flattening."""

    @nn.compact
    def __call__(self, x):
        first = nn.gelu(nn.remat(nn.Conv)(2, (3, 3))(x))
        normed = nn.SpectralNorm(nn.Conv(3, (3, 3), 2))(first, update_stats=False)
        second = nn.relu(normed + nn.Conv(3, (1, 1), 2)(first))
        third = nn.tanh(nn.remat(nn.Conv)(2, (3, 3))(second))
        last = nn.relu(nn.Dense(5)(third.reshape(len(x), -1)))
        self.sow("truth", "layers", (first, second, third, last))
        return last


def test_a_module_of_the_users_own():
    variables = {name: tree for name, tree in jittered(Own()).items() if name != "truth"}
    _, state = jax.jit(lambda v: Own().apply(v, X, mutable="truth"))(variables)
    *maps, last = state["truth"]["layers"][0]
    found = jax.jit(lambda v: Linen(Own()).features(v, X))(variables)
    np.testing.assert_allclose(found, np.hstack([*map(pooled, maps), last]), atol=1e-5)


def test_cells_cover_a_side_that_four_does_not_divide():
    ramp = np.arange(7 * 3, dtype=np.float32).reshape(1, 7, 3, 1)
    found = Linen(Chain(())).features({}, ramp)
    np.testing.assert_array_equal(found, ramp[:, [1, 3, 5, 6]].reshape(1, -1))


def test_composed_networks_have_the_variables_and_keys_that_flax_would_give():
    first, second, x = Hidden(dropout=0.5), Hidden(normalize=True), points()

    def run(network):
        variables = network.init(KEY, x)
        return variables, network.apply(variables, KEY, x, train=True, axis_name=None)

    ours = sequential(Linen(first), sequential(Linen(second)))
    assert_close(*jax.jit(lambda: (run(ours), run(Linen(Chain((first, Chain((second,))))))))(), 0)
