"""Reads off a world's own text that it never sets a flag, as in a task that never ends."""

from __future__ import annotations

import ast
import inspect
import textwrap
from typing import Any

from tdcheck.load.envs import real_env
from tdcheck.load.placeholders import is_loaded_callable


def is_never_set(step: Any, flag: int) -> bool:
    steps, env = [], real_env(getattr(step, "__self__", None))
    while env is not None:
        steps.append(env.step)
        env = vars(env).get("env")  # inside a wrapper
    own = [each for each in steps or [step] if is_loaded_callable(each)]
    try:
        (tree,) = (ast.parse(textwrap.dedent(inspect.getsource(each))) for each in own)
    except (OSError, SyntaxError, TypeError, ValueError):
        return False
    answers = [node.value for node in ast.walk(tree) if isinstance(node, ast.Return)]
    given = [a.elts[flag : flag + 1] if isinstance(a, ast.Tuple) else [] for a in answers]
    return bool(given) and all(each and _is_false(each[0], tree) for each in given)


def _is_false(value: ast.expr, function: ast.AST) -> bool:
    if not isinstance(value, ast.Name):
        return isinstance(value, ast.Constant) and value.value is False
    nodes = list(ast.walk(function))
    uses = (node for node in nodes if isinstance(node, ast.Name) and node.id == value.id)
    stores = [node for node in uses if isinstance(node.ctx, ast.Store)]
    given = [n.value for n in nodes if isinstance(n, ast.Assign) and n.targets[0] in stores]
    return 0 < len(stores) == sum(getattr(each, "value", None) is False for each in given)
