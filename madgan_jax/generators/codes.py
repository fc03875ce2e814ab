"""Instance codes: a few whitened principal components of each example, and a GMM over them."""

import itertools
import math
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from madgan_jax.generators.gmm import GMM

_THUMBNAIL = 8
# Against a code's unit variance, this keeps a component of few examples from being singular.
_LEAST_VARIANCE = 0.01
_EXAMPLES_PER_COMPONENT, _EM_STEPS = 50, 10


def descriptors(examples: Array, frozen: Sequence[Array]) -> list[Array]:
    """What a code is made of: the layout of each example, and the mean of its deepest features."""
    for axis, side in enumerate(examples.shape[1:-1], 1):
        cells = np.arange(side) * min(side, _THUMBNAIL) // side
        means = np.eye(cells[-1] + 1, dtype=np.float32)[cells]
        examples = jnp.moveaxis(jnp.moveaxis(examples, axis, -1) @ (means / means.sum(0)), -1, axis)
    return [examples.reshape(len(examples), -1), *(maps.mean((1, 2)) for maps in frozen[-1:])]


class Encoder(NamedTuple):
    """From descriptors to codes: `(descriptors - mean) @ components`."""

    mean: Array
    components: Array

    def __call__(self, parts: Sequence[Array | np.ndarray]) -> Array:
        centred = jnp.concatenate(parts, 1) - self.mean[None]
        return jnp.matmul(centred, self.components, precision="highest")

    @classmethod
    def blank(cls, parts: Sequence[Array], size: int) -> "Encoder":
        """One that gives the code 0 to everything."""
        columns = sum(part.shape[1] for part in parts)
        return cls(jnp.zeros(columns, jnp.float32), jnp.zeros((columns, size), jnp.float32))

    @classmethod
    def fit(cls, parts: Sequence[np.ndarray], size: int) -> "Encoder":
        """Each part gets an equal share of the code. Entries that it cannot fill stay 0."""
        from scipy.linalg import block_diag

        edges = [math.ceil(size * i / len(parts)) for i in range(len(parts) + 1)]
        blocks = []
        for part, (start, stop) in zip(parts, itertools.pairwise(edges), strict=True):
            centred = part - part.mean(0, np.float64)
            variances, vectors = np.linalg.eigh(centred.T @ centred / len(part))
            kept = np.flatnonzero(variances > 1e-4 * variances[-1] + 1e-12)[::-1][: stop - start]
            block = vectors[:, kept] / np.sqrt(variances[kept])
            blocks.append(np.pad(block, [(0, 0), (0, stop - start - len(kept))]))
        mean = np.hstack(parts).mean(0, np.float64)
        return cls(jnp.array(mean, jnp.float32), jnp.array(block_diag(*blocks), jnp.float32))


def fit_gmm(codes: np.ndarray, most: int, seed: int) -> GMM:
    """As many components as there are examples for, up to `most`, the heaviest first.

    The BIC would allow only a few in so many dimensions, and more draw codes nearer to real ones.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    count = min(most, max(1, len(np.unique(codes, axis=0)) // _EXAMPLES_PER_COMPONENT))
    mixture = GaussianMixture(
        count, reg_covar=_LEAST_VARIANCE, max_iter=_EM_STEPS, random_state=seed % 2**32
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mixture.fit(np.resize(codes, (max(2, len(codes)), codes.shape[1])).astype(np.float64))
    return GMM.of(mixture.weights_, mixture.means_, mixture.covariances_)
