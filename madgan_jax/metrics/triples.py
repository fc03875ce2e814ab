"""The protocol for Stacked and Compositional MNIST."""

import numpy as np

from madgan_jax.metrics.points import kl_divergence


def triple_scores(probabilities: np.ndarray, class_shares: np.ndarray) -> dict[str, float]:
    """Score a classifier's `[samples, 3, classes]` verdicts on the three parts of each sample.

    Returns:
        "modes", the combinations of classes that occur; "kl" of their shares from the data's; and
        "sure", the share of samples with all three classes above 0.9. Smudges get labels like
        anything else, so only "sure" tells them from digits.
    """
    expected = np.einsum("a,b,c->abc", class_shares, class_shares, class_shares)
    modes = np.ravel_multi_index(tuple(probabilities.argmax(-1).T), expected.shape)
    counts = np.bincount(modes, minlength=expected.size)
    return {
        "modes": int(np.count_nonzero(counts)),
        "kl": kl_divergence(counts, expected.ravel()),
        "sure": float((probabilities.max(-1) > 0.9).all(1).mean()),
    }
