"""How far `balanced` divides the classes among its generators, with no labels."""

import madgan_jax as mg
from experiments.harness import Experiment, Result, Trial, scores

ARMS = {
    "mnist": {"data": "mnist"},
    "scenes": {"data": "scenes", "method": "balanced"},
    "mnist-short": {"data": "mnist", "steps": 6_000},
    "scenes-small": {"data": "scenes", "method": "balanced", "size": 32, "steps": 4_000},
}


def measure(trial: Trial, run: mg.Run) -> Result:
    dataset = trial.load(trial.spec)
    return scores.by_classes(trial, run, dataset.examples, dataset.labels)


EXPERIMENT = Experiment(__file__, ARMS, measure)


if __name__ == "__main__":
    EXPERIMENT.main()
