"""From a run's settings to its `GAN`."""

import dataclasses
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import flax.linen as nn
import optax

from madgan_jax import nets
from madgan_jax.adversaries import Adversary
from madgan_jax.adversaries.reconstruction import L1
from madgan_jax.core.gan import GAN
from madgan_jax.core.network import Chain
from madgan_jax.core.optimizers import scheduled
from madgan_jax.errors import MadganError
from madgan_jax.generators.latent import Normal, Uniform
from madgan_jax.generators.mixture import Generator
from madgan_jax.methods.table import METHODS
from madgan_jax.nets.layers import Shape
from madgan_jax.runs.config import Config, Model
from madgan_jax.runs.options import option_types


class Body(NamedTuple):
    """What one cost's discriminator is to be like."""

    shape: Shape
    width: int
    norm: bool
    dropout: float
    patches: bool
    generators: int


@dataclasses.dataclass(frozen=True)
class Pair:
    """A generator of `(shape, width)` and a discriminator's body, for one kind of data."""

    kind: Literal["tables", "images", "pairs"]
    generator: Callable[[Shape, int], Generator]
    discriminator: Callable[[Body], nn.Module]


NETS = {
    "placed": Pair(
        "tables",
        lambda shape, width: nets.placed_generator(shape[0], width),
        lambda d: nets.placed_discriminator(d.generators, d.width, dropout=d.dropout),
    ),
    "relu": Pair(
        "tables",
        lambda shape, width: nets.mlp_generator(shape[0], [width] * 3, nn.relu),
        lambda d: nets.mlp_discriminator([d.width] * 3, dropout=d.dropout),
    ),
    "fourier": Pair(
        "tables",
        lambda shape, width: nets.mlp_generator(shape[0], [width] * 4, nn.relu),
        lambda d: nets.fourier_discriminator(d.width, dropout=d.dropout),
    ),
    "mlp": Pair(
        "tables",
        lambda shape, width: nets.mlp_generator(shape[0], [width] * 2),
        lambda d: nets.mlp_discriminator([d.width] * 2, dropout=d.dropout),
    ),
    "maxout": Pair(
        "tables",
        lambda shape, width: nets.mlp_generator(shape[0], [width] * 4, nn.relu, normalize=True),
        lambda d: nets.maxout_discriminator(d.width, dropout=d.dropout),
    ),
    "small": Pair(
        "images",
        nets.small_generator,
        lambda d: nets.small_discriminator(d.shape, d.width, d.norm, d.dropout),
    ),
    "dcgan": Pair(
        "images",
        nets.dcgan_generator,
        lambda d: nets.dcgan_discriminator(d.shape, d.width, 4, d.norm, d.dropout),
    ),
    "dcgan-residual": Pair(
        "images",
        nets.dcgan_generator,
        lambda d: nets.residual_discriminator(d.width, d.norm, d.dropout),
    ),
    "ct-small": Pair(
        "images",
        lambda shape, width: nets.dcgan_generator(shape, width, kernel=5),
        lambda d: nets.dcgan_discriminator(d.shape, d.width, 5, d.norm, d.dropout),
    ),
    "resnet": Pair(
        "images",
        nets.resnet_generator,
        lambda d: nets.resnet_discriminator(d.shape, d.width, d.dropout),
    ),
    "unet": Pair(
        "pairs",
        nets.unet_generator,
        lambda d: nets.PatchDiscriminator(d.width, d.norm, d.dropout, d.patches),
    ),
}
"""The networks that the `nets` setting can name."""


def build(config: Config) -> GAN:
    """The GAN that a config's `model` describes."""
    model, about, steps = config.model, config.data, config.training.steps
    assert model is not None

    def body(cost: type[Adversary]) -> nn.Module:
        norm = model.discriminator_norm and cost.allows_batch_norm
        dropout = model.dropout if cost.needs_dropout else 0.0
        width, k = model.discriminator_width, model.generators
        spec = Body(about.output_shape, width, norm, dropout, cost.allows_patches, k)
        return NETS[model.nets].discriminator(spec)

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

    settings: dict[str, Any] = dict(model.options)
    if model.discriminator_steps:
        settings["discriminator_steps"] = model.discriminator_steps
    derived = {"second_stage": steps // 2, "classes": len(about.classes or ())}
    settings |= {k: v for k, v in derived.items() if k in option_types(model.method, settings)}
    return METHODS[model.method](
        _generator(model, about.output_shape),
        body,
        generators=model.generators,
        latent={"normal": Normal, "uniform": Uniform}[model.latent](model.latent_size),
        generator_optimizer=optimizer(model.generator_rate),
        discriminator_optimizer=optimizer(model.discriminator_rate),
        average=model.average,
        regularizer=L1(model.l1, model.apart) if about.inputs and model.l1 else None,
        precision=model.precision,
        **settings,
    )


def _generator(model: Model, shape: Shape) -> Generator:
    """The generator, cut into what the generators share and what each owns."""
    whole = NETS[model.nets].generator(shape, model.generator_width)
    if not isinstance(whole, Chain):
        if model.shared_layers not in (0, -1) or model.code_size:
            raise MadganError(f"shared_layers and code_size do not apply to the {model.nets} nets")
        return whole
    if model.code_size:
        return nets.coded(whole, model.code_size)
    if not -len(whole.layers) <= model.shared_layers < len(whole.layers):
        most = len(whole.layers) - 1
        raise MadganError(f"shared_layers={model.shared_layers}: these nets can share 0 to {most}")
    return whole.split(model.shared_layers) if model.shared_layers else whole
