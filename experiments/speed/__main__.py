"""`madgan train` against PyTorch, in alternation, on whatever device is there.

    python -m experiments.speed [WORKLOAD ...] [--rounds N] [--torch-python PATH]

The first round tries each side's precisions, then PyTorch's other modes in its faster one. Later
rounds repeat each side's fastest.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import madgan_jax as mg
from experiments.speed.measure import launch, random_images, random_table, time_training
from experiments.speed.state_arrays import state_arrays

# The steps between rows of the log, on a CPU and on a GPU. A measurement lasts `ROWS` rows.
WORKLOADS = {
    "photographs-32": (10, 50),
    "photographs-64": (5, 50),
    "mixed-table": (200, 200),
    "madgan-gmm1d": (200, 200),
    "madgan-stacked-mnist": (20, 50),
    "madgan-svhn": (5, 50),
    "cesgan-cifar10": (2, 10),
    "madgan-edges2handbags": (4, 20),
}
ROWS = 5

PROBE = """
import json, time, jax, jax.numpy as jnp
device = jax.devices()[0]
size, rates = 2048 if device.platform == "cpu" else 8192, {}
multiply = jax.jit(lambda a: jnp.dot(a, a, preferred_element_type=jnp.float32))
for dtype in ("float32", "bfloat16"):
    matrix, times = jax.random.normal(jax.random.key(0), (size, size), dtype), []
    for _ in range(12):
        start = time.perf_counter()
        multiply(matrix).block_until_ready()
        times.append(time.perf_counter() - start)
    rates[dtype] = 2 * size**3 / min(times)
print(json.dumps({"platform": device.platform, "kind": device.device_kind, "rates": rates}))
"""


def write_data(workload: str, source: Path) -> list[Any]:
    """Save the data that PyTorch reads, and return the arguments that give `madgan` the same."""
    scratch = source.parent
    if workload == "madgan-gmm1d":
        np.save(source, mg.data.load("gmm1d").examples[:])
    elif workload == "madgan-edges2handbags":
        (scratch / "pairs").mkdir()
        for i, pair in enumerate(np.random.default_rng(0).integers(256, size=(16, 256, 512, 3))):
            Image.fromarray(pair.astype(np.uint8)).save(scratch / "pairs" / f"{i}.png")
        np.save(source, mg.data.load(pairs := f"pairs:{scratch / 'pairs'}", 256).examples[:])
        return [pairs, "--preset", workload]
    elif workload == "mixed-table":
        setup = mg.build(table := random_table(scratch / "table.csv"))
        np.save(source, setup.sources[0])
        np.savez(scratch / "state.npz", **state_arrays(setup, setup.init()))
        return [table, "--set=watch_every=1000000"]
    elif workload.startswith("photographs"):
        side = int(workload.partition("-")[2])
        setup = mg.build(random_images(source, (side, side, 3)))
        np.savez(scratch / "state.npz", **state_arrays(setup, setup.init()))
        return [source]
    else:
        random_images(source, (32, 32, 3))
    return [source, "--preset", workload]


def compare(
    workload: str, on_gpu: bool, options: argparse.Namespace, scratch: Path
) -> list[dict[str, Any]]:
    """Every measurement of one workload."""
    source, every = scratch / "data.npy", WORKLOADS[workload][on_gpu]
    ours = write_data(workload, source)
    results: list[dict[str, Any]] = []

    def measure(side: str, precision: str, mode: str) -> None:
        out, steps = Path(tempfile.mkdtemp(dir=scratch)) / "run", ROWS * every
        settings = {"precision": precision, "log_every": every, "sample_every": steps}
        if workload.startswith("cesgan"):
            settings["patience"] = steps + 1
        train = ["train", *ours, "--steps", steps, "--out", out]
        train += [f"--checkpoint-every={steps}", *(f"--set={k}={v}" for k, v in settings.items())]
        config = scratch / f"{precision}.json"
        if side == "jax":
            command = [sys.executable, "-m", "experiments.speed.jax_train", *train]
        else:
            script = [options.torch_python, "-m", "experiments.speed.torch_train"]
            command = [*script, config, source, out, mode]
        cache = str(options.cache or scratch / "cache")
        caches = {"MADGAN_CACHE": cache, "TORCHINDUCTOR_CACHE_DIR": f"{cache}/inductor"}
        try:
            result = time_training(command, out, **caches)
        except RuntimeError as error:
            if mode in ("default", "eager"):
                raise
            print(f"{workload}: PyTorch's {mode} mode failed: {error}", file=sys.stderr)
            return
        if side == "jax":
            config.write_bytes((out / "config.json").read_bytes())
        results.append(
            {"workload": workload, "side": side, "precision": precision, "mode": mode} | result
        )
        print(json.dumps(results[-1]), file=sys.stderr, flush=True)

    modes = options.modes or ["eager", "compile", *["graph"] * on_gpu]
    # bfloat16 cannot resolve a table's values, so neither side may use it there.
    is_table = workload in ("madgan-gmm1d", "mixed-table")
    for precision in ["float32"] if is_table else options.precisions:
        measure("jax", precision, "default")
        measure("torch", precision, modes[0])
    best = fastest([r for r in results if r["side"] == "torch"])
    for mode in modes[1:]:
        measure("torch", best[0]["precision"], mode)
    for _ in range(options.rounds - 1):
        for side in ("jax", "torch"):
            best = fastest([r for r in results if r["side"] == side])
            measure(side, best[0]["precision"], best[0]["mode"])
    return results


def step_time(runs: list[dict[str, Any]]) -> float:
    return statistics.median(run["step"] for run in runs)


def fastest(results: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The runs of the precision and mode with the shortest median step."""
    groups: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for result in results:
        groups.setdefault((result["precision"], result["mode"]), []).append(result)
    return min(groups.values(), key=step_time)


def row(results: list[dict[str, Any]], rates: dict[str, float]) -> list[str]:
    """One workload's line of the table."""
    sides = [[r for r in results if r["side"] == side] for side in ("jax", "torch")]
    ours, theirs = map(fastest, sides)
    wide = [[r for r in side if r["precision"] == "float32"] for side in sides]
    flops = max(r.get("flops", 0) for r in results)

    def memory(runs: list[dict[str, Any]]) -> str:
        return f"{max(r.get('device_bytes') or r['host_bytes'] for r in runs) / 2**20:.0f}"

    def timing(runs: list[dict[str, Any]]) -> str:
        steps = ", ".join(f"{run['step'] * 1e3:.4g}" for run in runs)
        return f"{runs[0]['mode']} {steps}".removeprefix("default ")

    rivals = [r for r in sides[1] if r["precision"] == theirs[0]["precision"]]
    modes = [
        [r for r in rivals if r["mode"] == m] for m in dict.fromkeys(r["mode"] for r in rivals)
    ]
    return [
        results[0]["workload"],
        f"{ours[0]['precision']}: {timing(ours)}",
        f"{theirs[0]['precision']}: {'; '.join(map(timing, modes))}",
        f"{step_time(theirs) / step_time(ours):.2f}",
        f"{step_time(fastest(wide[1])) / step_time(fastest(wide[0])):.2f}"
        if wide[0]
        else "not run",
        f"{flops / step_time(ours) / rates[ours[0]['precision']]:.0%}" if flops else "not run",
        " / ".join(f"{run['first_step']:.1f}" for run in ours[:2]),
        f"{memory(ours)} / {memory(theirs)}",
    ]


def main() -> None:
    # This process shares a GPU with each side.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--torch-python", default=sys.executable, help="if it is another one")
    parser.add_argument("--precisions", nargs="+", default=["float32", "bfloat16"])
    parser.add_argument("--modes", nargs="+", help="eager, compile, graph or compile+graph")
    parser.add_argument("--cache", type=Path, help="keep compiled programs here between calls")
    options = parser.parse_args()

    machine = json.loads(launch([sys.executable, "-c", PROBE])[0])
    print(
        machine["kind"],
        *(f"{k} {v / 1e9:.0f} GFLOP/s" for k, v in machine["rates"].items()),
        sep=", ",
    )
    print(
        "| workload | ours, ms | PyTorch, ms | ratio | in float32 | share of product rate "
        "| first step cold / warm, s | peak MB, ours / PyTorch |\n" + "| --- " * 8 + "|"
    )
    for workload in options.workloads:
        with tempfile.TemporaryDirectory() as scratch:
            results = compare(workload, machine["platform"] != "cpu", options, Path(scratch))
        print("|", " | ".join(row(results, machine["rates"])), "|", flush=True)


if __name__ == "__main__":
    main()
