"""Translation with no flags, against its rivals: on shoes, and on pairs with known answers."""

from pathlib import Path

import numpy as np

import madgan_jax as mg
from experiments.harness import Experiment, Result, Trial, cheaper
from experiments.harness.views import save_images
from experiments.madgan import translation
from experiments.ours import drawn_pairs

_DRAWINGS = {"masks": drawn_pairs.masks, "maps": drawn_pairs.maps, "fills": drawn_pairs.fills}
_TRAINED_ON = 300


def _drawing(trial: Trial) -> drawn_pairs.Drawing | None:
    return _DRAWINGS.get(trial.arm.partition("-")[0])


def _drawn(trial: Trial) -> str:
    folder = trial.out.with_name(f"{trial.out.name}-pairs")
    return drawn_pairs.write(_drawing(trial), trial.count(_TRAINED_ON), folder)


_SHOES = {
    "pix2pix": {"method": "gan"} | translation.PAPER_LOSS,
    "infogan": {"method": "infogan"} | translation.PAPER_LOSS,
    "madgan": {},
}
ARMS = cheaper(_SHOES, data="pairs-right:edges2shoes", size=64) | {
    f"{name}-{method}": {"data": _drawn, "method": method, "size": drawn_pairs.SIZE, "seeds": seeds}
    for name, seeds in [("masks", 3), ("maps", 1), ("fills", 1)]
    for method in ("gan", "madgan")
}


def _held_out(trial: Trial, run: mg.Run, count: int) -> tuple[np.ndarray, ...]:
    """New inputs, the generators' outputs, and the right answers."""
    inputs, answers = drawn_pairs.draw(_drawing(trial), count, seed=1)
    stride = drawn_pairs.SIZE // run.config.training.size
    inputs, answers = inputs[:, ::stride, ::stride], answers[:, :, ::stride, ::stride]
    return inputs, run.answers(inputs), answers


def measure(trial: Trial, run: mg.Run) -> Result:
    if not _drawing(trial):
        # Dropout is pix2pix's only source of variety. The others answer as `translate` does.
        return {"scores": translation.scores(trial, run, dropout=trial.arm == "pix2pix")}
    _, outputs, answers = _held_out(trial, run, trial.count(500))
    # [generator, answer, input]
    errors = np.abs(outputs[:, None].astype(np.int16) - answers[None]).mean((3, 4, 5)) / 255
    is_found = errors.argmin(1)[:, None] == np.arange(len(answers))[:, None]
    scores = {
        "worst_generator": errors.min(1).mean(1).max(),
        "worst_answer": errors.min(0).mean(1).max(),
        "share_found": is_found.any(0).mean(),
    }
    return {"scores": {name: float(score) for name, score in scores.items()}}


def draw(trial: Trial, run: mg.Run, path: Path) -> None:
    if not _drawing(trial):
        return translation.draw(trial, run, path, dropout=trial.arm == "pix2pix")
    inputs, outputs, answers = _held_out(trial, run, translation.SHOWN)
    return save_images(path, [inputs, *outputs, *answers])


EXPERIMENT = Experiment(__file__, ARMS, measure, draw=draw)


if __name__ == "__main__":
    EXPERIMENT.main()
