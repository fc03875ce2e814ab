"""Where an experiment finds the data that it names."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

import madgan_jax as mg
from madgan_jax.data.mixtures import MIXTURES
from madgan_jax.data.sources import load_test_split

_SCENES = ("buildings", "forest", "glacier", "mountain", "sea", "street")


@dataclasses.dataclass(frozen=True)
class Sources:
    """Each name is `given` as DATA, or else lies in `folder`; with `stand_ins`, it is put there."""

    folder: Path
    given: dict[str, str]
    stand_ins: bool = False

    @classmethod
    def of(cls, data: Sequence[str], stand_ins: Path | None = None) -> "Sources":
        """From the values of `--data`. If none is a folder, any `stand_ins` are made there."""
        folders = [Path(text) for text in data if "=" not in text]
        given = dict(text.split("=", 1) for text in data if "=" in text)
        if folders:
            return cls(folders[-1], given)
        return cls(stand_ins or Path("data"), given, stand_ins is not None)

    def find(self, spec: str) -> str:
        """The DATA string for a name, which may follow a prefix such as `stacked:`."""
        prefix, colon, name = spec.rpartition(":")
        if name in MIXTURES:
            return spec
        if name in self.given:
            return prefix + colon + self.given[name]
        place = self.folder / name
        if self.stand_ins and not place.exists():
            _write_stand_in(place, paired=prefix.startswith("pairs"))
        for path in (place / "train.npz", place, place.with_suffix(".zip")):
            if path.exists():
                return f"{prefix}{colon}{path}"
        raise mg.MadganError(f"{name} is not in {self.folder}; give it as --data {name}=DATA")

    def test(self, spec: str, size: int | None = None) -> mg.data.Dataset:
        """The held-out examples of that data."""
        source = self.find(spec)
        if source.endswith("train.npz"):
            return mg.data.load(Path(source).with_name("test.npz"), size)
        if test := load_test_split(source, size):
            return test
        raise mg.MadganError(f"{source} has no test split")


def _write_stand_in(place: Path, paired: bool) -> None:
    """scikit-learn's digits of 8 pixels, in the form of the set that they stand in for."""
    digits = load_digits()
    images = (digits.images[:400, ..., None] * 15).astype(np.uint8)
    labels = digits.target[:400]
    if place.name != "mnist":
        images = images.repeat(3, -1)
    if place.name == "scenes":
        labels = np.array(_SCENES)[labels % len(_SCENES)]
    place.mkdir(parents=True)
    for split, part in [("train", np.s_[:300]), ("test", np.s_[300:])]:
        if not paired:
            np.savez(place / f"{split}.npz", images=images[part], labels=labels[part])
            continue
        (place / split).mkdir()
        for i, image in enumerate(images[part][:16]):
            Image.fromarray(np.hstack([image, 255 - image])).save(place / split / f"{i}.png")
