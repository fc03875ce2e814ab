"""The pretrained networks that image scores are measured in, and where their weights come from."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np
from jax import Array

from madgan_jax.errors import MadganError, unknown
from madgan_jax.pretrained.dinov2 import Dinov2
from madgan_jax.pretrained.downloads import Download, HubFile, fetch
from madgan_jax.pretrained.inception import Inception
from madgan_jax.pretrained.weights import load_variables


class Extractor(NamedTuple):
    """A feature net.

    Attributes:
        name: Goes into the name of each score, and keys the cache of the data's statistics. Two
            nets that compute different features must have different names.
        apply: From a batch of uint8 RGB images to their features, and class logits or `None`.
        batch_size: How many images `apply` is given, always.
    """

    name: str
    apply: Callable[[np.ndarray], tuple[Any, Any]]
    batch_size: int = 16


_INCEPTION = Download(
    "https://github.com/mseitzer/pytorch-fid/releases/download/fid_weights/"
    "pt_inception-2015-12-05-6726825d.pth",
    "6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2",
)
_DINOV2 = HubFile(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
)

EXTRACTORS: dict[str, tuple[nn.Module, Download | HubFile]] = {
    "inception": (Inception(), _INCEPTION),
    "dinov2-small": (Dinov2(224), _DINOV2),
    "dinov2-small-112": (Dinov2(112), _DINOV2),
}
"""The networks that `--extractor` can name, each with its published weights."""


def load_extractor(name: str, weights: str | os.PathLike[str] | None = None) -> Extractor:
    """One of `EXTRACTORS`, with its published weights or those in a file.

    Any file but the published one adds the start of its SHA-256 to the name, so that its scores
    cannot be taken for those of the literature.
    """
    if name not in EXTRACTORS:
        raise unknown("extractor", name, EXTRACTORS)
    module, published = EXTRACTORS[name]
    path = (
        fetch(published, name, "give a copy with --weights")
        if weights is None
        else Path(weights).expanduser()
    )
    if not path.is_file():
        raise MadganError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    variables = jax.device_put(load_variables(module, path))

    @jax.jit
    def apply(variables: dict[str, Any], images: Array) -> Any:
        # An accelerator's default rounds the operands, and scores would depend on the device.
        with jax.default_matmul_precision("highest"):
            return module.apply(variables, images)

    return Extractor(
        name if digest == published.sha256 else f"{name}-{digest[:8]}",
        lambda images: apply(variables, images),
        16 if jax.default_backend() == "cpu" else 128,
    )
