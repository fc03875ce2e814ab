"""Stacked MNIST: `balanced` with no flags, against rivals on its nets, and with parts taken out.

The data is `mnist`, a folder of idx files. A rival's steps are about as many as fit into ten
minutes of two cores, by `python -m experiments.speed.shapes`; an ablation's, into five.
"""

import madgan_jax as mg
from experiments import harness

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
    "nothing": {},
    "penalty": {"gamma": 0},
    "norm": {"discriminator_norm": False},
    "weights": {"weight_rate": 0},
    "mixture": {"generators": 1},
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


def measure(arm: harness.Arm) -> harness.Result:
    run = arm.train(f"stacked:{arm.data / 'mnist'}", **arm.settings)
    return harness.about(run) | mg.evaluate(run)


def table(results: dict[str, harness.Result]) -> str:
    def cells(scores: dict[str, float]) -> list[str]:
        return [f"{scores['modes']:,}", f"{scores['kl']:.3f}", f"{scores['sure']:.1%}"]

    rows = [
        [f"`{arm}`", f"{r['steps']:,}", f"{r['seconds'] / 60:.1f}", *cells(r["scores"])]
        for arm, r in results.items()
    ]
    floors = [["floor", "", "", *cells(r["floor"])] for r in results.values()]
    return harness.markdown(["arm", "steps", "minutes", "modes", "KL", "sure"], floors[:1] + rows)


if __name__ == "__main__":
    harness.main(__file__, ARMS, measure, table)
