"""Semi-supervised accuracy for each class, beside the same net on the labels alone.

The data is `mnist`, a folder of idx files, and `cifar10`, with train.npz and test.npz.
"""

import madgan_jax as mg
from experiments import harness

_MNIST = {"data": "mnist", "labels": 100}
_CIFAR = {"data": "cifar10/train.npz", "test": "cifar10/test.npz", "labels": 1_000, "flip": True}
_WAYS = {"alone": {"unlabelled": 0}, "ct-gan": {}, "cesgan": {"method": "cesgan"}}

ARMS = {
    f"{name}-{way}": data | settings
    for name, data in [("mnist", _MNIST), ("cifar10", _CIFAR)]
    for way, settings in _WAYS.items()
}


def measure(arm: harness.Arm) -> harness.Result:
    settings = dict(arm.settings)
    data, test = settings.pop("data"), settings.pop("test", None)
    run = arm.train(arm.data / data, **settings)
    return harness.about(run) | mg.evaluate(run, test=test and arm.data / test)


def table(results: dict[str, harness.Result]) -> str:
    rows = (
        [f"`{arm}`", f"{r['steps']:,}", *(f"{100 * x:.1f}" for x in r["scores"].values())]
        for arm, r in results.items()
    )
    return harness.markdown(["arm", "steps", "all, %", *map(str, range(10))], rows)


if __name__ == "__main__":
    harness.main(__file__, ARMS, measure, table)
