"""`balanced` with no flags on mixtures of Gaussians, before and after training."""

import numpy as np

import madgan_jax as mg
from experiments.harness import Experiment, Result, Trial
from experiments.ours import point_sets

SAMPLES = 65_536

ARMS = {
    "gmm1d": {"data": "gmm1d", "seeds": 5},
    **{f"gmm1d-k{k}": {"data": "gmm1d", "generators": k} for k in (5, 6, 7, 8)},
    **{name: {"data": point_sets.point_set} for name in ("uneven-2", "uneven-8")},
    "grid-plain-nets": {"data": "grid", "nets": "relu", "code_size": 16},  # no GMM initialisation
    **{name: {"data": name, "seeds": 5} for name in ("grid", "ring")},
}


def score(trial: Trial, run: mg.Run) -> dict[str, float]:
    if not trial.arm.startswith("uneven"):
        return mg.evaluate(run, n=trial.count(SAMPLES))["scores"]
    samples = run.sample(SAMPLES)
    centres = point_sets.uneven_centres(samples.shape[1])
    nearest = np.linalg.norm(samples[:, None] - centres, axis=-1).argmin(1)
    shares = np.bincount(nearest, minlength=len(centres)) / SAMPLES
    return {"share_error": float(abs(shares / point_sets.UNEVEN_SHARES - 1).max())}


def measure(trial: Trial, run: mg.Run) -> Result:
    return {"scores": score(trial, run), "start": score(trial, trial.untrained())}


EXPERIMENT = Experiment(__file__, ARMS, measure)


if __name__ == "__main__":
    EXPERIMENT.main()
