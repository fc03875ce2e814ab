"""The `madgan` command."""

from madgan_jax.cli.parser import main

__all__ = ["main"]
