"""Finds code that looks like learning where no learner was found, so that it is not passed over.

These are guesses. They lead to `unchecked`, and never to more, unless no Python parses the file.
"""

from __future__ import annotations

import ast
import contextlib
import linecache
import re
import warnings
from pathlib import Path
from typing import NamedTuple

from tdcheck.observe.leads import name_of

SEEMS_TO_LEARN = "it seems to learn values here, but no learner was found that tdcheck can run"
_DISCOUNT = re.compile(r"gamm?a|discount|γ", re.IGNORECASE)
_OPTIMISES = frozenset({"backward", "fit", "partial_fit", "minimize", "apply_gradients", "grad"})
_STEPS_OR_STORES = re.compile(r"\.step\(|\]\s*[-+]?=[^=]")


class Doubt(NamedTuple):
    cause: str
    line: int
    is_certain: bool = False  # a notebook's other cells may run without the one that is broken


def doubts(path: Path, *, has_learners: bool) -> list[Doubt]:
    tree, found = _read(path)
    is_test = re.fullmatch(r"test_.*|.*_test|conftest", path.stem)
    if not (has_learners or found or is_test) and (line := _update_in(tree)):
        found.append(Doubt(SEEMS_TO_LEARN, line))
    return found


def seems_to_learn(path: Path) -> bool:
    return bool(_update_in(_read(path)[0]))


def _read(path: Path) -> tuple[ast.Module, list[Doubt]]:
    """What parses, and a doubt for each part that does not and may be a learner."""
    if path.suffix == ".py":
        # The loader is slow to import, and most files need nothing of it.
        unusable = (OSError, SyntaxError, ValueError, RecursionError, MemoryError)
        with contextlib.suppress(*unusable), warnings.catch_warnings(action="ignore"):
            return ast.parse(path.read_bytes()), []
    from tdcheck.load import LoadError, text

    try:
        code = text.read(path, as_python_2=True)
    except LoadError as error:
        return ast.Module([], []), [Doubt(error.message, error.line)]
    return code.tree, [
        Doubt(error.message, error.line, is_certain=True)
        if error.own_fault and not code.cell_starts
        else Doubt(f"a part that may be a learner does not parse: {error.message}", error.line)
        for name, error in code.broken.items()
        if not _is_redefined(name, error.line, code.tree)
        if _STEPS_OR_STORES.search(_set_aside(code.file, error.line))
    ]


def _is_redefined(name: str, line: int, tree: ast.Module) -> bool:
    """As where an exercise's blanks are followed by its solution."""
    return any(getattr(node, "name", "") == name and node.lineno > line for node in tree.body)


def _set_aside(file: str, line: int) -> str:
    """Reading comments out the block around a line that does not parse."""
    lines = linecache.getlines(file)
    start = end = line - 1
    while start > 0 and lines[start - 1].startswith("#"):
        start -= 1
    while end < len(lines) and lines[end].startswith("#"):
        end += 1
    return "".join(lines[start:end])


def _update_in(tree: ast.Module) -> int:
    """The line of a move towards a target, or of a discount in code that stores or optimises."""
    nodes = [*ast.walk(tree)]
    stores = [node for node in nodes if isinstance(node, ast.Assign | ast.AugAssign) if _cell(node)]
    if moves := [store.lineno for store in stores if _moves_towards_a_target(store)]:
        learns_from = (name_of(node) for node in nodes)
        if any(_DISCOUNT.search(name) or name in ("step", "reward") for name in learns_from):
            return min(moves)
    if not (stores or any(name_of(node) in _OPTIMISES for node in nodes)):
        return 0
    if not any("reward" in name or name == "r" for name in map(name_of, nodes)):
        return 0
    products = [n for n in nodes if isinstance(n, ast.BinOp) and isinstance(n.op, ast.Mult)]
    discounted = [n for n in products if _DISCOUNT.search(name_of(n.left) + name_of(n.right))]
    return min((node.lineno for node in discounted), default=0)


def _cell(store: ast.Assign | ast.AugAssign) -> ast.Subscript | None:
    target = store.targets[0] if isinstance(store, ast.Assign) else store.target
    return target if isinstance(target, ast.Subscript) else None


def _moves_towards_a_target(store: ast.Assign | ast.AugAssign) -> bool:
    """As in `Q[s] += a * (x - Q[s])`, where the cell is subtracted from something."""
    cell = ast.unparse(_cell(store) or store)
    return any(
        isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub)
        for node in ast.walk(store.value)
        if isinstance(right := getattr(node, "right", None), ast.Subscript)
        if ast.unparse(right) == cell
    )
