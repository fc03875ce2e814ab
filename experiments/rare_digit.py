"""MNIST with its threes cut to 1% of the data. The data is `mnist`, a folder of idx files."""

import numpy as np

import madgan_jax as mg
from experiments import harness
from madgan_jax.data.triples import frame
from madgan_jax.metrics.classifier import predict
from madgan_jax.tasks.digits import Reader

DIGIT, SHARE, SAMPLES = 3, 0.01, 20_000

ARMS = {
    "balanced": {},
    "balanced-seed-1": {"seed": 1},
    "balanced-32": {"generators": 32},
    "gan": {"method": "gan", "discriminator_norm": True, "generator_rate": 5e-4},
}


def measure(arm: harness.Arm) -> harness.Result:
    mnist = mg.data.load(arm.data / "mnist")
    kept = mnist.labels != DIGIT
    kept[np.flatnonzero(~kept)[: round(kept.sum() * SHARE / (1 - SHARE))]] = True
    run = arm.train(mnist.examples[kept], **arm.settings)
    reader = Reader.of(mnist.source, frame(mnist.examples[:], None))

    def score(images: np.ndarray) -> dict[str, float]:
        beliefs = predict(reader.variables, frame(images, None))
        return {
            "share": float(np.mean(beliefs.argmax(1) == DIGIT)),
            "sure_share": float(np.mean(beliefs[:, DIGIT] > 0.9)),
            "sure": float(np.mean(beliefs.max(1) > 0.9)),
        }

    scores = {"scores": score(run.sample(SAMPLES)), "floor": score(mnist.examples[kept])}
    return harness.about(run) | scores


def table(results: dict[str, harness.Result]) -> str:
    def cells(scores: dict[str, float]) -> list[str]:
        return [f"{value:.2%}" for value in scores.values()]

    rows = [[f"`{arm}`", f"{r['steps']:,}", *cells(r["scores"])] for arm, r in results.items()]
    floors = [["the data", "", *cells(r["floor"])] for r in results.values()]
    header = ["arm", "steps", "threes", "sure threes", "sure of any digit"]
    return harness.markdown(header, floors[:1] + rows)


if __name__ == "__main__":
    harness.main(__file__, ARMS, measure, table)
