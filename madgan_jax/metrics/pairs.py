"""Scores of several answers to one input."""

import itertools

import numpy as np


def answer_scores(answers: np.ndarray, targets: np.ndarray) -> dict[str, float]:
    """Mean absolute differences, in [0, 1], of uint8 `[k, n, ...]` answers and `[n, ...]` targets.

    Returns:
        "diversity", between two answers to one input; "best_error", from the target to its nearest
        answer; and "worst_error", that of the generator which is furthest off on average.
    """

    def distances(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.abs(left.astype(np.int16) - right).reshape(len(left), -1).mean(1) / 255

    errors = np.stack([distances(answer, targets) for answer in answers])
    apart = [distances(*pair).mean() for pair in itertools.combinations(answers, 2)]
    return {
        "diversity": float(np.mean(apart)) if apart else 0.0,
        "best_error": float(errors.min(0).mean()),
        "worst_error": float(errors.mean(1).max()),
    }
