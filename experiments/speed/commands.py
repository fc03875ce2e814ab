"""The commands that use a trained run, on few examples and on many, and their Python functions.

python -m experiments.speed.commands
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

import madgan_jax as mg
from experiments.speed.measure import launch, random_images

EXTRACTOR = "dinov2-small-112"


def main(scratch: Path) -> None:
    os.environ["MADGAN_CACHE"] = str(scratch / "cache")
    random = np.random.default_rng(0)

    def images(n: int) -> Path:
        return random_images(scratch / f"{n}.npy", (32, 32, 3), n)

    def folder(n: int, width: int) -> Path:
        (path := scratch / f"{n}-{width}").mkdir(exist_ok=True)
        for i, pixels in enumerate(random.integers(256, size=(n, 16, 16, 3), dtype=np.uint8)):
            Image.fromarray(pixels).resize((width, 256)).save(path / f"{i}.jpg")
        return path

    np.savez(scratch / "known.npz", images=np.load(images(1_000)), labels=np.arange(1_000) % 10)
    plain, classes, pairs = (
        mg.train(data, scratch / name, steps=1, progress=False, **settings)
        for name, data, settings in [
            ("plain", images(1_000), {"method": "balanced"}),
            ("classes", scratch / "known.npz", {"labels": 100}),
            ("pairs", f"pairs:{folder(8, 512)}", {}),
        ]
    )

    def report(
        command: str, run: mg.Run, sizes: tuple[int, int], given: Callable, call: Callable
    ) -> None:
        cells = []
        for attempt, n in enumerate((sizes[0], *sizes)):
            out = scratch / f"{command}{attempt}{'.npz' * (command != 'translate')}"
            to = {"evaluate": [], "interpolate": ["--out", out.with_suffix(".gif")]}
            arguments = [command, run.path, *given(n), *to.get(command, ["--out", out])]
            _, seconds, _ = launch([sys.executable, "-m", "madgan_jax", *arguments])
            cells.append(f"{seconds:.1f}")
        argument, start = given(sizes[1])[-1], time.perf_counter()
        call(run, argument)
        cells.append(f"{time.perf_counter() - start:.1f}")
        print(f"| `{command}` | {sizes[0]} / {sizes[1]:,} | {' | '.join(cells)} |", flush=True)

    print("| command | few / many | few, cold | few | many | many, in Python |")
    print("| --- " * 6 + "|")
    for command, run, many in [
        ("features", plain, 20_000),
        ("assign", plain, 20_000),
        ("classify", classes, 20_000),
        ("project", plain, 32),
    ]:
        report(command, run, (1, many), lambda n: [images(n)], getattr(mg, command))
    report(
        "interpolate",
        plain,
        (2, 1_000),
        lambda n: ["--frames", n],
        lambda run, n: mg.interpolate(run, frames=n),
    )
    report(
        "translate",
        pairs,
        (1, 200),
        lambda n: [folder(n, 256)],
        lambda run, path: [mg.translate(run, file) for file in path.iterdir()],
    )
    report(
        "evaluate",
        plain,
        (8, 300),
        lambda n: ["--extractor", EXTRACTOR, "-n", n],
        lambda run, n: mg.evaluate(run, extractor=EXTRACTOR, n=n),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as path:
        main(Path(path))
