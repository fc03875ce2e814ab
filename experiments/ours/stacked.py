"""Stacked MNIST: `balanced` with no flags, against rivals on its nets, and with parts taken out.

A rival's steps are about as many as fit into ten minutes of two cores; an ablation's, into five.
"""

import functools

from experiments.harness import Experiment, cheaper, scores

_FAST = {"generator_rate": 1.5e-3, "discriminator_rate": 1.5e-3}
_SLOW = {"generator_rate": 5e-4, "discriminator_rate": 1e-3}
_NORM = {"discriminator_norm": True}

_RIVALS = {
    "gan": {"steps": 21_000} | _NORM,
    "madgan": {"steps": 7_000} | _NORM,
    "r3gan": {"steps": 15_000},
    "cesgan": {"steps": 2_600},
}
_WITHOUT = {
    "nothing": {"seeds": 2},
    "penalty": {"gamma": 0},
    "norm": {"discriminator_norm": False},
    "weights": {"weight_rate": 0},
    "mixture": {"generators": 1},
    "bfloat16": {"precision": "float32", "seeds": 2},
}

ARMS = {
    "default": {},
    "balanced": {"steps": 15_000},
    **{
        f"{method}-{pace}": {"method": method} | settings | rates
        for method, settings in _RIVALS.items()
        for pace, rates in [("fast", _FAST), ("slow", _SLOW)]
    },
    **{f"without-{part}": {"steps": 7_500} | settings for part, settings in _WITHOUT.items()},
}


EXPERIMENT = Experiment(
    __file__, cheaper(ARMS, data="stacked:mnist"), functools.partial(scores.by_protocol, n=25_600)
)


if __name__ == "__main__":
    EXPERIMENT.main()
