"""What a paper says, as a test on our results."""

import dataclasses
from collections.abc import Callable

import numpy as np

from experiments.harness.trial import Result

Results = dict[str, dict[str, list[Result]]]
"""For each budget and each arm, its seeds."""

Score = Callable[[str, str], float]
"""`score(arm, name)`: the mean over the seeds. `fid` stands for `fid_inception_50000` and so on."""

REPRODUCED, NOT_REPRODUCED, NOT_RUN = "reproduced", "**not reproduced**", "not run at that scale"


class _NotRunError(Exception):
    pass


@dataclasses.dataclass(frozen=True)
class Claim:
    """The paper's `words`, and the test of whether they hold."""

    words: str
    holds: Callable[[Score], bool]

    def verdict(self, results: Results) -> str:
        """Only the paper's own set-up can reproduce a claim, or fail to."""

        def score(arm: str, name: str) -> float:
            if arm not in results["paper"]:
                raise _NotRunError
            seeds = results["paper"][arm]
            key = min(key for key in seeds[0]["scores"] if f"{key}_".startswith(f"{name}_"))
            return float(np.mean([seed["scores"][key] for seed in seeds]))

        try:
            return REPRODUCED if self.holds(score) else NOT_REPRODUCED
        except _NotRunError:
            return NOT_RUN
