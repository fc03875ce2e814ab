"""The Python examples in the README and the docs run, and the tables name all there is."""

import re
from pathlib import Path

import pytest

import madgan_jax as mg
from docs import api
from madgan_jax.kinds import KINDS
from madgan_jax.methods.model import Model
from madgan_jax.methods.presets import PRESETS
from madgan_jax.runs.config.schema import Training

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}


@pytest.mark.parametrize(
    "page", sorted(name for name, text in PAGES.items() if "```python" in text)
)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": __name__}
    for code in re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL):
        exec(compile(code, page, "exec"), namespace)


def test_every_setting_and_choice_is_documented():
    options = {name for method in mg.METHODS.values() for name in method.option_types({})}
    nets = {name for kind in KINDS.values() for name in kind.architectures()}
    names = {*Training.model_fields, *Model.model_fields, *options, *PRESETS, *nets, *mg.METHODS}
    manual = "".join(PAGES.values())
    assert {name for name in names - {"options"} if f"`{name}`" not in manual} == set()


def test_the_reference_is_current_and_names_all_that_is_public():
    assert PAGES["api.md"] == api.render(), "run python -m docs.api"
    assert [name for name in mg.__all__ if f"mg.{name}" not in PAGES["api.md"]] == []
