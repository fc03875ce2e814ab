"""DINOv2's small vision transformer (Oquab et al., 2023), with Hugging Face's layer names."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

_WIDTH, _DEPTH, _HEADS, _PATCH = 384, 12, 6, 14
_TRAINED_GRID = 37
_MEAN = np.array([[[[0.485, 0.456, 0.406]]]], np.float32)
_DEVIATION = np.array([[[[0.229, 0.224, 0.225]]]], np.float32)


class Dinov2(nn.Module):
    """From uint8 RGB images of any size to the class token's 384 features. It has no classes.

    Attributes:
        side: The square that the whole image is scaled to, a multiple of 14.
    """

    side: int = 224

    @nn.compact
    def __call__(self, images: Array) -> tuple[Array, None]:
        batch, grid = len(images), self.side // _PATCH
        x = jax.image.resize(images / 255, (batch, self.side, self.side, 3), "cubic")
        x = (x.clip(0, 1) - _MEAN) / _DEVIATION
        x = nn.Conv(
            _WIDTH, (_PATCH, _PATCH), _PATCH, "VALID", name="embeddings.patch_embeddings.projection"
        )(x)

        zeros = nn.initializers.zeros
        token = self.param("embeddings.cls_token", zeros, (1, 1, _WIDTH))
        positions = self.param(
            "embeddings.position_embeddings", zeros, (1, 1 + _TRAINED_GRID**2, _WIDTH)
        )
        resample = _bicubic(_TRAINED_GRID, grid)
        table = positions[0, 1:].reshape(_TRAINED_GRID, _TRAINED_GRID, _WIDTH)
        x += jnp.einsum("yi,xj,ijc->yxc", resample, resample, table)[None]
        token = jnp.broadcast_to(token + positions[:, :1], (batch, 1, _WIDTH))
        x = jnp.concatenate([token, x.reshape(batch, -1, _WIDTH)], 1)

        for i in range(_DEPTH):
            x = _Block(name=f"encoder.layer.{i}")(x)
        return _norm("layernorm")(x[:, 0]), None


class _Block(nn.Module):
    @nn.compact
    def __call__(self, x: Array) -> Array:
        normalised = _norm("norm1")(x)
        query, key, value = (
            nn.Dense(_WIDTH, name=f"attention.attention.{name}")(normalised)
            .reshape(*x.shape[:2], _HEADS, -1)
            .swapaxes(1, 2)
            for name in ("query", "key", "value")
        )
        attention = nn.softmax(query @ key.mT / math.sqrt(_WIDTH // _HEADS))
        mixed = (attention @ value).swapaxes(1, 2).reshape(x.shape)
        x += self._scaled(1, nn.Dense(_WIDTH, name="attention.output.dense")(mixed))
        hidden = nn.gelu(nn.Dense(4 * _WIDTH, name="mlp.fc1")(_norm("norm2")(x)), approximate=False)
        return x + self._scaled(2, nn.Dense(_WIDTH, name="mlp.fc2")(hidden))

    def _scaled(self, number: int, x: Array) -> Array:
        scale = self.param(f"layer_scale{number}.lambda1", nn.initializers.ones, (_WIDTH,))
        return x * scale[None, None]


def _norm(name: str) -> nn.LayerNorm:
    return nn.LayerNorm(1e-6, use_fast_variance=False, name=name)


def _bicubic(before: int, after: int) -> np.ndarray:
    """PyTorch's bicubic resampling as a matrix: Keys's kernel with a = -3/4, where JAX has -1/2."""
    centres = (np.arange(after) + 0.5) * before / after - 0.5
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    t, a = np.abs(taps - centres[:, None]), -0.75
    weights = np.where(t <= 1, (a + 2) * t**3 - (a + 3) * t**2 + 1, a * (t - 1) * (t - 2) ** 2)
    one_hot = np.eye(before)[taps.clip(0, before - 1)]
    return np.einsum("ot,oti->oi", weights, one_hot).astype(np.float32)
