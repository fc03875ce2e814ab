"""An experiment: arms that each train some runs, and leave one file of results and one picture."""

import argparse
import dataclasses
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import madgan_jax as mg
from experiments.harness import views
from experiments.harness.claims import SEEDS, Claim, Results
from experiments.harness.scores import Subset
from experiments.harness.seeds import train_together
from experiments.harness.sources import Sources
from experiments.harness.trial import Result, Trial, about
from madgan_jax.data.mixtures import MIXTURES
from madgan_jax.kinds.writers import write_bytes
from madgan_jax.runs import devices

Arms = dict[str, dict[str, Any]]
"""For each arm its "data", the keywords of `mg.train`, and perhaps a number of "seeds" and the
"run" of another script's arm that it shares."""

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "results"

SHORT_RUN_RATES = {"generator_rate": 5e-4, "discriminator_rate": 5e-4}
"""In place of a paper's, where a few thousand steps must do the work of its many."""

_SMOKE = {"steps": 2, "batch_size": 4, "generator_width": 4, "discriminator_width": 4}
_MOST_IN_SMOKE = {"size": 16, "labels": 20, "seeds": 2}
_FULL_SIZES = {"mnist": 60_000, "cifar10": 50_000, "svhn": 73_257, "edges2shoes": 49_825}
_FULL_SIZES["celeba"] = 162_770  # its training split


def cheaper(arms: Arms, own: Arms | None = None, **settings: Any) -> Arms:
    """The same arms with other `settings`, and for some their `own`."""
    return {name: arm | settings | (own or {}).get(name, {}) for name, arm in arms.items()}


def add_folders(parser: argparse.ArgumentParser) -> None:
    """The options that say where the data is, and where runs and results go."""
    parser.add_argument("--data", metavar="FOLDER|NAME=DATA", action="append", default=[])
    parser.add_argument("--runs", metavar="FOLDER", type=Path, default=Path("runs"))
    parser.add_argument("--results", metavar="FOLDER", type=Path)


def data_name(trial: Trial, count: int) -> str:
    """What a trial of `count` examples really trained on."""
    spec, name = trial.spec, _name(trial.spec)
    if trial.sources.stand_ins and name not in MIXTURES:
        return f"a stand-in for {name}"
    is_subset = isinstance(spec, Subset) or count < _FULL_SIZES.get(name, 0)
    return f"{name}, a subset of {count:,}" if is_subset else name


def _name(spec: Any) -> str:
    if isinstance(spec, Subset):
        return spec.name
    return spec.__name__.replace("_", " ") if callable(spec) else re.sub("^pairs.*:", "", spec)


def check_data(trial: Trial) -> None:
    """Refuse data that is missing, or that is only a part of what the paper's budget calls for."""
    name = trial.spec.name if isinstance(trial.spec, Subset) else trial.spec
    if callable(name):
        return
    trial.sources.find(name)
    if trial.budget == "paper" and name == trial.spec and name in _FULL_SIZES:
        count, full = len(trial.load(name)), _FULL_SIZES[name]
        if count < full:
            raise mg.MadganError(f"{name} has {count:,} examples, and the paper's has {full:,}")


def draw_samples(trial: Trial, run: mg.Run, path: Path) -> None:
    """Points over the data, or a row of images for each generator."""
    about, rows = run.config.data, len(run.in_use)
    n = None if about.kind == "tables" else 8 * rows if rows > 1 else 25
    path.write_bytes(about.draw(run, n, dataset=trial.setup.dataset))


@dataclasses.dataclass(frozen=True)
class Experiment:
    """One table or figure.

    Attributes:
        script: Its file, whose path names the experiment.
        cpu: The arms, at a size for two cores.
        measure: Scores one trial's run.
        paper: The arms as published, if this is a paper's.
        published: For each arm, the paper's scores.
        claims: What the paper concludes from them.
        draw: Saves an arm's picture, from its first seed.
        table: In place of `views.score_tables`.
    """

    script: str
    cpu: Arms
    measure: Callable[[Trial, mg.Run], Result]
    paper: Arms = dataclasses.field(default_factory=dict)
    published: dict[str, str] = dataclasses.field(default_factory=dict)
    claims: Sequence[Claim] = ()
    draw: Callable[[Trial, mg.Run, Path], None] | None = draw_samples
    table: Callable[[Results], str] | None = None

    @property
    def name(self) -> str:
        return Path(self.script).relative_to(ROOT).with_suffix("").as_posix()

    def arms(self, budget: str) -> Arms:
        if budget == "paper":
            return {name: {"seeds": SEEDS} | arm for name, arm in self.paper.items()}
        if budget == "cpu":
            return self.cpu
        return {
            name: arm | _SMOKE | {k: min(arm[k], n) for k, n in _MOST_IN_SMOKE.items() if k in arm}
            for name, arm in self.cpu.items()
        }

    def trials(
        self, arm: str, budget: str, sources: Sources, runs: Path, overrides: dict[str, str]
    ) -> list[Trial]:
        """An arm's trials, one for each seed."""
        settings = self.arms(budget)[arm] | overrides
        spec, seeds = settings.pop("data"), int(settings.pop("seeds", 1))
        out = runs / budget / settings.pop("run", f"{self.name}/{arm}")
        return [
            Trial(arm, budget, spec, settings | {"seed": seed}, sources, Path(f"{out}-{seed}"))
            for seed in range(seeds)
        ]

    def run(self, trials: list[Trial], results: Path) -> None:
        """Train or resume one arm, then write its results and its picture."""
        first = trials[0]
        check_data(first)
        is_small = first.spec in MIXTURES or first.with_preset.get("nets") == "small"
        together = is_small and len(trials) > 1
        runs = train_together(trials) if together else [trial.train() for trial in trials]
        data = {"data": data_name(first, runs[0].config.data.count)}
        seeds = [data | about(r) | self.measure(t, r) for t, r in zip(trials, runs, strict=True)]
        path = results / self.name / f"{first.arm}.{first.budget}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        if self.draw and first.is_trained:
            self.draw(first, runs[0], path.with_suffix(".png"))
        # Last and in one move, since this file is what marks the arm as done.
        write_bytes(path, json.dumps(seeds).encode() + b"\n")

    def files(self, folder: Path, suffix: str) -> dict[tuple[str, str], Path]:
        """The results or pictures that exist, by budget and arm."""
        paths = {
            (budget, arm): folder / self.name / f"{arm}.{budget}{suffix}"
            for budget in ("paper", "cpu", "smoke")
            for arm in self.arms(budget)
        }
        return {key: path for key, path in paths.items() if path.exists()}

    def recorded(self, folder: Path = RESULTS) -> Results:
        results: Results = {"paper": {}, "cpu": {}, "smoke": {}}
        for (budget, arm), path in self.files(folder, ".json").items():
            results[budget][arm] = json.loads(path.read_text())
        return results

    def tables(self, results: Results, only: Sequence[str] = ()) -> str:
        if self.table:
            return self.table(results)
        return views.score_tables(results, self.published, only)

    def report(self, results: Results) -> str:
        """The table, the arms that have not been run in full, and the verdict on each claim."""
        done = results["paper"] if self.paper else results["cpu"] | results["smoke"]
        scale = " at the paper's scale" if self.paper else ""
        missing = [
            f"`{arm}`" + (f" (published: {self.published[arm]})" if arm in self.published else "")
            for arm in self.paper or self.cpu
            if arm not in done
        ]
        parts = [self.tables(results), f"Not run{scale}: {', '.join(missing)}." * bool(missing)]
        if self.claims:
            verdicts = ([claim.words, claim.verdict(results)] for claim in self.claims)
            parts.append(views.markdown(["the paper's claim", "verdict"], verdicts))
        return "\n\n".join(filter(None, parts))

    def main(self, argv: Sequence[str] | None = None) -> None:
        """The script's command line."""
        parser = self._parser()
        options = parser.parse_args(argv)
        budget, is_smoke = options.budget, options.budget == "smoke"
        known = list(self.arms(budget))
        if unknown := set(options.arms) - set(known):
            parser.error(f"unknown arm {min(unknown)}; choose from {', '.join(known)}")
        if unpaired := [text for text in options.set if "=" not in text]:
            parser.error(f"{unpaired[0]!r} is not KEY=VALUE")
        overrides = dict(text.split("=", 1) for text in options.set)
        sources = Sources.of(options.data, options.runs / "stand-ins" if is_smoke else None)
        # Only the arms as they are written belong among the recorded results.
        is_recorded = not is_smoke and not overrides.keys() - {"seeds"}
        results = options.results or (RESULTS if is_recorded else options.runs / "results")
        try:
            with devices.compilation_cached():
                for arm in options.arms or (known[-1:] if is_smoke else known):
                    self.run(self.trials(arm, budget, sources, options.runs, overrides), results)
        except mg.MadganError as error:
            parser.exit(1, f"{self.name}: {error}\n")

        out, report = options.runs / budget / self.name, self.report(self.recorded(results))
        out.mkdir(parents=True, exist_ok=True)
        (out / "table.md").write_text(report + "\n")
        if drawn := {a: p for (b, a), p in self.files(results, ".png").items() if b == budget}:
            views.save_figure(out / "figure.png", drawn)
        print(report)

    def _parser(self) -> argparse.ArgumentParser:
        parser = argparse.ArgumentParser(description="See docs/experiments.md.")
        add, budgets = parser.add_argument, ["smoke", "cpu", *["paper"] * bool(self.paper)]
        names = ", ".join(self.cpu | self.paper)
        add("arms", nargs="*", metavar="ARM", help=f"of {names} (default: all)")
        add("--budget", choices=budgets, default="cpu")
        add("--set", metavar="KEY=VALUE", action="append", default=[], help="a setting, or seeds")
        add_folders(parser)
        return parser
