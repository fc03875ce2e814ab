"""A cost that conditions both networks on a code of each real example, so none can be dropped.

The conditioning follows Instance-Conditioned GAN (Casanova et al., 2021), which samples from stored
codes. Here a GMM stands in for them, and each of its components is one generator of the mixture.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from madgan_jax.adapters import as_network
from madgan_jax.adapters.linen import Chain
from madgan_jax.adversaries.augment import Augmentation
from madgan_jax.adversaries.base import Adversary
from madgan_jax.core.batch import Batch
from madgan_jax.core.network import Composite, Network, Patches, Variables, part_of, sequential
from madgan_jax.core.play import Discriminator, Play, Round
from madgan_jax.core.shard import Shard
from madgan_jax.core.state import AdversaryState, State
from madgan_jax.errors import MadganError
from madgan_jax.generators import codes
from madgan_jax.generators.fitted import Gaussians, UnwhitenCode
from madgan_jax.generators.latent import Latent
from madgan_jax.generators.start import with_gmm

# The start reads at most this many examples, and this many values of them at once.
_MOST_FITTED, _BLOCK = 2**13, 2**19


class Meeting(NamedTuple):
    """A real and a generated batch, as the discriminator sees them after the same augmentation.

    Attributes:
        real, fake: The logits of each patch, `[batch, patches]`.
        real_maps, fake_maps: The frozen network's features.
        paired: Which generated examples were made from the code of the real one beside them.
    """

    real: Array
    fake: Array
    real_maps: tuple[Array, ...]
    fake_maps: tuple[Array, ...]
    paired: Array


def hinge_loss(real: Array, fake: Array) -> Array:
    """E max(0, 1 - D(x)) + E max(0, 1 + D(G(z)))."""
    return (nn.relu(1 - real) + nn.relu(1 + fake)).mean()


def feature_error(fake: Array, real: Array, shard: Shard) -> Array:
    """Each example's mean squared error, in units of the channels' variances on real data."""
    mean, square = shard.mean((real.mean((0, 1, 2)), jnp.square(real).mean((0, 1, 2))))
    variance = square - jnp.square(mean)
    variance += 0.01 * variance.mean() + 1e-8
    return (jnp.square(fake - real).mean((1, 2)) / variance[None]).mean(1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class InstanceConditioned(Adversary):
    """The generator must answer each real example's code with something that has that code.

    The discriminator scores a pair by projection (Miyato and Koyama, 2018), under the hinge loss.
    Call `gan.parts.start` before the first step: it fits the codes and their GMM.

    Attributes:
        instance_size: The entries of a code, which come before z. With none, this is a plain GAN.
        prior_share: The share of a batch whose codes come from the GMM, as in sampling. The
            discriminator judges those without a code.
        reconstruction: The weight of the error between a real example and the answer to its code,
            in the features of the body's frozen network.
        shift, colour, cutout: As in `Augmentation`.
    """

    instance_size: int | None = 64
    prior_share: float = 0.25
    reconstruction: float = 3.0
    shift: float = 0.0
    colour: float = 0.0
    cutout: float = 0.0

    allows_patches = True
    fits_weights = True

    def __post_init__(self) -> None:
        for name in ("prior_share", "shift", "colour", "cutout"):
            if not 0 <= getattr(self, name) <= 1:
                raise MadganError(f"{name} must lie between 0 and 1, not {getattr(self, name)}")

    def discriminator_loss(self, d: Discriminator, play: Play) -> Array:
        meeting = self._meet(d, play)
        return hinge_loss(meeting.real, meeting.fake)

    def generator_loss(self, d: Discriminator, play: Play) -> Array:
        meeting = self._meet(d, play)
        loss = -meeting.fake.mean()
        if self.reconstruction and self._size:
            for fake, real in zip(meeting.fake_maps, meeting.real_maps, strict=True):
                errors = feature_error(fake, real, play.round.shard)
                loss += self.reconstruction * (meeting.paired * errors).mean()
        return loss

    def networks(self, round: Round) -> dict[str, Network]:
        def forward(call: Callable[..., Any], *inputs: Array) -> tuple[Array, tuple[Array, ...]]:
            seen = call("body", *inputs)
            seen = seen if isinstance(seen, Patches) else Patches(seen.reshape(len(seen), -1))
            features = seen.features.reshape(len(inputs[0]), -1, seen.features.shape[-1])
            return call("head", features), seen.frozen

        head = as_network(Projection(self._size))
        return {"discriminator": Composite(forward, body=as_network(self.body), head=head)}

    def latent(self, prior: Latent) -> Latent:
        def with_code(key: Array) -> Array:
            code_key, noise_key = jax.random.split(key)
            code = jax.random.normal(code_key, (self._size,), jnp.float32)
            return jnp.concatenate([code, prior(noise_key)])

        return with_code if self._size else prior

    def generator(self, given: Any) -> Any:
        """A whole network becomes a trunk that all generators share."""
        if not self._size:
            return given
        parts = tuple(given) if isinstance(given, tuple | list) else (given, Chain(()))
        entry = as_network(UnwhitenCode(self._size))
        if len(parts) == 3:
            return sequential(entry, as_network(parts[0])), *parts[1:]
        return entry, *parts

    def initial_memory(self, variables: Variables, round: Round) -> dict[str, Any]:
        if not self._size:
            return {}
        if round.condition:
            raise MadganError("instance codes would contradict a condition; set instance_size=none")
        parts = self._describe(variables, round.real, round.real)
        return {
            "encoder": codes.Encoder.blank(parts, self._size),
            "gmm": Gaussians.standard(round.generators.count, self._size),
        }

    def start(self, state: State, examples: Any, seed: int = 0) -> State:
        """Fit the codes and their GMM. Examples of bytes are images, and are scaled to [-1, 1]."""
        if not self._size:
            return state
        parts = self._descriptors_of(examples, state.adversaries[0].variables, seed)
        encoder = codes.Encoder.fit(parts, self._size)
        gmm = codes.fit_gmm(np.asarray(encoder(parts)), len(state.weights), seed)
        is_encoder = lambda node: isinstance(node, codes.Encoder)  # noqa: E731
        # Each leaf needs a buffer of its own to be donated.
        fill = lambda node: jax.tree.map(jnp.copy, encoder) if is_encoder(node) else node  # noqa: E731
        return with_gmm(jax.tree.map(fill, state, is_leaf=is_encoder), gmm)

    def take_turn(
        self, state: AdversaryState, round: Round, key: Array, batches: list[Batch]
    ) -> tuple[AdversaryState, Array]:
        # On the same noise, XLA runs the generators and the frozen network once for both updates.
        return super().take_turn(state, round, round.key, batches)

    def realness(self, d: Discriminator, examples: Array) -> Array:
        return d(examples)[..., 0].mean(-1)

    def posterior(self, d: Discriminator, examples: Array, weights: Array) -> Array:
        if not self._size:
            return super().posterior(d, examples, weights)
        memory = d.play.memory
        code = memory["encoder"](codes.descriptors(examples, d.with_features(examples)[1]))
        return memory["gmm"].whitened(code)[1]

    @property
    def _size(self) -> int:
        return self.instance_size or 0

    def _augmenter(self, key: Array, shard: Shard) -> Callable[[Array], Array]:
        """The augmentation that is drawn for one batch, of its real examples and its fakes."""
        noise = shard.draw(key, lambda key: jax.random.uniform(key, (7,), jnp.float32, -1))
        augmentation = Augmentation(self.shift, self.colour, self.cutout)
        return lambda images: augmentation(images, noise)

    def _meet(self, d: Discriminator, play: Play) -> Meeting:
        shard, weights = play.round.shard, play.round.mixture_weights
        real, augmented = play.real, self._augmenter(play.key(), shard)
        on_real, real_maps = d.with_features(play.mark_real(augmented(real)))
        # Every so many examples draw from the prior, so that those still span the whole mixture.
        turn = shard.positions + play.round.step % shard.total
        paired = jnp.floor((turn + 1) * self.prior_share) == jnp.floor(turn * self.prior_share)

        z, makers, given = play.z, play.deal(weights), jnp.zeros((len(real), 1), jnp.float32)
        if self._size:
            # The augmented image's features serve for the code too, which saves a frozen pass.
            code = play.memory["encoder"](codes.descriptors(real, lax.stop_gradient(real_maps)))
            whitened, posterior = play.memory["gmm"].whitened(code)
            owners = posterior.argmax(1)
            own = whitened[jnp.arange(len(code)), :, owners]
            z = jnp.where(paired[:, None], jnp.hstack([own, z[:, self._size :]]), z)
            makers = jnp.where(paired, owners, makers)
            given = paired[:, None] * jnp.pad(code, [(0, 0), (1, 0)], constant_values=1)
        on_fake, fake_maps = d.with_features(augmented(play.made_by(makers, z)))
        real_logits, fake_logits = (
            output[..., 0] + (output[..., 1:] * given[:, None]).sum(-1)
            for output in (on_real, on_fake)
        )
        return Meeting(real_logits, fake_logits, real_maps, fake_maps, paired)

    def _describe(self, variables: Variables, real: Array, augmented: Array) -> list[Array]:
        own = part_of(variables.network("discriminator"), "body")
        body = as_network(self.body).apply
        seen, _ = body(own, jax.random.key(0), augmented, train=False, axis_name=None)
        return codes.descriptors(real, seen.frozen if isinstance(seen, Patches) else ())

    def _descriptors_of(self, examples: Any, variables: Variables, seed: int) -> list[np.ndarray]:
        """Those of a sample of the examples, under the augmentation that training has."""

        def describe(variables: Variables, key: Array, block: Array) -> list[Array]:
            block = block / np.float32(127.5) - 1 if block.dtype == np.uint8 else block
            return self._describe(variables, block, self._augmenter(key, Shard(len(block)))(block))

        count = min(len(examples), _MOST_FITTED)
        chosen = np.sort(np.random.default_rng(seed).choice(len(examples), count, replace=False))
        size = min(count, max(1, _BLOCK // math.prod(examples[chosen[:1]].shape)))
        compiled, key = jax.jit(describe), jax.random.key(seed)
        blocks = [
            jax.device_get(compiled(variables, jax.random.fold_in(key, i), examples[block]))
            for i, block in enumerate(np.resize(chosen, (-(-count // size), size)))
        ]
        parts = [np.concatenate(part)[:count] for part in zip(*blocks, strict=True)]
        if not all(np.isfinite(part).all() for part in parts):
            raise MadganError("the start needs examples of finite numbers")
        return parts


class Projection(nn.Module):
    """For each patch: a logit, a second term of it that applies with a code, and an embedding."""

    size: int

    @nn.compact
    def __call__(self, features: Array) -> Array:
        shape = (*features.shape[1:], 2 + self.size)
        scales = np.r_[0.3, np.full(1 + self.size, 0.01)].astype(np.float32) / math.sqrt(shape[1])
        init = lambda key: jax.random.normal(key, shape, jnp.float32) * scales[None, None]  # noqa: E731
        gains = np.r_[1, np.full(1 + self.size, 1 / math.sqrt(shape[1]))].astype(np.float32)
        return jnp.einsum("npc,pck->npk", features, self.param("kernel", init)) * gains[None, None]
