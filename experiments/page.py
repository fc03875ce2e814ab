"""Write docs/results.md and docs/results/ from the recorded results and the prose in pages/.

python -m experiments.page
"""

import collections
import dataclasses
import fnmatch
import importlib
import sys
from pathlib import Path

import jinja2
import numpy as np

from experiments.harness import Experiment, claims
from experiments.harness.experiment import RESULTS, ROOT
from experiments.harness.views import formatted, markdown
from experiments.madgan import screen

DOCS = ROOT.parent / "docs"
_COLUMNS = 3


def experiments() -> dict[str, Experiment]:
    """Every script's, by the name of its module within `experiments`."""
    names = (
        f"{path.parent.name}.{path.stem}"
        for group in ("madgan", "cesgan", "ours")
        for path in sorted((ROOT / group).glob("*.py"))
    )
    modules = {name: importlib.import_module(f"experiments.{name}") for name in names}
    return {name: m.EXPERIMENT for name, m in modules.items() if hasattr(m, "EXPERIMENT")}


def gallery(experiment: Experiment) -> str:
    """Its pictures, for a page in docs/results/."""
    cells = [
        f'`{arm}`<br><img src="../../{path.relative_to(ROOT.parent).as_posix()}" '
        f'width="280" alt="samples of {arm}">'
        for (_, arm), path in experiment.files(RESULTS, ".png").items()
    ]
    columns = min(_COLUMNS, len(cells))
    rows = [[*cells, "", ""][i : i + columns] for i in range(0, len(cells), _COLUMNS)]
    return markdown([""] * columns, rows) if rows else ""


@dataclasses.dataclass
class Record:
    """The recorded results, which the templates see as `record`."""

    scripts: dict[str, Experiment]
    shown: set[str] = dataclasses.field(default_factory=set)

    def section(self, name: str, *only: str) -> str:
        """A script's table and pictures. Without a run at the paper's scale, it has no verdicts."""
        self.shown.add(name)
        script = self.scripts[name]
        results = script.recorded()
        text = script.tables(results, only) if _is_unjudged(script) else script.report(results)
        return "\n\n".join(filter(None, [text, gallery(script)]))

    def mean(self, name: str, arm: str, score: str, part: str = "scores") -> str:
        """The mean over the seeds. If `score` is a pattern, the lowest of those that match."""
        results = self.scripts[name].recorded()
        seeds = (results["cpu"] | results["paper"])[arm]
        keys = fnmatch.filter(seeds[0][part], score)
        return formatted(score, min(np.mean([seed[part][key] for seed in seeds]) for key in keys))

    def tally(self, group: str) -> str:
        """How many of a paper's claims have each verdict."""
        counts = collections.Counter(
            claim.verdict(script.recorded())
            for script in self._of(group).values()
            for claim in script.claims
        )
        return ", ".join(f"{counts[v]} {v.strip('*')}" for v in claims.VERDICTS if counts[v])

    def unjudged(self, group: str) -> str:
        """The claims and published scores of the scripts that have no run at the paper's scale."""
        rows = [
            [
                f"`{name}`<br>{_title(name)}",
                "<br>".join(f"{claim.words}." for claim in script.claims),
                "<br>".join(f"`{arm}`: {text}" for arm, text in script.published.items()),
            ]
            for name, script in self._of(group).items()
            if _is_unjudged(script)
        ]
        return markdown(["script", "the paper's claims", "published"], rows)

    def _of(self, group: str) -> dict[str, Experiment]:
        return {name: e for name, e in self.scripts.items() if name.startswith(f"{group}.")}


def _is_unjudged(script: Experiment) -> bool:
    return bool(script.paper) and not script.recorded()["paper"]


def _title(name: str) -> str:
    """The first line of a script's docstring, less the paper's name."""
    title = sys.modules[f"experiments.{name}"].__doc__.splitlines()[0].partition("'s ")[2]
    return title[0].upper() + title[1:]


def render() -> dict[Path, str]:
    """Each page's text, by its path."""
    record = Record(experiments())
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ROOT / "pages"),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
    )
    templates.globals["screen"] = screen.table
    pages = {
        DOCS / name.removesuffix(".jinja"): templates.get_template(name).render(record=record)
        for name in templates.list_templates(filter_func=lambda name: name.startswith("results"))
    }
    for name, script in record.scripts.items():
        if name not in record.shown and script.files(RESULTS, ".json"):
            raise ValueError(f"{name} has results, but no section in experiments/pages/")
    return pages


if __name__ == "__main__":
    for path, text in render().items():
        path.write_text(text)
