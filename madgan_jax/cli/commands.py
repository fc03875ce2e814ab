"""What each command does, and prints. Results go to standard output.

Each imports only what it needs, since loading JAX alone takes longer than `inspect` does.
"""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from madgan_jax.data import Dataset
from madgan_jax.data import load as load_data
from madgan_jax.runs import export

if TYPE_CHECKING:
    from madgan_jax.runs.run import Run


def train(data: str, out: Path, dry_run: bool, settings: dict[str, Any]) -> None:
    from madgan_jax.runs import devices, hosts, training
    from madgan_jax.runs.config import Training, parse, types_of
    from madgan_jax.runs.folder import Folder

    devices.split_cpu(parse({"devices": settings.get("devices")}, types_of(Training))["devices"])
    if dry_run:
        print(training.prepare(data, Folder(out), settings).config.text, end="")
        return
    run = training.start(data, Folder(out), settings)
    if hosts.is_first():
        in_use = f", with {len(run.in_use)} of {run.generators} generators in use"
        summary = f"{out} has taken {run.state.step} steps{in_use if run.generators > 1 else ''}"
        print(f"{summary}; see {out / 'report.html'}")


def sample(run: Path, out: Path, **options: Any) -> None:
    with _opened(run) as opened:
        export.export_samples(opened, out, **options)
    print(out)


def evaluate(run: Path, as_json: bool, **options: Any) -> None:
    from madgan_jax.tasks import evaluation

    with _opened(run) as opened:
        result = evaluation.evaluate(opened, **options)
    if as_json:
        # JSON has no infinity, which is the KL of samples that all miss the data.
        print(json.dumps(json.loads(json.dumps(result), parse_constant=lambda _: None), indent=2))
        return
    scores, floor = result.pop("scores"), result.pop("floor")
    print(", ".join(f"{name}: {value}" for name, value in result.items()))
    width = max(map(len, scores)) + 2
    print(f"{'':{width}}{'score':>12}" + f"{'floor':>12}" * bool(floor))
    for name, score in scores.items():
        print(f"{name:{width}}{score:12.5g}" + (f"{floor[name]:12.5g}" if name in floor else ""))


def inspect(data: str, size: int | None, out: Path | None) -> None:
    dataset = load_data(data, size)
    if out:
        export.export_data(dataset, out)
    print("\n".join(_describe(dataset)))


def assign(run: Path, data: str, out: Path) -> None:
    _judge(run, data, out, "generator")


def classify(run: Path, data: str, out: Path) -> None:
    _judge(run, data, out, "class")


def translate(run: Path, input: Path, out: Path, seed: int) -> None:
    from madgan_jax.tasks.translation import translate_files

    with _opened(run) as opened:
        print(f"{translate_files(opened, input, out, seed)} images in {out}")


def features(run: Path, data: str, out: Path) -> None:
    from madgan_jax.tasks.features import export_features

    with _opened(run) as opened:
        export_features(opened, data, out)
    print(out)


def project(run: Path, data: str, out: Path, **options: Any) -> None:
    from madgan_jax.tasks.projection import export_projection

    with _opened(run) as opened:
        found = export_projection(opened, data, out, **options)
    if found.targets.ndim == 4:
        print(f"{out}: median {np.median(found.psnr):.1f} dB, worst {found.psnr.min():.1f} dB")
    else:
        print(f"{out}: median error {np.median(found.error):.3g}, worst {found.error.max():.3g}")


def interpolate(run: Path, a: str | None, b: str | None, out: Path, **options: Any) -> None:
    from madgan_jax.tasks.interpolation import export_interpolation

    with _opened(run) as opened:
        export_interpolation(opened, a, b, out, **options)
    print(out)


def compare(runs: list[Path], out: Path) -> None:
    from madgan_jax.runs import report

    print(report.compare(runs, out))


@contextlib.contextmanager
def _opened(path: Path) -> Iterator["Run"]:
    from madgan_jax.runs import devices
    from madgan_jax.runs.run import load

    with devices.compilation_cached():
        yield load(path)


def _judge(run: Path, data: str, out: Path, kind: str) -> None:
    from madgan_jax.tasks.verdicts import export_verdicts

    with _opened(run) as opened:
        labels = export_verdicts(opened, data, out, kind).labels
    print(f"{kind:24}{'examples':>10}")
    for label, count in zip(*np.unique(labels, return_counts=True), strict=True):
        print(f"{label!s:24}{count:10}")


def _describe(dataset: Dataset) -> list[str]:
    if dataset.is_images:
        height, width, channels = dataset.shape
        colour = {1: "grey", 3: "RGB"}
        lines = [f"{len(dataset)} images, {height} x {width} x {channels}"]
        if dataset.inputs:
            sides = f"{colour[dataset.inputs]} input to {colour[channels - dataset.inputs]} target"
            lines = [f"{len(dataset)} pairs, {height} x {width} ({sides}, height first)"]
        else:
            lines[0] += f" ({colour[channels]}, height first)"
    else:
        names = dataset.columns or [str(i + 1) for i in range(dataset.shape[0])]
        lines = [f"{len(dataset)} rows, {len(names)} columns"]
        headings = ("least", "mean", "greatest", "deviation", "first row")
        lines.append(f"{'column':24}" + "".join(f"{heading:>14}" for heading in headings))
        for i, name in enumerate(names):
            column = dataset.examples[:, i]
            values = column.min(), column.mean(), column.max(), column.std(), column[0]
            lines.append(f"{name:24}" + "".join(f"{value:14.6g}" for value in values))
    if dataset.labels is not None:
        lines.append(f"{len(np.unique(dataset.labels))} classes, which only --labels uses")
    if dataset.skipped:
        more = ", ..." * (len(dataset.skipped) > 5)
        lines.append(
            f"{len(dataset.skipped)} other files left out: {', '.join(dataset.skipped[:5])}{more}"
        )
    return lines
