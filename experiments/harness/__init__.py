"""What the experiments share. docs/experiments.md says how to run one, and how to add one."""

from experiments.harness.claims import Claim
from experiments.harness.experiment import Experiment, cheaper
from experiments.harness.trial import Result, Trial

__all__ = ["Claim", "Experiment", "Result", "Trial", "cheaper"]
