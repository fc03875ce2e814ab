"""From format 1 to format 2. A stored run is migrated as it is read, and stays as it is."""

import re
from collections.abc import Container
from typing import Any

from madgan_jax.methods.table import METHODS

_GMM_ARRAY = re.compile(r"(?<=\.)(centres?|axes|inverses|heights)$")


def config(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 told the kinds by their shapes, and derived some options anew on every start."""
    data, model = dict(stored["data"]), stored["model"]
    if data["units"]["columns"] is None:
        data["kind"] = "pairs" if data["inputs"] else "images"
        del data["units"], data["columns"]
    if model:
        core = METHODS[model["method"]].costs(model["options"])[0]
        derived = core.derived(stored["training"]["steps"], len(data["classes"] or ()))
        model = model | {"options": derived | model["options"]}
    return stored | {"data": {"kind": "tables"} | data, "model": model}


def checkpoint_files(files: dict[str, bytes]) -> dict[str, bytes]:
    """Below a path with brackets, Orbax never merged its one process's files into the top."""
    if "manifest.ocdbt" in files:
        return files
    return {name.removeprefix("ocdbt.process_0/"): content for name, content in files.items()}


def checkpoint_arrays(arrays: dict[str, Any], known: Container[str]) -> dict[str, Any]:
    """The arrays of a GMM were loose variables, and are now the fields of one."""
    return {n if n in known else _GMM_ARRAY.sub(r"gmm.\1", n): a for n, a in arrays.items()}
