"""What a run's steps are given: examples, pairs, or examples beside a few labelled ones."""

from typing import Any

import numpy as np

from madgan_jax.core.play import Batch, Conditioned, Labelled
from madgan_jax.runs.config import Data


def as_batch(about: Data, packed: Any, *labelled: Any) -> Batch:
    """A step's batch, from packed examples and perhaps packed labelled ones with their classes."""
    real = about.units.unpack(packed)
    if labelled:
        return Labelled(real, about.units.unpack(labelled[0]), labelled[1])
    if about.inputs:
        return Conditioned(real[..., about.inputs :], real[..., : about.inputs])
    return real


def example_batch(about: Data) -> Batch:
    """A batch of the right shape for `GAN.init`."""
    return as_batch(about, np.zeros((2, *about.shape), np.float32))
