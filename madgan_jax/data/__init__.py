"""From a DATA string to examples and batches."""

from madgan_jax.data.dataset import Dataset
from madgan_jax.data.sources import load
from madgan_jax.data.units import Units

__all__ = ["Dataset", "Units", "load"]
