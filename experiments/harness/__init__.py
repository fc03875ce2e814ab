"""What the experiments share. docs/experiments.md says how to run one, and how to add one."""

from experiments.harness.claims import Claim, lowest
from experiments.harness.experiment import SHORT_RUN_RATES, Experiment, cheaper
from experiments.harness.trial import Result, Trial

__all__ = ["SHORT_RUN_RATES", "Claim", "Experiment", "Result", "Trial", "cheaper", "lowest"]
