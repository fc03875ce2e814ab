"""A stream's batches for the loop, and where the stream stood after each chunk."""

import numpy as np

from madgan_jax.data.streams import Stream
from madgan_jax.runs.setup import Setup


class Feed:
    """Reads a chunk's batches before it is planned, so that no step before a stream's end is lost.

    Attributes:
        positions: By the step at which a chunk stops, until the recorder takes them.
        failure: What the stream raised, if anything. The steps before it are saved first.
    """

    def __init__(self, setup: Setup, stream: Stream) -> None:
        self._setup, self._stream = setup, stream
        self._steps: list[np.ndarray] = []
        self.positions: dict[int, bytes | None] = {}
        self.failure: Exception | None = None
        self.has_ended = False

    def read(self, start: int, stop: int) -> int:
        """Read for these steps. Returns the step that there are batches up to."""
        about, each = self._setup.config.data, self._setup.gan.parts.batches
        self._steps = []
        while not self.has_ended and start + len(self._steps) < stop:
            try:
                batches = self._stream.take(each)
                self.has_ended = len(batches) < each
                if not self.has_ended:
                    examples = about.read(np.concatenate(batches), "the run").examples
                    packed = about.units.for_step(examples[:], start + len(self._steps))
                    self._steps.append(packed.reshape(each, -1, *packed.shape[1:]))
            except Exception as error:
                self.failure, self.has_ended = error, True
        if self._steps:
            self.positions[start + len(self._steps)] = self._stream.position()
        return start + len(self._steps)

    def packed(self) -> np.ndarray:
        """What was read last: `[step, batch of that step, example, ...]`."""
        return np.stack(self._steps)
