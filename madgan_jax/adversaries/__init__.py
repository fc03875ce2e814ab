"""Discriminators with their costs, one file for each."""

from madgan_jax.adversaries.balanced import Balancing
from madgan_jax.adversaries.base import Adversary
from madgan_jax.adversaries.began import Equilibrium
from madgan_jax.adversaries.ct_gan import Consistency
from madgan_jax.adversaries.ct_semi import Classifying
from madgan_jax.adversaries.gan import Standard
from madgan_jax.adversaries.gogan import Margin
from madgan_jax.adversaries.infogan import Information
from madgan_jax.adversaries.instance import InstanceConditioned
from madgan_jax.adversaries.likelihood import Likelihood
from madgan_jax.adversaries.madgan import Identifying
from madgan_jax.adversaries.madgan_sim import Competing
from madgan_jax.adversaries.modereg import ModeRegularized
from madgan_jax.adversaries.r3gan import Relativistic
from madgan_jax.adversaries.unrolled import Unrolled
from madgan_jax.adversaries.wgan import Wasserstein
from madgan_jax.adversaries.wgan_gp import GradientPenalty
from madgan_jax.core.state import AdversaryState

__all__ = [
    "Adversary",
    "AdversaryState",
    "Balancing",
    "Classifying",
    "Competing",
    "Consistency",
    "Equilibrium",
    "GradientPenalty",
    "Identifying",
    "Information",
    "InstanceConditioned",
    "Likelihood",
    "Margin",
    "ModeRegularized",
    "Relativistic",
    "Standard",
    "Unrolled",
    "Wasserstein",
]
