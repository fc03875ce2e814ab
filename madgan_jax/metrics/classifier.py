"""The small classifier that labels the digits in generated images."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from tqdm.auto import tqdm

from madgan_jax.core.optimizers import descend
from madgan_jax.lowering import lowered

_BATCH = 128
# A larger block's patches leave the processor's cache, and their memory is mapped anew each time.
_BLOCK = 32
_EPOCHS = 5
_FEWEST_STEPS = 100


class Classifier(nn.Module):
    """From uint8 images to logits."""

    classes: int

    @nn.compact
    def __call__(self, images: Array, train: bool = False) -> Array:
        x = images / 255
        for channels, kernel in [(32, 5), (64, 4), (128, 4)]:
            x = nn.Conv(channels, (kernel, kernel), 2, use_bias=False)(x)
            x = nn.relu(nn.BatchNorm(use_running_average=not train, momentum=0.9)(x))
        return nn.Dense(self.classes)(x.reshape(len(x), -1))


def fit(images: Any, labels: np.ndarray) -> dict[str, Any]:
    """Train a classifier on classes numbered from 0, with shifts of up to two pixels."""
    model = Classifier(int(labels.max()) + 1)
    steps = max(_FEWEST_STEPS, _EPOCHS * len(labels) // _BATCH)
    optimizer = optax.adamw(optax.cosine_onecycle_schedule(steps, 4e-3), weight_decay=0.05)

    @jax.jit
    @lowered
    def step(variables: Any, state: Any, batch: Array, targets: Array, corners: Array) -> Any:
        padded = jnp.pad(batch, [(0, 0), (2, 2), (2, 2), (0, 0)])
        crop = lambda x, at: jax.lax.dynamic_slice(x, (*at, 0), batch.shape[1:])  # noqa: E731
        shifted = jax.vmap(crop)(padded, corners)

        def loss(params: Any) -> tuple[Array, Any]:
            given = variables | {"params": params}
            logits, statistics = model.apply(given, shifted, train=True, mutable="batch_stats")
            losses = optax.losses.softmax_cross_entropy_with_integer_labels(logits, targets)
            return losses.mean(), statistics

        gradient, statistics = jax.grad(loss, has_aux=True)(variables["params"])
        params, state = descend(optimizer, state, variables["params"], gradient)
        return {"params": params, **statistics}, state

    variables = jax.jit(model.init)(jax.random.key(0), images[:1])
    state = optimizer.init(variables["params"])
    random = np.random.default_rng(0)
    for _ in tqdm(
        range(steps), desc="training the classifier", delay=2, mininterval=1, leave=False
    ):
        chosen, corners = (
            random.integers(len(labels), size=_BATCH),
            random.integers(5, size=(_BATCH, 2)),
        )
        variables, state = step(variables, state, images[chosen], labels[chosen], corners)
    return jax.device_get(variables)


def predict(variables: dict[str, Any], images: np.ndarray) -> np.ndarray:
    """Each image's class probabilities."""
    variables, starts = jax.device_put(variables), range(0, len(images), _BLOCK)
    return np.concatenate([_probabilities(variables, images[i : i + _BLOCK]) for i in starts])


@jax.jit
@lowered
def _probabilities(variables: dict[str, Any], images: Array) -> Array:
    classes = len(variables["params"]["Dense_0"]["bias"])
    return jax.nn.softmax(jnp.asarray(Classifier(classes).apply(variables, images)))
