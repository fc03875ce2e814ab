"""What the experiments share: arms that each train a run and leave one file of results.

    python -m experiments.NAME train [ARM ...] [--data FOLDER] [--set KEY=VALUE]...
    python -m experiments.NAME table

FOLDER holds the data that the script names. Runs are kept in `--runs`, so the same command resumes.
"""

import argparse
import dataclasses
import json
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import jax

import madgan_jax as mg
from madgan_jax.runs.folder import Folder

Result = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Arm:
    """One row of a table: its `name`, its `settings`, and where its data and runs are."""

    name: str
    settings: dict[str, Any]
    data: Path
    runs: Path
    overrides: dict[str, str]
    seeds: int | None

    def train(self, data: Any, **settings: Any) -> mg.Run:
        """Train with `settings` under the command line's."""
        out = self.runs / f"{self.name}-{settings.get('seed', 0)}"
        return mg.train(data, out, progress=False, **settings | self.overrides)


def about(run: mg.Run) -> Result:
    """The budget and the hardware of a run."""
    rows = Folder(run.path).read_log()
    return {
        "steps": int(run.state.step),
        "seed": run.config.training.seed,
        "in_use": len(run.in_use),
        "device": jax.devices()[0].device_kind,
        "seconds": round(rows[-1]["time"] - rows[0]["time"], 1),
    }


def markdown(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def main(
    script: str,
    arms: dict[str, dict[str, Any]],
    measure: Callable[[Arm], Result],
    table: Callable[[dict[str, Result]], str],
) -> None:
    """The command line of the experiment in the file `script`."""
    name = Path(script).stem
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["train", "table"])
    parser.add_argument("arms", nargs="*", default=list(arms), help=", ".join(arms))
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--set", metavar="KEY=VALUE", action="append", default=[])
    parser.add_argument("--seeds", type=int, help="where a script repeats each arm")
    parser.add_argument("--runs", type=Path, default=Path("runs"))
    parser.add_argument("--results", type=Path, default=Path(__file__).parent / "results")
    options = parser.parse_args()
    if unknown := set(options.arms) - set(arms):
        parser.error(f"unknown arm {min(unknown)}; choose from {', '.join(arms)}")
    paths = {arm: options.results / name / f"{arm}.json" for arm in options.arms}
    if options.action == "table":
        results = {arm: json.loads(p.read_text()) for arm, p in paths.items() if p.exists()}
        missing = ", ".join(f"`{arm}`" for arm in paths if arm not in results)
        parts = [table(results) if results else "", missing and f"Not run: {missing}."]
        print("\n\n".join(filter(None, parts)))
        return
    overrides = dict(setting.split("=", 1) for setting in options.set)
    for arm, path in paths.items():
        runs = options.runs / name
        start = time.process_time()
        result = measure(Arm(arm, arms[arm], options.data, runs, overrides, options.seeds))
        result["core_seconds"] = round(time.process_time() - start)  # with compiling and scoring
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(result) + "\n")
