"""MAD-GAN's Table 13: the error of a linear SVM on the discriminator's features of SVHN."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC

import madgan_jax as mg
from experiments.harness import Claim, Experiment, Result, Trial, cheaper
from madgan_jax.core.play import Round
from madgan_jax.runs.config.labels import with_labels

LABELS, DRAWS, BATCHES = 1_000, 3, 100
PENALTIES = (3e-4, 1e-3, 3e-3, 1e-2)

BASELINES = ("pixels", "untrained")
METHODS = {arm: {"method": "gan", "steps": 0} for arm in BASELINES} | {"gan": {"method": "gan"}}
METHODS |= {
    f"{method}-{k}": {"method": method, "generators": k} | own
    for method, own in [("madgan-sim", {"weight": 1e-4}), ("madgan", {})]
    for k in (2, 3, 4)
}

# The error follows the steps, so all take as many, on the same nets and at the same rates.
CPU = cheaper(
    METHODS,
    {arm: {"steps": 0} for arm in BASELINES},
    data="svhn",
    steps=5_000,
    generator_rate=5e-4,
    shared_layers=-1,
    discriminator_norm=True,
)


def with_real_statistics(trial: Trial, run: mg.Run) -> mg.Run:
    """The run with the batch-norm statistics that its final discriminator has on real data.

    The paper's authors take features in training mode, on real batches. An untrained discriminator
    has no statistics yet, and a trained one's are of its earlier weights.
    """
    parts, state = run.gan.parts, run.state

    @jax.jit
    @mg.lowered
    def after(core: Any, real: np.ndarray) -> Any:
        round = Round(parts.generators, state.generator, real, jax.random.key(0), state.step)
        statistics = {"discriminator": parts.adversaries[0].bind(core, round)[0].statistics()}
        return core._replace(variables=core.variables._replace(statistics=statistics))

    core = functools.reduce(after, map(trial.setup.batch, range(BATCHES)), state.adversaries[0])
    return dataclasses.replace(run, state=state._replace(adversaries=(core,)))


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


def measure(trial: Trial, run: mg.Run) -> Result:
    train, test = trial.load("svhn"), trial.sources.test("svhn")
    run = with_real_statistics(trial, run)

    def rows(images: np.ndarray) -> np.ndarray:
        if trial.arm == "pixels":
            return images.reshape(len(images), -1).astype(np.float32)
        return mg.features(run, images)

    test_rows, errors = rows(test.examples[:]), []
    for seed in range(DRAWS):
        labelled = with_labels(train, trial.count(LABELS), None, seed)
        svm = fit(rows(labelled.known), np.array(labelled.classes, int)[labelled.targets])
        errors.append(1 - svm.score(test_rows, test.labels))
    return {"scores": {"error": np.mean(errors), "error_deviation": np.std(errors)}}


EXPERIMENT = Experiment(
    __file__,
    paper=cheaper(METHODS, data="svhn", preset="madgan-svhn"),
    cpu=CPU,
    measure=measure,
    published={"gan": "22.48%", "madgan-2": "20.5%", "madgan-3": "18.2%", "madgan-4": "17.5%"}
    | {"madgan-sim-2": "20.2%", "madgan-sim-3": "19.6%", "madgan-sim-4": "18.3%"},
    claims=[
        Claim(
            f"The features of `{arm}` are better than DCGAN's",
            lambda score, arm=arm: score(arm, "error") < score("gan", "error"),
        )
        for arm in ("madgan-3", "madgan-sim-3")
    ],
)


if __name__ == "__main__":
    EXPERIMENT.main()
