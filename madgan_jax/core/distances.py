"""Estimates of how far the generators are from the data, by which CES-GAN judges an update."""

from collections.abc import Callable, Sequence

import jax.numpy as jnp
from jax import Array

from madgan_jax.core.shard import Shard

Critic = Callable[[Array], Array]
"""Gives each example of a batch a score, higher the more real it looks to one adversary."""

Distance = Callable[[Array, Array, Sequence[Critic], Shard], Array]
"""`distance(real, fake, critics, shard)`, with the core's critic first. Devices' results are
averaged; `shard.gather` gives the whole batch to a distance that is not a mean over examples."""


def critic(real: Array, fake: Array, critics: Sequence[Critic], shard: Shard) -> Array:
    """The core critic's estimate of the Wasserstein distance, E D(x) - E D(G(z))."""
    return critics[0](real).mean() - critics[0](fake).mean()


def energy(real: Array, fake: Array, critics: Sequence[Critic], shard: Shard) -> Array:
    """The energy distance, 2 E|x - y| - E|x - x'| - E|y - y'|. It takes no adversary's side."""
    return _two_sample(jnp.sqrt, real, fake, shard)


def log_energy(real: Array, fake: Array, critics: Sequence[Critic], shard: Shard) -> Array:
    """The energy distance with log |x - y| for |x - y|, which weighs all scales alike."""
    return _two_sample(lambda d: jnp.log(d + 1e-4) / 2, real, fake, shard)


def _two_sample(cost: Callable[[Array], Array], real: Array, fake: Array, shard: Shard) -> Array:
    real, fake = real.reshape(len(real), -1), fake.reshape(len(fake), -1)

    def mean_cost(left: Array, right: Array) -> Array:
        same, right = left is right, shard.gather(right)
        inner = jnp.matmul(left, right.T, precision="highest")
        squared = jnp.square(left).sum(1)[:, None] + jnp.square(right).sum(1) - 2 * inner
        # An example's distance from itself would be rounding error, which a logarithm magnifies.
        itself = same & (shard.positions[:, None] == jnp.arange(len(right)))
        return cost(jnp.where(itself, 0, jnp.maximum(squared, 0))).mean()

    return 2 * mean_cost(real, fake) - mean_cost(real, real) - mean_cost(fake, fake)


DISTANCES: dict[str, Distance] = {"critic": critic, "energy": energy, "log-energy": log_energy}
"""The distances that a run can name."""
