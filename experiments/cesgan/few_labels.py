"""CES-GAN's Table 2 and Figure 1(b): accuracy from a few labels, beside the labels alone."""

import madgan_jax as mg
from experiments.cesgan.costs import FOLLOWING
from experiments.harness import Claim, Experiment, Result, Trial

_WAYS = {
    "alone": {"method": "ct-semi", "unlabelled": 0},
    "ct-gan": {"method": "ct-semi"},
    "began": {"method": "cesgan"} | FOLLOWING["began"],
    "cesgan": {"method": "cesgan"},
}
_MNIST = {"data": "mnist", "labels": 100}
_CIFAR = {"data": "cifar10", "labels": 1_000, "flip": True}

PAPER = {
    f"cifar10-{way}": {"data": "cifar10", "preset": "cesgan-cifar10-semi"} | own
    for way, own in _WAYS.items()
}
CPU = {f"mnist-{way}": _MNIST | own for way, own in _WAYS.items() if way != "began"}
CPU |= {f"cifar10-{way}": _CIFAR | own for way, own in _WAYS.items()}
CPU["mnist-cesgan"] |= {"steps": 4_000}


def measure(trial: Trial, run: mg.Run) -> Result:
    test = trial.sources.test(trial.spec, run.config.training.size)
    scores = mg.evaluate(run, test=test)["scores"]
    return {"scores": {name.replace("accuracy of", "class"): x for name, x in scores.items()}}


def better(words: str, arm: str, rival: str, name: str) -> Claim:
    return Claim(
        words, lambda score: score(f"cifar10-{arm}", name) > score(f"cifar10-{rival}", name)
    )


EXPERIMENT = Experiment(
    __file__,
    paper=PAPER,
    cpu=CPU,
    measure=measure,
    draw=None,
    published={"cifar10-ct-gan": "91.16%, cats 83.7%", "cifar10-cesgan": "92.32%, cats 87.9%"},
    claims=[
        better("CES-GAN is more accurate than CT-GAN", "cesgan", "ct-gan", "accuracy"),
        better("Also on cats, which are class 3", "cesgan", "ct-gan", "class 3"),
        better("CT-GAN is more accurate than BEGAN", "ct-gan", "began", "accuracy"),
        better("But BEGAN is better on cats", "began", "ct-gan", "class 3"),
    ],
)


if __name__ == "__main__":
    EXPERIMENT.main()
