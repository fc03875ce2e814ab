"""Which selection rule earns its cost: CES-GAN against its parts, on `grid` and `ring`.

    python -m experiments.selection train [ARM ...]   all seeds and both sets at once, under vmap
    python -m experiments.selection time [ARM ...]    the time of one step of one run
    python -m experiments.selection table

Results go to experiments/results/selection/, one file for each arm.
"""

import argparse
import json
import statistics
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np

import madgan_jax as mg
from madgan_jax.data.mixtures import MIXTURES
from madgan_jax.metrics.points import mode_scores
from madgan_jax.runs.resolve import resolve

RESULTS = Path(__file__).parent / "results" / "selection"
SETS, SEEDS, STEPS, SAMPLES = ("grid", "ring"), (0, 1, 2), 20_000, 25_000

# The settings that `--method cesgan` gets, for the methods that would get others.
_SAME_NETS = {
    "nets": "fourier",
    "generator_width": 128,
    "generator_rate": 3e-3,
    "discriminator_rate": 3e-3,
    "beta1": 0.5,
}
_CURRENT = {"selection": "paper", "reference": "current"}

ARMS: dict[str, dict[str, Any]] = {
    "ct-gan": {"method": "ct-gan"},
    "gan": {"method": "gan"} | _SAME_NETS,
    "began": {"method": "began"} | _SAME_NETS,
    "gan-own-defaults": {"method": "gan"},
    "began-own-defaults": {"method": "began"},
    "no-selection": {"reference": "none", "core_probability": 1 / 3},
    "paper": {"selection": "paper"},
    "paper-returning": {"selection": "paper", "rest": 200},
    "current": _CURRENT,
    "current-normalized": _CURRENT | {"optimizers": "normalized"},
    "current-separate": _CURRENT | {"optimizers": "separate"},
    "duel": {},
    "duel-critic": {"distance": "critic"},
    "duel-shared": {"optimizers": "shared"},
    "duel-memory": {"memory": 0.8},
}


def set_up(arm: str, steps: int) -> tuple[mg.GAN, list[mg.data.Units], np.ndarray, int]:
    """The GAN that `madgan train` would build, each set's units and points, and the batch size."""
    settings = {"method": "cesgan", "steps": steps} | ARMS[arm]
    datasets, configs, gans = zip(
        *(resolve(name, settings, None, None) for name in SETS), strict=True
    )
    units = [config.data.units for config in configs]
    points = np.stack([u.pack(d.examples[:]) for u, d in zip(units, datasets, strict=True)])
    return gans[0], units, points, configs[0].training.batch_size


def fit(gan: mg.GAN, state: mg.State, keys: jax.Array, points: jax.Array, size: int) -> Any:
    def step(state: mg.State, key: jax.Array) -> tuple[mg.State, jax.Array]:
        data_key, key = jax.random.split(key)
        state, info = gan.step(
            state, key, list(jax.random.choice(data_key, points, (gan.step.batches, size)))
        )
        return state, info.get("choice", 0)

    return jax.lax.scan(step, state, keys)


def train(arm: str, steps: int) -> dict[str, Any]:
    gan, units, points, size = set_up(arm, steps)

    def run(points: jax.Array, seed: jax.Array) -> tuple[jax.Array, jax.Array]:
        init_key, key, sample_key = jax.random.split(jax.random.key(seed), 3)
        state, choices = fit(
            gan, gan.init(init_key, points[:size]), jax.random.split(key, steps), points, size
        )
        return gan.sample(state, sample_key, SAMPLES), choices

    everything = jax.jit(jax.vmap(jax.vmap(run, (None, 0)), (0, None)))
    samples, choices = jax.device_get(everything(points, np.array(SEEDS)))
    scores = {
        name: [
            score(name, units[i].restore(samples[i, j]))
            | {"auxiliary": float(np.mean(choices[i, j] > 0))}
            for j in range(len(SEEDS))
        ]
        for i, name in enumerate(SETS)
    }
    return {"steps": steps, "trained_on": jax.devices()[0].device_kind, "scores": scores}


def score(name: str, samples: np.ndarray) -> dict[str, float]:
    return mode_scores(samples, MIXTURES[name].centres, MIXTURES[name].deviations[0])


def step_times(arms: list[str], steps: int) -> list[dict[str, Any]]:
    """Timed in alternation, over the first steps, in which no auxiliary can have been dropped."""
    runs, times = [], [[] for _ in arms]
    keys = jax.random.split(jax.random.key(0), 100)
    for arm in arms:
        gan, _, points, size = set_up(arm, steps)
        arguments = (gan.init(keys[0], points[0, :size]), keys, points[0])
        runs.append((jax.jit(lambda *a, gan=gan, size=size: fit(gan, *a, size)), arguments))
    for _ in range(8):
        for (run, arguments), own in zip(runs, times, strict=True):
            start = time.perf_counter()
            jax.block_until_ready(run(*arguments))
            own.append((time.perf_counter() - start) / len(keys))
    device = jax.devices()[0].device_kind
    return [{"step_seconds": statistics.median(own[1:]), "timed_on": device} for own in times]


def table(results: dict[str, dict[str, Any]]) -> str:
    """For each set, a row for each arm: the mean, and in brackets each seed."""
    forms = {
        "modes": "{:.3g}",
        "high_quality": "{:.1%}",
        "spread": "{:.2f}",
        "reverse_kl": "{:.4f}",
    }
    trained = {arm: result for arm, result in results.items() if "scores" in result}
    lines = []
    for name in SETS:
        lines += [
            f"| `{name}` | modes | high quality | spread | reverse KL | auxiliary | ms a step |"
        ]
        lines += ["| --- " * 7 + "|"]
        floor = score(name, MIXTURES[name].sample(SAMPLES, seed=2))
        lines += [
            " | ".join(["| floor", *(form.format(floor[k]) for k, form in forms.items()), "| |"])
        ]
        for arm, result in trained.items():
            seeds, cells = result["scores"][name], [f"| `{arm}`"]
            for key, form in forms.items():
                each = [form.format(seed[key]) for seed in seeds]
                mean = form.format(np.mean([seed[key] for seed in seeds]))
                cells.append(
                    mean if len(set(each)) == 1 else f"{mean} ({', '.join(each).replace('%', '')})"
                )
            cells.append(f"{np.mean([seed['auxiliary'] for seed in seeds]):.1%}")
            cells.append(
                f"{result['step_seconds'] * 1e3:.1f}" if "step_seconds" in result else "not run"
            )
            lines.append(" | ".join(cells) + " |")
        lines.append("")
    missing = ", ".join(f"`{arm}`" for arm in ARMS if arm not in trained)
    return "\n".join(lines) + (f"\nNot run: {missing}." if missing else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["train", "time", "table"])
    parser.add_argument("arms", nargs="*", default=list(ARMS))
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--results", type=Path, default=RESULTS)
    options = parser.parse_args()
    paths = {arm: options.results / f"{arm}.json" for arm in options.arms}
    results = {arm: json.loads(path.read_text()) for arm, path in paths.items() if path.exists()}
    if options.action == "table":
        print(table(results))
        return
    options.results.mkdir(parents=True, exist_ok=True)
    if options.action == "time":
        updates = iter(step_times(options.arms, options.steps))
    else:
        updates = (train(arm, options.steps) for arm in options.arms)
    for (arm, path), update in zip(paths.items(), updates, strict=True):
        path.write_text(json.dumps(results.get(arm, {}) | update, indent=1) + "\n")


if __name__ == "__main__":
    main()
