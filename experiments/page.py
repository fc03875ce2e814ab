"""Write docs/results.md from the recorded results and the prose in page.md.jinja.

python -m experiments.page
"""

import importlib
import os
from pathlib import Path

import jinja2

from experiments.harness import Experiment
from experiments.harness.experiment import RESULTS, ROOT
from experiments.harness.views import markdown

PAGE = ROOT.parent / "docs" / "results.md"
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
    cells = [
        f'`{arm}`, `{budget}`<br><img src="{Path(os.path.relpath(path, PAGE.parent)).as_posix()}" '
        f'width="300" alt="samples of {arm}">'
        for (budget, arm), path in experiment.files(RESULTS, ".png").items()
    ]
    columns = min(_COLUMNS, len(cells))
    rows = [[*cells, "", ""][i : i + columns] for i in range(0, len(cells), _COLUMNS)]
    return markdown([""] * columns, rows) if rows else ""


def render() -> str:
    waiting = experiments()

    def results(name: str) -> str:
        experiment = waiting.pop(name)
        return "\n\n".join(filter(None, [experiment.report(), gallery(experiment)]))

    template = jinja2.Template((ROOT / "page.md.jinja").read_text(), keep_trailing_newline=True)
    page = template.render(results=results)
    if waiting:
        raise ValueError(f"page.md.jinja has no section for {', '.join(waiting)}")
    return page


if __name__ == "__main__":
    PAGE.write_text(render())
