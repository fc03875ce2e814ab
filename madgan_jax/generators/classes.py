"""Classes as a condition, for networks that know nothing of them. A class is a one-hot row."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from madgan_jax.core.network import Network, Patches, initialized
from madgan_jax.core.parts import Parts
from madgan_jax.core.state import State
from madgan_jax.generators.fitted import is_fitted

# Adam moves every parameter alike, but a class's own must grow to about 1 and learn from its
# examples alone.
_GAIN = 16.0
_MOST_PLACED, _DRAWS = 2**15, 64


def with_class(z: Array, classes: int, *condition: Array) -> Array:
    """What a generator gets: z, and then the class, scaled to stand out beside it.

    Without a `condition`, z must end in the class already.
    """
    z, own = (z, *condition) if condition else (z[:, :-classes], z[:, -classes:])
    gain = min(max(1, math.sqrt(z.shape[1]) / 2), 6)
    return jnp.concatenate([z, gain * own.astype(z.dtype)], 1)


class ByClass(Network):
    """A discriminator's body, whose features each class scales and shifts in its own way.

    Under a linear head, that is the projection discriminator of Miyato and Koyama (2018).
    """

    def __init__(self, body: Network) -> None:
        super().__init__(self._init, self._apply)
        self._body = body

    # The fields are its own methods, so comparing those would never end.
    __eq__, __hash__, __repr__ = object.__eq__, object.__hash__, object.__repr__

    def features(self, variables: dict[str, Any], *inputs: Array) -> Array:
        return self._body.features(_of_body(variables), inputs[0])

    def _init(self, key: Array, examples: Array, classes: Array) -> dict[str, Any]:
        variables, output = initialized(self._body, key, examples)
        features = output.features if isinstance(output, Patches) else output
        tables = jnp.zeros((classes.shape[1], 2, *features.shape[1:]), jnp.float32)
        return variables | {"params": {"body": variables["params"], "classes": tables}}

    def _apply(
        self, variables: dict[str, Any], key: Array, examples: Array, classes: Array, **mode: Any
    ) -> tuple[Any, dict[str, Any]]:
        output, statistics = self._body.apply(_of_body(variables), key, examples, **mode)
        own = _GAIN * jnp.tensordot(classes, variables["params"]["classes"], 1)
        features = output.features if isinstance(output, Patches) else output
        features = features * (1 + own[:, 0]) + own[:, 1] / _GAIN
        output = output._replace(features=features) if isinstance(output, Patches) else features
        return output, statistics


def _of_body(variables: dict[str, Any]) -> dict[str, Any]:
    return variables | {"params": variables["params"]["body"]}


def dealt(parts: Parts, state: State, examples: Any, targets: np.ndarray, seed: int) -> State:
    """After a start that placed the generators on the data, give each the classes that lie there.

    Each example counts for the generator whose samples come nearest to it.
    """
    assert state.classes is not None
    if not any(map(is_fitted, jax.tree.leaves(state.generator, is_fitted))):
        return state
    from sklearn.metrics import pairwise_distances_argmin  # It is slow to import.

    key, used = jax.random.key(seed), np.flatnonzero(state.weights)
    chosen = np.sort(np.random.default_rng(seed).permutation(len(targets))[:_MOST_PLACED])
    samples = np.concatenate([parts.sample(state, key, _DRAWS, int(i)) for i in used])
    real = np.asarray(examples[chosen])
    nearest = pairwise_distances_argmin(*(x.reshape(len(x), -1) for x in (real, samples)))
    counts = np.zeros(state.classes.shape, np.float32)
    np.add.at(counts, (used[nearest // _DRAWS], targets[chosen]), 1)
    return state._replace(classes=jnp.asarray(counts / counts.sum()))
