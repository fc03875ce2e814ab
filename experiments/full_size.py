"""A few real steps of each large preset at its full size, on stand-in data.

The data is `scenes.zip`, photographs, and `edges2shoes`, side-by-side pairs.
"""

import numpy as np

import madgan_jax as mg
from experiments import harness
from madgan_jax.runs.folder import Folder
from madgan_jax.runs.presets import PRESETS

STEPS = 6

_LARGE = [name for name, preset in PRESETS.items() if preset.get("size", 0) >= 64]
ARMS = {name: {} for name in [*_LARGE, "cesgan-cifar10-resnet"]}


def measure(arm: harness.Arm) -> harness.Result:
    if PRESETS[arm.name]["nets"] == "unet":
        data = f"pairs-right:{arm.data / 'edges2shoes'}"
    else:
        data = mg.data.load(arm.data / "scenes.zip").examples[::20]
    run = arm.train(data, preset=arm.name, steps=STEPS, sample_every=STEPS, checkpoint_every=STEPS)
    last = Folder(run.path).read_log()[-1]
    losses = {name: value for name, value in last.items() if name.endswith("loss")}
    assert np.isfinite(list(losses.values())).all()
    shape = {"shape": run.config.data.output_shape, "batch": run.config.training.batch_size}
    return harness.about(run) | shape | losses


def table(results: dict[str, harness.Result]) -> str:
    rows = (
        [f"`{arm}`", r["shape"][0], r["batch"], r["steps"], r["device"]]
        for arm, r in results.items()
    )
    return harness.markdown(["preset", "pixels", "batch", "steps taken", "on"], rows)


if __name__ == "__main__":
    harness.main(__file__, ARMS, measure, table)
