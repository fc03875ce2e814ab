"""The order in which training meets the examples."""

import functools

import numpy as np

# A small set is shuffled many epochs at a time, to at least this length.
_LEAST = 2**16


def shuffled(count: int, seed: int, start: int, stop: int) -> np.ndarray:
    """Entries `start` to `stop` of an endless stream of epochs, each a shuffle of `range(count)`.

    The stream has no state, so a run resumes anywhere from its step number alone.
    """
    length = count * -(-_LEAST // count)
    numbers = range(start // length, (stop - 1) // length + 1)
    return np.concatenate(
        [_epochs(count, seed, n)[max(0, start - n * length) : stop - n * length] for n in numbers]
    )


@functools.lru_cache(maxsize=3)
def _epochs(count: int, seed: int, number: int) -> np.ndarray:
    epochs = np.tile(np.arange(count), (-(-_LEAST // count), 1))
    return np.random.default_rng([seed, number]).permuted(epochs, axis=1).ravel()
