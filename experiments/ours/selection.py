"""Which selection rule earns its cost: CES-GAN against its parts, on `grid` and `ring`."""

import functools
from typing import Any

from experiments.harness import Experiment, scores

# The settings that `--method cesgan` gets, for the methods that would get others.
_SAME_NETS = {
    "nets": "fourier",
    "generator_width": 128,
    "generator_rate": 3e-3,
    "discriminator_rate": 3e-3,
    "beta1": 0.5,
}
_CURRENT = {"selection": "paper", "reference": "current"}

RULES: dict[str, dict[str, Any]] = {
    "ct-gan": {"method": "ct-gan"},
    "gan": {"method": "gan"} | _SAME_NETS,
    "began": {"method": "began"} | _SAME_NETS,
    "gan-own-defaults": {"method": "gan"},
    "began-own-defaults": {"method": "began"},
    "no-selection": {"reference": "none", "core_probability": 1 / 3},
    "paper": {"selection": "paper"},
    "paper-returning": {"selection": "paper", "rest": 200},
    "current": _CURRENT,
    "current-normalized": _CURRENT | {"optimizers": "normalized"},
    "current-separate": _CURRENT | {"optimizers": "separate"},
    "duel": {},
    "duel-critic": {"distance": "critic"},
    "duel-shared": {"optimizers": "shared"},
    "duel-memory": {"memory": 0.8},
}


ARMS = {
    f"{name}-{rule}": {"data": name, "method": "cesgan", "steps": 20_000, "seeds": 3} | own
    for name in ("grid", "ring")
    for rule, own in RULES.items()
}

EXPERIMENT = Experiment(__file__, ARMS, functools.partial(scores.by_protocol, n=25_000))


if __name__ == "__main__":
    EXPERIMENT.main()
