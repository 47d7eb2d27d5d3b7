"""Steers a program towards a learner that it does not reach as it stands.

Its author may have switched training off, commented the call out, kept a saved table on their own
machine, or run something slow first. Once a loop that leads to the learner has begun, the
program's own tests decide everything but the settings that were forced on the way.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import itertools
import linecache
import re
import sys
import textwrap
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from tdcheck.load import statements
from tdcheck.load.errors import MissingImport
from tdcheck.load.text import Text, parse
from tdcheck.observe.leads import Function, Leads, Loop, may_learn, name_of, only_fills

PILOT = "_tdcheck_pilot"  # the builtin that holds it
_COMMENT = re.compile(r"(\s*)#+ ?(.*)", re.DOTALL)
_QUOTES = re.compile("""("{3}|'{3}) *""")
_SKIPPABLE = ast.Expr | ast.Assign | ast.With | ast.Assert | ast.If | Loop
_LONGEST_COMMENT = 60  # lines
_DEEPEST = 3  # loops within loops that get blocks of ours, since Python nests only 20
_MOST_TURNS = 2  # that are forced at one place
_DETOUR_SECONDS, _LEAST_SECONDS = 0.15, 0.02


class Pilot:
    """What steered code calls."""

    Failure = (Exception, SystemExit, MissingImport)

    def __init__(self, has_arrived: Callable[[], bool], *, hurries: bool) -> None:
        """`has_arrived`: whether the learner has begun to learn."""
        self._patience = _DETOUR_SECONDS * hurries
        self._depth = 0  # of the loops that lead to the learner
        self._has_arrived = has_arrived
        self._turns: Counter[str] = Counter()
        self._unset: set[str] = set()
        self.answers: dict[str, bool] = {}  # that were forced on tests of a setting

    def force(self, test: str, answer: bool) -> bool:
        self.answers[test] = answer
        return answer

    def is_free(self, site: str) -> bool:
        self._turns[site] += not self._depth
        return not self._depth and self._turns[site] <= _MOST_TURNS

    def forgive(self, site: str, names: list[str]) -> None:
        """`names`: those that the statement would have set."""
        error = sys.exception()
        assert error
        is_fallout = isinstance(error, NameError) and not self._unset.isdisjoint(
            str(error).split("'")[1:2]
        )
        if not (is_fallout or isinstance(error, OSError) or self.is_free(site)):
            raise error
        self._unset.update(names)

    @contextlib.contextmanager
    def loop(self) -> Iterator[None]:
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    def detour(self, may_lead: bool) -> Callable[[], bool]:
        """What it returns says, at each turn of a loop, whether to leave it.

        One that may lead to the learner, but has not yet, is another learner's.
        """
        if not self._patience:
            return bool
        began, turns = time.process_time(), itertools.count()

        def is_weary() -> bool:
            if next(turns) < 1 or time.process_time() - began < self._patience:
                return False
            if may_lead and self._has_arrived():
                return False
            self._patience = max(self._patience / 2, _LEAST_SECONDS)
            if self._patience == _LEAST_SECONDS and not (may_lead or self._has_arrived()):
                raise TimeoutError  # its many loops add up, so the whole statement is passed over
            return True

        return is_weary


def _code(template: str, at: ast.stmt) -> Any:
    statement = ast.parse(template.replace("$", PILOT)).body[0]
    for node in ast.walk(statement):
        ast.copy_location(node, at)
    return statement


class Steering(ast.NodeTransformer):
    def __init__(self, leads: Leads, file: str) -> None:
        self._leads, self._file = leads, file
        self.switches = _switches(leads, len(leads.trees))
        self._is_on_the_way = True  # at the top level, or in a function that leads
        self._is_updating = self._is_guarded = False
        self._nesting = 0  # of loops
        self.has_turned = False

    def _weight(self, *block: ast.AST) -> int:
        return self._leads.weight(block, self._file)

    def _site(self, node: ast.stmt) -> str:
        return f"'{self._file.encode(errors='replace').hex()} {node.lineno}'"

    def visit(self, node: ast.AST) -> Any:
        if name_of(node) in self.switches and isinstance(getattr(node, "ctx", None), ast.Load):
            return ast.copy_location(ast.Constant(True), node)
        is_aside = (
            (isinstance(node, _SKIPPABLE) or only_gives_up(node))
            and self._is_on_the_way
            and self._nesting < _DEEPEST
            and not (self._is_guarded or self._weight(node))
        )
        names = [*statements.bound_names(node)] if is_aside and isinstance(node, ast.stmt) else []
        steered = super().visit(node)
        if not (is_aside and isinstance(node, ast.stmt)):
            return steered
        guard = _code(f"try: pass\nexcept $.Failure: $.forgive({self._site(node)}, {names})", node)
        guard.body = [steered]
        return guard

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """A method may have the name of a switch."""
        function = node.func
        self.generic_visit(node)
        node.func = function
        return node

    def _function(self, node: Function) -> ast.AST:
        outer = self._is_on_the_way, self._is_updating, self._is_guarded
        self._is_updating = self._file == self._leads.subject and node.name in self._leads.updating
        self._is_on_the_way, self._is_guarded = self._weight(node) > 0, False
        self.generic_visit(node)
        self._is_on_the_way, self._is_updating, self._is_guarded = outer
        return node

    visit_FunctionDef = visit_AsyncFunctionDef = _function

    def visit_Try(self, node: ast.Try) -> ast.AST:
        """Its author has said what is to happen if this fails."""
        outer = self._is_guarded
        self._is_guarded |= not only_gives_up(node)
        self.has_turned |= self._is_on_the_way and only_gives_up(node)
        self.generic_visit(node)
        self._is_guarded = outer
        return node

    def visit_If(self, node: ast.If) -> ast.AST:
        match node.test:
            case ast.Compare(ast.Constant(), _, [ast.Constant()]):  # its mode has been chosen
                return self.generic_visit(node)
        lead = self._weight(*node.body) - self._weight(*node.orelse)
        lead = lead or self._loops(node.body) - self._loops(node.orelse)
        lead = lead or _leaves(node.orelse) - _leaves(node.body)
        lead = lead or _reads_back(node.orelse, node.body) - _reads_back(node.body, node.orelse)
        test = _test_of(node)
        is_setting = test in _settings(self._leads, len(self._leads.trees))
        picks_it = self._leads.is_own(ast.Module(node.body if lead > 0 else node.orelse, []))
        is_mode = picks_it and _is_fixed(node.test, self._leads)
        self.generic_visit(node)
        if is_mode and lead:  # it may first be tested within a loop over settings
            node.test = _code(f"$.answers.setdefault('{test}', {lead > 0})", node).value
        elif is_setting:  # a program in two modes at once is not its author's
            held = _code(f"$.answers['{test}'] if '{test}' in $.answers else 0", node).value
            held.orelse, node.test = node.test, held
        if lead and self._is_on_the_way and not statements.is_main_guard(node):
            forced = f"$.force('{test}', {lead > 0})" if is_setting else lead > 0
            turn = _code(f"{forced} if $.is_free({self._site(node)}) else 0", node).value
            turn.orelse, node.test, self.has_turned = node.test, turn, True
        return node

    def _loops(self, block: list[ast.stmt]) -> int:
        """Training repeats what a demonstration does once."""
        return self._weight(*(each for each in block if isinstance(each, Loop)))

    def _loop(self, node: Loop) -> ast.AST:
        if only_fills(node):  # half a table is of no use
            return node
        leads = self._is_updating or self._weight(node) > 0
        is_subjects = self._file == self._leads.subject
        is_learners = leads and is_subjects and may_learn(node)
        self._nesting += 1
        self.generic_visit(node)
        self._nesting -= 1
        is_marked = leads and self._nesting < _DEEPEST
        around = _code("with $.loop(): pass" if is_marked else "if True: pass", node)
        around.body = [node]
        if not (is_learners or (leads and _may_list_learners(node))):
            weary = f"$_{node.lineno}"
            around.body.insert(0, _code(f"{weary} = $.detour({leads or is_subjects})", node))
            node.body.insert(0, _code(f"if {weary}(): break", node))
        return around  # type: ignore[no-any-return]

    visit_For = visit_While = _loop


def drop_rivals(tree: ast.Module, leads: Leads, file: str) -> None:
    """Leaves out the calls that train other learners, before a block first names the subject's."""
    for block in (n for n in ast.walk(tree) if isinstance(n, ast.Module | ast.If | Function)):
        aside = statements.Definition | statements.Import
        run = (each for each in block.body if not isinstance(each, aside))
        if first := next(filter(leads.reaches_own, run), None):
            # A call that leads there, and yet not to its class, does so by a method's name alone.
            before = block.body[: block.body.index(first)]
            rivals = [e for e in before if isinstance(e, ast.Expr) and leads.weight([e], file)]
            block.body = [each for each in block.body if each not in rivals]


def _may_list_learners(loop: Loop) -> bool:
    """It goes through things of the program's, rather than counting turns."""
    parts = ast.walk(loop.iter) if isinstance(loop, ast.For) else ()
    calls = [name_of(each.func) for each in parts if isinstance(each, ast.Call)]
    return isinstance(loop, ast.For) and {*calls} <= {"enumerate", "zip", "items", "values"}


def _leaves(block: list[ast.stmt]) -> bool:
    last = block[-1] if block else ast.Pass()
    called = name_of(getattr(getattr(last, "value", last), "func", last))
    return isinstance(last, ast.Raise | ast.Return) or called in ("exit", "quit")


def only_gives_up(node: ast.AST) -> bool:
    """Whether it is a `try` that ends the program on any failure, and so handles none."""
    handlers = node.handlers if isinstance(node, ast.Try) else []
    ends = (each.body for each in handlers if not isinstance(each.body[-1], ast.Return))
    return bool(handlers) and sum(map(_leaves, ends)) == len(handlers)


def _reads_back(block: list[ast.stmt], other: list[ast.stmt]) -> bool:
    """Whether it loads from a file, which may be absent, what the other branch makes anew."""

    def stored(statements: list[ast.stmt]) -> set[str]:
        nodes = (node for statement in statements for node in ast.walk(statement))
        return {name_of(n) for n in nodes if isinstance(getattr(n, "ctx", None), ast.Store)} - {""}

    calls = (n for statement in block for n in ast.walk(statement) if isinstance(n, ast.Call))
    loads = any(name_of(call.func) in ("load", "loadtxt", "read_pickle") for call in calls)
    return loads and not stored(block).isdisjoint(stored(other))


def _test_of(node: ast.If) -> str:
    """The same for the same test anywhere, and safe to quote in code."""
    return ast.dump(node.test).encode().hex()


@functools.lru_cache(maxsize=1)
def _settings(leads: Leads, files_seen: int) -> set[str]:
    """Tests that stand in several places and never change, as those of a mode."""
    ifs = (node for tree in leads.trees for node in ast.walk(tree) if isinstance(node, ast.If))
    tests = Counter(_test_of(node) for node in ifs if _is_fixed(node.test, leads))
    return {test for test, count in tests.items() if count > 1}


def _is_fixed(test: ast.expr, leads: Leads) -> bool:
    varying = _varying(leads, len(leads.trees))
    return not any(isinstance(n, ast.Call) or name_of(n) in varying for n in ast.walk(test))


@functools.lru_cache(maxsize=1)
def _varying(leads: Leads, files_seen: int) -> set[str]:
    """The names that a loop sets."""
    nodes = [node for tree in leads.trees for node in ast.walk(tree)]
    looped = (each for node in nodes if isinstance(node, Loop) for each in ast.walk(node))
    varying = {name_of(n) for n in looped if isinstance(getattr(n, "ctx", None), ast.Store)}
    varying.update(*(_passed_each_step(n, leads) for n in nodes if isinstance(n, Function)))
    return varying - {""}


@functools.lru_cache(maxsize=1)
def _switches(leads: Leads, files_seen: int) -> set[str]:
    """Names such as `is_training`: learning waits on them, and the program never sets them."""
    tested, off, varying = set[str](), set[str | None](), set[str]()
    for tree in leads.trees:
        given: dict[ast.AST, ast.expr] = {}
        for node in ast.walk(tree):
            if isinstance(node, ast.If) and name_of(node.test):
                file = leads.subject if tree is leads.trees[0] else ""
                if leads.weight(node.body, file) and not leads.weight(node.orelse, file):
                    tested.add(name_of(node.test))
            elif isinstance(node, Function):
                off |= _arguments(node)
                varying |= _passed_each_step(node, leads)
            elif isinstance(node, ast.Assign):
                given |= dict.fromkeys(node.targets, node.value)
            elif isinstance(node, ast.keyword) and getattr(node.value, "value", None) is False:
                off.add(node.arg)
            elif isinstance(getattr(node, "ctx", None), ast.Store):
                value = given.get(node, ast.Pass())
                if getattr(value, "value", None) is False:
                    off.add(name_of(node))
                elif name_of(value) != name_of(node):
                    varying.add(name_of(node))
    return tested.intersection(off) - varying


def _passed_each_step(function: Function, leads: Leads) -> set[str]:
    """The arguments of a function that learns from one step, such as its `done`."""
    if function.name == "__init__" or function.name not in leads:
        return set()
    loops = (node for node in ast.walk(function) if isinstance(node, Loop))
    if any(leads.weight([loop], leads.subject) for loop in loops):
        return set()
    return _arguments(function)


def _arguments(function: Function) -> set[str]:
    return {each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg)}


def uncommented(code: Text, leads: Leads) -> ast.Module | None:
    """Its tree with the calls that lead to the learner put back, if it has any in comments."""
    lines = linecache.getlines(code.file)[:]
    fixed = code.set_aside | {
        line
        for node in ast.walk(code.tree)
        if isinstance(node, Loop) or (isinstance(node, Function) and node.name in leads.updating)
        for line in range(node.lineno, (node.end_lineno or 0) + 1)
    }
    tree = None
    for start, block in _comments(lines, code.tree):
        said = parse(textwrap.dedent("".join(block)))
        calls = said and any(isinstance(n, ast.Call | ast.alias) for n in ast.walk(said))
        if said and calls and start + 1 not in fixed and leads.weight(said.body, ""):
            # The space after a `#` may be the comment's, or the first of the code's indentation.
            for meant in (block, [f" {line}" for line in block]):
                trial = [*lines[:start], *meant, *lines[start + len(block) :]]
                if whole := code.parse("".join(trial)):
                    lines, tree = trial, whole
                    break
    return tree


def _comments(lines: list[str], tree: ast.Module) -> Iterator[tuple[int, list[str]]]:
    """The longest runs of comments, and of lines between triple quotes, that read as code."""
    plain = [m and f"{m[1]}{m[2]}" for m in map(_COMMENT.fullmatch, lines)]
    for node in ast.walk(tree):
        match node:
            case ast.Expr(ast.Constant(str()), lineno=first, end_lineno=last) if first != last:
                yield first - 1, [_QUOTES.sub("", line) for line in lines[first - 1 : last]]
    start = 0
    while start < len(lines):
        run = list(itertools.takewhile(bool, plain[start : start + _LONGEST_COMMENT]))
        while run and not parse(textwrap.dedent("".join(run))):  # type: ignore[arg-type]
            run.pop()
        if run:
            yield start, run  # type: ignore[misc]
        start += len(run) or 1
