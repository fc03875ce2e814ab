"""Typed settings, checked alike whether they come from Python or from the command line."""

from collections.abc import Mapping
from typing import Any

import pydantic

from madgan_jax.errors import MadganError, unknown

FEWEST_ROWS = 5
"""What is fitted to a table holds no number that fewer of its rows share."""


class Settings(pydantic.BaseModel):
    """A frozen, checked group of settings."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def types(cls) -> dict[str, Any]:
        """The type of each field, with its bounds."""
        return {name: field.rebuild_annotation() for name, field in cls.model_fields.items()}


def parse(values: Mapping[str, Any], types: Mapping[str, Any]) -> dict[str, Any]:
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
