"""Translation with no flags, which adds our colour term to MAD-GAN's loss, against its rivals."""

from experiments.harness import Experiment, cheaper
from experiments.madgan import translation

ARMS = {
    "pix2pix": {"method": "gan"},
    "infogan": {"method": "infogan"},
    "madgan-sim-apart": {"method": "madgan-sim", "steps": 2_000, "apart": 0.2},
    "madgan-apart-0.2": {"apart": 0.2},
    "madgan-apart": {},
}

EXPERIMENT = Experiment(
    __file__,
    cheaper(ARMS, data="pairs-right:edges2shoes", size=64),
    translation.measure,
    draw=translation.draw,
)


if __name__ == "__main__":
    EXPERIMENT.main()
