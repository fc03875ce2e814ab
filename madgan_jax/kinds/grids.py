"""What images and fields are scored by alike, as `[n, *space, channels]`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from madgan_jax.data.dataset import Dataset, blocks
from madgan_jax.kinds.base import Case, Result, Sampler, drawn
from madgan_jax.metrics import monitoring, neighbours

Pack = Callable[[np.ndarray], np.ndarray]


def monitor(run: Sampler, dataset: Dataset, pack: Pack, n: int) -> dict[str, Any]:
    """What `Kind.monitor` gives, from `n` samples for the score and twice as many for the rest."""
    samples, makers = map(np.concatenate, zip(*run.stream(2 * n), strict=True))
    samples, real = pack(samples), pack(drawn(dataset, n))
    return {
        "score": monitoring.multiscale_distance(samples[:n], real),
        "diversity": monitoring.diversity(samples, real),
        "variety": _variety(neighbours.thumbnails(samples), makers, dataset, pack),
    }


def evaluate(case: Case, result: Result, pack: Pack) -> Result:
    """`result`, with each generator's variety and the check for copies of training examples."""
    examples, n = case.dataset.examples, min(result["samples"], 2_048)
    parts = [
        (neighbours.thumbnails(pack(x)), makers) for x, makers in case.run.stream(n, case.seed)
    ]
    samples, makers = map(np.concatenate, zip(*parts, strict=True))
    variety = _variety(samples, makers, case.dataset, pack)
    collapsed = [generator for generator, ratio in variety.items() if ratio < neighbours.COLLAPSED]

    trained = np.concatenate([neighbours.thumbnails(pack(block)) for block in blocks(examples)])
    found = case.nearest = neighbours.nearest(samples, trained)
    # For the floor, a few training examples stand against the others.
    order = np.random.default_rng(0).permutation(len(trained))
    few, others = np.split(order, [min(n, len(order) // 10)])
    floor = neighbours.nearest(trained[few], trained[others]).scores if len(few) else {}
    scores = {"scores": result["scores"] | found.scores, "floor": result["floor"] | floor}
    return result | {"variety": variety, "collapsed_generators": collapsed} | scores


def _variety(
    samples: np.ndarray, makers: np.ndarray, dataset: Dataset, pack: Pack
) -> dict[int, float]:
    chosen = np.sort(np.random.default_rng(0).permutation(len(dataset))[: 4 * len(samples)])
    parts = np.array_split(chosen, -(-len(chosen) // 64))
    real = np.concatenate([neighbours.thumbnails(pack(dataset.examples[part])) for part in parts])
    return neighbours.variety(samples, makers, real)
