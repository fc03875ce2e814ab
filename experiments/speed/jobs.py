"""Whole jobs on small and large inputs, through the command and through Python.

python -m experiments.speed.jobs [JOB ...]

Training takes four steps, so its time is that of reading, starting, compiling and saving.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import madgan_jax as mg
from experiments.harness.views import markdown
from experiments.speed.measure import launch, random_images, random_table
from madgan_jax.tasks.sampling import export_samples

STEPS = 4
Call = tuple[list[Any], Callable[[Path], Any]]
"""A command without its `--out`, and the same in Python as a function of that."""


def training(data: Path, **settings: Any) -> Call:
    settings |= {"steps": STEPS}
    command = ["train", data, *(f"--set={name}={value}" for name, value in settings.items())]
    return command, lambda out: mg.train(data, out, progress=False, **settings)


def jobs(scratch: Path) -> dict[str, tuple[tuple[int, ...], str, Callable[[int], Call]]]:
    """For each job: its sizes, its output's suffix, and its calls at a size."""
    random = np.random.default_rng(0)

    def photographs(n: int) -> Path:
        return random_images(scratch / f"{n}.npy", (32, 32, 3), n)

    def classes(n: int) -> Path:
        images = 255 * random.integers(2, size=(n, 28, 28, 1), dtype=np.uint8)
        np.savez(path := scratch / f"{n}.npz", images=images, labels=np.arange(n) % 10)
        return path

    def fields(n: int) -> Path:
        np.save(path := scratch / f"fields{n}.npy", random.standard_normal((n, 24, 40, 5), "f"))
        return path

    def table(rows: int = 2_000, columns: int = 16) -> Path:
        return random_table(scratch / f"{rows}x{columns}.csv", rows, columns)

    def trained(name: str, data: Callable[[int], Path]) -> Path:
        if not (path := scratch / name).exists():
            training(data(2_000))[1](path)
        return path

    def sampling(run: Path, n: int, *options: str, **steering: Any) -> Call:
        command = ["sample", run, "-n", n, *options]
        return command, lambda out: export_samples(mg.load(run), out, n, **steering)

    def exporting(_: int) -> Call:
        run = trained("photographs", photographs)
        return ["export", run], lambda out: mg.export(mg.load(run), out)

    def tuning(n: int) -> Call:
        return training(photographs(n), init=trained("photographs", photographs))

    def images(n: int) -> Call:
        return sampling(trained("photographs", photographs), n, "--truncation=0.7", truncation=0.7)

    def subgroup(n: int) -> Call:  # about 1 in 300 rows
        return sampling(trained("table", table), n, "--where=c6=w0", where={"c6": "w0"})

    return {
        "train-photographs": ((2_000, 50_000), "", lambda n: training(photographs(n))),
        "train-init": ((2_000,), "", tuning),
        "train-classes": ((20_000,), "", lambda n: training(classes(n), conditional=True)),
        "train-fields": ((5_000,), "", lambda n: training(fields(n))),
        "train-rows": ((2_000, 1_000_000), "", lambda n: training(table(n))),
        "train-columns": ((5_000,), "", lambda n: training(table(columns=n))),
        "sample-photographs": ((1, 20_000), ".npz", images),
        "sample-rows": ((1, 100_000), ".csv", lambda n: sampling(trained("table", table), n)),
        "sample-subgroup": ((100_000,), ".csv", subgroup),
        "export-onnx": ((1,), ".onnx", exporting),
        "export-jax": ((1,), ".jax", exporting),
        "export-folder": ((1,), "", exporting),
    }


def main(scratch: Path, names: list[str]) -> None:
    os.environ["MADGAN_CACHE"] = str(scratch / "cache")
    known, rows = jobs(scratch), []
    for name in names or known:
        sizes, suffix, calls = known[name]
        for size in sizes:
            (command, call), out = calls(size), f"{name}-{size}{suffix}"
            command = [sys.executable, "-m", "madgan_jax", *command, "--out", scratch / f"a-{out}"]
            _, seconds, peak = launch(command)
            start = time.perf_counter()
            call(scratch / f"b-{out}")
            times = (f"{each:.1f}" for each in (seconds, time.perf_counter() - start))
            rows.append([f"`{name}`", f"{size:,}", f"{peak / 2**20:,.0f}", *times])
            print(*rows[-1], file=sys.stderr, flush=True)
    print(markdown(["job", "size", "peak MB", "command, s", "then in Python, s"], rows))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as path:
        main(Path(path), sys.argv[1:])
