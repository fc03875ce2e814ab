"""Score generated images against a data set, whose statistics are cached."""

from collections.abc import Iterable

import numpy as np
from flax import serialization

from madgan_jax.data import Dataset
from madgan_jax.data.cache import cached_bytes
from madgan_jax.errors import MadganError
from madgan_jax.metrics.extractors import Extractor
from madgan_jax.metrics.images import Summary, compare, summarize

# Raise this when an extractor, the summary or the choice of images changes.
_STATISTICS_VERSION = 1

Scores = dict[str, dict[str, float]]


def score_blocks(
    blocks: Iterable[np.ndarray], dataset: Dataset, extractor: Extractor, total: int | None = None
) -> Scores:
    """Score blocks of uint8 NHWC images against as many real ones, or all if there are fewer.

    Of pairs, the targets are the real images. `total` is only for the progress bar.

    Returns:
        The "scores", and the "floor": what as many other real images score against the same ones.
        It is empty unless the data has enough for both.
    """
    check_images(dataset)
    generated = summarize(blocks, extractor, total)
    n = generated.size
    real = real_summary(dataset, extractor, 0, min(n, len(dataset)))
    floor = {}
    if len(dataset) >= 2 * n:
        floor = compare(real_summary(dataset, extractor, n, 2 * n), real, extractor.name)
    return {"scores": compare(generated, real, extractor.name), "floor": floor}


def check_images(dataset: Dataset) -> None:
    """Refuse data that an extractor cannot score."""
    name = dataset.source or "the array"
    if dataset.kind not in ("images", "pairs"):
        what = "is a table" if dataset.kind == "tables" else f"holds {dataset.kind}"
        raise MadganError(f"an extractor scores images, but {name} {what}")
    if len(dataset) < 2:
        raise MadganError(f"image scores need at least 2 real images, but {name} has 1")


def real_summary(dataset: Dataset, extractor: Extractor, start: int, stop: int) -> Summary:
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
