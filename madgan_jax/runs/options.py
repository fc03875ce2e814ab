"""A method's own settings, as a config holds them."""

from typing import Any, Literal

from pydantic import NonNegativeFloat, PositiveInt

from madgan_jax.core.distances import DISTANCES
from madgan_jax.core.selection import Selection
from madgan_jax.errors import unknown
from madgan_jax.methods.table import COSTS, METHODS, RULES, Ensemble, field_types

# What a config does not hold: code, and numbers that follow from the steps or the data.
_UNSTORED = ("similarity", "decoder", "second_stage", "classes")

# Every number among a method's settings is a count or a weight.
_BOUNDED: dict[Any, Any] = {
    int: PositiveInt,
    int | None: PositiveInt | None,
    float: NonNegativeFloat,
}


def option_types(name: str, given: dict[str, Any]) -> dict[str, Any]:
    """The settings of a method, and of its `given` core if it has one, with their types."""
    method = METHODS[name]
    if not isinstance(method, Ensemble):
        return {option: _BOUNDED.get(kind, kind) for option, kind in method.options.items()}
    core = (method.defaults | given)["core"]
    if core not in COSTS:
        raise unknown("core", str(core), COSTS)
    cost: Any = Literal[tuple(COSTS)]
    return (
        option_types(core, given)
        | {option: _BOUNDED.get(kind, kind) for option, kind in field_types(Selection).items()}
        | {
            "core": cost,
            "auxiliaries": list[cost],
            "selection": Literal[tuple(RULES)],
            "distance": Literal[tuple(DISTANCES)],
        }
    )


def storable(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in _UNSTORED}


def spell_out(name: str, settings: dict[str, Any]) -> dict[str, Any]:
    """The method's own among `settings`, with the default of each that is missing."""
    method = METHODS[name]
    if isinstance(method, Ensemble):
        parts = {part: method.defaults[part] for part in ("core", "auxiliaries", "selection")}
        rule = RULES[(parts | settings)["selection"]]
        distance = next(key for key, f in DISTANCES.items() if f is rule.distance)
        core = spell_out((parts | settings)["core"], {})
        defaults = parts | core | vars(rule) | {"distance": distance}
    else:
        defaults = {option: getattr(method.cost, option) for option in method.options}
    return storable({option: settings.get(option, value) for option, value in defaults.items()})
