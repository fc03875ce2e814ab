"""What one step is given."""

from typing import NamedTuple

from jax import Array


class Batch(NamedTuple):
    """Real examples, and what goes with them. A bare array stands for `Batch(array)`.

    Attributes:
        real: The examples, `[batch, ...]`.
        condition: One for each of them, which every network gets as its second argument.
        examples: As many others, whose classes are known.
        labels: Those classes.
    """

    real: Array
    condition: Array | None = None
    examples: Array | None = None
    labels: Array | None = None


def Conditioned(real: Array, condition: Array) -> Batch:
    """A batch for conditional training. Every network gets `condition` as its second argument."""
    return Batch(real, condition)


def Labelled(real: Array, examples: Array, labels: Array) -> Batch:
    """A batch for semi-supervised training: `real`, and as many `examples` with their `labels`."""
    return Batch(real, examples=examples, labels=labels)


def as_batch(batch: Batch | Array) -> Batch:
    """The record for a batch that may be a bare array."""
    return batch if isinstance(batch, Batch) else Batch(batch)


def as_batches(batch: Batch | Array | list[Batch | Array]) -> list[Batch]:
    """The records for what a step is given: one batch, or a list of them."""
    return list(map(as_batch, batch if isinstance(batch, list) else [batch]))
