"""MAD-GAN's Figures 6 to 8, 12 and 13: several answers to one image, against InfoGAN's."""

from pathlib import Path
from typing import Any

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
    "madgan-masked": {"nets": "unet-masked"},
    "madgan-whole": {"nets": "unet-whole"},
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


def answers(trial: Trial, run: mg.Run, count: int, dropout: bool) -> tuple[np.ndarray, ...]:
    """Held-out inputs, the answers to each, and the true images.

    With `dropout`, which the papers leave on, there are three answers, each with its own mask. They
    come from the generators or the codes in turn.
    """
    test = trial.sources.test(trial.spec, run.config.training.size)
    inputs, targets = np.split(test.examples[:count], [test.inputs], -1)
    if not dropout:
        return inputs, run.answers(inputs), targets
    parts, units = run.gan.parts, run.config.data.units

    @jax.jit
    @mg.lowered
    def answer(variables: Any, turn: int, images: np.ndarray) -> jax.Array:
        codes = parts.adversaries[0].variations(parts.generators.latent(jax.random.key(0)))
        z = codes[turn % len(codes)][None].repeat(len(images), 0)
        key = jax.random.fold_in(jax.random.key(0), turn)
        outputs, _ = parts.generators.apply(variables, key, z, units.unpack(images), train=True)
        return outputs[turn % len(outputs)]

    outputs = [answer(run.state.sampled, turn, inputs) for turn in range(3)]
    return inputs, units.restore(np.stack(outputs)), targets


def scores(trial: Trial, run: mg.Run, dropout: bool) -> dict[str, float]:
    return answer_scores(*answers(trial, run, SCORED, dropout)[1:])


def measure(trial: Trial, run: mg.Run) -> Result:
    """Every arm alike: without dropout, and with it as the papers' figures were drawn."""
    noisy = {"diversity_with_dropout": scores(trial, run, dropout=True)["diversity"]}
    return {"scores": scores(trial, run, dropout=False) | noisy}


def draw(trial: Trial, run: mg.Run, path: Path, dropout: bool = False) -> None:
    """The data is not ours to publish, so the sheet that shows it stays with the run."""
    inputs, outputs, targets = answers(trial, run, SHOWN, dropout)
    save_images(run.path / "held-out.png", [inputs, *outputs, targets])
    save_images(path, list(outputs))


def more_diverse(arm: str, rival: str, name: str = "diversity_with_dropout") -> Claim:
    return Claim(
        f"`{arm}`'s answers differ plainly, and `{rival}`'s hardly: by 3 times as much",
        lambda score: score(arm, name) >= 3 * score(rival, name),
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
