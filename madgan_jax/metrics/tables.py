"""Whether generated rows can be told from real ones, and whether they are copies."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score

from madgan_jax.metrics.neighbours import nearest


def two_sample_accuracy(samples: np.ndarray, rows: np.ndarray) -> float:
    """How often gradient boosting names the set of a row that it was not fitted on. Best at 0.5."""
    count = min(len(samples), len(rows))
    both, is_real = np.concatenate([samples[:count], rows[:count]]), np.arange(2 * count) >= count
    folds = StratifiedKFold(min(5, count), shuffle=True, random_state=0)
    model = HistGradientBoostingClassifier(random_state=0)
    return float(cross_val_score(model, both, is_real, cv=folds).mean())


def copy_scores(samples: np.ndarray, rows: np.ndarray) -> dict[str, float]:
    """How near `samples` come to the training `rows`, in standardised columns.

    Returns:
        "copied", the share of samples that equal a row; and "too_near", the share that are less
        than half as far from their nearest row as that row is from the next one.
    """
    origin, scale = rows.mean(0), np.where(np.ptp(rows, axis=0) > 0, rows.std(0), 1)
    return nearest((samples - origin) / scale, (rows - origin) / scale).scores
