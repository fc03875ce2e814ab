"""How far generators divide the classes among them, without labels, beside k-means on pixels.

The data is `mnist`, a folder of idx files, and `scenes.zip`, with a folder for each class.
"""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics.cluster import contingency_matrix

import madgan_jax as mg
from experiments import harness
from madgan_jax.metrics.clusters import agreement

SCORED = 10_000

_THREE = {"data": "scenes.zip", "classes": ["forest", "glacier", "street"], "size": 32}
_THREE |= {"generators": 3}
ARMS = {
    "mnist": {"data": "mnist"},
    "scenes": {"data": "scenes.zip"},
    "mnist-short": {"data": "mnist", "steps": 6_000},
    "scenes-small": {"data": "scenes.zip", "size": 32, "steps": 4_000},
    "three-scenes-madgan": _THREE | {"method": "madgan"},
    "three-scenes-balanced": _THREE,
    "three-scenes-without-agreement": _THREE | {"agreement": 0},
}


def measure(arm: harness.Arm) -> harness.Result:
    settings = dict(arm.settings)
    source, classes = arm.data / settings.pop("data"), settings.pop("classes", None)
    dataset = mg.data.load(source, settings.get("size"))
    chosen = np.isin(dataset.labels, classes or dataset.labels)
    run = arm.train(dataset.examples[chosen] if classes else source, **settings)

    images, labels = dataset.examples[chosen][:SCORED], dataset.labels[chosen][:SCORED]
    generators = mg.assign(run, images).labels
    pixels = images.reshape(len(images), -1).astype(np.float32)
    means = KMeans(len(run.in_use), random_state=0).fit_predict(pixels)
    return harness.about(run) | {
        "nmi": agreement(generators, labels),
        "k_means_nmi": agreement(means, labels),
        "classes": np.unique(labels).tolist(),
        "counts": contingency_matrix(generators, labels).tolist(),
    }


def table(results: dict[str, harness.Result]) -> str:
    def split(result: harness.Result) -> str:
        rows = result["counts"] if len(result["counts"]) <= 3 else []
        return "; ".join(" / ".join(map(str, row)) for row in rows)

    rows = (
        [
            f"`{arm}`",
            f"{r['steps']:,}",
            r["in_use"],
            f"{r['nmi']:.3f}",
            f"{r['k_means_nmi']:.3f}",
            split(r),
        ]
        for arm, r in results.items()
    )
    header = [
        "arm",
        "steps",
        "k",
        "NMI",
        "k-means",
        "each generator's forests / glaciers / streets",
    ]
    return harness.markdown(header, rows)


if __name__ == "__main__":
    harness.main(__file__, ARMS, measure, table)
