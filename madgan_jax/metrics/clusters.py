"""How labels that a run gives agree with true classes."""

import numpy as np
from sklearn.metrics import normalized_mutual_info_score


def agreement(clusters: np.ndarray, classes: np.ndarray) -> float:
    """Their mutual information over the mean of their entropies (NMI), from 0 to 1."""
    return float(normalized_mutual_info_score(classes, clusters))


def accuracies(predicted: np.ndarray, classes: np.ndarray) -> dict[str, float]:
    """The share of right names, in all and for each class."""
    classes = classes.astype(str)
    right = predicted == classes
    each = {f"accuracy of {c}": float(right[classes == c].mean()) for c in np.unique(classes)}
    return {"accuracy": float(right.mean())} | each
