"""Find the generator and the z behind given examples."""

import math
import os
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from tqdm.auto import tqdm

from madgan_jax.errors import MadganError
from madgan_jax.files import atomically
from madgan_jax.runs.export import refuse_overwriting
from madgan_jax.runs.pictures import save_images
from madgan_jax.runs.run import Run
from madgan_jax.tasks.inputs import load_inputs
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
        error: The root mean square difference: in levels of 255, or for a table in the networks'
            units.
    """

    targets: np.ndarray
    samples: np.ndarray
    generator: np.ndarray
    z: np.ndarray
    error: np.ndarray

    @property
    def psnr(self) -> np.ndarray:
        """For images, each one's peak signal-to-noise ratio in dB; infinite for an exact match."""
        with np.errstate(divide="ignore"):
            return 20 * np.log10(255 / self.error)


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
    most = 2 ** (16 if jax.default_backend() == "cpu" else 20) // math.prod(dataset.shape)
    batch = max(1, min(most, 256, -(-len(dataset) // len(among))))
    varying = None
    if units.columns is not None:
        bounds = (column.bounds for column in units.columns)
        varying = np.array([low is None or low != high for low, high in bounds])
    key = jax.random.key(seed)
    inversion = Inversion(run.gan.step.generators, run.state.sampled, key, batch, varying)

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
    run: Run, data: Any, path: str | os.PathLike[str], **options: Any
) -> Projection:
    """`project`, written as all its fields in an `.npz`, or as a `.png`.

    The picture has the first 256 targets in rows, each above its projection.
    """
    path = Path(path)
    forms = (".npz", ".png") if len(run.config.data.shape) == 3 else (".npz",)
    if path.suffix.lower() not in forms:
        raise MadganError(f"cannot write {path}: this projection goes to {' or '.join(forms)}")
    dataset = load_inputs(run, data)
    for source in (dataset.source, run.config.data.source):
        refuse_overwriting(path, source)
    found = project(run, dataset, **options)
    if path.suffix.lower() == ".png":
        starts = range(0, min(len(dataset), _MOST_SHOWN), _COLUMNS)
        save_images(path, [images[i : i + _COLUMNS] for i in starts for images in found[:2]])
    else:
        with atomically(path) as partial, partial.open("wb") as file:
            np.savez(file, **found._asdict())
    return found
