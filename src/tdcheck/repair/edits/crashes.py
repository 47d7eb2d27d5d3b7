"""Edits for a crash. Its message says which are worth trying."""

from __future__ import annotations

import ast
import difflib
import keyword
import re

from tdcheck.model.report import Edit, Finding
from tdcheck.repair.edits.acting import every_action_drawn
from tdcheck.repair.edits.general import Changes
from tdcheck.repair.index import Splice
from tdcheck.repair.slicing import name_of, stores
from tdcheck.repair.suspects import Suspects, pairs, variables

IMPORTS = {
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "plt": "import matplotlib.pyplot as plt",
    "gym": "import gymnasium as gym",
    **{name: f"import {name}" for name in ("random", "math", "time", "sys", "os", "itertools")},
    **{name: f"from collections import {name}" for name in ("defaultdict", "deque")},
}
# What the libraries have, besides the attributes that the code itself spells.
ATTRIBUTES = ("observation_space", "action_space", "argmax", "idxmax", "append", "sample", "choice")
ALIKE = 0.75
_NOT_PYTHON = re.compile(r"""\s*([%!]|//|```|pip install|('{3}|"{3})\s*$)""")
_WORDS = re.compile(r"\s*([A-Z][a-z]+) (?!.*(=|\w[(\[]))\w.*")


def is_unloaded(fault: Finding) -> bool:
    return fault.message.startswith("does not load")


def only_lacks_text(fault: Finding) -> bool:
    """No edit that mends it can change what the code means."""
    unset = re.search(r"name '(\w+)' is not defined", fault.message)
    return fault.id == "crash" and (is_unloaded(fault) or bool(unset and unset[1] in IMPORTS))


def _is_no_python(text: str) -> bool:
    """`Return total` is a statement with a typo, and to drop it would change the program."""
    if words := _WORDS.fullmatch(text):
        return not keyword.iskeyword(words[1].lower())
    return bool(_NOT_PYTHON.match(text))


def commented_out(file: str, lines: list[str], line: int) -> list[Edit]:
    """A line that is no Python at all and, if it is one of IPython's, the others of those."""
    if not any(map(_is_no_python, lines[line - 1 : line])):
        return []
    magics = {n for n, text in enumerate(lines, 1) if re.match(r"\s*[%!][%a-z]", text)}
    return [
        Edit(file, n, (lines[n - 1],), (re.sub(r"(?=\S)", "# ", lines[n - 1], count=1),))
        for n in sorted(magics if line in magics else [line])
    ]


def for_the_message(code: Suspects) -> Changes:
    message = code.message
    if unset := re.search(r"(?:name|local variable) '(\w+)'", message):
        yield from _defined(code, unset[1])
    elif absent := re.search(r"has no attribute '(\w+)'", message):
        yield from _respelled(code, absent[1])
    elif surplus := re.search(r"(\w+)\(\) takes .* positional argument", message):
        yield from _argument_dropped(code, surplus[1])
    else:
        yield from _gymnasium_api(code)
        yield from every_action_drawn(code) if re.search("Index|Key|action", message) else ()


def _defined(code: Suspects, name: str) -> Changes:
    """Import it, or take the variable that is spelled most like it."""
    index = code.index
    for use in [node for node in code.nodes(ast.Name, within=0) if node.id == name][:1]:
        if name in IMPORTS:
            yield _imports_added(code, use)
            return
        others = [each for each in code.visible(use) if each != name]
        close = [f"self.{name}"] * (f"self.{name}" in others)
        scope = code.scope(use)
        if code.flow.setters(use):  # it is set too, but later
            earlier = [
                s for s in reversed(scope) if index.line(s) < index.line(index.statement(use))
            ]
            for setter in (each for each in earlier if any(pairs(each))):
                named = [*map(ast.unparse, stores(setter))]
                for other in difflib.get_close_matches(name, {*named} - {name}, 1, ALIKE):
                    yield [index.after(setter, f"{name} = {other}")]
            return
        for other in close or difflib.get_close_matches(name, others, 2, ALIKE):
            uses = (node for s in scope for node in variables(s) if ast.unparse(node) == name)
            yield [index.put(each, other) for each in dict.fromkeys([use, *uses])]


def _imports_added(code: Suspects, use: ast.AST) -> list[Splice]:
    """All that its file lacks, at the top."""
    index, path = code.index, code.index.piece[use].path
    nodes = [node for node, piece in index.piece.items() if piece.path == path]
    read = {node.id for node in nodes if isinstance(node, ast.Name) and not code.flow.setters(node)}
    bound = {n.asname or n.name for n in nodes if isinstance(n, ast.alias)}
    bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    lines = [line for name, line in IMPORTS.items() if name in read - bound or name == name_of(use)]
    body = (each for piece in index.pieces if piece.path == path for each in piece.tree.body)
    first = next(each for each in body if not (_must_lead(each) or isinstance(each, ast.Pass)))
    return [index.before(first, "\n".join(lines))]


def _must_lead(statement: ast.stmt) -> bool:
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_docstring or getattr(statement, "module", "") == "__future__"


def _respelled(code: Suspects, name: str) -> Changes:
    index = code.index
    spelled = [node for node in index.piece if isinstance(node, ast.Attribute)]
    defined = (each.name for each in index.statements if isinstance(each, ast.FunctionDef))
    known = sorted({*ATTRIBUTES, *defined, *map(name_of, spelled)} - {name})
    here = [node for node in code.nodes(ast.Attribute, within=0) if node.attr == name]
    for other in difflib.get_close_matches(name, known, 2, ALIKE) if here else ():
        uses = dict.fromkeys([*here, *(node for node in spelled if node.attr == name)])
        yield [index.put(use, index.text(use).removesuffix(name) + other) for use in uses]


def _argument_dropped(code: Suspects, function: str) -> Changes:
    index = code.index
    for call in (each for each in code.nodes(ast.Call, within=0) if name_of(each) == function):
        for dropped in reversed(call.args):
            kept = (
                index.text(each) for each in (*call.args, *call.keywords) if each is not dropped
            )
            yield [index.put(call, f"{index.text(call.func)}({', '.join(kept)})")]


def _gymnasium_api(code: Suspects) -> Changes:
    """`reset` gives a pair, and `step` five values."""
    index, changes = code.index, []
    for statement in code.statements:
        for target, value in pairs(statement):
            if name_of(value) == "reset" and not isinstance(target, ast.Tuple):
                changes.append(index.put(value, f"{index.text(value)}[0]"))
            elif name_of(value) == "step" and len(getattr(target, "elts", ())) == 4:
                done = target.elts[2]  # type: ignore[attr-defined]
                changes.append(index.put(done, "terminated, truncated"))
                changes.append(
                    index.after(statement, f"{index.text(done)} = terminated or truncated")
                )
    if changes and any(re.search(r"\bgymnasium\b", piece.text) for piece in index.pieces):
        yield changes
