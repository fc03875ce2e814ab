"""Stacked MNIST: `balanced` with no flags, against rivals on its nets, and with parts taken out.

A rival's steps are about as many as fit into ten minutes of two cores; an ablation's, into five.
"""

import numpy as np
from sklearn.metrics import mutual_info_score

import madgan_jax as mg
from experiments.harness import Experiment, Result, Trial, cheaper, scores
from madgan_jax.data import triples
from madgan_jax.metrics.classifier import predict

SAMPLES = 25_600

_FAST = {"generator_rate": 1.5e-3, "discriminator_rate": 1.5e-3}
_SLOW = {"generator_rate": 5e-4, "discriminator_rate": 1e-3}
_BALANCED = {"method": "balanced"}
_NORM = {"discriminator_norm": True}

_RIVALS = {
    "gan": {"steps": 21_000} | _NORM,
    "madgan": {"steps": 7_000} | _NORM,
    "r3gan": {"steps": 15_000},
    "cesgan": {"steps": 2_600},
}
_WITHOUT = {
    "nothing": {"seeds": 3},
    "penalty": {"gamma": 0},
    "norm": {"discriminator_norm": False},
    "weights": {"weight_rate": 0},
    "mixture": {"generators": 1, "seeds": 3},
    "bfloat16": {"precision": "float32", "seeds": 3},
}

ARMS = {
    "default": {},
    "balanced": _BALANCED | {"steps": 15_000},
    **{
        f"{method}-{speed}": {"method": method} | settings | rates
        for method, settings in _RIVALS.items()
        for speed, rates in [("fast", _FAST), ("slow", _SLOW)]
    },
    **{f"without-{part}": _BALANCED | {"steps": 7_500} | own for part, own in _WITHOUT.items()},
}


def bits(trial: Trial, run: mg.Run) -> float:
    """How much a sample's generator tells about its three digits."""
    reader = scores.digit_reader(trial)
    samples, makers = map(np.concatenate, zip(*run.stream(trial.count(SAMPLES)), strict=True))
    channels = triples.take_apart(samples, "stacked").swapaxes(0, 1)
    digits = (predict(reader.variables, channel).argmax(1) for channel in channels)
    return sum(mutual_info_score(makers, each) for each in digits) / np.log(2)


def measure(trial: Trial, run: mg.Run) -> Result:
    result = scores.by_protocol(trial, run, SAMPLES)
    return result | {"scores": result["scores"] | {"bits": bits(trial, run)}}


EXPERIMENT = Experiment(__file__, cheaper(ARMS, data="stacked:mnist"), measure)


if __name__ == "__main__":
    EXPERIMENT.main()
