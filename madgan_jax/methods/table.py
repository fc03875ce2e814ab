"""The named methods, each a composition of parts."""

import dataclasses
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import optax

from madgan_jax import adversaries
from madgan_jax.adversaries import Adversary
from madgan_jax.core import distances
from madgan_jax.core.gan import GAN, compose
from madgan_jax.core.selection import Selection
from madgan_jax.errors import unknown
from madgan_jax.generators.mixture import Generator

Body = nn.Module | Callable[[type[Adversary]], nn.Module]
"""A discriminator's body, or a function that gives one for each kind of cost."""


@dataclasses.dataclass(frozen=True)
class Method:
    """One cost with its usual settings. Call it to get a `GAN`.

    Attributes:
        cost: The adversary, whose fields are the method's own settings.
        defaults: Where the method departs from the defaults of `compose` and of its cost.
    """

    cost: type[Adversary]
    defaults: dict[str, Any] = dataclasses.field(default_factory=dict)

    def __call__(self, generator: Generator, discriminator: Body, **settings: Any) -> GAN:
        """Build the GAN.

        Args:
            generator: A Flax module, copied for each generator, or a shared trunk and a head.
            discriminator: A Flax module from examples to features.
            **settings: `discriminator_optimizer`, `discriminator_steps`, the fields of the
                method's cost, and the keywords of `compose`.
        """
        settings = self.defaults | settings
        own = _take(settings, ["discriminator_optimizer", "discriminator_steps", *self.options])
        return compose(generator, self.adversary(discriminator, **own), **settings)

    def adversary(self, discriminator: Body, **settings: Any) -> Adversary:
        """This method's cost on a body, to be composed with others."""
        body = discriminator if isinstance(discriminator, nn.Module) else discriminator(self.cost)
        fields = {name.removeprefix("discriminator_"): value for name, value in settings.items()}
        return self.cost(body, **fields)

    @property
    def options(self) -> dict[str, Any]:
        """The settings that are this method's own, with their types."""
        common = field_types(Adversary)
        return {name: kind for name, kind in field_types(self.cost).items() if name not in common}


RULES = {
    "paper": Selection(),
    "duel": Selection(
        distance=distances.log_energy, reference="core", core_probability=0.2, optimizers="separate"
    ),
}
"""The named selection rules."""


@dataclasses.dataclass(frozen=True)
class Ensemble:
    """CES-GAN: several costs, and a selection among their updates. Call it to get a `GAN`."""

    defaults: dict[str, Any] = dataclasses.field(default_factory=dict)

    def __call__(self, generator: Generator, discriminator: Body, **settings: Any) -> GAN:
        """Build the GAN.

        Args:
            generator: A Flax module, copied for each generator, or a shared trunk and a head.
            discriminator: The body of each cost that is given by name. Each gets its own weights.
            **settings: `core`, an `Adversary` or the name of a method; `auxiliaries`, a list of
                such in the order in which they are tried; `selection`, a `Selection` or the name
                of one in `RULES`, and any of its fields; `discriminator_optimizer` for the named
                costs, `discriminator_steps` and the settings of a named core; and the keywords of
                `compose`.
        """
        settings = self.defaults | settings
        core, auxiliaries, selection = map(settings.pop, ("core", "auxiliaries", "selection"))
        shared = _take(settings, ["discriminator_optimizer"])
        options = {} if isinstance(core, Adversary) else _lookup(COSTS, core, "cost").options
        cores = _take(settings, ["discriminator_steps", *options])
        changes = _take(settings, field_types(Selection))
        if isinstance(changes.get("distance"), str):
            changes["distance"] = _lookup(distances.DISTANCES, changes["distance"], "distance")
        rule = _lookup(RULES, selection, "selection") if isinstance(selection, str) else selection

        def build(part: str | Adversary, **own: Any) -> Adversary:
            if isinstance(part, Adversary):
                return part
            return _lookup(COSTS, part, "cost").adversary(discriminator, **shared, **own)

        return compose(
            generator,
            build(core, **cores),
            [build(auxiliary) for auxiliary in auxiliaries],
            selection=dataclasses.replace(rule, **changes),
            **settings,
        )


def field_types(kind: type) -> dict[str, Any]:
    return {field.name: field.type for field in dataclasses.fields(kind)}


def _take(settings: dict[str, Any], names: Any) -> dict[str, Any]:
    """Move the named entries out of `settings`."""
    return {name: settings.pop(name) for name in names if name in settings}


def _lookup(table: dict[str, Any], name: str, kind: str) -> Any:
    if name not in table:
        raise unknown(kind, name, table)
    return table[name]


def _trained_by(optimizer: optax.GradientTransformation) -> dict[str, Any]:
    return {"generator_optimizer": optimizer, "discriminator_optimizer": optimizer}


_CLIPPED = _trained_by(optax.rmsprop(5e-5))
_PENALISED = _trained_by(optax.adam(1e-4, b1=0.5, b2=0.9))

balanced = Method(
    adversaries.Balancing, {"generators": 16} | _trained_by(optax.adam(5e-4, b1=0.0, b2=0.99))
)
madgan = Method(adversaries.Identifying, {"generators": 3})
madgan_sim = Method(adversaries.Competing, {"generators": 3})
magan = Method(adversaries.Standard, {"generators": 3})
gan = Method(adversaries.Standard)
wgan = Method(adversaries.Wasserstein, _CLIPPED)
wgan_gp = Method(adversaries.GradientPenalty, _PENALISED)
ct_gan = Method(adversaries.Consistency, _PENALISED)
ct_semi = Method(adversaries.Classifying, _trained_by(optax.adam(3e-4, b1=0.5)))
began = Method(adversaries.Equilibrium)
gogan = Method(adversaries.Margin, _CLIPPED)
unrolled = Method(adversaries.Unrolled)
modereg = Method(adversaries.ModeRegularized)
infogan = Method(adversaries.Information)
r3gan = Method(adversaries.Relativistic, _trained_by(optax.adam(2e-4, b1=0.0, b2=0.99)))
cesgan = Ensemble(
    _PENALISED | {"core": "ct-gan", "auxiliaries": ["gan", "began"], "selection": "duel"}
)

COSTS = {
    "balanced": balanced,
    "madgan": madgan,
    "madgan-sim": madgan_sim,
    "magan": magan,
    "gan": gan,
    "wgan": wgan,
    "wgan-gp": wgan_gp,
    "ct-gan": ct_gan,
    "ct-semi": ct_semi,
    "began": began,
    "gogan": gogan,
    "unrolled": unrolled,
    "modereg": modereg,
    "infogan": infogan,
    "r3gan": r3gan,
}
"""The methods with one adversary, any of which can be a part of CES-GAN."""

METHODS: dict[str, Method | Ensemble] = {**COSTS, "cesgan": cesgan}
"""Every method, by its name on the command line."""
