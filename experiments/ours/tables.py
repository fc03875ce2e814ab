"""`balanced` with no flags on points and tables that are not Gaussian, beside simpler models.

Each score is the accuracy with which gradient boosting tells samples from held-out rows.
"""

import numpy as np
from sklearn.mixture import GaussianMixture

import madgan_jax as mg
from experiments.harness import Experiment, Result, Trial
from experiments.harness.claims import Results
from experiments.harness.views import markdown
from experiments.ours import point_sets
from madgan_jax.metrics.tables import copy_scores, two_sample_accuracy

SAMPLES = 5_000
COMPONENTS = (1, 2, 4, 8, 16, 32, 64)

ARMS = {
    name: {"data": point_sets.point_set, "seeds": 3}
    for name in point_sets.SETS
    if not name.startswith("uneven")
}


def gaussian_mixture(rows: np.ndarray, components: int, run: mg.Run, seed: int) -> np.ndarray:
    """Samples of scikit-learn's mixture, rounded and clipped as the run's are."""
    scale = np.where(rows.std(0) > 0, rows.std(0), 1)
    mixture = GaussianMixture(components, reg_covar=1e-4, random_state=seed).fit(rows / scale)
    samples = np.random.default_rng(seed).permutation(mixture.sample(SAMPLES)[0]) * scale
    for column, values in zip(run.config.data.units.columns, samples.T, strict=True):
        rounded = values if column.decimals is None else values.round(column.decimals)
        values[:] = rounded.clip(*column.bounds)
    return samples


def measure(trial: Trial, run: mg.Run) -> Result:
    rows, held_out = point_sets.SETS[trial.arm](trial.seed)
    held_out, random = held_out[: trial.count(len(held_out))], np.random.default_rng(trial.seed)
    models = {
        "balanced": run.sample(SAMPLES),
        "start": trial.untrained().sample(SAMPLES),
        "shuffled": random.permuted(rows, axis=0),
    } | {
        f"mixture-{k}": gaussian_mixture(rows, k, run, trial.seed)
        for k in COMPONENTS
        if 8 * k <= len(rows)
    }
    near = {"balanced": models["balanced"], "held_out": held_out}
    return {
        "rows": len(rows),
        "columns": rows.shape[1],
        "accuracy": {name: two_sample_accuracy(x, held_out) for name, x in models.items()},
        "copies": {name: copy_scores(x[:2_000], rows) for name, x in near.items()},
    }


def table(results: Results) -> str:
    def row(name: str, seeds: list[Result]) -> list[str]:
        each = {model: [s["accuracy"][model] for s in seeds] for model in seeds[0]["accuracy"]}
        mean = {model: np.mean(values) for model, values in each.items()}
        best = min((model for model in mean if model.startswith("mixture")), key=mean.get)
        near = (np.mean([s["copies"][x]["too_near"] for s in seeds]) for x in seeds[0]["copies"])
        return [
            f"`{name}`",
            f"{seeds[0]['rows']:,} x {seeds[0]['columns']}",
            f"{mean['balanced']:.3f} ({', '.join(f'{x:.2f}' for x in each['balanced'])})",
            f"{mean['start']:.3f}",
            f"{mean[best]:.3f} ({best.partition('-')[2]})",
            f"{mean['shuffled']:.3f}",
            " / ".join(f"{share:.1%}" for share in near),
        ]

    header = ["data", "rows x columns", "`balanced`", "untrained", "best GMM (k)"]
    header += ["shuffled columns", "too near: ours / held-out rows"]
    return markdown(header, (row(*arm) for arms in results.values() for arm in arms.items()))


EXPERIMENT = Experiment(__file__, ARMS, measure, draw=None, table=table)


if __name__ == "__main__":
    EXPERIMENT.main()
