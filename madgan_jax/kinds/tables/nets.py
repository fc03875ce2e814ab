"""The networks for tables."""

import flax.linen as nn

from madgan_jax import nets
from madgan_jax.methods.model import Architecture
from madgan_jax.nets.autoregressive import Slot, autoregressive_generator

AUTOREGRESSIVE = "autoregressive"


def autoregressive(slots: list[Slot], rows: int) -> Architecture:
    """Its generator is made for the columns of one table."""
    return Architecture(
        lambda shape, width: autoregressive_generator(slots, rows, width),
        lambda d: nets.mlp_discriminator([d.width] * 2, dropout=d.dropout),
        smallest_latent=lambda shape: 2 * shape[0],
    )


ARCHITECTURES = {
    AUTOREGRESSIVE: autoregressive([], 0),
    "placed": Architecture(
        lambda shape, width: nets.placed_generator(shape[0], width),
        lambda d: nets.placed_discriminator(d.generators, d.width, dropout=d.dropout),
        smallest_latent=lambda shape: shape[0],
    ),
    "relu": Architecture(
        lambda shape, width: nets.mlp_generator(shape[0], [width] * 3, nn.relu),
        lambda d: nets.mlp_discriminator([d.width] * 3, dropout=d.dropout),
    ),
    "fourier": Architecture(
        lambda shape, width: nets.mlp_generator(shape[0], [width] * 4, nn.relu),
        lambda d: nets.fourier_discriminator(d.width, dropout=d.dropout),
    ),
    "mlp": Architecture(
        lambda shape, width: nets.mlp_generator(shape[0], [width] * 2),
        lambda d: nets.mlp_discriminator([d.width] * 2, dropout=d.dropout),
    ),
    "maxout": Architecture(
        lambda shape, width: nets.mlp_generator(shape[0], [width] * 4, nn.relu, normalize=True),
        lambda d: nets.maxout_discriminator(d.width, dropout=d.dropout),
    ),
}
