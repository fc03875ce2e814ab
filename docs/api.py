"""Write docs/api.md from the docstrings of the public names.

python -m docs.api
"""

import ast
import inspect
import re
import textwrap
from pathlib import Path
from typing import Any

import madgan_jax as mg
from madgan_jax.core.step import Step
from madgan_jax.methods.ensemble import Ensemble
from madgan_jax.methods.method import Method

PAGE = Path(__file__).with_suffix(".md")

SECTIONS = {
    "Runs": "train load Run build Setup evaluate compare MadganError",
    "Tasks": "assign classify translate features project interpolate export",
    "The pure core": "compose GAN Parts State Network Selection FixedWeights LearnedWeights "
    "Normal Uniform makers start scheduled lowered resnet18",
    "Batches and costs": "Batch Conditioned Labelled Patches L1 Adversary Play Round Discriminator",
}

HEAD = """# API reference

Generated from the docstrings by `python -m docs.api`. [The Python API](python.md) has examples.
"""

MODULES = """
`mg.adversaries` has the class of [each cost](methods.md), and `mg.distances` the distances by which
[CES-GAN](methods.md#ces-gan) can judge.
"""


def signature(name: str, function: Any) -> str:
    """As it is written in the source, less the annotations."""
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    for node in ast.walk(definition.args):
        node.annotation = None
    return f"{name}({ast.unparse(definition.args).removeprefix('self').removeprefix(', ')})"


def prose(thing: Any) -> str:
    """A docstring, with the entries of its sections as a list."""
    text = re.sub(r"\n {8}", " ", inspect.getdoc(thing) or "")
    text = re.sub(r"^ {4}([*\w]+): ", r"- `\1`: ", text, flags=re.MULTILINE)
    text = re.sub(r"^(Args|Attributes):\n", "", text, flags=re.MULTILINE)
    return re.sub(r"^ {4}", "", text, flags=re.MULTILINE)


def entry(name: str, thing: Any, level: str = "###") -> str:
    if inspect.isfunction(thing):
        return f"{level} `{signature(name, thing)}`\n\n{prose(thing)}"
    members = [
        entry(f"{thing.__name__}.{key}".removesuffix(".__call__"), member, "####")
        for key, member in vars(thing).items()
        if inspect.isfunction(member) and member.__qualname__ == f"{thing.__name__}.{key}"
        if member.__doc__ and (key[0] != "_" or key == "__call__")
    ]
    return "\n\n".join([f"{level} `{name}`", prose(thing), *members])


def render() -> str:
    parts = [HEAD.strip()]
    for title, names in SECTIONS.items():
        parts += [f"## {title}", *(entry(f"mg.{n}", getattr(mg, n)) for n in names.split())]
    single = ", ".join(f"`mg.{name.replace('-', '_')}`" for name in mg.METHODS if name != "cesgan")
    parts += ["## Methods", f"`mg.METHODS` holds them by name. Each of {single} is a `Method`."]
    parts += [entry("Method", Method), entry("mg.cesgan", Ensemble.__call__)]
    parts += [entry("gan.step", Step), "## Networks", prose(mg.nets)]
    parts += [entry(f"mg.nets.{name}", getattr(mg.nets, name)) for name in mg.nets.__all__]
    parts += ["## Other modules", entry("mg.data.load", mg.data.load), MODULES.strip()]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render())
