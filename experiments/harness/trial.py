"""One arm of an experiment, with one seed."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import jax
import numpy as np

import madgan_jax as mg
from experiments.harness.sources import Sources
from madgan_jax.methods.presets import PRESETS

Result = dict[str, Any]
"""A trial's "scores", and perhaps their "floor" and their values at the "start"."""

_MOST_IN_SMOKE = 100


@dataclasses.dataclass(frozen=True)
class Trial:
    """All that is needed to train one run.

    Attributes:
        arm: The arm's name.
        budget: "smoke", "cpu" or "paper".
        spec: The name of its data, or a function from this trial to an array.
        settings: The keywords of `mg.train`.
        sources: Finds data by its name.
        out: The run's folder.
    """

    arm: str
    budget: str
    spec: Any
    settings: dict[str, Any]
    sources: Sources
    out: Path

    @property
    def seed(self) -> int:
        return self.settings["seed"]

    @property
    def with_preset(self) -> dict[str, Any]:
        """Its settings, over those of any preset."""
        return PRESETS.get(self.settings.get("preset"), {}) | self.settings

    @property
    def is_trained(self) -> bool:
        """An arm of 0 steps is a baseline."""
        return self.settings.get("steps") != 0

    @functools.cached_property
    def data(self) -> Any:
        return self.spec(self) if callable(self.spec) else self.sources.find(self.spec)

    @functools.cached_property
    def setup(self) -> mg.Setup:
        least = {} if self.is_trained else {"steps": 1}
        return mg.build(self.data, **self.settings | least)

    def load(self, name: str) -> mg.data.Dataset:
        """Any data by its name, at this trial's size."""
        size = self.with_preset.get("size")
        return mg.data.load(self.sources.find(name), size and int(size))

    def count(self, n: int) -> int:
        """A number of examples, which the smoke budget cuts."""
        return min(n, _MOST_IN_SMOKE) if self.budget == "smoke" else n

    def train(self) -> mg.Run:
        return (
            mg.train(self.data, self.out, **self.settings) if self.is_trained else self.untrained()
        )

    def untrained(self) -> mg.Run:
        """The run as it stands before its first step."""
        return mg.Run(self.out, self.setup.config, self.setup.gan, self.setup.init())


def about(run: mg.Run) -> Result:
    """The budget and the hardware of a run. Its time is at its median pace, so pauses add none."""
    rows, steps = run.log, int(run.state.step)
    paces = np.diff([row["time"] for row in rows]) / np.diff([row["step"] for row in rows])
    return {
        "steps": steps,
        "seed": run.config.training.seed,
        "in_use": len(run.in_use),
        "device": jax.devices()[0].device_kind,
        "seconds": round(float(np.median(paces)) * steps, 1) if len(paces) else None,
    }
