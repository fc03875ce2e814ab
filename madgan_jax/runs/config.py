"""The settings of a run, and how they are stored."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from madgan_jax.data import Units
from madgan_jax.errors import MadganError, unknown

FORMAT = 1
"""The version of a run folder's layout."""

Fraction = Annotated[float, Field(ge=0, lt=1)]


class Settings(pydantic.BaseModel):
    """A frozen, checked group of settings."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Training(Settings):
    """The settings of the loop, which hold for any `GAN`."""

    steps: PositiveInt
    batch_size: PositiveInt
    size: PositiveInt | None
    seed: Annotated[int, Field(ge=0, lt=2**32)]
    standardize: bool
    labels: Annotated[PositiveInt | str | None, Field(union_mode="left_to_right")]
    devices: PositiveInt | None
    log_every: PositiveInt
    sample_every: PositiveInt
    checkpoint_every: PositiveInt


ADJUSTABLE = ("steps", "devices", "log_every", "sample_every", "checkpoint_every")
"""The settings that may change when a run resumes."""


class Model(Settings):
    """The settings from which a `GAN` is built."""

    preset: str | None
    method: str
    generators: PositiveInt
    nets: str
    generator_width: PositiveInt
    discriminator_width: PositiveInt
    shared_layers: int
    code_size: NonNegativeInt
    discriminator_norm: bool
    dropout: Annotated[float, Field(ge=0, le=0.99)]
    latent: Literal["normal", "uniform"]
    latent_size: NonNegativeInt
    optimizer: Literal["adam", "rmsprop", "sgd"]
    generator_rate: PositiveFloat
    discriminator_rate: PositiveFloat
    beta1: Fraction
    beta2: Fraction
    schedule: Literal["constant", "linear", "cosine"]
    discriminator_steps: PositiveInt | None
    average: Fraction
    l1: NonNegativeFloat
    apart: NonNegativeFloat
    precision: Literal["float32", "bfloat16"]
    options: dict[str, Any]


class Data(Settings):
    """What a run keeps of its data: enough to sample without it, and to know it again."""

    source: str | None
    fingerprint: str
    count: int
    shape: tuple[int, ...]
    columns: tuple[str, ...] | None
    inputs: int
    classes: tuple[str, ...] | None
    labels_fingerprint: str | None
    units: Units

    @property
    def output_shape(self) -> tuple[int, ...]:
        """The shape of what a generator makes: an example, less the input's channels of a pair."""
        return *self.shape[:-1], self.shape[-1] - self.inputs


class Config(Settings):
    """The content of `config.json`. `model` is absent when the `GAN` was the user's own."""

    format: int
    versions: dict[str, str]
    data: Data
    training: Training
    model: Model | None

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting, under the name by which a user gives it."""
        model = self.model.model_dump() if self.model else {"options": {}}
        options = model.pop("options")
        return self.training.model_dump() | model | options

    @property
    def text(self) -> str:
        """The JSON, with each list of numbers on one line."""
        text = self.model_dump_json(indent=2)
        return re.sub(r"\[\n[-+.,e\d\s]+\]", lambda found: "".join(found[0].split()), text) + "\n"

    @classmethod
    def read(cls, path: Path) -> "Config":
        """Parse a `config.json`."""
        text = path.read_bytes()
        try:
            if (found := _Format.model_validate_json(text).format) > FORMAT:
                raise MadganError(f"{path} has format {found}, which needs a newer madgan-jax")
            return cls.model_validate_json(text)
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
            place = "".join(f"{part}: " for part in problem["loc"])
            raise MadganError(f"{path} is not a run's config: {place}{problem['msg']}") from None


class _Format(pydantic.BaseModel):
    format: int


def parse(values: dict[str, Any], types: dict[str, Any]) -> dict[str, Any]:
    """Check each value against its type. Text from the command line is converted."""
    parsed = {}
    for name, value in values.items():
        if name not in types:
            raise unknown("setting", name, types)
        adapter = pydantic.TypeAdapter(types[name], config={"allow_inf_nan": False})
        readings = [value]
        if isinstance(value, str):
            readings += [None] if value.lower() == "none" else [value.split(",")]
        errors = []
        for reading in readings:
            try:
                parsed[name] = adapter.validate_python(reading)
                break
            except pydantic.ValidationError as error:
                errors += error.errors()
        else:
            problem = next((e for e in errors if e["type"] != "list_type"), errors[0])
            raise MadganError(f"{name}={value}: {problem['msg'][0].lower()}{problem['msg'][1:]}")
    return parsed


def types_of(settings: type[Settings]) -> dict[str, Any]:
    """The type of each field, with its bounds."""
    return {name: field.rebuild_annotation() for name, field in settings.model_fields.items()}
