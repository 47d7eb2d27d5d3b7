"""One of the user's files as a module: loaded with care, rebuilt, or run as a script."""

from __future__ import annotations
import __future__

import ast
import copy
import enum
import itertools
import numbers
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from tdcheck.loading import statements
from tdcheck.loading.errors import LoadError, MissingImport, NotAConstant
from tdcheck.loading.guard import Guard, StepWatch, tracing
from tdcheck.loading.placeholders import Missing
from tdcheck.loading.statements import Definition, Import
from tdcheck.loading.text import Text

# A costlier statement is redone for each probe only if some function reads its result.
_CHEAP_LINES = 10_000
_ONE_LINER = 4  # trace events; a statement this short has no loop for an override to prolong
_FAILURES = (Exception, SystemExit, MissingImport, NotAConstant)
_serial = itertools.count()


@dataclass
class _Step:
    """A statement that ran at load time."""

    node: ast.stmt
    lines: int
    defined: Any = None

    def is_worth_redoing(self, read_by_functions: set[str]) -> bool:
        if statements.is_seeding(self.node):  # it would make every probe draw alike
            return False
        if self.lines <= _CHEAP_LINES or not isinstance(self.node, statements.Assignment):
            return True
        names = statements.bound_names(self.node)
        return not names or not read_by_functions.isdisjoint(names)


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
        self.constants: dict[str, object] = {}
        self.loading = True
        statements.narrow_bare_excepts(text.tree)
        self.optional_imports = statements.optional_import_lines(text.tree)
        self._trainers = statements.training_functions(text.tree)
        self._flags = 0
        self._compiled: dict[ast.AST, CodeType] = {}
        self._afresh: dict[ast.stmt, list[str]] = {}
        self._steps: list[_Step] = []

    def load(self) -> None:
        with warnings.catch_warnings(action="ignore"):
            self._load_block(self.text.tree.body)
        self.loading = False
        for step in self._steps:
            if not isinstance(step.node, ast.For):
                for name in statements.bound_names(step.node):
                    self.broken.pop(name, None)
        self.definitions = [
            name for name in dict.fromkeys(self.definitions) if callable(self.namespace.get(name))
        ]
        defining = [step.node for step in self._steps if step.defined is not None]
        read = {name for node in defining for name in _global_names(self._code(node))}
        self._steps = [step for step in self._steps if step.is_worth_redoing(read)]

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

    def _replaces_definition(self, node: ast.stmt) -> bool:
        """As in `agent = agent(env)`, which would leave nothing to check."""
        call = getattr(node, "value", None)
        name = getattr(getattr(call, "func", None), "id", None)
        return name in self.definitions and name in statements.bound_names(node)

    def _branch(self, node: ast.If) -> list[ast.stmt]:
        if statements.is_main_guard(node):
            return node.body if self.as_main else node.orelse
        try:
            with tracing(Guard()):
                return node.body if eval(self._code(node.test), self.namespace) else node.orelse
        except _FAILURES as error:
            self._note(node, error)
            return []

    def _load_statement(self, node: ast.stmt) -> None:
        guard = Guard()
        try:
            with tracing(None if isinstance(node, Import) else guard):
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
        defined = self.namespace[node.name] if isinstance(node, Definition) else None
        self._steps.append(_Step(node, guard.lines, defined))
        self.definitions += [n.name for n in statements.in_scope(node) if isinstance(n, Definition)]
        if statements.is_constant(node, self.constants):
            for name in statements.assigned_afresh(node):
                if _is_setting(value := self.namespace[name]):
                    self.constants.setdefault(name, copy.copy(value))

    def _error(self, node: ast.stmt, error: BaseException) -> LoadError:
        ours = isinstance(error, MissingImport | NotAConstant)
        message = str(error) if ours else f"{type(error).__name__}: {error}"
        own_fault = isinstance(error, SyntaxError) and isinstance(node, Definition)
        return LoadError(message, self.text.file, node.lineno, own_fault)

    def _note(self, node: ast.stmt, error: BaseException) -> None:
        for name in statements.bound_names(node):
            self.broken.setdefault(name, self._error(node, error))

    def rebuild(self, overrides: Mapping[str, object]) -> None:
        for step in self._steps:
            node = step.node
            if step.defined is None or _captures_values(node):
                with suppress(Exception, MissingImport, NotAConstant):
                    with tracing(
                        Guard() if overrides and step.lines > _ONE_LINER else sys.gettrace()
                    ):
                        exec(self._code(node), self.namespace)
                    if isinstance(node, Definition):
                        _refresh(step.defined, self.namespace[node.name])
            if isinstance(node, Definition):
                self.namespace[node.name] = step.defined
            self._override(node, overrides, self.namespace)
        for name in overrides.keys() & self.broken.keys():
            self.namespace[name] = overrides[name]

    def _override(
        self, node: ast.stmt, overrides: Mapping[str, object], namespace: dict[str, Any]
    ) -> None:
        if node not in self._afresh:
            self._afresh[node] = statements.assigned_afresh(node)
        for name in self._afresh[node]:
            if name in overrides:
                old, new = namespace.get(name), overrides[name]
                # A schedule or a list to sweep over is not the number that the name suggests.
                if _is_scalar(old) or isinstance(old, Missing) or not _is_scalar(new):
                    namespace[name] = new

    def run_script(
        self, overrides: Mapping[str, object], namespace: dict[str, Any], skipped: list[LoadError]
    ) -> None:
        namespace.update(self._preamble, __name__="__main__")
        stepped, missing = False, None
        pending = self.text.tree.body[::-1]
        while pending:
            node, watch = pending.pop(), StepWatch()
            try:
                with tracing(watch):
                    if isinstance(node, ast.If):
                        chosen = eval(self._code(node.test), namespace)
                        pending += reversed(node.body if chosen else node.orelse)
                    else:
                        exec(self._code(node), namespace)
            except (Exception, MissingImport) as error:
                if watch.stepped:
                    raise
                if isinstance(error, MissingImport):
                    missing = error
                skipped.append(self._error(node, error))
                _bind_placeholders(node, error, namespace)
            stepped |= watch.stepped
            self._override(node, overrides, namespace)
        if missing and not stepped:
            raise missing


def _is_scalar(value: object) -> bool:
    return value is None or isinstance(value, numbers.Real | str)


def _is_setting(value: object) -> bool:
    if isinstance(value, dict):
        return bool(value) and all(isinstance(key, str) for key in value)
    return _is_scalar(value)


def _bind_placeholders(node: ast.stmt, error: BaseException, namespace: dict[str, Any]) -> None:
    """What is made from a missing import is missing too."""
    if isinstance(error, MissingImport) and isinstance(node, statements.Assignment | Definition):
        for name in statements.bound_names(node):
            namespace.setdefault(name, Missing(error.name))


def _global_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)


def _captures_values(node: ast.stmt) -> bool:
    """Whether a definition holds on to more than literals, as `def f(alpha=ALPHA)` does."""
    if isinstance(node, ast.ClassDef):
        return any(isinstance(n, statements.Assignment) or _captures_values(n) for n in node.body)
    if not isinstance(node, ast.FunctionDef):
        return False
    defaults = [*node.args.defaults, *node.args.kw_defaults]
    return any(not isinstance(default, ast.Constant | None) for default in defaults)


def _refresh(old: Any, new: Any) -> None:
    """Move a new definition's captured values into the old one, which callers already hold."""
    if isinstance(old, FunctionType) and isinstance(new, FunctionType):
        old.__defaults__, old.__kwdefaults__ = new.__defaults__, new.__kwdefaults__
    elif isinstance(old, type) and not issubclass(old, enum.Enum):
        for name, value in vars(new).items():
            if hasattr(type(value), "__get__"):
                _refresh(*(getattr(f, "__func__", f) for f in (vars(old).get(name), value)))
            elif not (name.startswith(("__", "_abc")) or isinstance(value, type)):
                setattr(old, name, value)
