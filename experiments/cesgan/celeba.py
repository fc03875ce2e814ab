"""CES-GAN's Figure 6: CelebA at 128 pixels, and CelebA-HQ at 256."""

from experiments.cesgan import budgets
from experiments.harness import Claim, Experiment, cheaper, scores

PAPER = {name: {"data": name, "preset": f"cesgan-{name}"} for name in ("celeba-hq", "celeba")}
_LARGER = {"size": 64, "generator_width": 8, "discriminator_width": 8, "batch_size": 8}
CPU = cheaper(
    {"scenes-64": PAPER["celeba-hq"], "scenes-32": PAPER["celeba"]},
    {"scenes-64": _LARGER},
    data=scores.Subset("scenes", 5_900),
    **budgets.RESNET,
)

EXPERIMENT = Experiment(
    __file__,
    paper=PAPER,
    cpu=CPU,
    measure=scores.by_features,
    published={"celeba": "FID 7.4", "celeba-hq": "FID 7.1"},
    claims=[
        Claim("An FID of 7.4 on CelebA", lambda score: score("celeba", "fid_inception") <= 7.4),
        Claim("And of 7.1 on CelebA-HQ", lambda score: score("celeba-hq", "fid_inception") <= 7.1),
    ],
)


if __name__ == "__main__":
    EXPERIMENT.main()
