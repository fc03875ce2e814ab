"""Why MAD-GAN loses to a plain GAN on Stacked MNIST: a screen of set-ups.

python -m experiments.madgan.screen GROUP --data FOLDER

A group fixes the nets. Its tunings and seeds differ only in numbers, so one program trains them
all, on triples that are drawn on the device. No run is kept.
"""

import argparse
import functools
import itertools
import json
import operator
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import madgan_jax as mg
from experiments.harness.experiment import RESULTS, SHORT_RUN_RATES
from experiments.harness.sources import Sources
from experiments.harness.views import markdown, over_seeds, save_images
from madgan_jax.kinds.writers import write_bytes
from madgan_jax.metrics.classifier import Classifier
from madgan_jax.metrics.digits import Reader
from madgan_jax.metrics.triples import triple_scores
from madgan_jax.runs import devices

FOLDER = Path("madgan/screen")

_DCGAN = {"generator_rate": 2e-4, "discriminator_rate": 2e-4, "beta1": 0.5, "beta2": 0.999}
_FAST = {"generator_rate": 1e-3, "discriminator_rate": 2e-3, "beta1": 0.0, "beta2": 0.99}
_RATES = {"dcgan": _DCGAN, "ratio": _DCGAN | {"discriminator_rate": 1e-3}, "fast": _FAST}
_RATES["short"] = _DCGAN | SHORT_RUN_RATES
TUNINGS = {name: rates | {"real_weight": 1.0} for name, rates in _RATES.items()}
TUNINGS |= {f"{name}+real": rates | {"real_weight": 3.0} for name, rates in _RATES.items()}

_COMMON = {"preset": "madgan-stacked-mnist", "shared_layers": -2, "average": 0}
_AUTHORS = {"nets": "dcgan", "generator_width": 64, "discriminator_width": 64, "latent_size": 100}
GROUPS: dict[str, tuple[dict[str, Any], list[str]]] = {
    "gan": ({"method": "gan"}, ["dcgan", "ratio", "fast"]),
    "magan": ({"method": "magan"}, ["dcgan", "ratio", "fast"]),
    "one-layer": ({"shared_layers": -1}, ["dcgan", "dcgan+real", "ratio", "fast"]),
    "two-layers": ({}, ["dcgan", "dcgan+real", "ratio", "ratio+real", "fast", "fast+real"]),
    "unshared": ({"shared_layers": 0}, ["dcgan", "ratio+real", "fast+real"]),
    "mixed": ({"mixed": True}, ["dcgan", "dcgan+real", "ratio+real", "fast+real"]),
    "wide": ({"discriminator_width": 16}, ["dcgan", "dcgan+real", "ratio+real"]),
    "authors": (_AUTHORS | {"shared_layers": 0}, ["dcgan+real"]),
}
"""For each group, its settings and its tunings."""

_CHUNK, _BLOCK, _SHOWN = 100, 256, 10
_SCORES = ("modes", "kl", "sure", "apart", "loss")


def tuned(setup: mg.Setup, tuning: dict[str, Array]) -> mg.GAN:
    """The set-up's GAN with other numbers, which may be traced."""
    model = setup.config.model
    options = {name: tuning.get(name, value) for name, value in model.options.items()}
    model = model.model_copy(update={k: tuning[k] for k in _DCGAN} | {"options": options})
    return setup.config.model_copy(update={"model": model}).build()


def advance(setup: mg.Setup, state: Any, tuning: dict[str, Array], digits: Array) -> Any:
    """A chunk of steps: the new state, and the discriminator's mean loss."""
    gan, shape = tuned(setup, tuning), (setup.config.training.batch_size, 3)

    def one(state: Any, _: None) -> tuple[Any, Array]:
        data_key, key = jax.random.split(jax.random.fold_in(setup.key(state.step), tuning["seed"]))
        triples = digits[jax.random.randint(data_key, shape, 0, len(digits))]
        state, info = gan.step(state, key, setup.config.data.batch(jnp.moveaxis(triples, 1, -1)))
        return state, info["discriminator_loss"]

    state, losses = jax.lax.scan(one, state, length=_CHUNK)
    return state, losses.mean()


def scorer(setup: mg.Setup, samples: int) -> Callable[[Any], tuple[dict[str, float], np.ndarray]]:
    """From the generators' variables to their scores, and a row of images from each.

    `apart` is how far two generators' images lie apart for one z, as a share of how far one
    generator's do for two.
    """
    source, generators = setup.dataset.source.partition(":")[2], setup.gan.parts.generators
    reader, size = Reader.of(source, setup.dataset.examples.parts[:]), min(_BLOCK, samples)

    def block(variables: Any, classifier: Any, key: Array) -> tuple[Array, ...]:
        z = jax.vmap(generators.latent)(jax.random.split(key, size))
        images = generators.apply(variables, key, z, train=False)[0] * 127.5 + 127.5
        mixed = images[jnp.arange(size) % len(images), jnp.arange(size)]
        digits = jnp.moveaxis(mixed, -1, 1).reshape(-1, *mixed.shape[1:3], 1)
        logits = Classifier(len(reader.shares)).apply(classifier, digits)
        between, within = (jnp.abs(images - jnp.roll(images, 1, axis)).mean() for axis in (0, 1))
        return jax.nn.softmax(logits), between / within, images[:, :_SHOWN].astype(jnp.uint8)

    @jax.jit
    def blocks(variables: Any, classifier: Any) -> tuple[Array, ...]:
        keys = jax.random.split(jax.random.key(0), samples // size)
        return jax.lax.map(lambda key: mg.lowered(block)(variables, classifier, key), keys)

    def score(variables: Any) -> tuple[dict[str, float], np.ndarray]:
        probabilities, apart, images = jax.device_get(blocks(variables, reader.variables))
        scores = triple_scores(probabilities.reshape(-1, 3, len(reader.shares)), reader.shares)
        return scores | {"apart": float(apart.mean())}, images[0]

    return score


def run(options: argparse.Namespace) -> None:
    """Train one group. Its scores and its picture are written while training goes on."""
    began, (settings, usual) = time.monotonic(), GROUPS[options.group]
    settings = _COMMON | settings | {"size": options.size, "batch_size": options.batch_size}
    setup = mg.build(Sources.of(options.data).find("stacked:mnist"), **settings)
    runs = list(itertools.product(options.tunings or usual, range(options.seeds)))
    init = jax.jit(setup.gan.init, compiler_options={"xla_backend_optimization_level": 0})
    step = jax.jit(jax.vmap(lambda *given: advance(setup, *given), (0, 0, None)))
    digits = jax.device_put(setup.dataset.examples.parts[:][..., 0])
    path = _path(options.results, options.size, options.group)
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = [row for row in _recorded(path) if (row["tuning"], row["seed"]) not in runs]
    score = functools.cache(lambda: scorer(setup, options.samples))

    def record(name: str, seed: int, done: int, generator: Any, loss: float) -> None:
        scores, images = score()(generator)
        about = {"tuning": name, "seed": seed, "steps": done, "batch_size": options.batch_size}
        about |= {"samples": options.samples, "device": jax.devices()[0].device_kind}
        rows.append(about | {"scores": scores | {"loss": float(loss)}})
        write_bytes(path, json.dumps(rows).encode() + b"\n")
        if seed == 0:
            save_images(path.with_name(f"{options.group}.{name}.png"), list(images))
        print(f"{time.monotonic() - began:.0f} s: {name}, {seed}, {done}", rows[-1]["scores"])

    # On a CPU, `vmap` gains nothing and the runs go one after another.
    for together in [[own] for own in runs] if jax.default_backend() == "cpu" else [runs]:
        batch, records = setup.config.data.example_batch(), []
        states = _stacked([init(jax.random.key(seed), batch) for _, seed in together])
        tunings = _stacked([TUNINGS[name] | {"seed": seed} for name, seed in together])
        states, tunings = jax.device_put((states, tunings))
        with ThreadPoolExecutor(1) as background:
            for done in range(_CHUNK, options.steps + 1, _CHUNK):
                states, losses = jax.block_until_ready(step(states, tunings, digits))
                if done % options.every:
                    continue
                outcome = jax.device_get((states.generator, losses))
                for i, own in enumerate(together):
                    part = jax.tree.map(operator.itemgetter(i), outcome)
                    records.append(background.submit(record, *own, done, *part))
        for future in records:
            future.result()


def table(size: int, results: Path = RESULTS) -> str:
    """The recorded runs at this size, each at its last scored step."""
    lines = []
    for group in GROUPS:
        path = _path(results, size, group)
        last = {(row["tuning"], row["seed"]): row for row in _recorded(path)}
        for tuning in TUNINGS:
            if seeds := [row for (name, _), row in sorted(last.items()) if name == tuning]:
                first = seeds[0]
                line = [f"`{group}`", f"`{tuning}`", first["device"].replace("cpu", "CPU")]
                line += [f"{first[key]:,}" for key in ("batch_size", "steps", "samples")]
                cells = (over_seeds(name, [s["scores"][name] for s in seeds]) for name in _SCORES)
                lines.append([*line, *cells])
    set_up = ["group", "tuning", "hardware", "batch", "steps", "samples"]
    return markdown([*set_up, *(f"`{name}`" for name in _SCORES)], lines)


def _path(results: Path, size: int, group: str) -> Path:
    return results / FOLDER / str(size) / f"{group}.json"


def _recorded(path: Path) -> list[dict[str, Any]]:
    return json.loads(path.read_text()) if path.exists() else []


def _stacked(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def main(argv: Sequence[str] | None = None) -> None:
    """The command line."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("group", choices=GROUPS)
    add("--tunings", nargs="+", choices=TUNINGS, help="in place of the group's own")
    add("--seeds", type=int, default=1)
    add("--size", type=int, default=32)
    add("--batch-size", type=int, default=64)
    add("--steps", type=int, default=10_000)
    add("--every", type=int, default=1_000, help=f"steps between scores, a multiple of {_CHUNK}")
    add("--samples", type=int, default=25_600)
    add("--data", metavar="FOLDER|NAME=DATA", action="append", default=[])
    add("--results", metavar="FOLDER", type=Path, default=RESULTS)
    try:
        with devices.compilation_cached():
            run(parser.parse_args(argv))
    except mg.MadganError as error:
        parser.exit(1, f"{FOLDER}: {error}\n")


if __name__ == "__main__":
    main()
