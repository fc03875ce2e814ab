"""A run that was trained on pairs, applied to new images."""

import collections
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

import numpy as np
from tqdm.auto import tqdm

from madgan_jax.data import folders, images
from madgan_jax.errors import MadganError
from madgan_jax.kinds.pairs import Pairs
from madgan_jax.kinds.writers import new_folder
from madgan_jax.runs.run import Run
from madgan_jax.tasks.inputs import destination


def translate(run: Run, image: np.ndarray | str | os.PathLike[str], seed: int = 0) -> np.ndarray:
    """Every generator's answer to one image, at its size: uint8 `[k, height, width, channels]`.

    The networks see the whole image, scaled so that its shorter side is what they were trained on.

    Args:
        run: Trained on `pairs:`.
        image: A file, or uint8 pixels.
        seed: Of z, if the run has any.
    """
    pairs = _pairs(run)
    if isinstance(image, str | os.PathLike):
        shown = images.from_pixels(images.read_image(Path(image).expanduser(), range=pairs.range))
    else:
        shown = pairs.picture_of(image)
    return np.stack([np.atleast_3d(np.asarray(x)) for x in pairs.translate(run, shown, seed)])


def translate_files(
    run: Run, source: str | os.PathLike[str], out: str | os.PathLike[str], seed: int = 0
) -> int:
    """Write `NAME-I.png` for each image of a file, folder or zip and each answer I; count them.

    The folder `out` must be new or empty, and is filled only once all are made.
    """
    pairs, album = _pairs(run), folders.open_album(source)
    stems = _stems(album.names)

    def write(name: str) -> int:
        with album.open(name) as file:
            image = images.as_shown(file, range=pairs.range).copy()
        answers = pairs.translate(run, image, seed)
        for i, answer in enumerate(answers):
            path = folder / f"{stems[name]}-{i}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            answer.save(path, compress_level=3)
        return len(answers)

    workers = ThreadPoolExecutor(min(8, os.cpu_count() or 1))
    with new_folder(destination(run, out, source)) as folder, workers:
        first = write(album.names[0])  # alone, so that the threads do not all compile
        rest = workers.map(write, album.names[1:])
        return first + sum(tqdm(rest, total=len(album.names) - 1, delay=2, leave=False))


def _pairs(run: Run) -> Pairs:
    if not isinstance(run.config.data, Pairs):
        raise MadganError(f"{run.path} was not trained on pairs:, so it cannot translate")
    return run.config.data


def _stems(names: tuple[str, ...]) -> dict[str, str]:
    """Each name without its suffix, unless two would then meet; and never outside the folder."""
    inside = {
        name: PurePosixPath(*("_" if part in ("", "..") else part for part in name.split("/")))
        for name in names
    }
    counts = collections.Counter(str(path.with_suffix("")).lower() for path in inside.values())
    return {
        name: str(path if counts[str(path.with_suffix("")).lower()] > 1 else path.with_suffix(""))
        for name, path in inside.items()
    }
