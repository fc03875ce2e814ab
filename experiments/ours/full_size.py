"""A few real steps of each large preset at its full size, on stand-in data."""

import madgan_jax as mg
from experiments.harness import Experiment, Result, Trial, scores
from madgan_jax.methods.presets import PRESETS

_LARGE = [name for name, preset in PRESETS.items() if preset.get("size", 0) >= 64]
_FEW_STEPS = {"steps": 2, "log_every": 1, "sample_every": 2, "checkpoint_every": 2}

_DATA = {"scenes": scores.Subset("scenes", 320), "edges2shoes": "pairs-right:edges2shoes"}

ARMS = {
    f"{data}-with-{name}": {"data": _DATA[data], "preset": name, "size": PRESETS[name]["size"]}
    | _FEW_STEPS
    for name in [*_LARGE, "cesgan-cifar10-resnet"]
    for data in ["edges2shoes" if "l1" in PRESETS[name] else "scenes"]
}


def measure(trial: Trial, run: mg.Run) -> Result:
    last = run.log[-1]
    return {"scores": {name: value for name, value in last.items() if name.endswith("loss")}}


EXPERIMENT = Experiment(__file__, ARMS, measure, draw=None)


if __name__ == "__main__":
    EXPERIMENT.main()
