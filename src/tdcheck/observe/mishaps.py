"""Describes a crash, and says whether it would happen on its author's machine too."""

from __future__ import annotations

import ast
import itertools
import linecache
import re
import sys
import traceback
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tdcheck.load import LoadError, MissingImport, python2, statements, text
from tdcheck.load.placeholders import is_loaded_code, is_placeholder
from tdcheck.model.own_run import Mishap, Place
from tdcheck.observe.leads import Function, Leads, Loop, may_learn, name_of

if TYPE_CHECKING:  # the parent reads files with this module, and has no need of gymnasium
    from tdcheck.load.importer import Importer

CAUGHT = "_tdcheck_caught"  # the builtin that a handler reports to
_BAD_CALL = re.compile(r"([\w.<>]+)\(\) (missing \d+ required|takes .* given|got an unexpected)")
_BAD_INDEX = re.compile(r"list (assignment )?index out of range|index \S+ is out of bounds")
_BAD_SHAPE = re.compile(r"setting an array element with a sequence\.$|.*could not be broadcast")
_NEVER_HAD = {("Box", "n"), ("Tuple", "n"), ("Discrete", "low"), ("Discrete", "high")}
_USERS = ("_loaded", "__main__")  # the names of their modules


def places(error: BaseException) -> list[Place]:
    """The user's frames, innermost first."""
    frames = [(f, line) for f, line in traceback.walk_tb(error.__traceback__) if is_loaded_code(f)]
    return [
        place(frame.f_code.co_filename, line, frame.f_code.co_qualname)
        for frame, line in reversed(frames)
    ]


def place(file: str, line: int, qualified_name: str) -> Place:
    function = re.sub(r"\.?<\w+>", "", qualified_name)
    return Place(file, line, linecache.getline(file, line).strip(), function)


def describe(error: BaseException, subject: Path, *, is_certain: bool, is_early: bool) -> Mishap:
    """`is_certain`: its author gets it too. `is_early`: nothing was computed from a table yet."""
    frames = places(error)
    if isinstance(error, MissingImport | LoadError):
        return Mishap(str(error), frames, is_own=False)
    is_here = bool(frames) and frames[0].file == str(subject)
    within = list(_learning_scopes(subject, frames, is_early)) if is_here else []
    return Mishap(f"{type(error).__name__}: {error}"[:300], frames, is_certain and is_here, within)


def in_any_version(error: BaseException, program: Importer, unbound: Collection[str]) -> bool:
    """Only a disagreement between two parts of the user's own code is sure to be.

    `unbound`: the names that we left unbound.
    """
    libraries = program.libraries
    if _plays_nothing(error):  # a window that does nothing might be why
        return all(map(_gives_no_index, libraries - {"gym", "gymnasium", "IPython"}))
    if isinstance(error, ValueError) and "values to unpack" in str(error):
        return libraries.isdisjoint(("gym", "gymnasium")) and _miscounts(error, program)
    if isinstance(error, NameError):
        is_lost = any(error.name in names for names in (python2.LOST_BUILTINS, unbound, vars(np)))
        return not (is_lost or _is_set_if_possible(error))
    if isinstance(error, AttributeError) and not is_placeholder(error.obj):
        if (type(error.obj).__name__, error.name) in _NEVER_HAD:
            return type(error.obj).__module__.startswith("gymnasium")
        if type(error.obj) in (int, float):
            return error.name in dir(list)
        return all(map(_is_users, type(error.obj).__mro__[:-1])) and error.obj is not None
    if isinstance(error, TypeError) and (call := _BAD_CALL.match(str(error))):
        owner = call[1].partition(".")[0]
        modules = (module for name, module in sys.modules.items() if name.startswith(_USERS))
        return any(_is_users(vars(module).get(owner)) for module in modules)
    # Any other library, or a made-up argument, may have given the index or the shape.
    is_misfit = _BAD_INDEX.match(str(error)) or _BAD_SHAPE.match(str(error))
    return bool(is_misfit) and all(map(_gives_no_index, libraries))


def _is_set_if_possible(error: NameError) -> bool:
    """By a `try`, which may have failed only for want of its author's files."""
    trees = (text.read(Path(here.file), as_python_2=True).tree for here in places(error)[:1])
    tries = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Try))
    tried = (each for node in tries for each in node.body if node.handlers and not may_learn(each))
    return any(f"'{name}'" in str(error) for s in tried for name in statements.bound_names(s))


def depends_on_path(error: BaseException) -> bool:
    """Whether a statement that did not run might have prevented it."""
    if type(error) is NameError and (frames := places(error)):
        tree = text.read(Path(frames[0].file), as_python_2=True).tree
        return error.name not in statements.unbound_names(tree)
    return isinstance(error, NameError | AttributeError | IndexError)


def _plays_nothing(error: BaseException) -> bool:
    """No env of gymnasium has ever taken None for an action."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    inner = itertools.takewhile(lambda frame: not is_loaded_code(frame), reversed(frames))
    return any(f.f_code.co_name == "step" and f.f_locals.get("action", 0) is None for f in inner)


def _miscounts(error: BaseException, program: Importer) -> bool:
    """Whether it unpacks a call of the user's functions that always return another number."""
    here = next(iter(places(error)), None)
    if not here or here.file not in program.units:
        return False
    # Those that it runs have been rewritten.
    trees = {file: text.read(Path(file), as_python_2=True).tree for file in program.units}
    nodes = [node for tree in trees.values() for node in ast.walk(tree)]
    for node in ast.walk(trees[here.file]):
        match node:
            case ast.Assign([ast.Tuple(names)], ast.Call(called)) if node.lineno == here.line:
                alike = (n for n in nodes if isinstance(n, Function) and n.name == name_of(called))
                results = [r.value for f in alike for r in ast.walk(f) if isinstance(r, ast.Return)]
                return bool(results) and all(
                    isinstance(result, ast.Tuple)
                    and len(result.elts) != len(names)
                    and not any(isinstance(each, ast.Starred) for each in (*names, *result.elts))
                    for result in results
                )
    return False


def noting_catches(statement: ast.stmt) -> None:
    """Have a handler that swallows a crash of the learner's loop report it first."""
    for node in (node for node in ast.walk(statement) if isinstance(node, ast.Try)):
        inner = (each for part in node.body for each in ast.walk(part))
        if any(isinstance(each, Loop) and may_learn(each) for each in inner):
            for handler in node.handlers:
                report = ast.Expr(ast.Call(ast.Name(CAUGHT, ast.Load()), [], []))
                handler.body.insert(0, ast.fix_missing_locations(ast.copy_location(report, node)))


def _gives_no_index(library: str) -> bool:
    is_standard = library in sys.stdlib_module_names and library not in ("argparse", "sys", "os")
    return is_standard or library in ("numpy", "tqdm", "matplotlib", "seaborn")


def _is_users(definition: object) -> bool:
    return getattr(definition, "__module__", "").startswith(_USERS)


def _learning_scopes(subject: Path, frames: Sequence[Place], is_early: bool) -> Iterator[str]:
    """A crash after a function's last loop, as in a plot, has broken off no learning."""
    tree = text.read(subject, as_python_2=True).tree
    leads = Leads(subject, tree)
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    for frame in dict.fromkeys(frame for frame in frames if frame.file == str(subject)):
        scopes: Sequence[ast.stmt] = functions if frame.function else tree.body
        around = [s for s in scopes if s.lineno <= frame.line <= (s.end_lineno or 0)][-1:]
        loops = [n for s in around for n in ast.walk(s) if isinstance(n, Loop)]
        ends = [loop.end_lineno or 0 for loop in loops if may_learn(loop)]
        owner, _, method = frame.function.rpartition(".")
        # Another file may hand a constructor the wrong thing.
        is_building = method == "__init__" and owner in leads and frames[-1].file == str(subject)
        running = [loop for loop in loops if loop.lineno <= frame.line <= (loop.end_lineno or 0)]
        if (
            frame.line <= max(ends, default=0)
            or (around and not ends and may_learn(around[0]))
            or (is_early and (is_building or leads.weight(running, "")))
        ):
            yield frame.function
