"""One of the user's files as a module: loaded with care, or run as a script."""

from __future__ import annotations
import __future__

import ast
import itertools
import sys
import time
import warnings
from collections.abc import Callable, Container
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from tdcheck.load import statements
from tdcheck.load.errors import LoadError, MissingImport, NotAConstant
from tdcheck.load.guard import Guard, tracing
from tdcheck.load.helpers import functions_in, keep_helpers
from tdcheck.load.placeholders import Missing
from tdcheck.load.statements import Definition, Import
from tdcheck.load.text import Text

_FAILURES = (Exception, SystemExit, MissingImport, NotAConstant)
_serial = itertools.count()


# Given a name that a script has just bound, and its value, returns the value to go on with.
Adjust = Callable[[str, Any], Any]


class Unit:
    def __init__(self, text: Text, builtins: dict[str, Any], *, as_main: bool) -> None:
        self.text = text
        self.as_main = as_main  # whether to look inside `if __name__ == "__main__"`
        # The file's own name may be that of a module that tdcheck itself uses.
        self.module = ModuleType(f"_loaded{next(_serial)}_{Path(text.file).stem.replace('.', '_')}")
        self.namespace = vars(self.module)
        self._preamble = {"__file__": text.file, "__builtins__": builtins}
        self.namespace.update(self._preamble)
        sys.modules[self.module.__name__] = self.module
        self.definitions: list[str] = []
        self.broken = dict(text.broken)
        self.loading, self._began = True, time.thread_time()
        statements.narrow_bare_excepts(text.tree)
        self.optional_imports = statements.optional_import_lines(text.tree)
        self._trainers = statements.training_functions(text.tree)
        self._flags = 0
        self._compiled: dict[ast.AST, CodeType] = {}
        self._made: set[str] = set()
        self._calls: dict[str, dict[str, FunctionType]] = {}

    def load(self) -> None:
        with warnings.catch_warnings(action="ignore"):
            self._load_block(self.text.tree.body)
        keep_helpers(self._calls, self.namespace)
        self.loading = False
        self.broken = {n: error for n, error in self.broken.items() if n not in self._made}
        self.definitions = [
            name for name in dict.fromkeys(self.definitions) if callable(self.namespace.get(name))
        ]

    def _code(self, node: ast.stmt | ast.expr) -> CodeType:
        if node not in self._compiled:
            if isinstance(node, ast.ImportFrom) and node.module == "__future__":
                self._flags |= __future__.annotations.compiler_flag * any(
                    alias.name == "annotations" for alias in node.names
                )
            options: dict[str, Any] = {"flags": self._flags, "dont_inherit": True}
            self._compiled[node] = (
                compile(ast.Expression(node), self.text.file, "eval", **options)
                if isinstance(node, ast.expr)
                else compile(ast.Module([node], []), self.text.file, "exec", **options)
            )
        return self._compiled[node]

    def _load_block(self, block: list[ast.stmt]) -> None:
        for node in block:
            if not isinstance(node, ast.If | Definition | Import):
                self._note_calls(node)
            if isinstance(node, ast.If):
                self._load_block(self._branch(node))
            elif isinstance(node, Definition | Import):
                self._load_statement(node)
            elif statements.trains(node, self._trainers) or not statements.is_set_up(node):
                if isinstance(node, ast.Try | ast.With):
                    self._load_block(node.body)
                else:
                    self._note(node, NotAConstant("it is set by code that loading does not run"))
            elif not self._replaces_definition(node):
                self._load_statement(node)

    def _note_calls(self, node: ast.stmt) -> None:
        if named := statements.read_names(node).intersection(self.definitions):
            functions = functions_in(self.namespace)
            self._calls |= dict.fromkeys(named & functions.keys(), functions)

    def _replaces_definition(self, node: ast.stmt) -> bool:
        """As in `agent = agent(env)`, which would leave nothing to check."""
        call = getattr(node, "value", None)
        name = getattr(getattr(call, "func", None), "id", None)
        return name in self.definitions and name in statements.bound_names(node)

    def _branch(self, node: ast.If) -> list[ast.stmt]:
        if statements.is_main_guard(node):
            return node.body if self.as_main else node.orelse
        try:
            with tracing(Guard(self._began)):
                return node.body if eval(self._code(node.test), self.namespace) else node.orelse
        except _FAILURES as error:
            self._note(node, error)
            return []

    def _load_statement(self, node: ast.stmt) -> None:
        try:
            with tracing(None if isinstance(node, Import) else Guard(self._began)):
                exec(self._code(node), self.namespace)
        except _FAILURES as error:
            if isinstance(node, Definition) and not self._flags:
                # Perhaps only an annotation is at fault.
                self._flags = __future__.annotations.compiler_flag
                self._compiled.pop(node, None)
                self._load_statement(node)
                self._flags = 0
                return
            self._note(node, error)
            _bind_placeholders(node, error, self.namespace)
            return
        if not isinstance(node, ast.For):
            self._made.update(statements.bound_names(node))
        self.definitions += [n.name for n in statements.in_scope(node) if isinstance(n, Definition)]

    def _error(self, node: ast.stmt, error: BaseException) -> LoadError:
        ours = isinstance(error, MissingImport | NotAConstant)
        message = str(error) if ours else f"{type(error).__name__}: {error}"
        own_fault = isinstance(error, SyntaxError) and isinstance(node, Definition)
        return LoadError(message, self.text.file, node.lineno, own_fault)

    def _note(self, node: ast.stmt, error: BaseException) -> None:
        for name in statements.bound_names(node):
            self.broken.setdefault(name, self._error(node, error))

    def run_script(
        self,
        training: ast.stmt,
        omitted: Container[ast.stmt],
        adjust: Adjust,
        scope: dict[str, Any],
        recode: Callable[[CodeType], CodeType] | None = None,
    ) -> None:
        scope.update(self._preamble, __name__="__main__")
        causes: dict[str | None, BaseException] = {}  # why each missing name is missing
        pending, is_forced = self.text.tree.body[::-1], False
        while pending:
            if (node := pending.pop()) in omitted:
                continue
            if isinstance(node, ast.If):
                # The branch that holds the training is taken, whatever a switch such as TRAIN says.
                chosen = self._script_branch(node, scope)
                branch = _branch_around(node, training) or chosen
                is_forced |= branch is not chosen
                pending += reversed(branch)
                continue
            try:
                exec(recode(self._code(node)) if recode else self._code(node), scope)
            except (Exception, MissingImport) as error:
                cause = causes.get(error.name, error) if isinstance(error, NameError) else error
                if node is training:
                    raise cause from None
                if is_forced and not isinstance(cause, LoadError | MissingImport):
                    message = f"it is in a branch that the script is not set up for ({cause!r})"
                    cause = LoadError(message, self.text.file, node.lineno)
                causes.update(dict.fromkeys(statements.bound_names(node), cause))
                _bind_placeholders(node, error, scope)
            for name in statements.bound_afresh(node):
                if (value := adjust(name, scope.get(name))) is not None:
                    scope[name] = value

    def _script_branch(self, node: ast.If, scope: dict[str, Any]) -> list[ast.stmt]:
        try:
            return node.body if eval(self._code(node.test), scope) else node.orelse
        except (Exception, MissingImport):
            return []


def _branch_around(node: ast.If, inner: ast.stmt) -> list[ast.stmt]:
    for branch in (node.body, node.orelse):
        if branch and branch[0].lineno <= inner.lineno <= (branch[-1].end_lineno or 0):
            return branch
    return []


def _bind_placeholders(node: ast.stmt, error: BaseException, namespace: dict[str, Any]) -> None:
    """What is made from a missing import is missing too."""
    if isinstance(error, MissingImport) and isinstance(node, statements.Assignment | Definition):
        for name in statements.bound_names(node):
            namespace.setdefault(name, Missing(error.name))
