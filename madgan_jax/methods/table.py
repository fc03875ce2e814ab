"""The named methods: a row for each, with its defaults for each kind of data."""

import math
from typing import Any

import optax

from madgan_jax import adversaries
from madgan_jax.methods.ensemble import Ensemble
from madgan_jax.methods.method import Method, Values
from madgan_jax.methods.model import Problem

COSTS: dict[str, Method] = {}
"""The methods with one adversary, any of which can be a part of CES-GAN."""


def _row(name: str, *arguments: Any, **declarations: Any) -> Method:
    COSTS[name] = Method(*arguments, name=name, **declarations)
    return COSTS[name]


def _trained_by(optimizer: optax.GradientTransformation) -> Values:
    return {"generator_optimizer": optimizer, "discriminator_optimizer": optimizer}


def _balanced_tables(problem: Problem) -> Values:
    rows, (columns,) = problem.examples, problem.shape
    is_wide = columns > 128  # Fitting a GMM takes the cube of the columns.
    return {
        "nets": "relu" if is_wide else "placed",
        "code_size": 16 if is_wide else 0,
        # Each generator's Gaussian costs the discriminator the square of the columns.
        "generators": min(32, max(4, 2**13 // columns**2)),
        "generator_width": 128,
        "generator_rate": 1e-3,
        "batch_size": 256,
        "evenness": 0.5,
        "separation": 0.0,
        # R1 blurs the data, and this is the squared error that a kernel estimate would make.
        "gamma": float(f"{rows ** (-4 / (columns + 4)):.2g}"),
        # On a small table, long training memorises the rows.
        "steps": min(max(200, round(rows**2 // 150, -2)), 8_000 if columns <= 2 else 12_000),
    }


def _autoregressive_tables(problem: Problem) -> Values:
    rows, (columns,) = problem.examples, problem.shape
    return {
        "nets": "autoregressive",
        "generator_width": 96 if columns <= 12 else 48 if columns <= 200 else 8,
        "latent_size": 2 * columns,
        "generator_rate": 8e-3,
        "beta1": 0.9,
        "batch_size": 128 if rows < 100_000 else 256,
        # These two keep a small table from being memorised. More decay would blur its amounts.
        "weight_decay": float(f"{min(10, 300 * min(max(columns, 10), 14) / rows):.2g}"),
        "steps": 200 * round(min(rows / 2, 36 * rows**0.5, 20_000) / 200) or 100,
    }


def _balanced_images(problem: Problem) -> Values:
    # A discriminator memorises a small set unless it is augmented.
    augmented = {"shift": 0.1, "agreement": 0.5} if problem.examples < 20_000 else {}
    return augmented | {
        "generators": 16,
        "code_size": 32,
        "discriminator_norm": True,
        "generator_rate": 1.5e-3,
        "discriminator_rate": 1.5e-3,
        "gamma": 0.1,
        "steps": problem.steps(80),
    }


def _instance_images(problem: Problem) -> Values:
    count, side = problem.examples, math.prod(problem.shape[:-1]) ** 0.5
    # A discriminator memorises a small set, and a long code tells its examples apart.
    augmented = {"shift": 0.125, "colour": 1.0, "cutout": 0.5} if count < 2_000 else {"shift": 0.06}
    if problem.accelerated:
        budget = {"generator_width": 64, "discriminator_width": 32, "batch_size": 32}
        steps = problem.steps(400, 100_000)
    else:
        budget = {"generator_width": 32, "discriminator_width": 16, "batch_size": 16}
        # About 20 minutes of two cores up to 64 pixels, and an hour at 128.
        most = 10_000 if side <= 32 else 3_500 if side <= 64 else 2_500
        steps = problem.steps(100, most * (2 if problem.has_bfloat16 else 1))
    return (augmented | budget) | {
        "steps": steps,
        "instance_size": min(64, max(2, count // 16)),
        "generators": 16,
        "discriminator_norm": True,
        "generator_rate": 2e-3,
        "discriminator_rate": 1e-3,
        "average": 0.998,
    }


def _penalised_tables(problem: Problem) -> Values:
    """A gradient penalty keeps the modes, so it tolerates Fourier features and high learning rates.

    Without one, those features trap the generators on the modes that they meet first.
    """
    return {
        "nets": "fourier",
        "generator_width": 128,
        "generator_rate": 3e-3,
        "discriminator_rate": 3e-3,
        "beta1": 0.5,
        "penalty": 0.15,
        "steps": 20_000,
    }


def _labelled_images(problem: Problem) -> Values:
    return {
        "generator_width": 16,
        "dropout": 0.3,
        "generator_rate": 1e-3,
        "beta1": 0.5,
        "consistency": 30.0,
        "steps": problem.steps(40),
    }


_CLIPPED = _trained_by(optax.rmsprop(5e-5))
_PENALISED = _trained_by(optax.adam(1e-4, b1=0.5, b2=0.9))
_FOURIER = {"tables": _penalised_tables}

balanced = _row(
    "balanced",
    adversaries.Balancing,
    {"generators": 16} | _trained_by(optax.adam(5e-4, b1=0.0, b2=0.99)),
    tuned={"tables": _balanced_tables, "images": _balanced_images},
    unfit=("pairs",),
)
instance = _row(
    "instance",
    adversaries.InstanceConditioned,
    {"generators": 16} | _trained_by(optax.adam(2e-3, b1=0.0, b2=0.99)),
    tuned={"images": _instance_images},
    prefers={"nets": "projected", "latent_size": 64},
    conditioned={"instance_size": None, "generators": 1},
    unfit=("pairs",),
)
autoregressive = _row(
    "autoregressive",
    adversaries.Likelihood,
    tuned={"tables": _autoregressive_tables},
    unfit=("images", "pairs"),
)
madgan = _row("madgan", adversaries.Identifying, {"generators": 3})
madgan_sim = _row("madgan-sim", adversaries.Competing, {"generators": 3})
magan = _row("magan", adversaries.Standard, {"generators": 3})
gan = _row("gan", adversaries.Standard)
wgan = _row("wgan", adversaries.Wasserstein, _CLIPPED, fixed={"optimizer": "rmsprop"})
wgan_gp = _row("wgan-gp", adversaries.GradientPenalty, _PENALISED, tuned=_FOURIER)
ct_gan = _row("ct-gan", adversaries.Consistency, _PENALISED, tuned=_FOURIER, with_labels="ct-semi")
ct_semi = _row(
    "ct-semi",
    adversaries.Classifying,
    _trained_by(optax.adam(3e-4, b1=0.5)),
    tuned={"tables": lambda _: {"dropout": 0.1, "steps": 5_000}, "images": _labelled_images},
    derived=lambda steps, classes: {"classes": classes},
    with_labels="ct-semi",
)
began = _row("began", adversaries.Equilibrium, unfit=("pairs",))
gogan = _row(
    "gogan",
    adversaries.Margin,
    _CLIPPED,
    fixed={"optimizer": "rmsprop"},
    derived=lambda steps, classes: {"second_stage": max(1, steps // 2)},
)
unrolled = _row("unrolled", adversaries.Unrolled)
modereg = _row("modereg", adversaries.ModeRegularized, unfit=("pairs",))
infogan = _row("infogan", adversaries.Information, tuned={"pairs": lambda _: {"codes": 3}})
r3gan = _row(
    "r3gan",
    adversaries.Relativistic,
    _trained_by(optax.adam(2e-4, b1=0.0, b2=0.99)),
    tuned=_FOURIER,
    fixed={"beta1": 0.0},
)
cesgan = Ensemble(
    COSTS,
    _PENALISED | {"core": "ct-gan", "auxiliaries": ["gan", "began"], "selection": "duel"},
    "cesgan",
)

METHODS: dict[str, Method | Ensemble] = {**COSTS, cesgan.name: cesgan}
"""Every method, by its name on the command line."""


def method_for(name: str | None, usual: str, labelled: bool) -> Method | Ensemble:
    """The method that is named, or else the `usual` one of the data's kind."""
    method = METHODS[name or (ct_semi.name if labelled else usual)]
    return METHODS[(labelled and getattr(method, "with_labels", None)) or method.name]
