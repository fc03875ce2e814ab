"""What each command does, and prints. Results go to standard output."""

import contextlib
import json
from pathlib import Path
from typing import Any

import jax
import numpy as np

from madgan_jax.data import Dataset, Units
from madgan_jax.data import load as load_data
from madgan_jax.runs import devices, evaluation, export, training
from madgan_jax.runs.config import Training, parse, types_of
from madgan_jax.runs.folder import Folder
from madgan_jax.runs.run import load


def train(data: str, out: Path, dry_run: bool, settings: dict[str, Any]) -> None:
    _split_cpu(settings.get("devices"))
    if dry_run:
        print(training.prepare(data, Folder(out), settings).config.model_dump_json(indent=2))
        return
    run = training.start(data, Folder(out), settings)
    print(f"{out} has taken {run.state.step} steps; see {Folder(out).picture(int(run.state.step))}")


def sample(run: Path, n: int, out: Path, seed: int, generator: int | None) -> None:
    with devices.compilation_cached():
        export.export_samples(load(run), out, n, seed, generator)
    print(out)


def evaluate(run: Path, as_json: bool, seed: int, data: str | None) -> None:
    with devices.compilation_cached():
        result = evaluation.evaluate(load(run), seed, data)
    if as_json:
        # JSON has no infinity, which is the KL of samples that all miss the data.
        print(json.dumps(json.loads(json.dumps(result), parse_constant=lambda _: None), indent=2))
        return
    scores, floor = result.pop("scores"), result.pop("floor")
    print(", ".join(f"{name}: {value}" for name, value in result.items()))
    print(f"{'':20}{'score':>12}{'floor':>12}")
    for name in scores:
        print(f"{name:20}{scores[name]:12.5g}{floor[name]:12.5g}")


def inspect(data: str, size: int | None, out: Path | None) -> None:
    dataset = load_data(data, size)
    if out:
        export.export_data(dataset, out)
    print("\n".join(_describe(dataset)))


def _describe(dataset: Dataset) -> list[str]:
    if dataset.is_images:
        height, width, channels = dataset.shape
        colour = "grey" if channels == 1 else "RGB"
        lines = [f"{len(dataset)} images, {height} x {width} x {channels} ({colour}, height first)"]
    else:
        units: Any = Units.of(dataset)
        names = dataset.columns or [str(i + 1) for i in range(dataset.shape[0])]
        lines = [f"{len(dataset)} rows, {len(names)} columns"]
        lines.append(f"{'column':24}{'mean':>14}{'deviation':>14}{'first row':>14}")
        for name, *values in zip(names, units.mean, units.scale, dataset.examples[0], strict=True):
            lines.append(f"{name:24}" + "".join(f"{value:14.6g}" for value in values))
    if dataset.labels is not None:
        lines.append(f"{len(np.unique(dataset.labels))} classes, which training does not use")
    if dataset.skipped:
        more = ", ..." * (len(dataset.skipped) > 5)
        lines.append(
            f"{len(dataset.skipped)} other files left out: {', '.join(dataset.skipped[:5])}{more}"
        )
    return lines


def _split_cpu(count: Any) -> None:
    """Let `--devices N` work on a machine with no accelerator, as N devices on its CPU."""
    count = parse({"devices": count}, types_of(Training))["devices"]
    if count:
        with contextlib.suppress(RuntimeError):  # JAX is already running, with the devices it has.
            jax.config.update("jax_num_cpu_devices", count)
