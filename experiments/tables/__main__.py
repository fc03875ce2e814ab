"""Train on 8,000 rows of real tables, score against 4,000 others, and print all that is recorded.

python -m experiments.tables FOLDER [TABLE...] [--arms ARM...] [--seeds N] [--torch PYTHON]
"""

import argparse
import dataclasses
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

import madgan_jax as mg
from experiments.harness.views import markdown
from experiments.tables import trees
from madgan_jax.kinds.base import Samples
from madgan_jax.kinds.tables import Tables
from madgan_jax.metrics import tables
from madgan_jax.tasks.sampling import export_samples

RESULTS = Path(__file__).parents[1] / "results" / "tables"

# Each table's column for the downstream classifier. It names the commonest value, or a number
# above the median.
TARGETS = {
    "adult": "Salary",
    "california": "median_house_value",
    "shoppers": "Revenue",
    "taxis": "color",
    "credit_default": "default.payment.next.month",
    "magic": "label",
}
OURS = {
    "ours": [],
    "adversarial": ["--set", "adversarial=0.1"],
    "balanced": ["--method", "balanced", "--steps", "4000"],
    "all-rows": [],
}
ARMS = ("real", *OURS, "untrained", "trees", "ctgan", "tvae")
SCORES = ("detection", "auc", "rare_kept", "copied", "nearer_to_training", "seconds")
RIVALS_SECONDS = 100


def child(*command: object) -> float:
    """Run a command with empty caches, and return its CPU seconds."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"MADGAN_CACHE": cache}
        subprocess.run(list(map(str, command)), check=True, env=environment)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def trial(
    source: Path, name: str, arm: str, seed: int, torch: str, scratch: Path
) -> dict[str, Any]:
    """A table too short for 12,000 rows is split 2 to 1; for "all-rows", any is split 9 to 1."""
    whole = mg.data.load(source)
    table, rows = Tables.of(whole), np.random.default_rng(seed).permutation(whole.examples)
    count = len(rows) * 9 // 10 if arm == "all-rows" else min(8_000, len(rows) * 2 // 3)
    trained, held_out, coded, about = rows[:count], rows[count : count + 4_000], table.coded, {}
    if arm == "real":
        samples = trained
    elif arm == "trees":
        samples = trees.sample(trained, coded, count, seed)
    elif arm == "untrained":  # The generator starts at independent normal scores.
        units = Tables.of(dataclasses.replace(whole, examples=trained)).units
        samples = units.restore(
            np.random.default_rng(seed).normal(size=(count, len(units.columns)))
        )
    elif arm in OURS:
        files, command = (
            [scratch / n for n in ("a.csv", "run", "b.csv")],
            [sys.executable, "-m", "madgan_jax"],
        )
        table.write(files[0], iter([Samples(trained, np.zeros(count))]), count)
        about["seconds"] = round(
            child(*command, "train", files[0], "--out", files[1], "--seed", seed, *OURS[arm])
        )
        export_samples(mg.load(files[1]), files[2], count)
        samples = table.read(files[2], name).examples
    else:
        files = [scratch / "rows.npz", scratch / "samples.npz"]
        varying = [i for i, field in enumerate(table.fields) if not field.is_replaced]
        np.savez(files[0], rows=trained[:, varying], coded=list(map(varying.index, coded)), n=count)
        script = Path(__file__).with_name("rivals.py")
        about["seconds"] = round(
            child(torch, script, arm, files[0], RIVALS_SECONDS, seed, files[1])
        )
        made, samples = np.load(files[1]), np.zeros_like(trained)
        samples[:, varying], about["epochs"] = made["samples"], int(made["epochs"])
        # They get our rounding and clipping.
        samples = samples.clip(np.nanmin(trained, 0), np.nanmax(trained, 0))
        for cells, real in zip(samples.T, trained.T, strict=True):
            places = (n for n in range(7) if np.array_equal(real.round(n), real, equal_nan=True))
            cells[:] = cells.round(next(places, 15))

    # Real rows are scored as the samples of a perfect model would be.
    fresh = held_out if arm == "real" else samples
    scores = {
        "detection": tables.two_sample_accuracy(samples, held_out, coded),
        "auc": auc(samples, held_out, table.names.index(TARGETS[name]), coded),
        "rare_kept": tables.rare_kept(fresh, trained, coded),
        "copied": tables.copy_scores(fresh[:4_000], trained, coded)["copied"],
    }
    if arm != "real":
        scores["nearer_to_training"] = tables.nearer_to_training(samples, trained, held_out, coded)
    return {k: round(v, 4) for k, v in scores.items() if v is not None} | about


def auc(samples: np.ndarray, held_out: np.ndarray, target: int, coded: list[int]) -> float:
    """On held-out rows, of gradient boosting that has learned the target from samples."""
    threshold = held_out[:, target].min() if target in coded else np.median(held_out[:, target])
    (x, y), (test, truth) = (
        (np.where(np.arange(rows.shape[1]) == target, 0, rows), rows[:, target] > threshold)
        for rows in (samples, held_out)
    )
    if y.all() or not y.any():
        return 0.5
    with tables.one_thread():
        return roc_auc_score(truth, tables.booster(x, coded).fit(x, y).predict_proba(test)[:, 1])


def report(folder: Path = RESULTS) -> str:
    """Means over the seeds, with each seed's detection."""

    def cell(score: str, seeds: list[dict[str, Any]]) -> str:
        if not (values := [seed[score] for seed in seeds if score in seed]):
            return ""
        style = {"detection": ".3f", "auc": ".3f", "seconds": ".0f", "rare_kept": ".0%"}
        each = f" ({', '.join(f'{v:.3f}' for v in values)})" * (
            score == "detection" and len(values) > 1
        )
        return f"{np.mean(values):{style.get(score, '.1%')}}{each}"

    files = ((name, arm, folder / f"{name}.{arm}.json") for name in TARGETS for arm in ARMS)
    rows = [
        [name, f"`{arm}`", *(cell(score, json.loads(path.read_text())) for score in SCORES)]
        for name, arm, path in files
        if path.exists()
    ]
    header = ["table", "arm", "detection", "AUC", "rare kept", "copies", "nearer", "CPU seconds"]
    return markdown(header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with TABLE.csv.gz for each table")
    parser.add_argument("tables", nargs="*", metavar="TABLE", default=list(TARGETS))
    parser.add_argument("--arms", nargs="*", choices=ARMS, default=["real", "ours", "trees"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--torch", default=sys.executable, help="a Python that has ctgan")
    parser.add_argument("--results", type=Path, default=RESULTS)
    options = parser.parse_args()
    options.results.mkdir(parents=True, exist_ok=True)
    for name in options.tables:
        for arm in options.arms:
            path, source = options.results / f"{name}.{arm}.json", options.folder / f"{name}.csv.gz"
            seeds = json.loads(path.read_text()) if path.exists() else []
            for seed in range(len(seeds), options.seeds):
                with tempfile.TemporaryDirectory() as scratch:
                    seeds.append(trial(source, name, arm, seed, options.torch, Path(scratch)))
                path.write_text(json.dumps(seeds) + "\n")
    print(report(options.results))


if __name__ == "__main__":
    main()
