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
from experiments.harness.views import captioned, over_seeds, save_images
from madgan_jax.kinds.writers import write_bytes
from madgan_jax.metrics.digits import Reader
from madgan_jax.runs import devices

FOLDER = Path("madgan/screen")

_DCGAN = {"generator_rate": 2e-4, "discriminator_rate": 2e-4, "beta1": 0.5, "beta2": 0.999}
_FAST = {"generator_rate": 1e-3, "discriminator_rate": 2e-3, "beta1": 0.0, "beta2": 0.99}
_RATES = {"dcgan": _DCGAN, "ratio": _DCGAN | {"discriminator_rate": 1e-3}, "fast": _FAST}
_RATES["short"] = _DCGAN | SHORT_RUN_RATES
_RATES["short-ratio"] = _RATES["short"] | {"discriminator_rate": 2.5e-3}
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
_SCORES = ("modes", "kl", "sure", "variety", "apart", "loss")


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

    `variety` is how far one generator's images for two z lie apart, as a share of how far two real
    ones do. `apart` is the same for two generators' images for one z. With no `samples`, no
    classifier is trained and no modes are counted.
    """
    source, generators = setup.dataset.source.partition(":")[2], setup.gan.parts.generators
    reader = Reader.of(source, setup.dataset.examples.parts[:]) if samples else None
    size = min(_BLOCK, samples or _BLOCK)
    real = _distance(setup.dataset.examples[:_BLOCK].astype(np.float32), 0)

    @jax.jit
    @mg.lowered
    def generate(variables: Any, block: int) -> Array:
        key = jax.random.fold_in(jax.random.key(0), block)
        z = jax.vmap(generators.latent)(jax.random.split(key, size))
        return generators.apply(variables, key, z, train=False)[0] * 127.5 + 127.5

    def score(variables: Any) -> tuple[dict[str, float], np.ndarray]:
        images = np.asarray(generate(variables, 0))
        scores = {"variety": _distance(images, 1) / real, "apart": _distance(images, 0) / real}
        if reader:
            in_turns = np.arange(size) % len(images), np.arange(size)
            blocks = [generate(variables, i)[in_turns] for i in range(samples // size)]
            scores |= reader.score(np.concatenate(blocks), "stacked")
        return scores, images[:, :_SHOWN].astype(np.uint8)

    return score


def _distance(images: np.ndarray, axis: int) -> float:
    return float(np.abs(images - np.roll(images, 1, axis)).mean())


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
    for group, tuning in itertools.product(GROUPS, TUNINGS):
        rows = _recorded(_path(results, size, group))
        if seeds := list({row["seed"]: row for row in rows if row["tuning"] == tuning}.values()):
            first = seeds[0]
            line = {"group": f"`{group}`", "tuning": f"`{tuning}`"}
            line |= {"hardware": first["device"].replace("cpu", "CPU"), "seeds": str(len(seeds))}
            line |= {"batch": str(first["batch_size"]), "steps": f"{first['steps']:,}"}
            for name in filter(first["scores"].__contains__, _SCORES):
                line[f"`{name}`"] = over_seeds(name, [seed["scores"][name] for seed in seeds])
            lines.append(line)
    return captioned(lines)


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
    add("--samples", type=int, default=25_600, help="to count the modes on; 0 for no count")
    add("--data", metavar="FOLDER|NAME=DATA", action="append", default=[])
    add("--results", metavar="FOLDER", type=Path, default=RESULTS)
    try:
        with devices.compilation_cached():
            run(parser.parse_args(argv))
    except mg.MadganError as error:
        parser.exit(1, f"{FOLDER}: {error}\n")


if __name__ == "__main__":
    main()
