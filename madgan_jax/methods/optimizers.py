"""The optimisers and learning-rate schedules that settings can name."""

import optax

from madgan_jax.core.optimizers import scheduled
from madgan_jax.methods.model import Model


def optimizer(
    model: Model, learning_rate: float, steps: int, weight_decay: float = 0.0
) -> optax.GradientTransformation:
    """The model's optimiser, under its schedule over `steps`."""
    unscheduled = {
        "adam": optax.adam(learning_rate, model.beta1, model.beta2),
        "rmsprop": optax.rmsprop(learning_rate),
        "sgd": optax.sgd(learning_rate),
    }
    schedules = {
        "constant": optax.constant_schedule(1.0),
        "linear": optax.linear_schedule(1.0, 0.0, steps),
        "cosine": optax.cosine_decay_schedule(1.0, steps, alpha=0.01),
    }
    chosen = unscheduled[model.optimizer]
    if weight_decay:  # Decoupled, as in AdamW.
        chosen = optax.chain(chosen, optax.add_decayed_weights(-learning_rate * weight_decay))
    return scheduled(chosen, schedules[model.schedule])
