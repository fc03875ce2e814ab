"""From the same weights, data and noise, an independent PyTorch version gives the same results."""

import jax
import numpy as np
import optax
import pytest

import madgan_jax as mg
from experiments.speed.measure import random_table
from experiments.speed.state_arrays import state_arrays
from madgan_jax.core.likelihood import Observed
from madgan_jax.core.play import Round
from madgan_jax.kinds import KINDS
from madgan_jax.methods.model import Body
from tests.toys import FAINT, KEY

torch = pytest.importorskip("torch")
torch_steps = pytest.importorskip("experiments.speed.torch_steps")
torch_defaults = pytest.importorskip("experiments.speed.torch_defaults")


def layers(params):
    """Each layer's parameters, in the order in which they are applied."""
    if "kernel" in params or "scale" in params:
        return [params]
    return [layer for name in sorted(params) for layer in layers(params[name])]


def as_torch(module, flax_layers):
    """Flax's parameters or gradients in the order and layout of `module.parameters()`."""
    owners = [m for m in module.modules() if list(m.parameters(recurse=False))]
    arrays = []
    for owner, layer in zip(owners, flax_layers, strict=True):
        weight = np.array(layer.get("kernel", layer.get("scale")))
        if isinstance(owner, torch.nn.ConvTranspose2d):
            weight = weight[::-1, ::-1].transpose(2, 3, 0, 1)
        elif isinstance(owner, torch.nn.Conv2d):
            weight = weight.transpose(3, 2, 0, 1)
        else:
            weight = weight.T
        arrays += [weight, *([layer["bias"]] if "bias" in layer else [])]
    return [torch.tensor(np.array(array)) for array in arrays]


def generator_layers(params):
    fused = jax.tree.map(lambda stacked: np.concatenate(list(stacked), -1), params["heads"])
    return layers(params["trunk"]) + layers(fused)


def channels_first(x):
    x = torch.tensor(np.array(x))
    return x.permute(0, 3, 1, 2) if x.ndim == 4 else x


def assert_same(loss, gradient_layers, module, their_loss):
    np.testing.assert_allclose(loss, their_loss.item(), rtol=1e-4)
    theirs = torch.autograd.grad(their_loss, list(module.parameters()))
    ours, theirs = (
        torch.cat([g.ravel() for g in x]) for x in (as_torch(module, gradient_layers), theirs)
    )
    assert (ours - theirs).norm() < 1e-3 * theirs.norm()


@pytest.mark.parametrize(
    ("method", "nets"),
    [("madgan", "mlp"), ("madgan", "small"), ("madgan", "dcgan"), ("ct-gan", "ct-small")],
)
def test_losses_and_gradients(method, nets, monkeypatch):
    shape, k = (1,) if nets == "mlp" else (32, 32, 3), 3 if method == "madgan" else 1
    real = np.random.default_rng(0).uniform(-1, 1, (4, *shape)).astype(np.float32)
    pair = (KINDS["tables"].architectures() | KINDS["images"].architectures())[nets]
    body = pair.discriminator(Body(shape, 2, method == "madgan", FAINT, False, 1))
    generator = pair.generator(shape, 2).split()
    gan = mg.METHODS[method](
        generator, body, generators=k, latent=5, discriminator_optimizer=optax.identity()
    )
    state, (adversary,) = gan.init(KEY, real), gan.parts.adversaries

    @jax.jit
    @mg.lowered
    def ours(state):
        (own,) = state.adversaries
        round = Round(gan.parts.generators, state.generator, real, KEY, state.step)
        after, d_loss = adversary.update(own, round)
        d_gradient = optax.tree.sub(after.variables.params, own.variables.params)

        def objective(params):
            trial = round.replace(variables=state.generator._replace(params=params))
            return adversary.generator_objective(own, trial)[0]

        g_loss, g_gradient = jax.value_and_grad(objective)(state.generator.params)
        return (
            adversary.bind(own, round)[1].z,
            d_loss,
            d_gradient["discriminator"],
            g_loss,
            g_gradient,
        )

    share = np.linspace(0.1, 0.9, 4, dtype=np.float32).reshape(4, 1, 1, 1)
    monkeypatch.setattr(mg.Play, "noise", lambda self, sample: share)
    z, d_loss, d_gradient, g_loss, g_gradient = ours(state)

    model = {"nets": nets, "generators": k, "latent_size": 5, "dropout": 0}
    kind = torch_steps.Madgan if method == "madgan" else torch_steps.Cesgan
    theirs = kind(model | {"generator_width": 2, "discriminator_width": 2}, shape[-1], exact=True)
    critic = theirs.discriminator if method == "madgan" else theirs.critic
    weights = layers(state.adversaries[0].variables.params["discriminator"])
    for module, given in [
        (theirs.generator, generator_layers(state.generator.params)),
        (critic, weights),
    ]:
        for parameter, value in zip(module.parameters(), as_torch(module, given), strict=True):
            parameter.data.copy_(value)

    real, z = channels_first(real), channels_first(z)
    if method == "madgan":
        losses = theirs.discriminator_loss(real, z), theirs.generator_loss(z)
    else:
        losses = (
            theirs.critic_loss(real, z, torch.tensor(share)),
            -critic(theirs.generator(z)).mean(),
        )
    assert_same(d_loss, layers(d_gradient), critic, losses[0])
    assert_same(g_loss, generator_layers(g_gradient), theirs.generator, losses[1])


def loaded(kind, setup):
    """A state that is off its symmetric start, and PyTorch's step from it."""
    state, random = setup.init(), np.random.default_rng(0)
    shake = lambda x: x + random.normal(0, 0.03, x.shape).astype(np.float32)  # noqa: E731
    generator = state.generator._replace(params=jax.tree.map(shake, state.generator.params))
    state = state._replace(generator=generator)
    return state, kind(setup.config.model.model_dump(), state_arrays(setup, state))


def test_the_gradient_of_a_tables_likelihood(tmp_path):
    setup = mg.build(random_table(tmp_path / "a.csv", 500, 6), generator_width=8)
    (state, theirs), rows = loaded(torch_defaults.Autoregressive, setup), setup.batch(0)

    def loss(params):
        variables = state.generator._replace(params=params)
        each, _ = setup.gan.parts.generators.apply(variables, KEY, Observed(rows))
        return -each.mean() / 6

    theirs.loss(torch.tensor(np.array(rows))).backward()
    for name, gradient in jax.jit(jax.grad(loss))(state.generator.params)["heads"].items():
        np.testing.assert_allclose(gradient[0], theirs.g[name].grad, atol=2e-4, err_msg=name)


@pytest.mark.slow
def test_the_losses_on_photographs():
    images = np.random.default_rng(0).integers(256, size=(64, 32, 32, 3), dtype=np.uint8)
    plain = {"shift": 0, "colour": 0, "cutout": 0, "generators": 1, "precision": "float32"}
    setup = mg.build(images, generator_width=4, discriminator_width=2, batch_size=4, **plain)
    (state, theirs), real = loaded(torch_defaults.Instance, setup), setup.batch(0)
    parts, (own,) = setup.gan.parts, state.adversaries

    @jax.jit
    def ours():
        round = Round(parts.generators, state.generator, real, KEY, state.step, None, state.weights)
        (adversary,) = parts.adversaries
        d_loss, g_loss = adversary.update(own, round)[1], adversary.generator_objective(own, round)
        return adversary.bind(own, round)[1].z, d_loss, g_loss[0]

    z, *losses = ours()
    zeros = torch.zeros(4, 2, dtype=torch.long)
    *maps, given = theirs.meet(channels_first(real), channels_first(z), zeros[:, 0], zeros)
    expected = [theirs.discriminator_loss(given, *maps), theirs.generator_loss(given, *maps)]
    np.testing.assert_allclose(losses, [loss.item() for loss in expected], rtol=1e-3)
