"""Score generated images against a data set, whose statistics are cached."""

import os
from collections.abc import Iterable

import numpy as np
from flax import serialization

from madgan_jax.data import Dataset
from madgan_jax.data.cache import cached_bytes
from madgan_jax.errors import MadganError
from madgan_jax.metrics.extractors import Extractor, load_extractor
from madgan_jax.metrics.images import MOST_KEPT, Summary, compare, summarize
from madgan_jax.runs.run import Run

# Raise this when an extractor, the summary or the choice of images changes.
_STATISTICS_VERSION = 1

Scores = dict[str, dict[str, float]]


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
    _check(dataset)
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


def score_blocks(
    blocks: Iterable[np.ndarray], dataset: Dataset, extractor: Extractor, total: int | None = None
) -> Scores:
    """Score blocks of uint8 NHWC images against as many real ones, or all if there are fewer.

    Of pairs, the targets are the real images. `total` is only for the progress bar.

    Returns:
        The "scores", and the "floor": what as many other real images score against the same ones.
        It is empty unless the data has enough for both.
    """
    _check(dataset)
    generated = summarize(blocks, extractor, total)
    n = generated.size
    real = _real(dataset, extractor, 0, min(n, len(dataset)))
    floor = {}
    if len(dataset) >= 2 * n:
        floor = compare(_real(dataset, extractor, n, 2 * n), real, extractor.name)
    return {"scores": compare(generated, real, extractor.name), "floor": floor}


def _check(dataset: Dataset) -> None:
    name = dataset.source or "the array"
    if dataset.kind not in ("images", "pairs"):
        what = "is a table" if dataset.kind == "tables" else f"holds {dataset.kind}"
        raise MadganError(f"an extractor scores images, but {name} {what}")
    if len(dataset) < 2:
        raise MadganError(f"image scores need at least 2 real images, but {name} has 1")


def _real(dataset: Dataset, extractor: Extractor, start: int, stop: int) -> Summary:
    """The images from `start` to `stop` in one fixed shuffle of the data."""

    def measure() -> bytes:
        # Unlike a Generator's, RandomState's stream is the same in every version of NumPy.
        chosen = np.sort(np.random.RandomState(0).permutation(len(dataset))[start:stop])
        size = extractor.batch_size
        starts = range(0, len(chosen), size)
        blocks = (dataset.examples[chosen[i : i + size]][..., dataset.inputs :] for i in starts)
        return serialization.msgpack_serialize(summarize(blocks, extractor, len(chosen))._asdict())

    identity = _STATISTICS_VERSION, extractor.name, dataset.fingerprint, dataset.shape, start, stop
    return Summary(**serialization.msgpack_restore(cached_bytes("statistics", identity, measure)))
