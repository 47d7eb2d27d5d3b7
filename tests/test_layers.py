"""Which layer may import which."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def imports(folder):
    for file in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", ["reference", "oracles"])
def test_the_reference_and_the_oracles_stand_alone(layer):
    own = {name.split(".")[1] for name in imports(layer) if name.startswith("tdcheck.")}
    assert own == {layer}


def test_the_checks_know_nothing_of_shapes():
    used = {
        name for folder in ("checks", "algorithms") for name in imports(f"src/tdcheck/{folder}")
    }
    assert not [name for name in used if name.startswith(("tdcheck.drive", "tdcheck.load"))]
