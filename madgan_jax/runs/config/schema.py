"""The settings of a run, and how they are stored."""

import json
import re
from typing import Annotated, Any

import pydantic
from pydantic import BeforeValidator, Field, PositiveInt, SerializeAsAny

from madgan_jax.core.gan import GAN
from madgan_jax.data.dataset import Size, parse_size
from madgan_jax.errors import MadganError, first_line
from madgan_jax.kinds import KINDS, Kind
from madgan_jax.methods.build import build
from madgan_jax.methods.model import Model
from madgan_jax.runs.config import migration
from madgan_jax.settings import Settings

FORMAT = 2
"""The version of a run folder's layout."""

INTERVALS = ("log_every", "sample_every", "checkpoint_every")
ADJUSTABLE = ("steps", "devices", "keep_checkpoints", "extractor_weights", *INTERVALS)
"""The settings that may change when a run resumes."""


class Training(Settings):
    """The settings of the loop, which hold for any `GAN`."""

    steps: PositiveInt
    batch_size: PositiveInt
    size: Annotated[Size | None, BeforeValidator(parse_size)] = None
    init: str | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    standardize: bool = True
    drop: tuple[str, ...] = ()
    column_types: tuple[str, ...] = ()
    labels: Annotated[PositiveInt | str | None, Field(union_mode="left_to_right")] = None
    conditional: bool = False
    extractor: str | None = None
    extractor_weights: str | None = None
    extractor_samples: Annotated[int, Field(ge=16)] = 500
    devices: PositiveInt | None = None
    log_every: PositiveInt
    sample_every: PositiveInt
    checkpoint_every: PositiveInt
    keep_checkpoints: Annotated[int, Field(ge=2)] = 2


class Config(Settings):
    """The content of `config.json`.

    Attributes:
        model: Absent when the `GAN` was the user's own.
        finished: The totals of steps that the run reached before it was extended.
        exported: Whether the folder holds only the generators.
    """

    format: int
    versions: dict[str, str]
    data: SerializeAsAny[Kind]
    training: Training
    model: Model | None
    finished: tuple[int, ...] = ()
    exported: bool = False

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
    def parse(cls, text: bytes, origin: object) -> "Config":
        """Read a `config.json` of this format or an older one."""
        try:
            stored = json.loads(text)
            if (found := stored["format"]) <= FORMAT:
                stored = stored if found == FORMAT else migration.config(stored)
                data = KINDS[stored["data"]["kind"]].model_validate(stored["data"])
                return cls.model_validate(stored | {"data": data})
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
            place = "".join(f"{part}: " for part in problem["loc"])
            raise MadganError(f"{origin} is not a run's config: {place}{problem['msg']}") from None
        except (ValueError, KeyError, TypeError) as error:
            raise MadganError(f"{origin} is not a run's config: {first_line(error)}") from None
        raise MadganError(f"{origin} has format {found}, which needs a newer madgan-jax")

    def build(self) -> GAN:
        """The GAN that `model` describes."""
        assert self.model is not None
        data, model = self.data, self.model.model_copy(update=self.data.inert)
        nets, classes = data.architecture(model.nets), len(data.conditions)
        return build(model, nets, data.output_shape, self.training.steps, classes)
