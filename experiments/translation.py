"""Diverse translation from edges to shoes, at 64 pixels.

The data is `edges2shoes`, with side-by-side files in `train` and `val` and the edges on the right.
Each arm is meant to take at most fifteen minutes of two cores.
"""

import jax
import numpy as np

import madgan_jax as mg
from experiments import harness
from madgan_jax.data.sources import load_test_split
from madgan_jax.metrics.pairs import answer_scores
from madgan_jax.runs.pictures import save_images

ARMS = {
    "pix2pix": {"method": "gan"},
    "infogan": {"method": "infogan"},
    "madgan": {},
    "madgan-sim": {"method": "madgan-sim", "steps": 2_000},
    "madgan-as-published": {"apart": 0},
}


def with_dropout(run: mg.Run, inputs: np.ndarray, count: int = 3) -> np.ndarray:
    """pix2pix's only source of variety: dropout that stays on."""
    units, z = run.config.data.units, np.zeros((len(inputs), 0), np.float32)
    apply = jax.jit(mg.lowered(run.gan.step.generators.apply))
    keys = jax.random.split(jax.random.key(0), count)
    outputs = [apply(run.state.sampled, key, z, units.unpack(inputs))[0] for key in keys]
    return units.restore(np.concatenate(outputs))


def measure(arm: harness.Arm) -> harness.Result:
    source = f"pairs-right:{arm.data / 'edges2shoes'}"
    run, test = arm.train(source, size=64, **arm.settings), load_test_split(source, 64)
    inputs, targets = np.split(test.examples[:], [test.inputs], -1)
    answers = with_dropout(run, inputs) if arm.name == "pix2pix" else run.answers(inputs)
    save_images(arm.runs / f"{arm.name}.png", [x[:12] for x in (inputs, *answers, targets)])
    return harness.about(run) | answer_scores(answers, targets)


def table(results: dict[str, harness.Result]) -> str:
    scores = ("diversity", "best_error", "worst_error")
    rows = (
        [f"`{arm}`", f"{r['steps']:,}", *(f"{r[score]:.4f}" for score in scores)]
        for arm, r in results.items()
    )
    return harness.markdown(["arm", "steps", *(f"`{score}`" for score in scores)], rows)


if __name__ == "__main__":
    harness.main(__file__, ARMS, measure, table)
