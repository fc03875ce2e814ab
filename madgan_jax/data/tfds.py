"""Image sets from TensorFlow Datasets."""

import contextlib
import sys
from pathlib import Path

import numpy as np

from madgan_jax.data import images, store
from madgan_jax.data.dataset import Dataset
from madgan_jax.errors import MadganError, first_line


def load_tfds(name: str, size: int | None, test: bool = False) -> Dataset | None:
    """The training split of a set, or with `test` its test split if it has one."""
    try:
        import tensorflow_datasets as tfds
    except ImportError as error:
        raise MadganError(f"tfds:{name} needs the 'tfds' extra: {first_line(error)}") from error

    try:
        with contextlib.redirect_stdout(sys.stderr):
            builder = tfds.builder(name)
            if not builder.is_prepared():
                builder.download_and_prepare(file_format="array_record")
            splits, features = builder.info.splits, builder.info.features
            if test and "test" not in splits:
                return None
            split = "test" if test else "train" if "train" in splits else next(iter(splits))
            source = builder.as_data_source(split)
    except ModuleNotFoundError as error:
        raise MadganError(
            f"preparing tfds:{name} needs {error.name or 'tensorflow'}; install it"
        ) from error
    except Exception as error:  # TFDS passes on whatever a builder or the network raises.
        raise MadganError(f"cannot load tfds:{name}: {first_line(error)}") from error

    def find(kind: type, usual: str) -> str | None:
        keys = [key for key, feature in features.items() if isinstance(feature, kind)]
        return usual if usual in keys else next(iter(keys), None)

    image, label = find(tfds.features.Image, "image"), find(tfds.features.ClassLabel, "label")
    if image is None:
        raise MadganError(f"tfds:{name} has no images, only {', '.join(features)}")
    # A side that varies is declared as None.
    height, width, channels = (n or images.LARGEST_DEFAULT + 1 for n in features[image].shape)
    shape = images.common_shape([(height, width, channels)], size)

    def read() -> store.Decoded:
        labels = np.zeros(len(source), np.int64)

        def decode(i: int) -> np.ndarray:
            example = source[i]
            labels[i] = example[label] if label else 0
            return images.to_pixels(images.from_pixels(example[image]), shape)

        return store.Decoded(
            images.in_parallel(decode, len(source)), labels=labels if label else None
        )

    folder = Path(builder.data_dir)
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    return store.cached((builder.data_dir, split, size), files, read)
