"""Store a small run of each kind, with its data and its outputs before and after resuming.

It made these folders with commit da4d55b, and serves as the pattern for a later format:

    python store.py FOLDER
"""

import os
import shutil
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
from PIL import Image

import madgan_jax as mg

SMALL = {
    "generator_width": 2,
    "discriminator_width": 2,
    "batch_size": 4,
    "steps": 4,
    "log_every": 2,
    "checkpoint_every": 4,
    "sample_every": 4,
    "precision": "float32",
}
RUNS = {
    "images": ("data.npz", {"generators": 3, "latent_size": 4, "code_size": 2}),
    "pairs": ("pairs:data", {}),
    "labels": ("data.npz", {"labels": 4, "latent_size": 4}),
    "cesgan": ("data.csv", {"method": "cesgan"}),
    "unfinished": (
        "data.csv",
        {"method": "gogan", "steps": 600, "checkpoint_every": 600, "sample_every": 600},
    ),
}


def write_data(source):
    random = np.random.default_rng(0)
    images = random.integers(256, size=(8, 4, 4, 3), dtype=np.uint8).repeat(3, 1).repeat(3, 2)
    if source == "data.npz":
        np.savez_compressed(source, images=images, labels=np.arange(8) % 2)
    elif source == "data.csv":
        np.savetxt(source, random.normal(size=(40, 2)), "%.3f", ",", header="a,b", comments="")
    else:
        os.mkdir("data")
        for i, image in enumerate(images[:4, :8, :8]):
            Image.fromarray(np.hstack([image, 255 - image])).save(f"data/{i}.png")


def outputs(run):
    return mg.translate(run, "data/0.png") if run.config.data.inputs else run.sample(8)


def interrupt():
    while not os.path.exists("run/metrics.jsonl"):
        time.sleep(0.001)
    os.kill(os.getpid(), signal.SIGINT)


def store(name):
    source, settings = RUNS[name]
    write_data(source)
    if name == "unfinished":
        threading.Thread(target=interrupt).start()
    try:
        mg.train(source, "run", **SMALL | settings)
    except KeyboardInterrupt:
        assert name == "unfinished"
    Path("run/.lock").unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree("run", f"{scratch}/run")
        resumed = mg.train(source, copy, steps=None if name == "unfinished" else 6)
    np.savez_compressed("outputs.npz", stored=outputs(mg.load("run")), resumed=outputs(resumed))


if __name__ == "__main__":
    root = Path(sys.argv[1]).resolve()
    for name in sys.argv[2:] or RUNS:
        (root / name).mkdir(parents=True)
        os.chdir(root / name)
        store(name)
