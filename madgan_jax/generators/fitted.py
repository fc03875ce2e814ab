"""Variables that hold a GMM, and know how to be fitted and moved. No optimiser trains them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from madgan_jax.errors import MadganError
from madgan_jax.generators.gmm import GMM


class Move(NamedTuple):
    """Generator `target` becomes a copy of `source`, centred on `example` if it has a centre.

    A move with `target == source` changes nothing.
    """

    target: Array
    source: Array
    example: Array

    def copied(self, rows: Array) -> Array:
        """An array with a row for each generator, after the move."""
        return rows.at[self.target].set(rows[self.source])

    def centred(self, centres: Array) -> Array:
        """The same for their centres."""
        centre = jnp.where(self.target == self.source, centres[self.source], self.example)
        return centres.at[self.target].set(centre.astype(centres.dtype))


class Gaussian(NamedTuple):
    """One generator's component: `centre` `[d]`, and `axes` `[d, d]`, a root of its covariance.

    In the state they are stacked, but for a copy of one generator such as BEGAN's decoder.
    """

    centre: Array
    axes: Array

    @classmethod
    def standard(cls, columns: int) -> "Gaussian":
        return cls(jnp.zeros(columns, jnp.float32), jnp.eye(columns, dtype=jnp.float32))

    @property
    def columns(self) -> int:
        return self.centre.shape[-1]

    def fitted(self, gmm: GMM) -> "Gaussian":
        return self if self.centre.ndim == 1 else Gaussian(*_arrays(gmm.centres, gmm.axes))

    def moved(self, move: Move) -> "Gaussian":
        if self.centre.ndim == 1:
            return self
        return Gaussian(move.centred(self.centre), move.copied(self.axes))


class Gaussians(NamedTuple):
    """A discriminator's copy of all components, with their axes' `inverses` and `GMM.heights`."""

    centres: Array
    inverses: Array
    heights: Array

    @classmethod
    def standard(cls, count: int, columns: int) -> "Gaussians":
        identities = np.tile(np.eye(columns), (count, 1, 1))
        return cls(*_arrays(np.zeros((count, columns)), identities, np.zeros(count)))

    @property
    def columns(self) -> int:
        return self.centres.shape[-1]

    def whitened(self, points: Array) -> tuple[Array, Array]:
        """Points in each component's coordinates, `[n, d, k]`, and their responsibilities."""
        # The long axis is last for the vector units.
        local = jnp.einsum("nd,ked->nek", points, self.inverses, precision="highest")
        local -= jnp.einsum("kd,ked->ek", self.centres, self.inverses, precision="highest")[None]
        return local, jax.nn.softmax(self.heights[None] - jnp.square(local).sum(1) / 2)

    def fitted(self, gmm: GMM) -> "Gaussians":
        if len(self.heights) != len(gmm.weights):
            raise MadganError(
                f"the discriminator was made for {len(self.heights)} generators, "
                f"but there are {len(gmm.weights)}"
            )
        return Gaussians(*_arrays(gmm.centres, np.linalg.inv(gmm.axes), gmm.heights))

    def moved(self, move: Move) -> "Gaussians":
        copied = map(move.copied, (self.inverses, self.heights))
        return Gaussians(move.centred(self.centres), *copied)


class UnwhitenCode(nn.Module):
    """Turns the first `size` entries of z into a draw from one generator's component."""

    size: int

    @nn.compact
    def __call__(self, z: Array, *condition: Array) -> Array:
        if condition:
            raise MadganError("instance codes would contradict a condition; set instance_size=none")
        own = self.variable("place", "gmm", Gaussian.standard, self.size).value
        code = own.centre[None] + jnp.matmul(z[:, : self.size], own.axes.T, precision="highest")
        return jnp.hstack([code, z[:, self.size :]])


Fitted = Gaussian | Gaussians
"""The nodes among a network's statistics that the start and the moves find by their type."""


def is_fitted(node: Any) -> bool:
    return isinstance(node, Fitted)


def map_fitted[T](change: Callable[[Fitted], Fitted], tree: T) -> T:
    """Apply `change` to each `Fitted` node, and leave the rest."""
    return jax.tree.map(lambda x: change(x) if is_fitted(x) else x, tree, is_leaf=is_fitted)


def _arrays(*values: np.ndarray) -> list[Array]:
    return [jnp.array(value, jnp.float32) for value in values]
