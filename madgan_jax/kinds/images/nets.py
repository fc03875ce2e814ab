"""The networks for images."""

from madgan_jax import nets
from madgan_jax.methods.model import BACKBONE, Architecture, Body
from madgan_jax.pretrained.resnet import resnet18


def _projected(d: Body) -> nets.ProjectedDiscriminator:
    backbone = d.backbone and resnet18(None if d.backbone == BACKBONE else d.backbone)
    return nets.ProjectedDiscriminator(backbone or None, d.width, d.norm, d.dropout, d.patches)


ARCHITECTURES = {
    "projected": Architecture(
        nets.ModulatedGenerator, _projected, has_norm=True, has_backbone=True
    ),
    "small": Architecture(
        nets.small_generator,
        lambda d: nets.small_discriminator(d.shape, d.width, d.norm, d.dropout),
        has_norm=True,
    ),
    "dcgan": Architecture(
        nets.dcgan_generator,
        lambda d: nets.dcgan_discriminator(d.shape, d.width, 4, d.norm, d.dropout),
        has_norm=True,
    ),
    "dcgan-residual": Architecture(
        nets.dcgan_generator,
        lambda d: nets.residual_discriminator(d.width, d.norm, d.dropout),
        has_norm=True,
    ),
    "ct-small": Architecture(
        lambda shape, width: nets.dcgan_generator(shape, width, kernel=5),
        lambda d: nets.dcgan_discriminator(d.shape, d.width, 5, d.norm, d.dropout),
        has_norm=True,
    ),
    "ct-classifier": Architecture(
        lambda shape, width: nets.dcgan_generator(shape, width, kernel=5),
        lambda d: nets.ct_classifier(d.shape, d.width, d.dropout),
    ),
    "resnet": Architecture(
        nets.resnet_generator, lambda d: nets.resnet_discriminator(d.shape, d.width, d.dropout)
    ),
}
