"""The discriminator's features on SVHN: the error of a linear SVM on 1,000 labels.

    python -m experiments.features train [ARM ...] --data FOLDER [--steps N] [--width W]
    python -m experiments.features table

FOLDER holds train.npz and test.npz, each with `images` and `labels`. The GANs see the training
images without their labels. Results go to experiments/results/features/, one file for each arm.
"""

import argparse
import dataclasses
import json
import tempfile
from pathlib import Path
from typing import Any

import jax
import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC

import madgan_jax as mg
from madgan_jax.data import Dataset
from madgan_jax.runs.resolve import resolve
from madgan_jax.runs.run import Run
from madgan_jax.tasks.features import features

RESULTS = Path(__file__).parent / "results" / "features"
STEPS, WIDTH, LABELS, DRAWS = 8_000, 32, 1_000, 5
PENALTIES = (3e-4, 1e-3, 3e-3, 1e-2)

BASELINES = ("pixels", "untrained")
ARMS: dict[str, dict[str, Any]] = {
    "pixels": {},
    "untrained": {"method": "gan", "generators": 1},
    "gan": {"method": "gan", "generators": 1},
    **{f"madgan-{k}": {"method": "madgan", "generators": k} for k in (2, 3, 4)},
    **{
        f"madgan-sim-{k}": {"method": "madgan-sim", "generators": k, "weight": 1e-4}
        for k in (2, 3, 4)
    },
}


def discriminator(arm: str, data: Path, settings: dict[str, Any]) -> Run:
    if arm == "untrained":
        _, config, gan = resolve(data, settings, None, None)
        batch = np.zeros((2, *config.data.shape), np.float32)
        state = gan.init(jax.random.key(config.training.seed), batch)
        return Run(Path(arm), config, gan, state)
    with tempfile.TemporaryDirectory() as folder:
        return mg.train(data, Path(folder) / arm, **settings)


def draw(dataset: Dataset, count: int, seed: int) -> Dataset:
    """`count` examples, as evenly spread over the classes as the data allows."""
    order = np.random.default_rng(seed).permutation(len(dataset))
    labels, rank = dataset.labels[order], np.empty(len(dataset), int)
    for label in np.unique(labels):
        rank[labels == label] = np.arange(np.sum(labels == label))
    chosen = order[np.argsort(rank, kind="stable")[:count]]
    return dataclasses.replace(
        dataset, examples=dataset.examples[chosen], labels=dataset.labels[chosen]
    )


def fit(rows: np.ndarray, labels: np.ndarray) -> Any:
    """An L2-SVM on standardised features, with C cross-validated on the same labels.

    The weights lie in the span of the examples, so fitting in a basis of that span gives the same
    SVM from at most as many columns as there are labels.
    """
    scaler = StandardScaler().fit(rows)
    basis, _ = np.linalg.qr(scaler.transform(rows).T)
    reduce = FunctionTransformer(lambda x: scaler.transform(x) @ basis)
    svm = LinearSVC(dual=True, tol=0.1, random_state=0)  # LIBLINEAR's own tolerance for the dual
    search = GridSearchCV(svm, {"C": PENALTIES}, cv=3)
    return make_pipeline(reduce, search).fit(rows, labels)


def measure(arm: str, options: argparse.Namespace) -> dict[str, Any]:
    train, test = (mg.data.load(options.data / f"{name}.npz") for name in ("train", "test"))
    run, result = None, {}
    if arm != "pixels":
        widths = {"generator_width": options.width, "discriminator_width": options.width}
        given = dict(setting.split("=", 1) for setting in options.set)
        settings = {"steps": options.steps} | widths | ARMS[arm] | given
        run = discriminator(arm, options.data / "train.npz", settings)
        result = {"settings": run.config.settings, "device": jax.devices()[0].device_kind}

    def rows(dataset: Dataset) -> np.ndarray:
        if run is None:
            return dataset.examples.reshape(len(dataset), -1).astype(np.float32)
        return features(run, dataset)

    test_rows, errors, penalties = rows(test), [], []
    for seed in range(options.draws):
        labelled = draw(train, options.labels, seed)
        svm = fit(rows(labelled), labelled.labels)
        errors.append(1 - svm.score(test_rows, test.labels))
        penalties.append(svm[-1].best_params_["C"])
    return result | {
        "steps": int(run.state.step) if run else 0,
        "images": {"train": len(train), "test": len(test), "labelled": len(labelled)},
        "features": test_rows.shape[1],
        "errors": errors,
        "penalties": penalties,
    }


def table(results: dict[str, dict[str, Any]]) -> str:
    """A row for each arm: the mean and deviation over the draws, and the lead on each baseline."""
    means = {arm: 100 * np.mean(result["errors"]) for arm, result in results.items()}
    baselines = [arm for arm in BASELINES if arm in results]
    header = ["features from", "steps", "features", "error, %"]
    header += [f"points better than `{arm}`" for arm in baselines]
    rows = [header, ["---"] * len(header)]
    for arm, result in results.items():
        error = f"{means[arm]:.1f} ± {100 * np.std(result['errors']):.1f}"
        leads = ["" if arm in BASELINES else f"{means[b] - means[arm]:.1f}" for b in baselines]
        rows.append([f"`{arm}`", f"{result['steps']:,}", f"{result['features']:,}", error, *leads])
    missing = ", ".join(f"`{arm}`" for arm in ARMS if arm not in results)
    lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return lines + (f"\n\nNot run: {missing}." if missing else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["train", "table"])
    parser.add_argument("arms", nargs="*", default=list(ARMS))
    parser.add_argument("--data", type=Path, help="the folder of train.npz and test.npz")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--width", type=int, default=WIDTH, help="of both networks")
    parser.add_argument("--set", metavar="KEY=VALUE", action="append", default=[])
    parser.add_argument("--labels", type=int, default=LABELS)
    parser.add_argument("--draws", type=int, default=DRAWS, help="of the labelled images")
    parser.add_argument("--results", type=Path, default=RESULTS)
    options = parser.parse_args()
    if unknown := set(options.arms) - set(ARMS):
        parser.error(f"unknown arm {min(unknown)}; choose from {', '.join(ARMS)}")
    paths = {arm: options.results / f"{arm}.json" for arm in options.arms}
    if options.action == "table":
        print(table({arm: json.loads(p.read_text()) for arm, p in paths.items() if p.exists()}))
        return
    if options.data is None:
        parser.error("train needs --data")
    options.results.mkdir(parents=True, exist_ok=True)
    for arm, path in paths.items():
        path.write_text(json.dumps(measure(arm, options), indent=1) + "\n")


if __name__ == "__main__":
    main()
