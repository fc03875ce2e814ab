"""The state, the step, and what a loss sees. No network library is named here."""

from madgan_jax.core import distances

__all__ = ["distances"]
