"""From a run's settings to its `GAN`."""

import dataclasses
import os
from collections.abc import Callable

import flax.linen as nn
import optax

from madgan_jax import nets
from madgan_jax.adversaries import Adversary
from madgan_jax.core import GAN
from madgan_jax.errors import MadganError
from madgan_jax.latent import Normal, Uniform
from madgan_jax.methods import METHODS
from madgan_jax.mixture import Generator
from madgan_jax.nets.layers import Shape
from madgan_jax.optimizers import scheduled
from madgan_jax.runs.config import Model


@dataclasses.dataclass(frozen=True)
class Pair:
    """A generator of `(shape, width)`, and a body of `(shape, width, batch norm, dropout)`."""

    for_images: bool
    generator: Callable[[Shape, int], nets.Chain]
    discriminator: Callable[[Shape, int, bool, float], nn.Module]


NETS = {
    "placed": Pair(False, None, None),
    "relu": Pair(
        False,
        lambda shape, width: nets.mlp_generator(shape[0], [width] * 3, nn.relu),
        lambda shape, width, norm, dropout: nets.mlp_discriminator([width] * 3, dropout=dropout),
    ),
    "fourier": Pair(
        False,
        lambda shape, width: nets.mlp_generator(shape[0], [width] * 4, nn.relu),
        lambda shape, width, norm, dropout: nets.fourier_discriminator(width, dropout=dropout),
    ),
    "mlp": Pair(
        False,
        lambda shape, width: nets.mlp_generator(shape[0], [width] * 2),
        lambda shape, width, norm, dropout: nets.mlp_discriminator([width] * 2, dropout=dropout),
    ),
    "maxout": Pair(
        False,
        lambda shape, width: nets.mlp_generator(shape[0], [width] * 4, nn.relu, normalize=True),
        lambda shape, width, norm, dropout: nets.maxout_discriminator(width, dropout=dropout),
    ),
    "small": Pair(True, nets.small_generator, nets.small_discriminator),
    "dcgan": Pair(
        True,
        nets.dcgan_generator,
        lambda shape, width, norm, dropout: nets.dcgan_discriminator(
            shape, width, 4, norm, dropout
        ),
    ),
    "dcgan-residual": Pair(
        True,
        nets.dcgan_generator,
        lambda shape, width, norm, dropout: nets.residual_discriminator(width, norm, dropout),
    ),
    "ct-small": Pair(
        True,
        lambda shape, width: nets.dcgan_generator(shape, width, kernel=5),
        lambda shape, width, norm, dropout: nets.dcgan_discriminator(
            shape, width, 5, norm, dropout
        ),
    ),
    "resnet": Pair(
        True,
        nets.resnet_generator,
        lambda shape, width, norm, dropout: nets.resnet_discriminator(shape, width, dropout),
    ),
}
"""The networks that the `nets` setting can name."""


def build(model: Model, shape: Shape, steps: int) -> GAN:
    """The GAN that `model` describes, for examples of `shape` and a run of `steps`."""
    pair = NETS[model.nets]

    def body(cost: type[Adversary]) -> nn.Module:
        dropout = model.dropout if cost.needs_dropout else 0.0
        norm = model.discriminator_norm and cost.allows_batch_norm
        if model.nets == "placed":
            E = os.environ.get
            return nets.placed_discriminator(model.generators, model.discriminator_width, int(E("DD", 3)), float(E("DO", 0)), int(E("FO", 32)), bool(int(E("FR", 1))))
        return pair.discriminator(shape, model.discriminator_width, norm, dropout)

    def optimizer(rate: float) -> optax.GradientTransformation:
        unscheduled = {
            "adam": optax.adam(rate, model.beta1, model.beta2),
            "rmsprop": optax.rmsprop(rate),
            "sgd": optax.sgd(rate),
        }
        schedules = {
            "constant": optax.constant_schedule(1.0),
            "linear": optax.linear_schedule(1.0, 0.0, steps),
            "cosine": optax.cosine_decay_schedule(1.0, steps, alpha=0.01),
        }
        return scheduled(unscheduled[model.optimizer], schedules[model.schedule])

    method, settings = METHODS[model.method], dict(model.options)
    if model.discriminator_steps:
        settings["discriminator_steps"] = model.discriminator_steps
    if "second_stage" in method.options(settings):
        settings["second_stage"] = steps // 2
    return method(
        _generator(model, shape),
        body,
        generators=model.generators,
        latent={"normal": Normal, "uniform": Uniform}[model.latent](model.latent_size),
        generator_optimizer=optimizer(model.generator_rate),
        discriminator_optimizer=optimizer(model.discriminator_rate),
        average=model.average,
        precision=model.precision,
        **settings,
    )


def _generator(model: Model, shape: Shape) -> Generator:
    """The generator, cut into what the generators share and what each owns."""
    if model.nets == "placed":
        return nets.placed_generator(shape[0], model.generator_width)
    whole = NETS[model.nets].generator(shape, model.generator_width)
    if model.code_size:
        return nets.coded(whole, model.code_size)
    if not -len(whole.layers) <= model.shared_layers < len(whole.layers):
        most = len(whole.layers) - 1
        raise MadganError(f"shared_layers={model.shared_layers}: these nets can share 0 to {most}")
    return whole.split(model.shared_layers) if model.shared_layers else whole
