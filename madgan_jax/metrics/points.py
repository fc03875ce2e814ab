"""The protocols for mixtures of Gaussians, and a distance for any other data."""

import numpy as np


def kl_divergence(counts: np.ndarray, reference: np.ndarray) -> float:
    """KL(counts, reference) after normalising both, in nats."""
    if not counts.any():
        return float("inf")
    p, q = counts / counts.sum(), reference / reference.sum()
    return float(np.sum(p[p > 0] * np.log(p[p > 0] / q[p > 0])))


def histogram_scores(samples: np.ndarray, data: np.ndarray) -> dict[str, float]:
    """MAD-GAN's scores for its 1D mixture, on bins of 0.1 that hold data.

    Leaving out the other bins hides mass that misses the data, so "off_support" is its share.
    """
    bins = np.arange(-10, 130, 0.1)
    generated, real = (np.histogram(points, bins)[0] for points in (samples, data))
    generated, real = generated[real > 0], real[real > 0]
    return {
        "chi2": float(np.sum((generated - real) ** 2 / real)),
        "kl": kl_divergence(generated, real),
        "off_support": float(1 - generated.sum() / len(samples)),
    }


def mode_scores(samples: np.ndarray, centres: np.ndarray, deviation: float) -> dict[str, float]:
    """The scores of the grid and ring benchmarks (Lin et al., 2018).

    Returns:
        "high_quality", the share of samples within three deviations of a mode; "modes", how many
        have such a sample; "reverse_kl" of all samples' nearest modes from equal shares; and
        "spread", the high-quality samples' deviation within a mode over the true one, which
        exposes modes that score well by being too narrow.
    """
    distances = np.linalg.norm(samples[:, None] - centres, axis=-1)
    nearest, good = distances.argmin(1), distances.min(1) <= 3 * deviation
    modes = [samples[good & (nearest == mode)] for mode in np.unique(nearest[good])]
    scatter = sum(np.square(mode - mode.mean(0)).sum() for mode in modes)
    freedom = max(1, good.sum() - len(modes)) * centres.shape[1]
    shares = np.bincount(nearest, minlength=len(centres))
    return {
        "modes": len(modes),
        "high_quality": float(good.mean()),
        "spread": float(np.sqrt(scatter / freedom) / deviation),
        "reverse_kl": kl_divergence(shares, np.ones(len(centres))),
    }


def sliced_wasserstein(samples: np.ndarray, data: np.ndarray, directions: int = 256) -> float:
    """The Wasserstein-1 distance of two sets of one size, averaged over fixed random directions."""
    axes = np.random.default_rng(0).normal(size=(samples[0].size, directions))
    axes /= np.linalg.norm(axes, axis=0)
    left, right = (np.sort(x.reshape(len(x), -1) @ axes, axis=0) for x in (samples, data))
    return float(np.abs(left - right).mean())
