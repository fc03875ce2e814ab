"""Image sets from TensorFlow Datasets."""

import contextlib
import importlib.util
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from madgan_jax.data import folders, images, ranges, store
from madgan_jax.data.dataset import Dataset, NoTestSplitError, Request
from madgan_jax.errors import MadganError, first_line


def folder_of(name: str) -> Path:
    """Where TFDS keeps a set, in all its configurations and versions."""
    root = os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets"
    return folders.absolute(root) / re.split("[/:]", name)[0]


def load_tfds(name: str, request: Request) -> Dataset:
    """The training split of a set, or the held-out one."""
    try:
        import tensorflow_datasets as tfds
    except ImportError as error:
        raise MadganError(f"tfds:{name} needs the 'tfds' extra: {first_line(error)}") from error

    with _blaming(name):
        builder = tfds.builder(name)
        if not builder.is_prepared():
            # ArrayRecord is built for Linux only.
            has_array_record = importlib.util.find_spec("array_record")
            builder.download_and_prepare(
                file_format="array_record" if has_array_record else "tfrecord"
            )
        splits, features = builder.info.splits, builder.info.features
        train = "train" if "train" in splits else next(iter(splits))
        held_out = (split for split in folders.HELD_OUT if split in splits and split != train)
        split = next(held_out, None) if request.split == "test" else train
    if split is None:
        raise NoTestSplitError

    def find(kind: type, usual: str) -> str | None:
        keys = [key for key, feature in features.items() if isinstance(feature, kind)]
        return usual if usual in keys else next(iter(keys), None)

    image, label = find(tfds.features.Image, "image"), find(tfds.features.ClassLabel, "label")
    if image is None:
        raise MadganError(f"tfds:{name} has no images, only {', '.join(features)}")
    # A side that varies is declared as None.
    height, width, channels = (n or images.LARGEST_DEFAULT + 1 for n in features[image].shape)
    shape = images.common_shape([(height, width, channels)], request.size)

    def picture(example: dict[str, Any]) -> Image.Image:
        return images.from_pixels(example[image])

    def read() -> store.Decoded:
        if builder.info.file_format == tfds.core.FileFormat.TFRECORD:
            records = _TFRecords(splits[split].filepaths, features.deserialize_example_np)
        else:
            records = builder.as_data_source(split)
        labels = np.zeros(len(records), np.int64)
        levels = ranges.Levels(lambda: (picture(r) for r in records), request.range)

        def decode(i: int) -> np.ndarray:
            example = records[i]
            labels[i] = example[label] if label else 0
            pixels = picture(example)
            return images.to_pixels(pixels, shape, levels.of(pixels))

        decoded = images.in_parallel(decode, len(records))
        return store.Decoded(
            decoded, "images", labels=labels if label else None, ranges=lambda: [levels.range]
        )

    folder = Path(builder.data_dir)
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    with _blaming(name):
        return store.cached((builder.data_dir, split, request.size, request.range), files, read)


@contextlib.contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except MadganError:
        raise
    except ModuleNotFoundError as error:
        raise MadganError(f"tfds:{name} needs {error.name or 'tensorflow'}; install it") from error
    except Exception as error:  # TFDS passes on whatever a builder or the network raises.
        raise MadganError(f"cannot load tfds:{name}: {first_line(error)}") from error


class _TFRecords(Sequence[Any]):
    """The examples of TFRecord files, which TFDS itself reads only in order and with TensorFlow.

    A record is its length in 8 bytes, a checksum in 4, its content, and another checksum.
    """

    def __init__(self, files: Iterable[Any], parse: Callable[[bytes], Any]) -> None:
        self._parse, self._places = parse, []
        for path in files:
            with path.open("rb") as file:
                while header := file.read(12):
                    length = int.from_bytes(header[:8], "little")
                    self._places.append((path, file.tell(), length))
                    file.seek(file.tell() + length + 4)

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: Any) -> Any:
        path, start, length = self._places[index]
        with path.open("rb") as file:
            file.seek(start)
            return self._parse(file.read(length))
