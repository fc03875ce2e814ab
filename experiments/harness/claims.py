"""What a paper says, as a test on our results."""

import contextlib
import dataclasses
from collections.abc import Callable

import numpy as np

from experiments.harness.trial import Result

Results = dict[str, dict[str, list[Result]]]
"""For each budget and each arm, its seeds."""

Score = Callable[[str, str], float]
"""`score(arm, name)`: the mean over the seeds. `fid` stands for `fid_inception_50000` and so on."""


class _NotRunError(Exception):
    pass


@dataclasses.dataclass(frozen=True)
class Claim:
    """The paper's `words`, and the test of whether they hold."""

    words: str
    holds: Callable[[Score], bool]

    def verdict(self, results: Results) -> str:
        """Only the paper's own set-up can reproduce a claim, or fail to."""
        with contextlib.suppress(_NotRunError):
            return "reproduced" if self._test(results["paper"]) else "**not reproduced**"
        with contextlib.suppress(_NotRunError):
            outcome = "holds" if self._test(results["cpu"]) else "**fails**"
            return f"not run at that scale; {outcome} at `cpu`"
        return "not run at that scale"

    def _test(self, arms: dict[str, list[Result]]) -> bool:
        def score(arm: str, name: str) -> float:
            if arm not in arms:
                raise _NotRunError
            keys = [key for key in arms[arm][0]["scores"] if f"{key}_".startswith(f"{name}_")]
            if not keys:  # as an Inception score is, of another extractor
                raise _NotRunError
            return float(np.mean([seed["scores"][min(keys)] for seed in arms[arm]]))

        return self.holds(score)
