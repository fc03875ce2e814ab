"""A run that was trained on pairs, applied to new images."""

import collections
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image
from tqdm.auto import tqdm

from madgan_jax.data import folders, images
from madgan_jax.errors import MadganError
from madgan_jax.files import atomically
from madgan_jax.runs.run import Run

# Sides are rounded to a share of the training size, so that few shapes have to be compiled.
_STEPS_PER_SIDE = 4
_LONGEST_IN_SIDES = 8


def translate(run: Run, image: np.ndarray | str | os.PathLike[str], seed: int = 0) -> np.ndarray:
    """Every generator's answer to one image, at its size: uint8 `[k, height, width, channels]`.

    The networks see the whole image, scaled so that its shorter side is what they were trained on.

    Args:
        run: Trained on `pairs:`.
        image: A file, or uint8 pixels.
        seed: Of z, if the run has any.
    """
    _refuse_unpaired(run)
    if isinstance(image, str | os.PathLike):
        image = images.read_image(Path(image))
    pixels = np.atleast_3d(np.asarray(image))
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] > 4:
        found = f"{pixels.dtype} of shape {pixels.shape}"
        raise MadganError(f"an image is uint8 [height, width, channels], not {found}")
    answers = _answers(run, images.as_shown(images.from_pixels(pixels)), seed)
    return np.stack([np.atleast_3d(np.asarray(answer)) for answer in answers])


def translate_files(
    run: Run, source: str | os.PathLike[str], out: str | os.PathLike[str], seed: int = 0
) -> int:
    """Write `NAME-I.png` for each image of a file, folder or zip and each answer I; count them.

    The folder `out` must be new or empty, and is filled only once all are made.
    """
    _refuse_unpaired(run)
    source, out = Path(source).expanduser(), Path(out).expanduser().resolve()
    if not source.exists():
        raise MadganError(f"{source} does not exist")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise MadganError(f"{out} is not an empty folder; choose another path")
    album = folders.Album.at(source, folders.walk(source) if source.is_dir() else [str(source)])
    stems = _stems(album.names)

    def write(name: str) -> int:
        with album.open(name) as file:
            image = images.as_shown(file).copy()
        answers = _answers(run, image, seed)
        for i, answer in enumerate(answers):
            path = partial / f"{stems[name]}-{i}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            answer.save(path, compress_level=3)
        return len(answers)

    with atomically(out) as partial, ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        first = write(album.names[0])  # alone, so that the threads do not all compile
        rest = pool.map(write, album.names[1:])
        return first + sum(tqdm(rest, total=len(album.names) - 1, delay=2, leave=False))


def _refuse_unpaired(run: Run) -> None:
    if not run.config.data.inputs:
        raise MadganError(f"{run.path} was not trained on pairs:, so it cannot translate")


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


def _answers(run: Run, image: Image.Image, seed: int) -> list[Image.Image]:
    about = run.config.data
    trained = np.array(about.shape[1::-1])  # width, height
    sides = np.array(image.size) / trained * (trained / image.size).max()
    sides = np.rint(sides.clip(max=_LONGEST_IN_SIDES) * _STEPS_PER_SIDE) / _STEPS_PER_SIDE
    width, height = np.rint(sides * trained).astype(int).tolist()
    seen = image.convert("L" if about.inputs == 1 else "RGB")
    pixels = np.atleast_3d(np.asarray(seen.resize((width, height), Image.Resampling.LANCZOS)))
    return [
        images.from_pixels(answer).resize(image.size, Image.Resampling.LANCZOS)
        for answer in run.answers(pixels[None], seed)[:, 0]
    ]
