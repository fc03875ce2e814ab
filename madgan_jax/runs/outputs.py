"""The one check of every path that a command writes its results to."""

import os
from pathlib import Path

from madgan_jax.data.manifest import Manifest
from madgan_jax.data.outputs import refuse_overwriting
from madgan_jax.errors import MadganError
from madgan_jax.runs.storage import URL


def output_path(
    out: str | os.PathLike[str], *sources: object, manifest: Manifest | None = None
) -> Path:
    """`out` as a local path that neither replaces nor joins any file of the DATA in `sources`."""
    if URL.match(os.fspath(out)):
        raise MadganError(
            f"cannot write {out}: only a run can lie in a bucket; choose a local path"
        )
    path = Path(out).expanduser()
    named = (os.fspath(source) for source in sources if isinstance(source, str | os.PathLike))
    refuse_overwriting(path, *named, manifest=manifest)
    return path
