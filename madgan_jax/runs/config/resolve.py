"""From the few settings that a user gives to all of a run's."""

import importlib.metadata
import math
import os
import platform
from collections.abc import Callable
from typing import Any

import jax

from madgan_jax import data
from madgan_jax.core.gan import GAN
from madgan_jax.data.dataset import parse_size
from madgan_jax.data.streams import Stream
from madgan_jax.errors import MadganError, lookup, unknown
from madgan_jax.kinds import KINDS, Kind
from madgan_jax.methods import build
from madgan_jax.methods.model import Model
from madgan_jax.methods.presets import PRESETS
from madgan_jax.methods.table import METHODS, method_for
from madgan_jax.runs import devices
from madgan_jax.runs.config.conditions import with_classes
from madgan_jax.runs.config.labels import with_labels
from madgan_jax.runs.config.schema import ADJUSTABLE, FORMAT, INTERVALS, Config, Training
from madgan_jax.runs.folder import Folder
from madgan_jax.settings import parse

Values = dict[str, Any]

_LIBRARIES = ("madgan-jax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy")
# What a run inherits with `init`, the options that it does not, and how many times fewer steps
# it takes by default.
_SHAPING = {
    *("method", "generators", "nets", "generator_width", "discriminator_width", "shared_layers"),
    *("code_size", "discriminator_norm", "backbone", "latent", "latent_size"),
}
_OF_DATA = {"classes", "flip", "second_stage"}
_FINE_TUNING = 5
_ANEW = "choose another folder for a new run"


def check(given: Values, custom: bool = False) -> Values:
    """Parse what can be parsed before any time is spent on the data: all but a method's options."""
    given = {name: getattr(v, "path", v) if name == "init" else v for name, v in given.items()}
    given = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in given.items()
        if value is not None
    }
    if "size" in given:
        given["size"] = parse_size(given["size"])
    types = Training.types()
    if custom:
        for name in given.keys() & Model.model_fields.keys():
            raise MadganError(f"{name} cannot be set together with gan=, which decides it")
        return parse(given, types)
    nets = dict.fromkeys(name for kind in KINDS.values() for name in kind.architectures())
    for name, table in [("preset", PRESETS), ("method", METHODS), ("nets", nets)]:
        if name in given:
            lookup(name, str(given[name]), table)  # type: ignore[arg-type]
    types |= {name: kind for name, kind in Model.types().items() if name != "options"}
    options = {name for method in METHODS.values() for name in method.option_types({})}
    for name in given.keys() - options - types.keys():
        raise unknown("setting", name, [*types, *options])
    return given | parse({name: given[name] for name in given.keys() - options}, types)


def new(source: Any, given: Values, gan: GAN | None) -> tuple[data.Dataset, Config]:
    """Settings come from the user, else the preset, else the method, else the kind of data."""
    given = _with_stream(check(given, custom=gan is not None), source)
    origin = Folder(given["init"]).config() if "init" in given else None
    inherited = _inherited(origin, given, gan) if origin else {}
    preset = PRESETS.get(given.get("preset", ""), {})
    known = {name: field.default for name, field in Training.model_fields.items()} | preset
    known |= inherited | given
    examples, columns = _examples(source), {"drop": known["drop"], "types": known["column_types"]}
    if origin and "size" not in given:
        dataset, known["size"] = origin.data.matching(examples, origin.training.size, **columns)
        given["size"] = known["size"]
    else:
        dataset = data.load(examples, known["size"], **columns)
    if origin and (origin.data.kind, origin.data.shape) != (dataset.kind, dataset.shape):
        raise MadganError(
            f"{given['init']} was trained on {origin.data.kind} of shape {origin.data.shape}, "
            f"but these are {dataset.kind} of shape {dataset.shape}"
        )
    about = KINDS[dataset.kind].of(dataset, known["standardize"])
    about = about.after(origin.data) if origin else about
    about = about.model_copy(update={"streamed": isinstance(source, Stream)})
    if known["conditional"]:
        if known["labels"] or about.inputs:
            raise MadganError("conditional goes with neither labels nor pairs")
        dataset = with_classes(dataset)
        about = about.model_copy(update=dataset.description)
    if gan and gan.parts.generators.classes != len(about.conditions):
        raise MadganError(
            f"this run has {len(about.conditions)} classes as a condition, but gan= was made with "
            f"conditional={gan.parts.generators.classes}"
        )
    if known["labels"]:
        dataset = with_labels(dataset, known["labels"], known["size"], known["seed"])
        about = about.model_copy(update=dataset.description)

    problem = about.problem._replace(
        accelerated=jax.default_backend() != "cpu", has_bfloat16=devices.has_bfloat16()
    )
    usual = about.conditional_method if about.conditions else about.usual_method(dataset)
    method = method_for(known.get("method"), usual, bool(problem.classes))
    types = method.option_types(preset.get(method.name, {}) | known)
    given = _with_options(given, method.name, types) | {"method": method.name}
    settings = about.defaults(problem)
    if (preferred := getattr(method, "prefers", {})).get("nets") in about.architectures():
        settings |= preferred
    settings |= method.settings_for(problem, preset, inherited | given)
    if origin:
        settings |= inherited | {"steps": max(1, settings["steps"] // _FINE_TUNING)}
    if settings["precision"] == "bfloat16" and not problem.has_bfloat16:
        settings["precision"] = "float32"
    # Layers can be left unshared only by generators that have no code.
    settings |= ({"code_size": 0} if "shared_layers" in given else {}) | given
    settings |= method.costs(settings)[0].derived(settings["steps"], problem.classes) | given
    for name, neutral in about.inert.items():
        if given.get(name, neutral) != neutral:
            raise MadganError(f"{name}={given[name]} would have no effect on {about.noun}")

    model = None if gan else _model(settings, types, about, given)
    return dataset, _config(about, model, settings, _intervals(about, model, gan))


def resumed(
    source: Any,
    given: Values,
    gan: GAN | None,
    stored: Config,
    changes: Callable[[data.Dataset], str | None],
) -> tuple[data.Dataset, Config]:
    """Settings come from the `stored` run, and the user's must agree with them.

    `changes` names how some data differs from the run's, if it can tell.
    """
    if stored.exported:
        raise MadganError(f"this run is an export, which cannot train on; {_ANEW}, with --init")
    if (stored.model is None) != (gan is not None):
        raise MadganError(
            "this run was trained with gan=, so continue it from Python with the same GAN"
            if gan is None
            else "this run was built from its settings, so it cannot continue with gan="
        )
    given = _with_stream(check(given, custom=gan is not None), source)
    before, about = stored.settings, stored.data
    if stored.model:
        method = method_for(given.get("method", before["method"]), "", bool(about.classes))
        given = _with_options(given, method.name, method.option_types(before | given))
        given["method"] = method.name
    if differences := [
        f"{name}={before.get(name)}, not {value}"
        for name, value in given.items()
        if name not in ADJUSTABLE and before.get(name) != value
    ]:
        raise MadganError(f"this run has {'; '.join(differences)}; {_ANEW}")

    if about.streamed != isinstance(source, Stream):
        raise MadganError(
            f"this run was {'not ' * (not about.streamed)}trained on a stream; {_ANEW}"
        )
    if about.streamed:  # It may be shuffled anew, so only its shape can be compared.
        dataset = data.load(source.head, before["size"], kind=about.kind)
    else:
        dataset = about.reload(source, before["size"])
    if about.shape != dataset.shape or not (
        about.streamed or about.fingerprint == dataset.fingerprint
    ):
        difference = changes(dataset) or (
            f"{about.count} examples of shape {about.shape} from {about.source or 'an array'}, "
            f"not these {len(dataset)} of shape {dataset.shape}"
        )
        raise MadganError(
            f"this run was trained on other data: {difference}; undo that, or {_ANEW}"
        )
    about = about.model_copy(update={"source": dataset.source})
    if about.conditions:
        dataset = with_classes(dataset)
        if about.labels_fingerprint != dataset.description["labels_fingerprint"]:
            raise MadganError(f"this run was trained on other classes; {_ANEW}")
    if labels := given.get("labels") or about.labels_source or before["labels"]:
        dataset = with_labels(dataset, labels, before["size"], before["seed"])
        if about.labels_fingerprint != dataset.description["labels_fingerprint"]:
            raise MadganError(f"this run was trained on other labels; {_ANEW}")
        about = about.model_copy(update=dataset.description)

    # An interval that followed from the old total of steps follows the new one.
    intervals = _intervals(about, stored.model, gan)
    followed = {name for name in INTERVALS[1:] if before[name] == intervals(before)[name]}
    settings = {name: value for name, value in before.items() if name not in {*followed, "devices"}}
    config = _config(about, stored.model, settings | given, intervals)
    return dataset, config.model_copy(update={"finished": stored.finished})


def _examples(source: Any) -> Any:
    return source.head if isinstance(source, Stream) else source


def _with_stream(given: Values, source: Any) -> Values:
    if not isinstance(source, Stream):
        return given
    if given.get("batch_size", size := source.batch_size) != size:
        raise MadganError(f"batch_size={given['batch_size']}, but the stream's batches have {size}")
    if given.get("conditional") or isinstance(given.get("labels"), int):
        raise MadganError("a stream's own labels cannot be used; give the data whole")
    return given | {"batch_size": size}


def _inherited(origin: Config, given: Values, gan: GAN | None) -> Values:
    """The settings that shaped the networks of the run that a new one starts from."""
    if gan is None and origin.model is None:
        raise MadganError(f"{given['init']} was trained with its own modules; pass them as gan=")
    shaping = {"standardize", "conditional", "drop", "column_types"}
    shaping |= _SHAPING if gan is None else set()
    if origin.model and gan is None:
        if given.get("method", origin.model.method) != origin.model.method:
            raise MadganError(f"{given['init']} was trained by {origin.model.method}; keep to that")
        # A method's counts and choices shape its networks; its weights and rates suit the data.
        options = origin.model.options
        shaping |= {name for name in options if not isinstance(options[name], float)} - _OF_DATA
    return {name: value for name, value in origin.settings.items() if name in shaping}


def _with_options(given: Values, method: str, types: Values) -> Values:
    """Parse the method's own among the `given` settings, and refuse another method's."""
    common = Training.model_fields | Model.model_fields
    options = {name: value for name, value in given.items() if name not in common}
    for name in options.keys() - types.keys():
        raise MadganError(f"{name} is not a setting of {method}, which has {', '.join(types)}")
    return given | parse(options, types)


def _model(settings: Values, options: Values, about: Kind, given: Values) -> Model:
    fields = {name: settings[name] for name in Model.model_fields if name in settings}
    model = Model(**fields, options={name: settings[name] for name in options})
    if model.nets not in (architectures := about.architectures()):
        origin = f" of the preset {model.preset}" * ("nets" not in given)
        raise MadganError(
            f"the {model.nets} nets{origin} are not for {about.noun}; "
            f"those are {', '.join(architectures)}"
        )
    build.check(model, about.architecture(model.nets), about.problem, given)
    return model


def _config(
    about: Kind, model: Model | None, settings: Values, intervals: Callable[[Values], Values]
) -> Config:
    settings = intervals(settings) | settings
    found = (d for name in _LIBRARIES for d in importlib.metadata.distributions(name=name))
    return Config(
        format=FORMAT,
        versions={"python": platform.python_version()} | {d.name: d.version for d in found},
        data=about,
        training=Training(**{k: v for k, v in settings.items() if k in Training.model_fields}),
        model=model,
    )


def _intervals(about: Kind, model: Model | None, gan: GAN | None) -> Callable[[Values], Values]:
    """How often to log, draw and save. The steps between two rows of the log run as one call."""
    if model:
        gan = build.build(model, about.architecture(model.nets), about.output_shape, 1)
    assert gan is not None
    values = gan.parts.batches * math.prod(about.shape)

    def intervals(settings: Values) -> Values:
        most = min(200, 4e6 / (values * settings["batch_size"]))
        log_every = settings.get("log_every") or _round_down(most)
        often = log_every * _round_down(max(settings["steps"] / 10, about.interval) / log_every)
        return dict(zip(INTERVALS, (log_every, often, often), strict=True))

    return intervals


def _round_down(limit: float) -> int:
    """The largest of 1, 2, 5, 10, 20, 50... within `limit`."""
    power = 10 ** math.floor(math.log10(max(1, limit)))
    return max(n * power for n in (1, 2, 5) if n * power <= max(1, limit))
