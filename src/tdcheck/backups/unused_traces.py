"""A learner that holds a λ, and gives each error only to the step just taken."""

from __future__ import annotations

import ast
import re
from pathlib import Path

from tdcheck.backups.errors import FEWEST
from tdcheck.backups.ruling import Ruling
from tdcheck.backups.signs import held_lambda
from tdcheck.backups.walk import Walk
from tdcheck.load import LoadError, text
from tdcheck.model.names import is_discount
from tdcheck.model.own_run import Place
from tdcheck.observe.leads import name_of


def check(ruling: Ruling, walk: Walk, gamma: float) -> None:
    """The λ may be another learner's, unless it fades something that this update goes by."""
    if (named := held_lambda(ruling.ledger.held)) is None:
        return
    (name, lam), update = named, ruling.ledger.places[0]
    cause = f"`{name}` is {lam:g}, and no error reached earlier steps"
    is_due = 0.2 <= gamma * lam <= 1 and ruling.target != "best"  # Watkins's may always be cut
    is_due &= walk.is_tabular and len(walk.inner) > 5 * FEWEST
    faded = _faded_beside(name, update) if is_due else set()
    if faded and (ruling.ledger.is_wide or faded & {*re.findall(r"\w+", update.source)}):
        ruling.memory = "trace"
        ruling.observe("trace-not-applied", walk.backups[-1], f"{cause}.")
    else:
        (ruling.puzzle if lam else ruling.miss)("update", cause)


def _faded_beside(lam: str, update: Place) -> set[str]:
    """The variables that the function or the loop of an update always multiplies by γ and this."""
    try:
        tree = text.read(Path(update.file), as_python_2=True).tree
    except LoadError:
        return set()
    kinds = ast.FunctionDef if update.function else ast.For | ast.While
    around = (n for n in ast.walk(tree) if isinstance(n, kinds))
    pending: list[ast.AST] = [n for n in around if n.lineno <= update.line <= (n.end_lineno or 0)]
    found = set()
    while pending:
        node = pending.pop()
        pending += [] if isinstance(node, ast.If) else ast.iter_child_nodes(node)
        if isinstance(node, ast.Assign | ast.AugAssign) and node.lineno != update.line:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            while isinstance(target, ast.Subscript):
                target = target.value
            names = {*map(name_of, ast.walk(node.value))}
            is_own = name_of(target) in names or isinstance(getattr(node, "op", None), ast.Mult)
            if is_own and lam in names and any(map(is_discount, names)):
                found.add(name_of(target))
    return found
