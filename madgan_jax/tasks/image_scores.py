"""Score a run's images against a data set."""

import os

from madgan_jax.data import Dataset
from madgan_jax.errors import MadganError
from madgan_jax.metrics.extractors import Extractor, load_extractor
from madgan_jax.metrics.images import MOST_KEPT
from madgan_jax.metrics.reference import Scores, check_images, score_blocks
from madgan_jax.runs.run import Run

__all__ = ["image_scores", "score_blocks"]


def image_scores(
    run: Run,
    dataset: Dataset,
    extractor: str | Extractor,
    n: int | None = None,
    seed: int = 0,
    weights: str | os.PathLike[str] | None = None,
) -> Scores:
    """The "scores" of `n` samples of a run, and their "floor", as `score_blocks` gives them.

    Args:
        run: From `train` or `load`.
        dataset: The real images.
        extractor: A name in `EXTRACTORS`, or a net of your own.
        n: By default half of the data, which leaves the other half for the floor, up to 10,000.
        seed: Of the samples.
        weights: A file with the named extractor's weights, in place of the download.
    """
    check_images(dataset)
    if dataset.shape != run.config.data.shape:
        raise MadganError(
            f"{run.path} makes examples of shape {run.config.data.shape}, "
            f"but the data's have shape {dataset.shape}"
        )
    n = min(max(2, len(dataset) // 2), MOST_KEPT) if n is None else n
    if n < 2:
        raise MadganError(f"image scores need at least 2 images, not {n}")
    samples = (block.samples for block in run.stream(n, seed))
    if isinstance(extractor, str):
        extractor = load_extractor(extractor, weights)
    elif weights is not None:
        raise MadganError("weights are for an extractor that is given by name")
    return score_blocks(samples, dataset, extractor, n)
