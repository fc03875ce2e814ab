"""The unrolled GAN's cost (Metz et al., 2017)."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from madgan_jax.adversaries.gan import Standard
from madgan_jax.core.play import Round
from madgan_jax.core.state import AdversaryState


@dataclasses.dataclass(frozen=True, kw_only=True)
class Unrolled(Standard):
    """The generators face the discriminator that would answer them, and differentiate through it.

    Attributes:
        lookahead: The number of the discriminator's updates to unroll.
    """

    lookahead: int = 5

    def generator_objective(self, state: AdversaryState, round: Round) -> tuple[Array, Any]:
        ahead = dataclasses.replace(self, optimizer=_differentiable(self.optimizer))
        keys = jax.random.split(jax.random.fold_in(round.key, 2**31), self.lookahead)
        state, _ = lax.scan(lambda s, key: ahead.update(s, round.replace(key=key)), state, keys)
        return super().generator_objective(state, round)


def _differentiable(optimizer: optax.GradientTransformation) -> optax.GradientTransformation:
    """The same optimiser, but constant in vanishing gradients, where Adam's root has no slope."""

    def update(gradient: Any, state: Any, params: Any = None, **extra: Any) -> tuple[Any, Any]:
        gradient = jax.tree.map(
            lambda g: jnp.where(jnp.abs(g) < 1e-12, lax.stop_gradient(g), g), gradient
        )
        return optax.with_extra_args_support(optimizer).update(gradient, state, params, **extra)

    return optax.GradientTransformationExtraArgs(optimizer.init, update)
