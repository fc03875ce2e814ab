"""The examples on the way from one to another."""

import os
from typing import Any, NamedTuple

import jax
import numpy as np

from madgan_jax.core.shard import Shard
from madgan_jax.errors import MadganError
from madgan_jax.kinds import writers
from madgan_jax.lowering import lowered
from madgan_jax.runs.run import Run
from madgan_jax.tasks.inputs import destination, load_inputs
from madgan_jax.tasks.projection import STEPS, project

FRAMES = 16


class Point(NamedTuple):
    """An end of the way that needs no projection."""

    generator: int
    z: np.ndarray


def interpolate(
    run: Run,
    a: Any = None,
    b: Any = None,
    *,
    frames: int = FRAMES,
    steps: int = STEPS,
    seed: int = 0,
    generator: int | None = None,
) -> np.ndarray:
    """`frames` examples from `a` to `b`, both included, in the data's own units.

    z moves along an arc. If the ends have different generators, each follows the whole arc, and the
    first's output fades into the second's.

    Args:
        run: From `train` or `load`.
        a: One example, as a path or an array, which is projected; or a `Point`. Without `a` and
            `b`, the ends are two random z of one generator.
        b: Likewise.
        frames: At least 2.
        steps: Of the projection.
        seed: Of the projection, or of the random ends.
        generator: Project onto this one, or draw the random ends from it.
    """
    if frames < 2:
        raise MadganError(f"an interpolation needs at least 2 frames, not {frames}")
    if (a is None) != (b is None):
        raise MadganError("give both ends of the interpolation, or neither")
    run.check(frames, seed, generator)
    key, generators = jax.random.key(seed), run.gan.parts.generators
    if a is None and run.classes:  # The generator decides which classes the ends can have.
        generator = int(run.draw(1, seed, generator).generator[0])
        a, b = (Point(generator, z) for z in run.draw(2, seed, generator).z)
    elif a is None:
        if generator is None:
            generator = int(jax.random.choice(key, run.generators, p=run.state.weights))
        a, b = (Point(generator, np.asarray(z)) for z in Shard(2).draw(key, generators.prior))
    first, last = _points(run, [a, b], steps=steps, seed=seed, generator=generator)

    shares = np.linspace(0, 1, frames, dtype=np.float32)
    way = _arc(first.z, last.z, shares)
    generate, variables = jax.jit(lowered(generators.one)), jax.device_put(run.state.sampled)
    blocks, size = [], run.config.data.block_size(frames)
    for start in range(0, frames, size):
        at = np.arange(start, start + size).clip(max=frames - 1)
        outputs = np.asarray(generate(variables, key, way[at], first.generator))
        if last.generator != first.generator:
            others = np.asarray(generate(variables, key, way[at], last.generator))
            outputs = outputs + ((others - outputs).T * shares[at]).T
        blocks.append(run.config.data.units.restore(outputs))
    return np.concatenate(blocks)[:frames]


def export_interpolation(
    run: Run, a: Any, b: Any, out: str | os.PathLike[str], **options: Any
) -> None:
    """`interpolate`, written as an `.npy`; or images as a strip (`.png`) or an animation."""
    pictures = run.config.data.picture_writers()
    path = destination(run, out, a, b, what="these frames", forms=[*pictures, ".npy"])
    frames = interpolate(run, a, b, **options)
    if draw := pictures.get(path.suffix.lower()):
        writers.write_bytes(path, draw([frames]))
    else:
        writers.write_arrays(path, len(frames), {"frames": [frames]})


def _points(run: Run, ends: list[Any], **options: Any) -> list[Point]:
    """Ends that are examples are projected together, which compiles once."""
    examples = [_example(run, end) for end in ends if not isinstance(end, Point)]
    projected = []
    if examples:
        found = project(run, np.stack(examples), **options)
        projected = list(map(Point, found.generator.tolist(), found.z))
    points = [end if isinstance(end, Point) else projected.pop(0) for end in ends]
    shape = jax.eval_shape(run.gan.parts.generators.prior, jax.random.key(0)).shape
    for generator, z in points:
        run.check(1, 0, generator)
        if np.shape(z) != shape:
            raise MadganError(f"this run's z has shape {shape}, not {np.shape(z)}")
    return points


def _example(run: Run, source: Any) -> np.ndarray:
    dataset = load_inputs(run, source)
    if len(dataset) != 1:
        name = dataset.source or "the array"
        raise MadganError(f"each end is one example, but {name} holds {len(dataset)}")
    return dataset.examples[0]


def _arc(a: np.ndarray, b: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Spherical interpolation (White, 2016): z on a straight line is too short to be likely."""
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    lengths = np.linalg.norm(a) * np.linalg.norm(b)
    cosine = np.vdot(a, b) / lengths if lengths else 1.0
    weights = np.stack([1 - shares, shares], 1).astype(np.float64)
    if abs(cosine) < 0.999:  # Ends in line with the origin span no plane to turn in.
        angle = np.arccos(cosine)
        weights = np.sin(weights * angle) / np.sin(angle)
    return np.tensordot(weights, np.stack([a, b]), 1).astype(np.float32)
