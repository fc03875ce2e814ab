"""Find the generator and the z behind given examples."""

import os
from typing import Any, NamedTuple

import jax
import numpy as np
from tqdm.auto import tqdm

from madgan_jax.errors import MadganError
from madgan_jax.kinds import writers
from madgan_jax.kinds.images import psnr
from madgan_jax.runs.run import Run
from madgan_jax.tasks.inputs import destination, load_inputs
from madgan_jax.tasks.inversion import Inversion

STEPS = 300

_COLUMNS = 16
_MOST_SHOWN = 256


class Projection(NamedTuple):
    """The closest that a run comes to each of some examples.

    Attributes:
        targets: The examples, in the run's shape and the data's own units.
        samples: What `generator` makes of `z`, in the same form.
        generator: The index of each one's generator.
        z: Its latent vector.
        error: The root mean square difference: in levels of 255, or else in the networks' units.
    """

    targets: np.ndarray
    samples: np.ndarray
    generator: np.ndarray
    z: np.ndarray
    error: np.ndarray

    @property
    def psnr(self) -> np.ndarray:
        """For images, each one's peak signal-to-noise ratio in dB; infinite for an exact match."""
        return psnr(self.error)


def project(
    run: Run, data: Any, *, steps: int = STEPS, seed: int = 0, generator: int | None = None
) -> Projection:
    """The generator and the z whose output has the least squared error from each example.

    Args:
        run: From `train` or `load`.
        data: A DATA string, a path, an array, or one example.
        steps: Of gradient descent on z, once the generator is chosen.
        seed: Of the starting points.
        generator: Search this one alone, and not all that have any weight.
    """
    if steps < 1:
        raise MadganError(f"steps must be at least 1, not {steps}")
    run.check(1, seed, generator)
    dataset, units = load_inputs(run, data), run.config.data.units
    among = run.in_use if generator is None else [generator]
    # On a CPU the padding of a batch costs as much as its examples; an accelerator has room for it.
    values = 2 ** (16 if jax.default_backend() == "cpu" else 20)
    batch = run.config.data.block_size(min(256, -(-len(dataset) // len(among))), values)
    key = jax.random.key(seed)
    inversion = Inversion(run.gan.parts.generators, run.state.sampled, key, batch, units.varying)

    parts, size = [], batch * max(8, len(among))
    with tqdm(total=len(dataset), desc="projecting", delay=2, mininterval=1, leave=False) as bar:
        for start in range(0, len(dataset), size):
            targets = np.array(dataset.examples[start : start + size])
            chosen, z, outputs = inversion.search(units.unpack(units.pack(targets)), among, steps)
            samples = units.restore(outputs)
            difference = units.pack(samples).astype(np.float32) - units.pack(targets)
            error = np.sqrt(np.square(difference).reshape(len(targets), -1).mean(1))
            parts.append((targets, samples, chosen, z, error))
            bar.update(len(targets))
    return Projection(*map(np.concatenate, zip(*parts, strict=True)))


def export_projection(
    run: Run, data: Any, out: str | os.PathLike[str], **options: Any
) -> Projection:
    """`project`, written as all its fields in an `.npz`, or as a `.png`.

    The picture has the first 256 targets in rows, each above its projection.
    """
    sheet = run.config.data.picture_writers().get(".png")
    forms = [".npz", ".png"] if sheet else [".npz"]
    path = destination(run, out, data, what="this projection", forms=forms)
    found = project(run, data, **options)
    count = len(found.z)
    if sheet and path.suffix.lower() == ".png":
        starts = range(0, min(count, _MOST_SHOWN), _COLUMNS)
        rows = [images[i : i + _COLUMNS] for i in starts for images in found[:2]]
        writers.write_bytes(path, sheet(rows))
    else:
        writers.write_arrays(path, count, {name: [x] for name, x in found._asdict().items()})
    return found
