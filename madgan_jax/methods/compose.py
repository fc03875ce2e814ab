"""A GAN is generators, adversaries and a way to choose the generators' update."""

import dataclasses
from collections.abc import Callable, Sequence

import jax
import optax
from jax import Array

from madgan_jax.adapters import as_network
from madgan_jax.adversaries.base import Adversary
from madgan_jax.core.gan import GAN
from madgan_jax.core.optimizers import ADAM
from madgan_jax.core.parts import Start, Weighting
from madgan_jax.core.play import Play
from madgan_jax.core.selection import Selection
from madgan_jax.core.step import Step
from madgan_jax.errors import MadganError
from madgan_jax.generators.classes import ByClass
from madgan_jax.generators.latent import Latent, Normal
from madgan_jax.generators.mixture import Generator, Generators
from madgan_jax.generators.start import GMMStart
from madgan_jax.generators.weights import FittedWeights, FixedWeights, LearnedWeights
from madgan_jax.lowering import Precision, lowered


def compose(
    generator: Generator,
    adversary: Adversary,
    auxiliaries: Sequence[Adversary] = (),
    *,
    generators: int = 1,
    latent: Latent | int = 128,
    conditional: int = 0,
    generator_optimizer: optax.GradientTransformation = ADAM,
    average: float = 0.999,
    selection: Selection = Selection(),  # noqa: B008 (frozen)
    regularizer: Callable[[Play], Array] | None = None,
    weighting: Weighting | None = None,
    start: Start | None = None,
    precision: Precision = "float32",
    axis_name: str | None = None,
) -> GAN:
    """Build a GAN from parts.

    Args:
        generator: A Flax module or a `Network` from z to an example, which is copied for each
            generator; a pair of a trunk that they share and a head that is copied; or an entry
            that is copied, before such a pair.
        adversary: The discriminator with its cost. With auxiliaries, this is the core.
        auxiliaries: More adversaries, whose updates compete with the core's.
        generators: How many generators there are, the paper's k.
        latent: The size of a Gaussian z, or a function from a key to one z.
        conditional: A number of classes to learn as a condition, with networks that take none. A
            batch is then `Conditioned(real, one_hot_classes)`.
        generator_optimizer: Trains the generators.
        average: The decay of the generators' EMA, which `sample` uses; 0 for none.
        selection: The rule that chooses among the adversaries' updates.
        regularizer: Added to the generators' loss against every adversary, as `L1` is for pairs.
        weighting: `FixedWeights()` or `LearnedWeights()`; by default, as the core declares.
        start: `start(state, examples, seed) -> state` initialises a run from its data. By default
            it fits a GMM for the nets that hold one.
        precision: With "bfloat16", training rounds the operands of products and convolutions to
            it. Parameters, sums and losses stay float32, and so does sampling.
        axis_name: The `pmap` or `shard_map` axis along which the batch is split. Give every device
            the same state and the same key.
    """
    if generators < 1:
        raise MadganError(f"generators must be at least 1, not {generators}")
    if not 0 <= average < 1:
        raise MadganError(f"average must lie in [0, 1), not {average}")
    adversaries = (adversary, *auxiliaries)
    prior = Normal(latent) if isinstance(latent, int) else latent
    # Two adversaries of one cost share what it adds to z.
    for each in {type(each): each for each in adversaries}.values():
        prior = each.latent(prior)
    for each in adversaries:
        as_network(each.body)  # to refuse it now, and not in `init`
    if conditional:
        adversaries = tuple(
            dataclasses.replace(each, body=ByClass(as_network(each.body))) for each in adversaries
        )
    if adversary.fits_weights:
        weighting, start = weighting or FittedWeights(), start or adversary.start
    elif any(each.fits_weights for each in auxiliaries):
        raise MadganError("instance can be an auxiliary only if it is the core too")
    weighting = weighting or (LearnedWeights() if adversary.learns_weights else FixedWeights())
    step = Step(
        generators=Generators(adversary.generator(generator), generators, prior, conditional),
        adversaries=adversaries,
        selection=selection,
        optimizer=generator_optimizer,
        average=average,
        regularizer=regularizer,
        weighting=weighting,
        start=start or GMMStart(sets_weights=not isinstance(weighting, FixedWeights)),
        precision=precision,
        axis_name=axis_name,
        lowering=lowered,
    )
    return GAN(jax.jit(step.init), step, step.sample)
