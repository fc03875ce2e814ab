"""`balanced` with no flags on mixtures of Gaussians, before and after training, over five seeds."""

from pathlib import Path

import numpy as np

import madgan_jax as mg
from experiments import harness, point_sets
from madgan_jax.runs.folder import Folder
from madgan_jax.runs.training import prepare

SEEDS, SAMPLES = 5, 65_536

ARMS = {
    "gmm1d": {"data": "gmm1d"},
    **{f"gmm1d-k{k}": {"data": "gmm1d", "generators": k} for k in (5, 6, 7, 8)},
    **{name: {"data": name} for name in ("grid", "ring", "uneven-2", "uneven-8")},
    # With no start from the data.
    "grid-plain-nets": {"data": "grid", "nets": "relu", "code_size": 16},
}

# The worse of two values of each score.
WORST = {"modes": min, "high_quality": min, "spread": lambda x: max(x, key=lambda s: abs(s - 1))}


def untrained(run: mg.Run, data: object) -> mg.Run:
    """The run as it stood before its first step."""
    stepper = prepare(data, Folder(run.path), {})
    return mg.Run(Path("start"), stepper.config, stepper.gan, stepper.initial_state())


def score(run: mg.Run, name: str) -> dict[str, float]:
    if not name.startswith("uneven"):
        return mg.evaluate(run, n=SAMPLES)["scores"]
    samples = run.sample(SAMPLES)
    centres = point_sets.uneven_centres(samples.shape[1])
    nearest = np.linalg.norm(samples[:, None] - centres, axis=-1).argmin(1)
    shares = np.bincount(nearest, minlength=len(centres)) / SAMPLES
    return {"share_error": float(abs(shares / point_sets.UNEVEN_SHARES - 1).max())}


def measure(arm: harness.Arm) -> harness.Result:
    settings, seeds = dict(arm.settings), []
    name = settings.pop("data")
    for seed in range(arm.seeds or SEEDS):
        data = point_sets.SETS[name](seed)[0] if name in point_sets.SETS else name
        run = arm.train(data, seed=seed, **settings)
        scores = {"start": score(untrained(run, data), name), "trained": score(run, name)}
        seeds.append(harness.about(run) | scores)
    return {"seeds": seeds}


def table(results: dict[str, harness.Result]) -> str:
    def worst(seeds: list[harness.Result], stage: str) -> str:
        values = {key: [seed[stage][key] for seed in seeds] for key in seeds[0][stage]}
        return "; ".join(f"{key} {WORST.get(key, max)(x):.4g}" for key, x in values.items())

    rows = (
        [
            f"`{arm}`",
            ", ".join(str(seed["in_use"]) for seed in result["seeds"]),
            *(worst(result["seeds"], stage) for stage in ("trained", "start")),
        ]
        for arm, result in results.items()
    )
    return harness.markdown(["arm", "in use", "trained, worst seed", "start, worst seed"], rows)


if __name__ == "__main__":
    harness.main(__file__, ARMS, measure, table)
