"""FID, KID, precision, recall and IS of any stream of images, in bounded memory."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import special
from tqdm.auto import tqdm

from madgan_jax.errors import MadganError
from madgan_jax.metrics import feature_distances as distances
from madgan_jax.metrics.extractors import Extractor

MOST_KEPT = 10_000
"""KID, precision and recall need each image's features, so they use at most this many of a set."""

_SPLITS = 10
_ROWS = 512


class Summary(NamedTuple):
    """All that the scores need of a set of images. Its size is bounded, whatever the set's.

    Attributes:
        size: The number of images.
        mean: Of their features.
        covariance: Of their features.
        kept: The features of all of them, or of a uniform sample of `MOST_KEPT`.
        inception_score: `None` if the extractor has no classes.
    """

    size: int
    mean: np.ndarray
    covariance: np.ndarray
    kept: np.ndarray
    inception_score: float | None = None


def summarize(
    blocks: Iterable[np.ndarray], extractor: Extractor, total: int | None = None
) -> Summary:
    """Pass over blocks of uint8 NHWC images once. `total` is only for the progress bar."""
    moments, reservoir, classes = _Moments(), _Reservoir(), _Classes()
    outputs = _extract(blocks, extractor, total)
    # The covariance's update costs nearly as much for a few rows as for hundreds.
    while group := list(itertools.islice(outputs, -(-_ROWS // extractor.batch_size))):
        features, logits = zip(*group, strict=True)
        rows = np.concatenate(features)
        if not np.isfinite(rows).all():
            raise MadganError(f"the features of {extractor.name} are not finite")
        moments.add(rows)
        reservoir.add(rows)
        if logits[0] is not None:
            classes.add(np.concatenate(logits))
    if moments.count < 2:
        raise MadganError(f"image scores need at least 2 images, not {moments.count}")
    covariance = moments.scatter / (moments.count - 1)
    return Summary(moments.count, moments.mean, covariance, reservoir.rows, classes.score())


def compare(generated: Summary, real: Summary, extractor: str) -> dict[str, float]:
    """Each score, under a name with the extractor's and the number of images that went into it.

    That is `fid_inception_5000`, or `fid_inception_5000v3000` against only 3,000 real images.
    """

    def name(score: str, *counts: int) -> str:
        return f"{score}_{extractor}_{'v'.join(map(str, dict.fromkeys(counts)))}"

    kept = len(generated.kept), len(real.kept)
    scores = {
        name("fid", generated.size, real.size): distances.frechet_distance(
            generated.mean, generated.covariance, real.mean, real.covariance
        ),
        name("kid", *kept): distances.kernel_distance(generated.kept, real.kept),
    }
    if min(kept) > distances.NEIGHBOURS:
        precision, recall = distances.precision_recall(generated.kept, real.kept)
        scores |= {name("precision", *kept): precision, name("recall", *kept): recall}
    if min(kept) > distances.COVERING:
        scores[name("coverage", *kept)] = distances.coverage(generated.kept, real.kept)
    if generated.inception_score is not None:
        scores[name("is", generated.size)] = generated.inception_score
    return scores


def _extract(
    blocks: Iterable[np.ndarray], extractor: Extractor, total: int | None
) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
    """Features and logits. The batches have one size, so the net compiles once."""
    images, size = itertools.chain.from_iterable(map(_checked, blocks)), extractor.batch_size
    with tqdm(
        total=total, desc=extractor.name, unit="image", delay=2, mininterval=1, leave=False
    ) as progress:
        while batch := list(itertools.islice(images, size)):
            if len(shapes := {image.shape for image in batch}) > 1:
                raise MadganError(f"images to score must have one shape, not {sorted(shapes)}")
            count, padded = len(batch), np.zeros((size, *batch[0].shape[:2], 3), np.uint8)
            padded[:count] = batch  # Grey spreads over the three channels.
            features, logits = extractor.apply(padded)
            yield (
                np.asarray(features, np.float32)[:count],
                None if logits is None else np.asarray(logits)[:count],
            )
            progress.update(count)


def _checked(block: np.ndarray) -> np.ndarray:
    block = np.asarray(block)
    if block.dtype != np.uint8 or block.ndim != 4 or block.shape[3] not in (1, 3):
        raise MadganError(
            "images to score come in uint8 blocks of [n, height, width, 1 or 3], "
            f"not {block.dtype} of {list(block.shape)}"
        )
    return block


class _Moments:
    """A running mean and scatter matrix, merged block by block (Chan et al., 1979)."""

    def __init__(self) -> None:
        self.count, self.mean, self.scatter = 0, np.zeros(()), np.zeros(())

    def add(self, rows: np.ndarray) -> None:
        mean, count = rows.mean(0, np.float64), self.count + len(rows)
        centred, shift = rows - mean, mean - self.mean
        between = np.outer(shift, shift * (self.count * len(rows) / count))
        self.scatter = self.scatter + centred.T @ centred + between
        self.count, self.mean = count, self.mean + shift * (len(rows) / count)


class _Reservoir:
    """A uniform sample of a stream, which may well be sorted by class (Vitter's algorithm R)."""

    def __init__(self) -> None:
        self.seen, self.random = 0, np.random.default_rng(0)
        self.rows = np.zeros((0, 0), np.float32)

    def add(self, rows: np.ndarray) -> None:
        room = MOST_KEPT - len(self.rows)
        if room:
            self.rows = np.concatenate([self.rows.reshape(-1, rows.shape[1]), rows[:room]])
        slots = self.random.integers(self.seen + 1 + np.arange(len(rows))[room:])
        self.rows[slots[slots < MOST_KEPT]] = rows[room:][slots < MOST_KEPT]
        self.seen += len(rows)


class _Classes:
    """IS (Salimans et al., 2016): exp E KL(p(y | x) || p(y)), averaged over ten random splits."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.counts, self.entropies = np.zeros(_SPLITS), np.zeros(_SPLITS)
        self.probabilities = np.zeros(())

    def add(self, logits: np.ndarray) -> None:
        probabilities = special.softmax(logits.astype(np.float64), 1)
        splits = np.eye(_SPLITS)[self.random.integers(_SPLITS, size=len(logits))].T
        self.counts += splits.sum(1)
        self.entropies += splits @ special.entr(probabilities).sum(1)
        self.probabilities = self.probabilities + splits @ probabilities

    def score(self) -> float | None:
        used = self.counts > 0
        if not used.any():
            return None
        marginal = special.entr(self.probabilities[used] / self.counts[used, None]).sum(1)
        return float(np.exp(marginal - self.entropies[used] / self.counts[used]).mean())
