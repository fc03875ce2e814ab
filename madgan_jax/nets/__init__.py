"""The papers' networks, as Flax Linen modules.

A generator is a `Chain`, whose `split` gives a trunk to share and a head. A discriminator returns
features, on which the adversary puts its head.
"""

from madgan_jax.adapters.linen import Chain
from madgan_jax.nets.classifier import ct_classifier
from madgan_jax.nets.dcgan import (
    dcgan_discriminator,
    dcgan_generator,
    small_discriminator,
    small_generator,
)
from madgan_jax.nets.mlp import (
    fourier_discriminator,
    maxout_discriminator,
    mlp_discriminator,
    mlp_generator,
)
from madgan_jax.nets.modulated import ModulatedGenerator
from madgan_jax.nets.placed import coded, placed_discriminator, placed_generator
from madgan_jax.nets.projected import ProjectedDiscriminator
from madgan_jax.nets.residual import residual_discriminator, resnet_discriminator, resnet_generator
from madgan_jax.nets.unet import PatchDiscriminator, masked_unet, unet_generator, whole_unet

__all__ = [
    "Chain",
    "ModulatedGenerator",
    "PatchDiscriminator",
    "ProjectedDiscriminator",
    "coded",
    "ct_classifier",
    "dcgan_discriminator",
    "dcgan_generator",
    "fourier_discriminator",
    "masked_unet",
    "maxout_discriminator",
    "mlp_discriminator",
    "mlp_generator",
    "placed_discriminator",
    "placed_generator",
    "residual_discriminator",
    "resnet_discriminator",
    "resnet_generator",
    "small_discriminator",
    "small_generator",
    "unet_generator",
    "whole_unet",
]
