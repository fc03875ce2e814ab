"""A GAN is generators, adversaries and a way to choose the generators' update."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, cast

import chex
import flax.linen as nn
import jax
import optax
from jax import Array

from madgan_jax.adversaries.base import Adversary
from madgan_jax.core.optimizers import ADAM
from madgan_jax.core.play import Batch, Play
from madgan_jax.core.selection import Selection
from madgan_jax.core.step import State, Step
from madgan_jax.generators.latent import Latent, Normal
from madgan_jax.generators.mixture import Generator, Generators
from madgan_jax.lowering import Precision, lowered


class Sample(Protocol):
    def __call__(
        self,
        state: State,
        key: Array,
        n: int,
        generator: Array | int | None = None,
        condition: Array | None = None,
    ) -> Array:
        """Draw `n` examples from the mixture, or from one generator.

        The averaged generators are used if there are any, with their running statistics, so an
        example does not depend on how many are drawn with it. `madgan_jax.makers` tells which
        generator made each. After conditional training, pass `n` conditions.
        """


class GAN(NamedTuple):
    """Three pure functions over a `State`.

    Attributes:
        init: `init(key, batch) -> state`. Only the batch's shape matters.
        step: `step(state, key, batch) -> (state, info)` updates the adversaries, then the
            generators.
        sample: `sample(state, key, n) -> examples`.
    """

    init: Callable[[Array, Batch], State]
    step: Step
    sample: Sample


def compose(
    generator: Generator,
    adversary: Adversary,
    auxiliaries: Sequence[Adversary] = (),
    *,
    generators: int = 1,
    latent: Latent | int = 128,
    generator_optimizer: optax.GradientTransformation = ADAM,
    average: float = 0.999,
    selection: Selection = Selection(),  # noqa: B008 (frozen)
    regularizer: Callable[[Play], Array] | None = None,
    precision: Precision = "float32",
    axis_name: str | None = None,
) -> GAN:
    """Build a GAN from parts.

    Args:
        generator: A Flax module from z to an example, which is copied for each generator; a
            pair of a trunk that they share and a head that is copied; or an entry that is copied,
            before such a pair.
        adversary: The discriminator with its cost. With auxiliaries, this is the core.
        auxiliaries: More adversaries, whose updates compete with the core's.
        generators: How many generators there are, the paper's k.
        latent: The size of a Gaussian z, or a function from a key to one z.
        generator_optimizer: Trains the generators.
        average: The decay of the moving average of the generators that `sample` uses; 0 for none.
        selection: The rule that chooses among the adversaries' updates.
        regularizer: Added to the generators' loss against every adversary, as `L1` is for pairs.
        precision: With "bfloat16", training rounds the operands of products and convolutions to
            it. Parameters, sums and losses stay float32, and so does sampling.
        axis_name: The `pmap` or `shard_map` axis along which the batch is split. Give every device
            the same state and the same key.
    """
    if generators < 1:
        raise ValueError(f"generators must be at least 1, not {generators}")
    if not 0 <= average < 1:
        raise ValueError(f"average must lie in [0, 1), not {average}")
    adversaries = (adversary, *auxiliaries)
    prior = Normal(latent) if isinstance(latent, int) else latent
    prior = functools.reduce(lambda z, a: a.latent(z), adversaries, prior)
    if not isinstance(generator, nn.Module):
        generator = cast(Generator, tuple(generator))
        if len(generator) not in (2, 3):
            raise ValueError("a generator is a module, (trunk, head) or (entry, trunk, head)")
    mixture = Generators(generator, generators, prior)
    step = Step(
        mixture,
        adversaries,
        selection,
        generator_optimizer,
        average,
        regularizer,
        precision,
        axis_name,
    )

    @functools.partial(jax.jit, static_argnames="n")
    def draw(
        state: State, key: Array, n: int, generator: Any, condition: tuple[Array, ...]
    ) -> Array:
        chex.assert_tree_shape_prefix(condition, (n,))
        return lowered(lambda s, key, g, c: mixture.sample(s.sampled, s.weights, key, n, g, *c))(
            state, key, generator, condition
        )

    def sample(
        state: State,
        key: Array,
        n: int,
        generator: Array | int | None = None,
        condition: Array | None = None,
    ) -> Array:
        if isinstance(generator, int) and not 0 <= generator < generators:
            raise ValueError(f"generator must lie between 0 and {generators - 1}, not {generator}")
        return draw(state, key, n, generator, () if condition is None else (condition,))

    return GAN(jax.jit(dataclasses.replace(step, axis_name=None).init), step, sample)
