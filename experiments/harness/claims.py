"""What a paper says, as a test on our results."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from experiments.harness.trial import Result

Results = dict[str, dict[str, list[Result]]]
"""For each budget and each arm, its seeds."""

Score = Callable[[str, str], float]
"""`score(arm, name)`: one value of that score. `fid` stands for `fid_inception_50000` and so on."""

REPRODUCED, NOT_REPRODUCED = "reproduced", "**not reproduced**"
NO_DIFFERENCE, NOT_RUN = "no difference found", "not run at that scale"
VERDICTS = (REPRODUCED, NOT_REPRODUCED, NO_DIFFERENCE, NOT_RUN)

SEEDS = 3
"""The fewest seeds on which a claim is judged."""

_Ends = Callable[[str, str], set[float]]


class _UnknownError(Exception):
    """A test has asked for a score that has no value yet."""


@dataclasses.dataclass(frozen=True)
class Claim:
    """The paper's `words`, and the test of whether they hold.

    Any of its `parts` can refute it, even if the others have not been run.
    """

    words: str
    holds: Callable[[Score], bool]
    parts: tuple["Claim", ...] = ()

    def verdict(self, results: Results) -> str:
        """Only the paper's own set-up can reproduce a claim, or fail to.

        Each score is tried one standard deviation of its seeds above their mean, and one below.
        If that changes the answer, the gap is within the seeds' spread.
        """

        def ends(arm: str, name: str) -> set[float]:
            seeds = results["paper"].get(arm, [])
            if len(seeds) < SEEDS:
                return set()
            key = min(key for key in seeds[0]["scores"] if f"{key}_".startswith(f"{name}_"))
            values = [seed["scores"][key] for seed in seeds]
            return {np.mean(values) + sign * np.std(values, ddof=1) for sign in (-1, 1)}

        answers = set(self._answers(ends, {}))
        if any(part.verdict(results) == NOT_REPRODUCED for part in self.parts):
            return NOT_REPRODUCED
        if None in answers:
            return NOT_RUN
        return NO_DIFFERENCE if len(answers) > 1 else REPRODUCED if all(answers) else NOT_REPRODUCED

    @property
    def arms(self) -> set[str]:
        """All that the test can ask for."""
        asked: set[str] = set()

        def ends(arm: str, name: str) -> set[float]:
            asked.add(arm)
            return {-np.inf, np.inf}

        list(self._answers(ends, {}))
        return asked

    def _answers(self, ends: _Ends, known: dict[tuple[str, str], float]) -> Iterator[bool | None]:
        """The test's answer for each choice of ends, and None where it needs a missing score."""

        def score(arm: str, name: str) -> float:
            if (arm, name) not in known:
                raise _UnknownError(arm, name)
            return known[arm, name]

        try:
            yield bool(self.holds(score))
        except _UnknownError as unknown:
            if not (values := ends(*unknown.args)):
                yield None
            for value in values:
                yield from self._answers(ends, known | {unknown.args: value})


def lowest(words: str, arm: str, arms: Iterable[str], name: str) -> Claim:
    """The claim that of all `arms`, this one has the lowest score."""
    parts = tuple(
        Claim(words, lambda score, rival=rival: score(arm, name) < score(rival, name))
        for rival in arms
        if rival != arm
    )
    return Claim(words, lambda score: all(part.holds(score) for part in parts), parts)
