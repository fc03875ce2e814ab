"""CES-GAN's Figure 7: held-out images, projected and interpolated by the run of its Figure 6."""

from pathlib import Path

import numpy as np

import madgan_jax as mg
from experiments.cesgan import celeba
from experiments.harness import Claim, Experiment, Result, Trial
from experiments.harness.views import save_images

PAIRS, FRAMES = 4, 8


def held_out(trial: Trial, run: mg.Run) -> np.ndarray:
    if trial.budget == "paper":
        return trial.sources.test(trial.spec, run.config.training.size).examples[: 2 * PAIRS]
    return trial.spec.part(trial, np.s_[-2 * PAIRS :])


def measure(trial: Trial, run: mg.Run) -> Result:
    """The projections' PSNR. The run's own samples could be met exactly, so theirs is the floor."""

    def psnr(images: np.ndarray) -> dict[str, float]:
        error = mg.project(run, images).error
        return {"psnr": float(20 * np.log10(255 / np.sqrt(np.square(error).mean() + 1 / 12)))}

    return {"scores": psnr(held_out(trial, run)), "floor": psnr(run.sample(2 * PAIRS, seed=1))}


def draw(trial: Trial, run: mg.Run, path: Path) -> None:
    ends = np.split(held_out(trial, run), PAIRS)
    save_images(path, [mg.interpolate(run, a, b, frames=FRAMES) for a, b in ends])


EXPERIMENT = Experiment(
    __file__,
    paper={"celeba": celeba.PAPER["celeba"] | {"run": "cesgan/celeba/celeba"}},
    cpu={"scenes-32": celeba.CPU["scenes-32"] | {"run": "cesgan/celeba/scenes-32"}},
    measure=measure,
    draw=draw,
    claims=[
        Claim(
            "Projections look close to the held-out images: 20 dB or more",
            lambda score: score("celeba", "psnr") >= 20,
        )
    ],
)


if __name__ == "__main__":
    EXPERIMENT.main()
