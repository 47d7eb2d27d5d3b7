"""Whether a file is worth a run under the tracer. A mistake here costs reach, never a verdict."""

from __future__ import annotations

import ast
import re
from pathlib import Path

from tdcheck.load import LoadError, text

_SURE_SIGNS = re.compile(
    r"eligib|(^|_)(traces?|la?m(b|d|da|bd|bda|ba)?|λ|arms?)(_|$)|lambda"
    r"|dyna(?!mic)|planning|(^|_)plan_|replay|sweeping|priorit|tree_?backup|bandit|ucb|tiling|approx|actor(?<!factor)"
)
# Tabular code has these too.
_SIGNS = re.compile(
    r"(^|_)(elig|model|memory|buffer|plan|pull|tiles?|phi|weights?|rbf|dot)(_|$)"
    r"|feature|linear|fourier|basis|gradient|^[ewz]$"
)
NEURAL = "it learns with a neural network, which tdcheck does not judge"
_NETWORKS = re.compile(r"(torch\.nn|keras|tensorflow|flax|sklearn\.neural_network)(\.|$)")


def _nodes(file: Path) -> list[ast.AST]:
    try:
        return list(ast.walk(text.read(file, as_python_2=True).tree))
    except LoadError:
        return []


def suggests_backups(file: Path, *, is_decided: bool = True) -> bool:
    """It takes more where the file has a verdict already."""
    nodes = _nodes(file)
    caught = {node.name for node in nodes if isinstance(node, ast.ExceptHandler)}
    fields = ("id", "attr", "arg", "name")
    names = {name for node in nodes for f in fields if isinstance(name := getattr(node, f, 0), str)}
    words = [
        re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower() for name in (*names - caught, file.stem)
    ]
    computes = any(isinstance(node, ast.Mult | ast.Div) for node in nodes)
    words += ["dot" for node in nodes if isinstance(node, ast.MatMult)]
    is_sure = any(map(_SURE_SIGNS.search, words))
    return computes and (is_sure or (not is_decided and any(map(_SIGNS.search, words))))


def is_neural(file: Path) -> bool:
    modules = [
        f"{getattr(node, 'module', None) or ''}.{alias.name}".removeprefix(".")
        for node in _nodes(file)
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    ]
    return any(map(_NETWORKS.search, modules))
