"""CES-GAN: several costs, and a rule that selects among their updates."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

from madgan_jax.adversaries import Adversary
from madgan_jax.core import distances
from madgan_jax.core.distances import DISTANCES
from madgan_jax.core.gan import GAN
from madgan_jax.core.selection import Selection
from madgan_jax.errors import lookup
from madgan_jax.methods.compose import compose
from madgan_jax.methods.method import Method, Values, split, storable_types
from madgan_jax.methods.model import Problem

RULES = {
    "paper": Selection(),
    "steady": Selection(distance=distances.energy, fixed_batch=256),
    "duel": Selection(
        distance=distances.log_energy, reference="core", core_probability=0.2, optimizers="separate"
    ),
}
"""The named selection rules."""


@dataclasses.dataclass(frozen=True)
class Ensemble:
    """CES-GAN: several costs, and a selection among their updates. Call it to get a `GAN`.

    Attributes:
        table: The costs that it can name.
        defaults: Its `core`, `auxiliaries` and `selection`, and keywords of `compose`.
        name: Its name on the command line.
    """

    table: Mapping[str, Method] = dataclasses.field(repr=False)
    defaults: Values
    name: str

    def __call__(self, generator: Any, discriminator: Any, **settings: Any) -> GAN:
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
        core, auxiliaries, rule = map(settings.pop, ("core", "auxiliaries", "selection"))
        fields = [] if isinstance(core, Adversary) else lookup("cost", core, self.table).fields
        rule = lookup("selection", rule, RULES) if isinstance(rule, str) else rule
        names = ["discriminator_optimizer", "discriminator_steps", *fields, *vars(rule)]
        own = split(settings, names)
        changes = {name: own.pop(name) for name in vars(rule) if name in own}
        if isinstance(changes.get("distance"), str):
            changes["distance"] = lookup("distance", changes["distance"], DISTANCES)

        def build(part: str | Adversary, **own: Any) -> Adversary:
            if isinstance(part, Adversary):
                return part
            return lookup("cost", part, self.table).adversary(discriminator, **own)

        optimizer = own["discriminator_optimizer"]
        return compose(
            generator,
            build(core, **own),
            [build(part, discriminator_optimizer=optimizer) for part in auxiliaries],
            selection=dataclasses.replace(rule, **changes),
            **settings,
        )

    def costs(self, settings: Values) -> list[Method]:
        return [self._core(settings), *(self.table[name] for name in settings["auxiliaries"])]

    def option_types(self, settings: Values) -> Values:
        cost: Any = Literal[tuple(self.table)]
        parts = {
            "core": cost,
            "auxiliaries": list[cost],
            "selection": Literal[tuple(RULES)],
            "distance": Literal[tuple(DISTANCES)],
        }
        return parts | self._core(settings).option_types(settings) | storable_types(Selection)

    def settings_for(self, problem: Problem, preset: Values, given: Values) -> Values:
        """The nets and learning rates are those of its usual core, whichever it is given."""
        usual = self._core({"labels": problem.classes})
        fitting = [
            c for c in self.defaults["auxiliaries"] if problem.family not in self.table[c].unfit
        ]
        parts = {
            "core": usual.name,
            "auxiliaries": fitting,
            "selection": self.defaults["selection"],
        }
        parts |= preset.get(self.name, {}) | {k: v for k, v in given.items() if k in parts}
        core, rule = self._core(parts), RULES[parts["selection"]]
        options = core.settings_for(problem, preset, given)
        distance = next(name for name, f in DISTANCES.items() if f is rule.distance)
        return (
            usual.settings_for(problem, preset, given)
            | {name: options[name] for name in core.option_types(given)}
            | vars(rule)
            | {"distance": distance}
            | parts
        )

    def _core(self, settings: Values) -> Method:
        usual = self.table[self.defaults["core"]]
        name = (settings.get("labels") and usual.with_labels) or usual.name
        return lookup("core", str(settings.get("core", name)), self.table)
