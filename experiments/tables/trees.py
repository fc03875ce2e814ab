"""Sequential trees, as in synthpop: each cell is a real one from a tree on the columns before."""

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor


def sample(rows: np.ndarray, coded: list[int], n: int, seed: int, leaf: int = 5) -> np.ndarray:
    random = np.random.default_rng(seed)
    filled = np.where(np.isnan(rows), np.nanmin(rows, 0) - 1, rows)
    filled -= filled.min(0)  # The trees work in float32, which would round timestamps.
    donors = random.integers(len(rows), size=(n, rows.shape[1]))
    for i in range(1, rows.shape[1]):
        kind = DecisionTreeClassifier if i in coded else DecisionTreeRegressor
        tree = kind(min_samples_leaf=leaf, random_state=seed).fit(filled[:, :i], filled[:, i])
        leaves, own = tree.apply(filled[:, :i]), tree.apply(filled[donors[:, :i], np.arange(i)])
        order = np.argsort(leaves)
        ends = (leaves[order].searchsorted(own, side) for side in ("left", "right"))
        donors[:, i] = order[random.integers(*ends)]
    return rows[donors, np.arange(rows.shape[1])]
