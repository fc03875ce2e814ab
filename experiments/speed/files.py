"""Decoding a folder, writing samples, and memory over a long run. Times are of whole processes.

python -m experiments.speed.files [--torch-python PATH]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from experiments.speed.measure import launch, random_images

PHOTOS, SAMPLES = 4_000, 10_000

LOADER = """
import pathlib, sys, numpy, torch
from PIL import Image, ImageOps
def decode(paths):
    fitted = (ImageOps.fit(Image.open(p).convert("RGB"), (64, 64), Image.LANCZOS) for p in paths)
    return torch.from_numpy(numpy.stack(list(fitted)))
paths = sorted(pathlib.Path(sys.argv[1]).iterdir())
torch.cat(list(torch.utils.data.DataLoader(paths, 64, num_workers=2, collate_fn=decode)))
"""

SAMPLER = """
import sys, numpy, torch
from experiments.speed.torch_nets import generator
net, n = generator("dcgan", 128, 100, 3).eval(), int(sys.argv[1])
with torch.inference_mode(), torch.autocast("cpu", enabled=sys.argv[3] == "bfloat16"):
    blocks = [(net(torch.randn(100, 100)) * 127.5 + 127.5).byte() for _ in range(n // 100)]
numpy.save(sys.argv[2], torch.cat(blocks).permute(0, 2, 3, 1))
"""


def main(torch_python: str, scratch: Path) -> None:
    madgan, cache = [sys.executable, "-m", "madgan_jax"], {"MADGAN_CACHE": str(scratch / "cache")}

    def report(task: str, *command: object) -> None:
        _, seconds, resident = launch(command, **cache)
        print(f"| {task} | {seconds:.2f} | {resident / 2**20:.0f} |", flush=True)

    print("| task | seconds | peak MB |\n| --- | --- | --- |")
    report("`madgan --help`", *madgan, "--help")

    photos = scratch / "photos"
    photos.mkdir()
    coarse = np.random.default_rng(0).integers(256, size=(30, 40, 3), dtype=np.uint8)
    Image.fromarray(coarse).resize((400, 300)).save(photos / "0.jpg")
    for i in range(1, PHOTOS):
        (photos / f"{i}.jpg").write_bytes((photos / "0.jpg").read_bytes())
    report(f"`inspect`, {PHOTOS:,} JPEGs of 400 x 300", *madgan, "inspect", photos)
    report("the same in PyTorch's `DataLoader`, two workers", torch_python, "-c", LOADER, photos)

    data, out = random_images(scratch / "data.npy", (32, 32, 3)), scratch / "samples.npy"
    launch(
        [*madgan, "train", data, "--preset=madgan-svhn", "--steps=1", "--out", scratch / "svhn"],
        **cache,
    )
    launch([*madgan, "sample", scratch / "svhn", "--out", out], **cache)
    report(
        f"`sample`, {SAMPLES:,} from `madgan-svhn`",
        *madgan,
        "sample",
        scratch / "svhn",
        "-n",
        SAMPLES,
        "--out",
        out,
    )
    for precision in ("float32", "bfloat16"):
        report(
            f"the same in PyTorch, {precision}",
            torch_python,
            "-c",
            SAMPLER,
            SAMPLES,
            out,
            precision,
        )

    # The first run of each pair fills the cache, so that no compiler's memory hides the trainer's.
    for name, source, steps in [
        ("madgan-stacked-mnist", data, 60),
        ("madgan-gmm1d", "gmm1d", 2_000),
    ]:
        train = [*madgan, "train", source, "--preset", name, "--set", f"log_every={steps // 10}"]
        launch([*train, "--steps", steps, "--out", scratch / name], **cache)
        for n in (steps, 10 * steps):
            report(
                f"`train`, {n:,} steps of `{name}`",
                *train,
                "--steps",
                n,
                "--out",
                scratch / f"{name}{n}",
            )

    launch([*madgan, "train", "ring", "--steps=1", "--out", scratch / "ring"], **cache)
    for n in (1_000, 10_000_000):
        report(
            f"`sample`, {n:,} points", *madgan, "sample", scratch / "ring", "-n", n, "--out", out
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch-python", default=sys.executable)
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args().torch_python, Path(folder))
