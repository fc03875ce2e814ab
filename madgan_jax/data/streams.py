"""Batches from an iterator, such as Grain's, in place of examples that can be indexed."""

import base64
import collections
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from madgan_jax.errors import MadganError

# The head ends at this many examples or values.
_HEAD_EXAMPLES, _HEAD_VALUES = 2**15, 2**25
_KEYS = ("image", "images", "x", "data")


def is_stream(data: Any) -> bool:
    """Whether `data` yields batches, and is not a path, an array, a list or a data frame."""
    is_whole = isinstance(data, str | bytes | os.PathLike | list | tuple | Mapping | range)
    is_array = hasattr(type(data), "__array__") or hasattr(type(data), "columns")
    return isinstance(data, Iterable) and not is_whole and not is_array


class Stream:
    """Batches of one size. An iterable that is not its own iterator starts again when it ends.

    Attributes:
        head: The first examples, from which the data is measured. They are trained on too.
        batch_size: That of the first batch. Shorter ones, as at the end of an epoch, are left out.
    """

    def __init__(self, source: Iterable[Any]) -> None:
        self._source, self._iterator = source, iter(source)
        self._waiting: collections.deque[np.ndarray] = collections.deque()
        self._is_seekable = all(hasattr(self._iterator, f"{x}_state") for x in ("get", "set"))
        self._shape: tuple[int, ...] = ()
        start, batches = self.position(), []
        for batch in self._read(again=False):
            batches.append(batch)
            count = len(batches)
            if count * len(batch) >= _HEAD_EXAMPLES or count * batch.size >= _HEAD_VALUES:
                break
        if not batches:
            raise MadganError("the stream has no batch")
        self.head, self.batch_size = np.concatenate(batches), len(batches[0])
        if start is None:
            self._waiting.extend(batches)
        else:
            self.seek(start)

    def take(self, count: int) -> list[np.ndarray]:
        """The next batches, which are fewer if the stream ends."""
        taken = [self._waiting.popleft() for _ in range(min(count, len(self._waiting)))]
        rest = zip(range(count - len(taken)), self._read(again=True), strict=False)
        return taken + [batch for _, batch in rest]

    def position(self) -> bytes | None:
        """Where the iterator stands, if it can tell, as Grain's can."""
        if not self._is_seekable:
            return None
        state = self._iterator.get_state()  # type: ignore[attr-defined]
        is_bytes = isinstance(state, bytes)
        kept = {"bytes": base64.b64encode(state).decode()} if is_bytes else {"state": state}
        return json.dumps(kept, default=lambda number: number.tolist()).encode()

    def seek(self, position: bytes | None) -> bool:
        """Go to a `position`. Returns whether that was possible."""
        if position is None or not self._is_seekable:
            return False
        try:
            kept = json.loads(position)
            state = base64.b64decode(kept["bytes"]) if "bytes" in kept else kept["state"]
            self._iterator.set_state(state)  # type: ignore[attr-defined]
        except (ValueError, KeyError, TypeError) as error:
            raise MadganError(
                "the stream cannot resume: it is not made as the run's was"
            ) from error
        return True

    def _read(self, again: bool) -> Iterator[np.ndarray]:
        is_fresh = False
        while True:
            # A `for` loop would call `iter`, at which some iterators start anew.
            while (item := next(self._iterator, self)) is not self:
                batch = _examples(item)
                self._shape = self._shape or batch.shape
                if batch.shape[1:] != self._shape[1:] or len(batch) > self._shape[0]:
                    raise MadganError(
                        f"the stream's batches have shape {self._shape}, but one has {batch.shape}"
                    )
                if len(batch) == self._shape[0]:
                    is_fresh = False
                    yield batch
            if not again or is_fresh or isinstance(self._source, Iterator):
                return
            self._iterator, is_fresh = iter(self._source), True


def _examples(item: Any) -> np.ndarray:
    """A copy of an array, or of the one in `(examples, labels)` or in a dictionary."""
    if isinstance(item, Mapping):
        keys = list(item) if len(item) == 1 else [key for key in _KEYS if key in item]
        if not keys:
            raise MadganError(f"the stream's batches hold {list(item)}; name the examples 'image'")
        item = item[keys[0]]
    elif hasattr(item, "condition"):
        raise MadganError("a stream cannot carry a condition; give such batches to gan.step")
    elif isinstance(item, tuple) or (isinstance(item, list) and item and np.ndim(item[0]) > 1):
        item = item[0]
    batch = np.asarray(item).copy()
    if batch.dtype.kind not in "biuf" or batch.ndim < 2 or not batch.size:
        found = f"{batch.dtype} of shape {batch.shape}"
        raise MadganError(f"a stream yields batches of numbers, [examples, ...], not {found}")
    return batch
