"""A run's generators as a file or a small folder, for use without the run."""

import functools
import os
from collections.abc import Callable
from pathlib import Path

import jax
import jax.export
import numpy as np
from jax import Array
from jax.interpreters.partial_eval import dce_jaxpr_consts

from madgan_jax.core.shard import Shard
from madgan_jax.kinds import writers
from madgan_jax.runs import checkpoints
from madgan_jax.runs.folder import CONFIG, Folder
from madgan_jax.runs.run import Run
from madgan_jax.tasks.inputs import destination
from madgan_jax.tasks.onnx import to_onnx

Generate = Callable[[Array, Array], Array]

_TRIED = 7  # examples, on which a converted file is checked


def export(run: Run, out: str | os.PathLike[str]) -> Path:
    """Write the generators that samples come from.

    Args:
        run: From `train` or `load`.
        out: An `.onnx` or a `.jax` file, which takes `z` and `generator` for any batch size and
            gives samples in the data's own units; or a new folder, which `load` opens.
    """
    path = destination(run, out)
    converters: dict[str, Callable[..., bytes]] = {".onnx": to_onnx, ".jax": _jax}
    if convert := converters.get(path.suffix.lower()):
        run.check(1, 0, None)
        prior = run.gan.parts.generators.prior
        z = np.asarray(Shard(_TRIED).draw(jax.random.key(0), prior), np.float32)
        generator = np.resize(np.array(run.in_use, np.int32), _TRIED)
        writers.write_bytes(path, convert(_generate(run, z.shape[1:]), z, generator))
    elif path.suffix[1:].isalpha() and not path.is_dir():
        raise writers.unwritable(path, "generators", ".onnx", ".jax", "a folder")
    else:
        with writers.new_folder(path) as partial:
            _write_folder(run, Folder(partial))
    return path


def _write_folder(run: Run, folder: Folder) -> None:
    """No path, picture, log or discriminator goes along, since each can tell of the data."""
    config = run.config
    data = config.data.model_copy(update={"source": None, "labels_source": None})
    training = config.training.model_copy(
        update=dict.fromkeys(["labels", "init", "extractor_weights"])
    )
    changes = {"data": data, "training": training, "exported": True}
    folder.write(CONFIG, config.model_copy(update=changes).text.encode())
    checkpoints.save(folder, jax.device_get(run.state.generators_only()))


def _generate(run: Run, latent: tuple[int, ...]) -> Generate:
    """The generators in JAX's primitives, with their weights as constants and no unused key.

    Modules call `len` on their inputs, which a symbolic batch size does not allow. So they are
    traced for one example, and that program is mapped.
    """
    variables, key = jax.device_get(run.state.sampled), jax.random.key(0)

    def one(z: Array, generator: Array) -> Array:
        outputs = run.gan.parts.generators.selected(variables, key, z[None], generator[None])
        return run.config.data.units.exported(outputs)[0]

    with jax.default_matmul_precision("highest"):
        traced = jax.make_jaxpr(one)(np.zeros(latent, np.float32), np.int32(0))
    program, used, _ = dce_jaxpr_consts(traced.jaxpr, [True], instantiate=True)
    constants = [constant for constant, is_used in zip(traced.consts, used, strict=True) if is_used]
    evaluate = functools.partial(jax.core.eval_jaxpr, program, constants)
    return lambda z, generator: jax.vmap(evaluate)(z, generator)[0]


def _jax(generate: Generate, z: np.ndarray, generator: np.ndarray) -> bytes:
    batch = jax.export.symbolic_shape("batch")
    inputs = (jax.ShapeDtypeStruct((*batch, *x.shape[1:]), x.dtype) for x in (z, generator))
    exported = jax.export.export(jax.jit(generate), platforms=("cpu", "cuda", "rocm", "tpu"))
    return bytes(exported(*inputs).serialize())
