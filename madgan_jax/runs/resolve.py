"""From the few settings that a user gives to all of a run's."""

import importlib.metadata
import platform
from typing import Any

from pydantic import NonNegativeFloat, PositiveInt

from madgan_jax import data
from madgan_jax.core import GAN
from madgan_jax.errors import MadganError, unknown
from madgan_jax.methods import METHODS
from madgan_jax.runs import defaults
from madgan_jax.runs.build import NETS, build
from madgan_jax.runs.config import (
    ADJUSTABLE,
    FORMAT,
    Config,
    Data,
    Model,
    Training,
    parse,
    types_of,
)
from madgan_jax.runs.presets import PRESETS

_LIBRARIES = ("madgan-jax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy")

# A method's settings that a config cannot hold: code, and a step that follows from `steps`.
_UNSTORED = ("similarity", "decoder", "second_stage")

# Every number among a method's settings is a count or a weight.
_BOUNDED: dict[Any, Any] = {
    int: PositiveInt,
    int | None: PositiveInt | None,
    float: NonNegativeFloat,
}


def resolve(
    source: Any, given: dict[str, Any], gan: GAN | None, stored: Config | None
) -> tuple[data.Dataset, Config, GAN]:
    """Load the data, settle every setting, and build the GAN unless the user has.

    Settings come from the user, else the preset, else the data. On a `stored` run they come from
    that run, and the user's must agree with them.
    """
    if stored and (stored.model is None) != (gan is not None):
        raise MadganError(
            "this run was trained with gan=, so continue it from Python with the same GAN"
            if gan is None
            else "this run was built from its settings, so it cannot continue with gan="
        )
    before = stored.settings if stored else {}
    given = {name: value for name, value in given.items() if value is not None}
    given = _check(given, before, custom=gan is not None)
    if stored:
        _refuse_changes(before, given)
    preset = _preset(given)
    dataset = data.load(source, (preset | before | given).get("size"))
    identity = dataset.fingerprint, dataset.shape
    if stored and (stored.data.fingerprint, stored.data.shape) != identity:
        raise MadganError(
            f"this run was trained on other data: {stored.data.count} examples of shape "
            f"{stored.data.shape} from {stored.data.source or 'an array'}, not these "
            f"{len(dataset)} of shape {dataset.shape}; choose another folder for a new run"
        )

    settings = (before or _layer(dataset, preset, given)) | given
    settings["devices"] = given.get("devices")
    model = None
    if gan is None:
        model = stored.model if stored and stored.model else _model(settings, dataset)
        gan = build(model, dataset.shape, settings["steps"])
    settings = defaults.intervals(settings, dataset, gan.step.batches) | settings
    training = Training(**{name: settings[name] for name in Training.model_fields})
    about = stored.data if stored else _describe(dataset, training.standardize)
    config = Config(
        format=FORMAT,
        versions={"python": platform.python_version()} | _versions(),
        data=about.model_copy(update={"source": dataset.source}),
        training=training,
        model=model,
    )
    return dataset, config, gan


def _preset(given: dict[str, Any]) -> dict[str, Any]:
    return PRESETS.get(given.get("preset", ""), {})


def _check(given: dict[str, Any], before: dict[str, Any], custom: bool) -> dict[str, Any]:
    """Parse the user's settings, before any time is spent on the data."""
    types = types_of(Training)
    if custom:
        for name in given.keys() & Model.model_fields.keys():
            raise MadganError(f"{name} cannot be set together with gan=, which decides it")
        return parse(given, types)
    for name, known in [("preset", [*PRESETS]), ("method", [*METHODS]), ("nets", [*NETS])]:
        if name in given and given[name] not in known:
            raise unknown(name, str(given[name]), known)
    method = (_preset(given) | before | given).get("method", defaults.METHOD)
    options = _stored(METHODS[method].options(before | given))
    types |= types_of(Model) | {name: _BOUNDED.get(kind, kind) for name, kind in options.items()}
    del types["options"]
    return parse(given, types)


def _refuse_changes(before: dict[str, Any], given: dict[str, Any]) -> None:
    changes = [
        f"{name}={before.get(name)}, not {value}"
        for name, value in given.items()
        if name not in ADJUSTABLE and before.get(name) != value
    ]
    if changes:
        raise MadganError(f"this run has {'; '.join(changes)}; choose another folder for a new run")


def _layer(dataset: data.Dataset, preset: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """The preset over the data's defaults, and over both what the method requires."""
    method = (preset | given).get("method", defaults.METHOD)
    required = defaults.REQUIRED_BY_METHOD.get(method, {})
    generators = METHODS[method].defaults.get("generators", 1)
    if generators == 1 or preset.get("generators") == 1:
        required = required | {"generators": generators}
    return defaults.from_data(dataset, method) | preset | required


def _model(settings: dict[str, Any], dataset: data.Dataset) -> Model:
    if NETS[settings["nets"]].for_images != dataset.is_images:
        made_for = "tables" if dataset.is_images else "images"
        origin = f"the preset {settings['preset']}" if settings["preset"] else "this run"
        raise MadganError(
            f"the {settings['nets']} nets of {origin} are for {made_for}, "
            f"but the data has shape {dataset.shape}"
        )
    method = METHODS[settings["method"]]
    options = method.spell_out(
        {name: settings[name] for name in method.options(settings) if name in settings}
    )
    fields = {name: settings[name] for name in Model.model_fields if name != "options"}
    return Model(**fields, options=_stored(options))


def _stored(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in _UNSTORED}


def _describe(dataset: data.Dataset, standardize: bool) -> Data:
    return Data(
        source=dataset.source,
        fingerprint=dataset.fingerprint,
        count=len(dataset),
        shape=dataset.shape,
        columns=dataset.columns,
        units=data.Units.of(dataset, standardize),
    )


def _versions() -> dict[str, str]:
    """Those of `_LIBRARIES` that are installed: a checkout runs without being."""
    found = (d for name in _LIBRARIES for d in importlib.metadata.distributions(name=name))
    return {distribution.name: distribution.version for distribution in found}
