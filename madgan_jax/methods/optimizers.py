"""The optimisers and learning-rate schedules that settings can name."""

from typing import Any

import jax
import optax

from madgan_jax.core.optimizers import scheduled
from madgan_jax.methods.model import Model

_NARROWEST = 16


def optimizer(model: Model, learning_rate: float, steps: int) -> optax.GradientTransformation:
    """The model's optimiser, under its schedule over `steps`."""
    unscheduled = {
        "adam": lambda: optax.adam(learning_rate, model.beta1, model.beta2),
        "muon": lambda: muon(learning_rate, model.beta1, model.beta2),
        "rmsprop": lambda: optax.rmsprop(learning_rate),
        "sgd": lambda: optax.sgd(learning_rate),
    }
    schedules = {
        "constant": optax.constant_schedule(1.0),
        "linear": optax.linear_schedule(1.0, 0.0, steps),
        "cosine": optax.cosine_decay_schedule(1.0, steps, alpha=0.01),
    }
    return scheduled(unscheduled[model.optimizer](), schedules[model.schedule])


def muon(learning_rate: float, b1: float = 0.0, b2: float = 0.99) -> optax.GradientTransformation:
    """Muon (Jordan et al., 2024) on the kernels of hidden convolutions, and Adam on the rest."""

    def as_matrix(leaf: Any) -> Any:
        if leaf.ndim < 4 or min(leaf.shape[-2:]) < _NARROWEST:
            return None
        # Axes before a kernel's four stack the generators.
        *inputs, outputs = range(leaf.ndim - 4, leaf.ndim)
        return optax.contrib.MuonDimensionNumbers(tuple(inputs), outputs)

    return optax.contrib.muon(
        learning_rate,
        beta=0.5,
        nesterov=False,
        adam_b1=b1,
        adam_b2=b2,
        muon_weight_dimension_numbers=lambda params: jax.tree.map(as_matrix, params),
        consistent_rms=0.5,
    )
