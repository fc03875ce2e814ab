"""From settings to a `GAN`, and the check that each setting which was asked for has an effect."""

from typing import Any

from madgan_jax import nets
from madgan_jax.adversaries import Adversary
from madgan_jax.adversaries.reconstruction import L1
from madgan_jax.core.gan import GAN
from madgan_jax.errors import MadganError
from madgan_jax.generators.latent import Normal, Uniform
from madgan_jax.methods.jitter import with_jitter
from madgan_jax.methods.model import Architecture, Body, Model, Problem, Shape
from madgan_jax.methods.optimizers import optimizer
from madgan_jax.methods.table import METHODS


def build(
    model: Model, architecture: Architecture, shape: Shape, steps: int, conditional: int = 0
) -> GAN:
    """The GAN that `model` describes, for examples of `shape` and a schedule of `steps`."""

    def body(cost: type[Adversary]) -> Any:
        norm = model.discriminator_norm and cost.allows_batch_norm
        dropout = model.dropout if cost.needs_dropout else 0.0
        width, k = model.discriminator_width, model.generators
        return architecture.discriminator(
            Body(shape, width, norm, dropout, cost.allows_patches, k, model.backbone)
        )

    own = {name: getattr(model, name) for name in architecture.settings}
    l1 = L1(model.l1, model.apart, relax=model.relax, anneal=steps // 3)
    critic = {"discriminator_steps": model.discriminator_steps} if model.discriminator_steps else {}
    gan = METHODS[model.method](
        _split(architecture.generator(shape, model.generator_width, **own), model),
        body,
        generators=model.generators,
        latent={"normal": Normal, "uniform": Uniform}[model.latent](model.latent_size),
        generator_optimizer=optimizer(model, model.generator_rate, steps, model.weight_decay),
        discriminator_optimizer=optimizer(model, model.discriminator_rate, steps),
        average=model.average,
        conditional=conditional,
        regularizer=l1 if model.l1 else None,
        precision=model.precision,
        **model.options | critic,
    )
    return with_jitter(gan, model.mirror, model.zoom)


def check(model: Model, architecture: Architecture, problem: Problem, given: dict) -> None:
    """Refuse a new model that cannot train on this data, or that would ignore a `given` setting."""
    core, *auxiliaries = methods = METHODS[model.method].costs(model.options)
    for method in methods:
        if problem.family in method.unfit:
            raise MadganError(f"{method.name} cannot train on {problem.family}; madgan can")
    learns_classes = [method.with_labels == method.name for method in methods]
    if learns_classes != [bool(problem.classes)] + [False] * len(auxiliaries):
        raise MadganError("labels and ct-semi go together, as the method or as cesgan's core")
    if model.options.get("classes", problem.classes) != problem.classes:
        raise MadganError(f"classes follows from the labels, which have {problem.classes}")
    if model.latent_size < (smallest := architecture.smallest_latent(problem.shape)):
        raise MadganError(f"latent_size must be at least {smallest} for these nets and data")

    is_chain = isinstance(architecture.generator(problem.shape, 1), nets.Chain)
    if not is_chain and (model.code_size or given.get("shared_layers", -1) != -1):
        raise MadganError(f"shared_layers and code_size do not apply to the {model.nets} nets")
    costs = [method.cost for method in methods]
    has_rivals = model.l1 > 0 and model.generators > 1
    has_sides = len(problem.shape) == 3
    effects = {
        "shared_layers": (not model.code_size, "with a code_size, which shares every layer"),
        "dropout": (any(cost.needs_dropout for cost in costs), f"on {core.name}'s discriminator"),
        "discriminator_norm": (
            architecture.has_norm and any(cost.allows_batch_norm for cost in costs),
            f"on {core.name} with the {model.nets} nets",
        ),
        "backbone": (architecture.has_backbone, f"on the {model.nets} nets"),
        "apart": (has_rivals, "without l1 and several generators"),
        "relax": (has_rivals or model.relax == 1, "without l1 and several generators"),
        "mirror": (has_sides, f"on examples of shape {problem.shape}"),
        "zoom": (has_sides or model.zoom == 1, f"on examples of shape {problem.shape}"),
        **dict.fromkeys(["beta1", "beta2"], (model.optimizer == "adam", f"on {model.optimizer}")),
    }
    for name, (has_effect, reason) in effects.items():
        if given.get(name) and not has_effect:
            raise MadganError(f"{name}={given[name]} would have no effect {reason}")


def _split(generator: Any, model: Model) -> Any:
    """The generator, cut into what the generators share and what each owns."""
    if not isinstance(generator, nets.Chain):
        return generator
    if model.code_size:
        return nets.coded(generator, model.code_size)
    if not -len(generator.layers) <= model.shared_layers < len(generator.layers):
        most = len(generator.layers) - 1
        raise MadganError(f"shared_layers={model.shared_layers}: these nets can share 0 to {most}")
    return generator.split(model.shared_layers) if model.shared_layers else generator
