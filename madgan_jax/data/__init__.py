"""From a DATA string to examples and batches."""

from madgan_jax.data.dataset import Dataset
from madgan_jax.data.sources import load

__all__ = ["Dataset", "load"]
