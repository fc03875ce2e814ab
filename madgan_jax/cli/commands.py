"""What each command does, and prints. Results go to standard output.

Each imports only what it needs, since loading JAX alone takes longer than `inspect` does.
"""

import contextlib
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from madgan_jax.data import load as load_data
from madgan_jax.data.dataset import blocks
from madgan_jax.kinds import KINDS, writers
from madgan_jax.runs.outputs import output_path

if TYPE_CHECKING:
    from madgan_jax.runs.run import Run

# Scores of checkpoints that are equally good differ by less than this factor.
_CLEARLY = 1.25


def train(data: str, out: str, dry_run: bool, settings: dict[str, Any]) -> None:
    from madgan_jax.runs import devices
    from madgan_jax.runs.config.resolve import check
    from madgan_jax.runs.folder import REPORT, Folder
    from madgan_jax.runs.training import hosts, trainer

    devices.split_cpu(check({"devices": settings.get("devices")}, custom=True).get("devices"))
    if dry_run:
        print(trainer.prepare(data, Folder(out), settings)[0].setup.config.text, end="")
        return
    run = trainer.start(data, Folder(out), settings)
    if hosts.is_first():
        in_use = f", with {len(run.in_use)} of {run.generators} generators in use"
        summary = f"{run.path} has taken {run.state.step} steps{in_use * (run.generators > 1)}"
        print(f"{summary}; see {run.path / REPORT}")


def sample(run: str, step: Any, out: str, **options: Any) -> None:
    from madgan_jax.tasks.sampling import export_samples

    with _opened(run, step, advise=True) as opened:
        export_samples(opened, out, **options)
    print(out)


def export(run: str, step: Any, out: str) -> None:
    from madgan_jax.tasks import exporting

    with _opened(run, step, advise=True) as opened:
        print(exporting.export(opened, out))


def evaluate(run: str, step: Any, as_json: bool, **options: Any) -> None:
    from madgan_jax.tasks import evaluation

    with _opened(run, step) as opened:
        result = evaluation.evaluate(opened, **options)
    if as_json:
        # JSON has no infinity, which is the KL of samples that all miss the data.
        print(json.dumps(json.loads(json.dumps(result), parse_constant=lambda _: None), indent=2))
        return
    scores, floor = result.pop("scores"), result.pop("floor")
    findings = result.pop("findings", {})
    variety, collapsed = result.pop("variety", {}), result.pop("collapsed_generators", ())
    print(", ".join(f"{name}: {value}" for name, value in result.items()))
    width = max(map(len, scores)) + 2
    print(f"{'':{width}}{'score':>12}" + f"{'floor':>12}" * bool(floor))
    for name, score in scores.items():
        print(f"{name:{width}}{score:12.5g}" + (f"{floor[name]:12.5g}" if name in floor else ""))
    for i, ratio in variety.items():
        print(f"variety of generator {i}: {ratio:.2f}{', collapsed' * (i in collapsed)}")
    for title, entries in findings.items():
        print(
            f"\n{title}", *(f"{value:10.3f}  {name}" for name, value in entries.items()), sep="\n"
        )


def inspect(data: str, size: str | None, out: str | None, drop: Any, column_types: Any) -> None:
    path = out and output_path(out, data)
    if path and path.suffix.lower() not in (".png", ".npz"):
        raise writers.unwritable(path, "data", ".npz", ".png")
    dataset = load_data(data, size, drop=drop or (), types=column_types or ())
    kind = KINDS[dataset.kind]
    if path and path.suffix.lower() == ".png":
        writers.write_bytes(path, kind.draw_data(dataset))
    elif path:
        writers.write_arrays(path, len(dataset), {"samples": blocks(dataset.examples)})
    print("\n".join(kind.describe(dataset)))
    for side, levels in [("pixels", dataset.range), ("targets' pixels", dataset.target_range)]:
        if levels:
            print(f"{side} run from {levels[0]:g} (black) to {levels[1]:g} (white)")
    if dataset.labels is not None:
        print(f"{len(np.unique(dataset.labels))} classes, for --conditional or --labels")
    if skipped := dataset.skipped:
        more = ", ..." * (len(skipped) > 5)
        print(f"{len(skipped)} other files left out: {', '.join(skipped[:5])}{more}")


def assign(run: str, step: Any, data: str, out: str, what: str = "generator") -> None:
    from madgan_jax.tasks.predictions import export_predictions

    with _opened(run, step) as opened:
        labels = export_predictions(opened, data, out, what).labels
    print(f"{what:24}{'examples':>10}")
    for label, count in zip(*np.unique(labels, return_counts=True), strict=True):
        print(f"{label!s:24}{count:10}")


def classify(**arguments: Any) -> None:
    assign(**arguments, what="class")


def translate(run: str, step: Any, input: str, out: str, seed: int) -> None:
    from madgan_jax.tasks.translation import translate_files

    with _opened(run, step, advise=True) as opened:
        print(f"{translate_files(opened, input, out, seed)} images in {out}")


def features(run: str, step: Any, data: str, out: str) -> None:
    from madgan_jax.tasks.features import export_features

    with _opened(run, step) as opened:
        export_features(opened, data, out)
    print(out)


def project(run: str, step: Any, data: str, out: str, **options: Any) -> None:
    from madgan_jax.tasks.projection import export_projection

    with _opened(run, step) as opened:
        found = export_projection(opened, data, out, **options)
    print(f"{out}: {opened.config.data.describe_errors(found.error)}")


def interpolate(run: str, step: Any, a: Any, b: Any, out: str, **options: Any) -> None:
    from madgan_jax.tasks.interpolation import export_interpolation

    with _opened(run, step) as opened:
        export_interpolation(opened, a, b, out, **options)
    print(out)


def compare(runs: list[str], out: str) -> None:
    from madgan_jax.runs.report import page

    print(page.compare(runs, out))


@contextlib.contextmanager
def _opened(path: str, step: Any, advise: bool = False) -> Iterator["Run"]:
    """With `advise`, a clearly better checkpoint than the newest is named once the work is done."""
    from madgan_jax.runs import checkpoints, devices
    from madgan_jax.runs.folder import Folder
    from madgan_jax.runs.run import load, notify

    with devices.compilation_cached():
        yield (run := load(path, step=step))
    if advise and step is None:
        rows, saved = run.log, checkpoints.steps(Folder(path))
        own, best = (checkpoints.best(rows, steps) for steps in ([int(run.state.step)], saved))
        if own and best and _CLEARLY * best["score"] < own["score"]:
            notify(
                f"this is step {own['step']}, which scored {own['score']:.3g}; step {best['step']} "
                f"did better with {best['score']:.3g}, and --step best opens it"
            )
