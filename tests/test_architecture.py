"""What the import linter cannot see: the upper layers name no method or net, and test no shape."""

import ast
from pathlib import Path

import pytest

import madgan_jax as mg
from madgan_jax.kinds import KINDS

PACKAGE = Path(mg.__file__).parent
UPPER = [path for name in ("runs", "tasks", "cli") for path in (PACKAGE / name).rglob("*.py")]
NETS = {name for kind in KINDS.values() for name in kind.architectures()}


@pytest.mark.parametrize("path", UPPER, ids=lambda path: str(path.relative_to(PACKAGE)))
def test_no_method_net_or_rank_is_named(path):
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    texts = {node.value for node in nodes if isinstance(node, ast.Constant)}
    command = {"madgan"} if path.name == "parser.py" else set()
    assert texts & {*mg.METHODS, *NETS} == command
    assert [node for node in nodes if getattr(node, "attr", "") == "ndim"] == []
