"""From the few settings that a user gives to all of a run's."""

import importlib.metadata
import os
import platform
from typing import Any

from madgan_jax import data
from madgan_jax.core.gan import GAN
from madgan_jax.data import pairs
from madgan_jax.errors import MadganError, unknown
from madgan_jax.methods.presets import PRESETS
from madgan_jax.methods.table import METHODS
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
from madgan_jax.runs.labels import PartlyLabelled, with_labels
from madgan_jax.runs.options import option_types, spell_out, storable

_LIBRARIES = ("madgan-jax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy")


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
    given = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in given.items()
        if value is not None
    }
    is_pairs = isinstance(source, str) and source.partition(":")[0] in pairs.PREFIXES
    given = check(given, before, custom=gan is not None, is_pairs=is_pairs)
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
    if settings["labels"]:
        dataset = with_labels(dataset, settings["labels"], settings["size"], settings["seed"])
        if stored and stored.data.labels_fingerprint != dataset.labels_fingerprint:
            raise MadganError("this run was trained on other labels; choose another folder")
    about = stored.data if stored else _describe(dataset, settings["standardize"])
    model = None if gan else stored.model if stored else _model(settings, dataset)

    def configured(batches: int) -> Config:
        complete: dict[str, Any] = defaults.intervals(settings, dataset, batches) | settings
        return Config(
            format=FORMAT,
            versions={"python": platform.python_version()} | _versions(),
            data=about.model_copy(update={"source": dataset.source}),
            training=Training(**{name: complete[name] for name in Training.model_fields}),
            model=model,
        )

    gan = gan or build(configured(1))
    return dataset, configured(gan.step.batches), gan


def _preset(given: dict[str, Any]) -> dict[str, Any]:
    return PRESETS.get(given.get("preset", ""), {})


def check(
    given: dict[str, Any], before: dict[str, Any], custom: bool, is_pairs: bool
) -> dict[str, Any]:
    """Parse the user's settings, before any time is spent on the data."""
    types = types_of(Training)
    if custom:
        for name in given.keys() & Model.model_fields.keys():
            raise MadganError(f"{name} cannot be set together with gan=, which decides it")
        return parse(given, types)
    for name, table in [("preset", [*PRESETS]), ("method", [*METHODS]), ("nets", [*NETS])]:
        if name in given and given[name] not in table:
            raise unknown(name, str(given[name]), table)
    known = _preset(given) | before | given
    if known.get("labels"):
        known = {"core": "ct-semi"} | known
        given = given | ({"method": "ct-semi"} if given.get("method") == "ct-gan" else {})
    method = defaults.method_for(known | given, is_pairs)
    types |= types_of(Model) | storable(option_types(method, known))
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
    method = defaults.method_for(preset | given, bool(dataset.inputs))
    required = defaults.REQUIRED_BY_METHOD.get(method, {})
    generators = METHODS[method].defaults.get("generators", 1)
    if generators == 1 or preset.get("generators") == 1:
        required = required | {"generators": generators}
    if "shared_layers" in given:
        required = required | {"code_size": 0}
    labelled = bool((preset | given).get("labels"))
    return defaults.from_data(dataset, method, labelled) | preset | required


def _model(settings: dict[str, Any], dataset: data.Dataset) -> Model:
    kind = "pairs" if dataset.inputs else "images" if dataset.is_images else "tables"
    if (made_for := NETS[settings["nets"]].kind) != kind:
        origin = f"the preset {settings['preset']}" if settings["preset"] else "this run"
        raise MadganError(f"the {settings['nets']} nets of {origin} are for {made_for}, not {kind}")
    fewest = {"placed": dataset.shape[0], "unet": 0}.get(settings["nets"], 1)
    if settings["latent_size"] < fewest:
        raise MadganError(f"latent_size must be at least {fewest} for these nets and data")
    options = spell_out(settings["method"], settings)
    costs = [options.get("core", settings["method"]), *options.get("auxiliaries", ())]
    if (costs[0] == "ct-semi") != bool(settings["labels"]) or "ct-semi" in costs[1:]:
        raise MadganError("labels and ct-semi go together, as the method or as cesgan's core")
    if kind == "pairs" and (unfit := {"balanced", "began", "modereg"}.intersection(costs)):
        raise MadganError(f"{unfit.pop()} cannot train on pairs; madgan can")
    fields = {name: settings[name] for name in Model.model_fields if name != "options"}
    return Model(**fields, options=options)


def _describe(dataset: data.Dataset, standardize: bool) -> Data:
    labelled = dataset if isinstance(dataset, PartlyLabelled) else None
    return Data(
        source=dataset.source,
        fingerprint=dataset.fingerprint,
        count=len(dataset),
        shape=dataset.shape,
        columns=dataset.columns,
        inputs=dataset.inputs,
        classes=labelled.classes if labelled else None,
        labels_fingerprint=labelled.labels_fingerprint if labelled else None,
        units=data.Units.of(dataset, standardize),
    )


def _versions() -> dict[str, str]:
    """Those of `_LIBRARIES` that are installed: a checkout runs without being."""
    found = (d for name in _LIBRARIES for d in importlib.metadata.distributions(name=name))
    return {distribution.name: distribution.version for distribution in found}
