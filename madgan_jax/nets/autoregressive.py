"""A generator that draws a row's columns in turn, each from a small network on those before it.

A column is a normal score. Some intervals of it are *tokens*: categories, spikes, the missing cell.
A softmax chooses among those and the components of a Gaussian mixture for all the rest. So the
outputs are properly discrete, and the likelihood of a row is exact.
"""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jax import Array, lax
from jax.scipy.special import ndtr, ndtri

from madgan_jax.core.likelihood import Observed, Tractable, Within

_COMPONENTS, _HATS, _EMBEDDING = 8, 32, 12
_DOUBT = 100  # A parameter that so many rows inform has half the variance of one that all do.
_HAT_GAIN = 3.5  # Weight decay would otherwise blur fine relations between amounts.
_EDGE, _TINY, _NEVER = 6.0, 1e-5, -1e9
_NARROWEST = -5.0  # a component's log deviation

Params = dict[str, Any]


class Slot(NamedTuple):
    """One column, in the order of drawing.

    Attributes:
        column: Its place in a row.
        tokens: The rising intervals of scores that are one value each, `[tokens, 2]`.
        parents: The earlier slots that it depends on.
    """

    column: int
    tokens: np.ndarray
    parents: tuple[int, ...]


def autoregressive_generator(slots: list[Slot], rows: int, width: int = 64) -> Tractable:
    """z has two normal entries for each column. Untrained, it draws independent normal scores.

    `rows` is how many it will be trained on.
    """
    model = _Model(slots, rows, width)

    def apply(variables: Params, key: Array, z: Any, *given: Array, **_: Any) -> Any:
        params = model.shrunk(jax.tree.map(jnp.asarray, variables["params"]))
        if isinstance(z, Observed):
            return model.log_likelihood(params, z.examples, given), {}
        z, intervals = z if isinstance(z, Within) else (z, None)
        return model.draw(params, z, intervals, given), {}

    return Tractable(lambda key, z, *given: {"params": model.init(key, given)}, apply)


class _Tokens(NamedTuple):
    """For each slot, padded to one length: its tokens' `low` and `high` scores and their `mass`.

    `count` is their number, `rest` the mass outside them, and `first` its first row in the tables
    that have one for each token and component.
    """

    low: Any
    high: Any
    mass: Any
    count: Any
    rest: Any
    first: Any

    @classmethod
    def of(cls, slots: list[Slot]) -> "_Tokens":
        count = np.array([len(slot.tokens) for slot in slots], np.int32)
        ends = np.full((len(slots), max(1, int(count.max())), 2), np.inf)
        for own, slot in zip(ends, slots, strict=True):
            own[: len(slot.tokens)] = slot.tokens.clip(-_EDGE, _EDGE)
        mass = np.diff(scipy.special.ndtr(ends))[..., 0]
        rest = np.where(mass.sum(1) < 1 - _TINY, 1 - mass.sum(1), 0)
        low, high, mass, rest = (
            x.astype(np.float32) for x in (*np.moveaxis(ends, 2, 0), mass, rest)
        )
        first = np.cumsum(count + _COMPONENTS, dtype=np.int32) - count - _COMPONENTS
        return cls(low, high, mass, count, rest, first)

    def encode(self, scores: Array) -> tuple[Array, Array]:
        """For one slot: each score's token, or else -1; and its normal score among the rest."""
        before = (self.low[:, None] <= scores).sum(0, dtype=jnp.int32)
        last = (before - 1).clip(0)
        is_token = ((before > 0) & (scores < self.high[last])) | (self.rest == 0)
        return jnp.where(is_token, last, -1), jnp.where(is_token, 0, self.among_rest(scores))

    def among_rest(self, scores: Array) -> Array:
        share = ndtr(scores)
        taken = (share - ndtr(self.low)[:, None]).clip(0, self.mass[:, None]).sum(0)
        return ndtri(((share - taken) / jnp.maximum(self.rest, _TINY)).clip(_TINY, 1 - _TINY))

    def decode(self, token: Array, value: Array, noise: Array) -> Array:
        """The inverse. Uniform `noise` places a token within its interval."""
        share = ndtr(value).clip(_TINY, 1 - _TINY) * self.rest
        starts = ndtr(self.low) - jnp.cumsum(self.mass) + self.mass
        share += ((starts[:, None] <= share) * self.mass[:, None]).sum(0)
        low, high, mass = (x[token.clip(0)] for x in self[:3])
        inside = _inside(ndtri((ndtr(low) + noise * mass).clip(0, 1)), low, high)
        return jnp.where(token < 0, ndtri(share.clip(1e-7, 1 - 1e-7)), inside)


@dataclasses.dataclass(frozen=True, eq=False)
class _Model:
    """Arrays have the batch last, so that a slot's parents are gathered as whole rows."""

    slots: list[Slot]
    rows: int
    width: int

    @functools.cached_property
    def tokens(self) -> _Tokens:
        return _Tokens.of(self.slots)

    @functools.cached_property
    def parents(self) -> np.ndarray:
        """Padded with one past the last slot, whose embedding is zero."""
        most = max([1, *(len(slot.parents) for slot in self.slots)])
        padding = (len(self.slots),) * most
        return np.array([(slot.parents + padding)[:most] for slot in self.slots], np.int32)

    @functools.cached_property
    def columns(self) -> np.ndarray:
        return np.array([slot.column for slot in self.slots], np.int32)

    def init(self, key: Array, given: tuple[Array, ...]) -> Params:
        (count, most), width, tokens = self.parents.shape, self.width, self.tokens
        keys = iter(jax.random.split(key, 5))

        def normal(fan_in: Any, *shape: int) -> Array:
            return jax.random.normal(next(keys), shape, jnp.float32) / np.sqrt(np.float32(fan_in))

        zeros = functools.partial(jnp.zeros, dtype=jnp.float32)
        rows = int(tokens.count.sum()) + count * _COMPONENTS
        inputs = _EMBEDDING * (self.parents < count).sum(1).clip(1)[:, None, None]
        params = {
            "tokens": normal(4, rows, _EMBEDDING),
            "hats": normal(16 * _HAT_GAIN**2, count, _EMBEDDING, _HATS),
            "first": normal(inputs, count, width, most * _EMBEDDING),
            "first_bias": zeros((count, width, 1)),
            "second": normal(width, count, width, width),
            "second_bias": zeros((count, width, 1)),
            "logits": zeros((rows, width)),
            "logits_bias": zeros((rows, 1)),
            "moments": zeros((count, 2 * _COMPONENTS, width)),
            "moments_bias": zeros((count, 2 * _COMPONENTS, 1)),
            "linear": zeros((count, most)),
        }
        if given:
            size = math.prod(given[0].shape[1:])
            params["condition"] = normal(size, count, width, size)
        return params

    def shrunk(self, params: Params) -> Params:
        """What few rows inform moves less, since Adam would give it steps as long as any."""

        def trust(share: Any) -> Any:
            return np.sqrt(share / (share + _DOUBT / self.rows)).astype(np.float32)

        tokens = zip(self.tokens.mass, self.tokens.count, strict=True)
        masses = np.concatenate([np.r_[np.ones(_COMPONENTS), own[:count]] for own, count in tokens])
        scales = dict.fromkeys(["tokens", "logits"], trust(masses)[:, None])
        scales["hats"] = _HAT_GAIN * trust(np.float32(1 / _HATS))
        return params | {name: params[name] * scale for name, scale in scales.items()}

    def log_likelihood(self, params: Params, examples: Array, given: tuple[Array, ...]) -> Array:
        scores, total = examples.T[self.columns].astype(jnp.float32), jnp.zeros((), jnp.float32)
        parts = [jax.vmap(_Tokens.encode)(tokens, scores[own]) for own, tokens in self.groups]
        order = np.argsort(np.concatenate([own for own, _ in self.groups]))
        token, value = (jnp.concatenate(part)[order] for part in zip(*parts, strict=True))
        each = {name: p for name, p in params.items() if name not in _BY_TOKEN}
        embed = jax.vmap(functools.partial(_embed, params["tokens"]))
        embedded = embed(each, self.tokens.first, token, value)
        embedded = jnp.pad(embedded, [(0, 1), (0, 0), (0, 0)])[self.parents]
        hidden, means, log_scales = jax.vmap(_hidden, (0, 0, None))(each, embedded, given)
        densities = -jnp.square((value[:, None] - means) * jnp.exp(-log_scales)) / 2 - log_scales
        densities += jnp.square(value[:, None]) / 2  # relative to the start's
        for own, tokens in self.groups:
            logits = jax.vmap(functools.partial(_logits, params))(tokens, hidden[own])
            is_chosen = np.arange(tokens.mass.shape[1])[:, None] == token[own][:, None]
            masses = np.log(tokens.mass.clip(1e-30))[..., None]
            discrete = jnp.where(is_chosen, logits[:, _COMPONENTS:] - masses, 0).sum(1)
            smooth = jax.nn.logsumexp(logits[:, :_COMPONENTS] + densities[own], 1)
            smooth -= np.log(tokens.rest.clip(1e-30))[:, None]
            chosen = jnp.where(token[own] < 0, smooth, discrete)
            total += (chosen - jax.nn.logsumexp(logits, 1)).sum(0)
        return total - jnp.square(scores).sum(0) / 2 - len(scores) * math.log(2 * math.pi) / 2

    @functools.cached_property
    def groups(self) -> list[tuple[np.ndarray, _Tokens]]:
        """Slots with about as many tokens, so that one long column pads no others."""
        sizes, groups = np.searchsorted([16, 64, 256], self.tokens.count), []
        for size in np.unique(sizes):
            own = np.flatnonzero(sizes == size)
            most = max(1, self.tokens.count[own].max())
            tokens = (x[own, :most] if x.ndim > 1 else x[own] for x in self.tokens)
            groups.append((own, _Tokens(*tokens)))
        return groups

    def draw(
        self, params: Params, z: Array, intervals: Array | None, given: tuple[Array, ...]
    ) -> Array:
        """The rows for z; or with `intervals`, the z of rows that lie in them.

        Those are found by sequential Monte Carlo, with the batch for its particles.
        """
        count = len(self.slots)
        noise = z[:, : 2 * count].T.reshape(2, count, -1).astype(jnp.float32)
        each = {name: p for name, p in params.items() if name not in _BY_TOKEN}

        def column(carry: tuple[Array, Array], inputs: Any) -> tuple[tuple[Array, Array], Array]:
            (embedded, noise), (i, own, tokens, parents, allowed) = carry, inputs
            normal, uniform = noise[0, i], ndtr(noise[1, i])
            hidden, means, log_scales = _hidden(own, embedded[parents], given)
            shares, scales = jax.nn.softmax(_logits(params, tokens, hidden), 0), jnp.exp(log_scales)
            if allowed is not None:
                inside, ends = _restricted(tokens, allowed, shares, means, scales)
                kept = _resampled(inside.sum(0), uniform[0])
                particles = (embedded, noise, shares, inside, means, scales, ends)
                embedded, past, shares, inside, means, scales, ends = lax.cond(
                    jnp.isfinite(allowed).any(),
                    lambda: jax.tree.map(lambda x: x[..., kept], particles),
                    lambda: particles,
                )
                normal, uniform = _steered(normal, uniform, shares, inside, ends)
                # The offspring of one particle share its past, but not its future.
                noise = jnp.where(jnp.arange(count)[:, None] < i, past, noise)
                noise = noise.at[:, i].set(jnp.stack([normal, ndtri(uniform)]))
            choice = _chosen(shares, uniform)
            token = (choice - _COMPONENTS).clip(-1, tokens.count - 1)
            is_own = np.arange(_COMPONENTS)[:, None] == choice
            value = jnp.where(is_own, means + scales * normal, 0).sum(0).clip(-4.2, 4.2)
            embedded = embedded.at[i].set(_embed(params["tokens"], own, tokens.first, token, value))
            return (embedded, noise), tokens.decode(token, value, ndtr(normal))

        # Under `shard_map`, a loop's carry must vary across devices from the start.
        embedded = jnp.zeros((count + 1, _EMBEDDING, len(z)), jnp.float32) + 0 * noise[0, 0]
        allowed = None if intervals is None else intervals[self.columns]
        inputs = (np.arange(count), each, self.tokens, self.parents, allowed)
        (_, noise), scores = lax.scan(column, (embedded, noise), inputs)
        if intervals is None:
            return scores[np.argsort(self.columns)].T
        return z.at[:, : 2 * count].set(noise.reshape(2 * count, -1).T)


_BY_TOKEN = ("tokens", "logits", "logits_bias")
_CENTRES = np.linspace(-0.9, 0.9, _COMPONENTS, dtype=np.float32)[:, None]


def _embed(table: Array, own: Params, first: Array, token: Array, value: Array) -> Array:
    """`[embedding, batch]`: a token's own vector, or a piecewise linear function of the value."""
    places = ndtr(value * 0.8) * (_HATS - 1)
    hats = (1 - jnp.abs(places - np.arange(_HATS, dtype=np.float32)[:, None])).clip(0)
    learned = table[first + _COMPONENTS + token].T + own["hats"] @ (hats * (token < 0))
    return jnp.concatenate([value[None], learned[1:]])


def _hidden(own: Params, parents: Array, given: tuple[Array, ...]) -> tuple[Array, Array, Array]:
    """One slot's last hidden layer, and its components' means and log deviations."""
    x = own["first"] @ parents.reshape(-1, parents.shape[-1]) + own["first_bias"]
    x += sum(own["condition"] @ c.reshape(len(c), -1).T.astype(x.dtype) for c in given)
    x = jax.nn.silu(x)
    x += jax.nn.silu(own["second"] @ x + own["second_bias"])
    means, log_scales = jnp.split(own["moments"] @ x + own["moments_bias"], 2)
    means += _CENTRES + (own["linear"][:, None] * parents[:, 0]).sum(0)
    log_scales += math.log(1 - _CENTRES.var()) / 2
    return x, means, _NARROWEST + jax.nn.softplus(log_scales - _NARROWEST)


def _logits(params: Params, tokens: _Tokens, hidden: Array) -> Array:
    """One slot's, `[components + tokens, batch]`. They start at the data's own shares."""
    prior = jnp.concatenate([jnp.full(_COMPONENTS, tokens.rest / _COMPONENTS), tokens.mass])
    rows = (tokens.first + np.arange(len(prior))).clip(0, len(params["logits"]) - 1)
    logits = params["logits"][rows] @ hidden + params["logits_bias"][rows]
    return jnp.where(prior[:, None] > 0, logits + jnp.log(prior.clip(1e-30))[:, None], _NEVER)


def _restricted(
    tokens: _Tokens, allowed: Array, shares: Array, means: Array, scales: Array
) -> tuple[Array, Array]:
    """The shares that lie in the intervals, and each component's quantiles at the first's ends."""
    middles = (tokens.low + tokens.high)[:, None] / 2
    is_allowed = ((allowed[:, 0] <= middles) & (middles <= allowed[:, 1])).any(1)
    limits = jnp.where(jnp.isfinite(allowed[0]), tokens.among_rest(allowed[0]), allowed[0])
    ends = ndtr((limits[:, None, None] - means) / scales)
    inside = shares[:_COMPONENTS] * (ends[1] - ends[0]).clip(0)
    return jnp.concatenate([inside, shares[_COMPONENTS:] * is_allowed[:, None]]), ends


def _chosen(shares: Array, uniform: Array) -> Array:
    below = jnp.cumsum(shares, 0)
    return (below < uniform.clip(1e-7, 1 - 1e-6) * below[-1]).sum(0, dtype=jnp.int32)


def _steered(
    normal: Array, uniform: Array, shares: Array, inside: Array, ends: Array
) -> tuple[Array, Array]:
    """The noise for which a free draw gives what this noise gives among the shares `inside`."""
    is_own = np.arange(len(shares))[:, None] == _chosen(inside, uniform)
    middle = ((jnp.cumsum(shares, 0) - shares / 2) * is_own).sum(0)
    low, high = (ends * is_own[:_COMPONENTS]).sum(1)
    cut = ndtri((low + ndtr(normal) * (high - low)).clip(1e-7, 1 - 1e-7))
    return jnp.where(is_own[:_COMPONENTS].any(0), cut, normal), middle.clip(1e-7, 1 - 1e-7)


def _resampled(weights: Array, offset: Array) -> Array:
    """Systematic resampling: indices in proportion to the weights."""
    below = jnp.cumsum(weights + 1e-30)
    marks = (jnp.arange(len(weights)) + offset) / len(weights) * below[-1]
    return jnp.searchsorted(below, marks).clip(0, len(weights) - 1)


def _inside(scores: Array, low: Array, high: Array) -> Array:
    """Clear of the interval's ends, where rounding could tip it into the next."""
    margin = jnp.minimum((high - low) / 4, 1e-4)
    return scores.clip(low + margin, high - margin)
