"""The settings from which a GAN is built, and what their defaults may depend on."""

import math
import os
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from madgan_jax.settings import Settings

Fraction = Annotated[float, Field(ge=0, lt=1)]
Shape = tuple[int, ...]

BACKBONE = "resnet18"


def _backbone(name: str | None) -> str | None:
    """A file is named in full, so that the run resumes from any folder."""
    if name is None or name.lower() == "none":
        return None
    return name if name == BACKBONE else os.path.abspath(os.path.expanduser(name))


class Model(Settings):
    """The kind of data and the method give the settings that have no default here."""

    preset: str | None = None
    method: str
    generators: PositiveInt
    nets: str
    generator_width: PositiveInt
    discriminator_width: PositiveInt
    # MAD-GAN's generators divide the data among them only if they have layers of their own, and if
    # no batch norm hides from the discriminator how one's batch differs from another's.
    shared_layers: int = 0
    code_size: NonNegativeInt = 0
    discriminator_norm: bool = False
    backbone: Annotated[str | None, AfterValidator(_backbone)] = None
    dropout: Annotated[float, Field(ge=0, le=0.99)]
    latent: Literal["normal", "uniform"] = "normal"
    latent_size: NonNegativeInt
    optimizer: Literal["adam", "rmsprop", "sgd"] = "adam"
    generator_rate: PositiveFloat
    discriminator_rate: PositiveFloat
    beta1: Fraction = 0.0
    beta2: Fraction = 0.99
    weight_decay: NonNegativeFloat = 0.0
    schedule: Literal["constant", "linear", "cosine"] = "cosine"
    discriminator_steps: PositiveInt | None = None
    average: Fraction = 0.999
    l1: NonNegativeFloat = 0.0
    apart: NonNegativeFloat = 0.0
    relax: Annotated[float, Field(ge=0, le=1)] = 1.0
    roll: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    mirror: bool = False
    zoom: Annotated[float, Field(ge=1, le=2)] = 1.0
    precision: Literal["float32", "bfloat16"]
    options: dict[str, Any]


class Problem(NamedTuple):
    """All that defaults know of the data: never its name.

    Attributes:
        family: The kind of data whose defaults each method should apply.
        shape: Of what a generator makes.
        examples: How many there are.
        classes: How many classes are learned from labels; 0 without labels.
        accelerated: Whether a GPU or a TPU trains.
        has_bfloat16: Whether the device multiplies such matrices faster than float32 ones.
        conditions: How many classes are a condition.
    """

    family: str
    shape: Shape
    examples: int
    classes: int = 0
    accelerated: bool = False
    conditions: int = 0
    has_bfloat16: bool = False

    def steps(self, factor: float, most: int = 50_000) -> int:
        """`factor` times the root of the examples: a larger set gets more steps, fewer epochs."""
        return min(max(2_000, int(round(factor * math.sqrt(self.examples), -3))), most)


class Body(NamedTuple):
    """What one cost's discriminator is to be like."""

    shape: Shape
    width: int
    norm: bool
    dropout: float
    patches: bool
    generators: int
    backbone: str | None = None


class Architecture(NamedTuple):
    """What the `nets` setting names.

    Attributes:
        generator: From an example's shape and a width to a module, or to its fixed parts.
        discriminator: From a `Body` to a module.
        has_norm: Whether the discriminator heeds `Body.norm`.
        smallest_latent: From an example's shape to the least `latent_size` that can work.
        has_backbone: Whether it heeds `Body.backbone`.
        settings: The fields of `Model` that the generator takes as keywords.
    """

    generator: Callable[..., Any]
    discriminator: Callable[[Body], Any]
    has_norm: bool = False
    smallest_latent: Callable[[Shape], int] = lambda shape: 1
    settings: tuple[str, ...] = ()
    has_backbone: bool = False
