"""CES-GAN's idea on photographs: select among the four depths' discriminators, or sum their losses.

python -m experiments.ours.depths DATA --runs FOLDER [--steps N] [--size N]
"""

import argparse
import json
from pathlib import Path

import madgan_jax as mg
from experiments.ours.photos import EXTRACTOR, SAMPLES
from madgan_jax.methods.ensemble import RULES
from madgan_jax.tasks.image_scores import image_scores


def selecting(default: mg.GAN) -> mg.GAN:
    """The default, with an adversary for each depth. The deepest is the core."""
    parts, (summed,) = default.parts, default.parts.adversaries
    core, *auxiliaries = (
        type(summed)(**vars(summed) | {"body": summed.body.clone(depths=(depth,))})
        for depth in (3, 2, 1, 0)
    )
    _, trunk, _ = parts.generators.generator
    return mg.compose(
        trunk,
        core,
        auxiliaries,
        selection=RULES["duel"],
        generators=parts.generators.count,
        latent=64,
        generator_optimizer=parts.optimizer,
        average=parts.average,
        precision=parts.precision,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--runs", type=Path, default=Path("runs"))
    parser.add_argument("--steps", type=int, default=1_200)
    parser.add_argument("--size", type=int)
    options = parser.parse_args()
    settings = {"steps": options.steps, "size": options.size}
    setup = mg.build(options.data, **settings)
    settings["batch_size"] = setup.config.training.batch_size
    for name, gan in [("sum", setup.gan), ("selection", selecting(setup.gan))]:
        run = mg.train(options.data, options.runs / "depths" / name, gan=gan, **settings)
        print(name, json.dumps(image_scores(run, setup.dataset, EXTRACTOR, SAMPLES)), flush=True)


if __name__ == "__main__":
    main()
