"""Discriminators with their costs, one file for each."""

from madgan_jax.adversaries.balancing import Balancing
from madgan_jax.adversaries.base import Adversary, AdversaryState
from madgan_jax.adversaries.consistency import Consistency
from madgan_jax.adversaries.equilibrium import Equilibrium
from madgan_jax.adversaries.gradient_penalty import GradientPenalty
from madgan_jax.adversaries.identifying import Identifying
from madgan_jax.adversaries.information import Information
from madgan_jax.adversaries.margin import Margin
from madgan_jax.adversaries.mode_regularized import ModeRegularized
from madgan_jax.adversaries.relativistic import Relativistic
from madgan_jax.adversaries.similarity import Competing
from madgan_jax.adversaries.standard import Standard
from madgan_jax.adversaries.unrolled import Unrolled
from madgan_jax.adversaries.wasserstein import Wasserstein

__all__ = [
    "Adversary",
    "AdversaryState",
    "Balancing",
    "Competing",
    "Consistency",
    "Equilibrium",
    "GradientPenalty",
    "Identifying",
    "Information",
    "Margin",
    "ModeRegularized",
    "Relativistic",
    "Standard",
    "Unrolled",
    "Wasserstein",
]
