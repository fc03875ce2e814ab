"""A method: one cost with its settings, its defaults, and the data that it suits."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from pydantic import NonNegativeFloat, PositiveInt

from madgan_jax.adversaries import Adversary
from madgan_jax.core.gan import GAN
from madgan_jax.errors import unknown
from madgan_jax.methods.compose import compose
from madgan_jax.methods.model import Problem
from madgan_jax.settings import parse

Values = dict[str, Any]

# Every number among a method's settings is a count or a weight.
_STORABLE: dict[Any, Any] = {
    bool: bool,
    int: PositiveInt,
    int | None: PositiveInt | None,
    float: NonNegativeFloat,
}


@dataclasses.dataclass(frozen=True)
class Method:
    """One cost with its usual settings. Call it to get a `GAN`.

    Attributes:
        cost: The adversary, whose fields are the method's own settings.
        defaults: Where the method departs from the defaults of `compose` and of its cost.
        name: Its name on the command line.
        tuned: For each kind of data, where it departs from that kind's default settings.
        prefers: Its default `nets` and what goes with them, for a kind of data that has those.
        conditioned: Where it departs from its defaults when classes are a condition.
        fixed: Settings that belong to it, and so override a preset that was written for another.
        derived: From a run's steps and number of classes to the settings that follow from them.
        unfit: The kinds of data that it cannot train on.
        with_labels: The method that it stands for when some examples are labelled.
    """

    cost: type[Adversary]
    defaults: Values = dataclasses.field(default_factory=dict)
    _: dataclasses.KW_ONLY
    name: str = ""
    tuned: Mapping[str, Callable[[Problem], Values]] = dataclasses.field(default_factory=dict)
    prefers: Values = dataclasses.field(default_factory=dict)
    conditioned: Values = dataclasses.field(default_factory=dict)
    fixed: Values = dataclasses.field(default_factory=dict)
    derived: Callable[[int, int], Values] = lambda steps, classes: {}
    unfit: tuple[str, ...] = ()
    with_labels: str | None = None

    def __call__(self, generator: Any, discriminator: Any, **settings: Any) -> GAN:
        """Build the GAN.

        Args:
            generator: A Flax module, copied for each generator, or a shared trunk and a head.
            discriminator: A Flax module from examples to features.
            **settings: `discriminator_optimizer`, `discriminator_steps`, the fields of the
                method's cost, and the keywords of `compose`.
        """
        usual = self.defaults | (self.conditioned if settings.get("conditional") else {})
        settings = usual | settings
        own = split(settings, ["discriminator_optimizer", "discriminator_steps", *self.fields])
        return compose(generator, self.adversary(discriminator, **own), **settings)

    def adversary(self, discriminator: Any, **settings: Any) -> Adversary:
        """This method's cost on a body, to be composed with others."""
        # Calling a module, of whichever library, would not give a body.
        is_factory = inspect.isroutine(discriminator) or type(discriminator) is functools.partial
        body = discriminator(self.cost) if is_factory else discriminator
        types = self.option_types({}) | {"discriminator_steps": PositiveInt}
        plain = {k: v for k, v in settings.items() if k in types and type(v) in (int, float, str)}
        settings |= parse(plain, types)
        return self.cost(body, **{k.removeprefix("discriminator_"): v for k, v in settings.items()})

    @property
    def fields(self) -> list[str]:
        """The settings that are this method's own."""
        common = dataclasses.fields(Adversary)
        return [field.name for field in dataclasses.fields(self.cost)[len(common) :]]

    def costs(self, settings: Values) -> list["Method"]:
        """The method of each adversary, the core's first."""
        return [self]

    def option_types(self, settings: Values) -> Values:
        """The types of its own settings that a config can hold."""
        return {k: v for k, v in storable_types(self.cost).items() if k in self.fields}

    def settings_for(self, problem: Problem, preset: Values, given: Values) -> Values:
        """What it lays over a kind's defaults, `preset` included, with every option spelled out."""
        options = {name: getattr(self.cost, name) for name in self.option_types(given)}
        tuned = self.tuned.get(problem.family, lambda problem: {})(problem)
        count = self.defaults.get("generators", 1)
        # A preset's k was chosen for a mixture, or for one generator.
        own = {"generators": count} if 1 in (count, preset.get("generators")) else {}
        own |= self.conditioned if problem.conditions else {}
        return options | tuned | preset | preset.get(self.name, {}) | self.fixed | own


def storable_types(record: type) -> Values:
    """The checked type of each field of a dataclass that is a number, a flag or a choice."""
    types = {field.name: field.type for field in dataclasses.fields(record)}
    return {
        name: _STORABLE.get(kind, kind)
        for name, kind in types.items()
        if getattr(kind, "__name__", "") == "Literal" or kind in _STORABLE
    }


def split(settings: Values, names: Iterable[str]) -> Values:
    """Move the named entries out of `settings`, which must then hold only `compose`'s keywords."""
    names, keywords = list(names), inspect.signature(compose).parameters
    for name in settings.keys() - {*names, *keywords}:
        raise unknown("setting", name, [*names, *list(keywords)[3:]])
    return {name: settings.pop(name) for name in names if name in settings}
