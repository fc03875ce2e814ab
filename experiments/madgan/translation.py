"""MAD-GAN's Figures 6 to 8, 12 and 13: several answers to one image, against InfoGAN's."""

from pathlib import Path

import jax
import numpy as np

import madgan_jax as mg
from experiments.harness import Claim, Experiment, Result, Trial, cheaper
from experiments.harness.views import save_images
from madgan_jax.metrics.pairs import answer_scores

_METHODS = {
    "pix2pix": {"method": "gan"},
    "infogan": {"method": "infogan"},
    "infogan-separate-q": {"method": "infogan", "separate_q": True},
    "infogan-noise": {"method": "infogan", "latent_size": 1},
    "madgan-sim": {"method": "madgan-sim"},
    "madgan": {},
}
_HANDBAGS = {"data": "pairs:edges2handbags", "preset": "madgan-edges2handbags"}
_NIGHTS = {"data": "pairs:night2day", "preset": "madgan-night2day"}
PAPER = {arm: _HANDBAGS | own for arm, own in _METHODS.items()}
PAPER |= {f"nights-{arm}": _NIGHTS | _METHODS[arm] for arm in ("madgan", "madgan-sim")}

PAPER_LOSS = {"l1": 10.0, "relax": 1.0, "roll": 0.0}
"""Keeps the package's default nets, and turns off what its defaults add to the paper."""

CPU = cheaper(_METHODS, data="pairs-right:edges2shoes", size=32, steps=2_500, **PAPER_LOSS)

SCORED, SHOWN = 200, 10


def answers(trial: Trial, run: mg.Run, count: int) -> tuple[np.ndarray, ...]:
    """Held-out inputs, three answers to each, and the true images."""
    test = trial.sources.test(trial.spec, run.config.training.size)
    inputs, targets = np.split(test.examples[:count], [test.inputs], -1)
    if trial.arm != "pix2pix":
        return inputs, run.answers(inputs), targets
    # Its only source of variety is dropout that stays on.
    units, z = run.config.data.units, np.zeros((len(inputs), 0), np.float32)
    apply = jax.jit(mg.lowered(run.gan.parts.generators.apply))
    keys = jax.random.split(jax.random.key(0), 3)
    outputs = [apply(run.state.sampled, key, z, units.unpack(inputs))[0] for key in keys]
    return inputs, units.restore(np.concatenate(outputs)), targets


def measure(trial: Trial, run: mg.Run) -> Result:
    return {"scores": answer_scores(*answers(trial, run, SCORED)[1:])}


def draw(trial: Trial, run: mg.Run, path: Path) -> None:
    """The data is not ours to publish, so the sheet that shows it stays with the run."""
    inputs, outputs, targets = answers(trial, run, SHOWN)
    save_images(run.path / "held-out.png", [inputs, *outputs, targets])
    save_images(path, list(outputs))


def more_diverse(arm: str, rival: str) -> Claim:
    return Claim(
        f"`{arm}`'s answers differ plainly, and `{rival}`'s hardly: by 3 times as much",
        lambda score: score(arm, "diversity") >= 3 * score(rival, "diversity"),
    )


EXPERIMENT = Experiment(
    __file__,
    paper=PAPER,
    cpu=CPU,
    measure=measure,
    draw=draw,
    claims=[
        *(more_diverse("madgan", arm) for arm in _METHODS if not arm.startswith("madgan")),
        more_diverse("madgan-sim", "pix2pix"),
    ],
)


if __name__ == "__main__":
    EXPERIMENT.main()
