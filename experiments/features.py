"""The discriminator's features on SVHN: the error of a linear SVM on 1,000 labels.

The data is `svhn`, with train.npz and test.npz, each with `images` and `labels`. The GANs see the
training images without their labels, for about as many steps as fit into ten minutes of two cores.
"""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC

import madgan_jax as mg
from experiments import harness
from madgan_jax.runs.folder import Folder
from madgan_jax.runs.labels import with_labels
from madgan_jax.runs.run import Run
from madgan_jax.runs.training import prepare
from madgan_jax.tasks.features import features

LABELS, DRAWS = 1_000, 3
PENALTIES = (3e-4, 1e-3, 3e-3, 1e-2)

BASELINES = ("pixels", "untrained")
_DCGAN = {"discriminator_norm": True, "generator_rate": 5e-4}
ARMS: dict[str, dict[str, Any]] = {
    "pixels": {},
    "untrained": {"method": "gan"} | _DCGAN,
    "gan": {"method": "gan", "steps": 21_000} | _DCGAN,
    **{
        f"{method}-{k}": {"method": method, "generators": k, "steps": budget // k} | _DCGAN | own
        for method, budget, own in [("madgan", 21_000, {}), ("madgan-sim", 6_000, {"weight": 1e-4})]
        for k in (2, 3, 4)
    },
    "balanced": {"steps": 11_000},
}


def discriminator(arm: harness.Arm, data: Path) -> Run:
    if arm.name != "untrained":
        return arm.train(data, **arm.settings)
    stepper = prepare(data, Folder(arm.runs / arm.name), arm.settings | arm.overrides)
    return Run(Path(arm.name), stepper.config, stepper.gan, stepper.initial_state())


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


def measure(arm: harness.Arm) -> harness.Result:
    train, test = (mg.data.load(arm.data / f"svhn/{name}.npz") for name in ("train", "test"))
    run = None if arm.name == "pixels" else discriminator(arm, Path(train.source))

    def rows(images: np.ndarray) -> np.ndarray:
        return features(run, images) if run else images.reshape(len(images), -1).astype(np.float32)

    test_rows, errors = rows(test.examples), []
    for seed in range(DRAWS):
        labelled = with_labels(train, LABELS, None, seed)
        svm = fit(rows(labelled.known), np.array(labelled.classes, int)[labelled.targets])
        errors.append(1 - svm.score(test_rows, test.labels))
    budget = {"steps": 0} if arm.name in BASELINES else harness.about(run)
    return budget | {"features": test_rows.shape[1], "errors": errors}


def table(results: dict[str, dict[str, Any]]) -> str:
    """A row for each arm: the mean and deviation over the draws, and the lead on each baseline."""
    means = {arm: 100 * np.mean(result["errors"]) for arm, result in results.items()}
    baselines = [arm for arm in BASELINES if arm in results]
    header = ["features from", "steps", "features", "error, %"]
    header += [f"points better than `{arm}`" for arm in baselines]
    rows = []
    for arm, result in results.items():
        error = f"{means[arm]:.1f} ± {100 * np.std(result['errors']):.1f}"
        leads = ["" if arm in BASELINES else f"{means[b] - means[arm]:.1f}" for b in baselines]
        rows.append([f"`{arm}`", f"{result['steps']:,}", f"{result['features']:,}", error, *leads])
    return harness.markdown(header, rows)


if __name__ == "__main__":
    harness.main(__file__, ARMS, measure, table)
