"""The user's code that a target can reach: its functions, their syntax trees and their globals."""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
import os
import sysconfig
import tokenize
from collections.abc import Callable, Container, Iterable, Iterator
from functools import cached_property, lru_cache
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from tdcheck.drive.callers import instructions
from tdcheck.drive.syntax import Syntax, mentions

_HARNESS = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LIBRARIES = (*(sysconfig.get_path(p) for p in ("stdlib", "purelib", "platlib")), "<frozen")
_OURS = tuple(_HARNESS + part + os.sep for part in ("drive", "load"))


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def globals_read(function: FunctionType) -> set[str]:
    return {
        instruction.argval
        for code in codes_in(function.__code__)
        for instruction in instructions(code)
        if instruction.opname == "LOAD_GLOBAL"
    }


@lru_cache(maxsize=1024)
def _tree(code: CodeType, file: str) -> ast.FunctionDef | None:
    first = code.co_firstlineno
    try:
        text = "".join(inspect.getblock(linecache.getlines(file)[first - 1 :]))
        indented = text[:1].isspace()
        node = ast.parse("\n" * (first - 1 - indented) + "if 1:\n" * indented + text).body[0]
    except (SyntaxError, IndexError, tokenize.TokenError):
        return None
    node = node.body[0] if isinstance(node, ast.If) else node
    return node if isinstance(node, ast.FunctionDef) and node.name == code.co_name else None


def plain(function: Any) -> Any:
    """The function inside a partial, method or decorator."""
    while isinstance(function, functools.partial | MethodType | staticmethod | classmethod):
        function = function.func if isinstance(function, functools.partial) else function.__func__
    return inspect.unwrap(function) if isinstance(function, FunctionType) else function


def tree_of(function: Any) -> ast.FunctionDef | None:
    code = getattr(plain(function), "__code__", None)
    return _tree(code, code.co_filename) if isinstance(code, CodeType) else None


def methods(kind: type) -> dict[str, FunctionType]:
    found = {
        name: plain(member.fget if isinstance(member, property) else member)
        for base in reversed(kind.__mro__)
        for name, member in vars(base).items()
    }
    return {name: member for name, member in found.items() if isinstance(member, FunctionType)}


def place(target: Any) -> tuple[str, int]:
    """The file and line of a function, or of a class's first method."""
    target = plain(target)
    if not isinstance(target, FunctionType):
        kind = target if isinstance(target, type) else type(target)
        own = [f for f in map(plain, vars(kind).values()) if isinstance(f, FunctionType)]
        written = [f for f in own or methods(kind).values() if f.__code__.co_filename[0] != "<"]
        target = next(iter(written or own), None)
    return (target.__code__.co_filename, target.__code__.co_firstlineno) if target else ("", 0)


class Code:
    def __init__(
        self, roots: Iterable[Any], script: ast.Module | None = None, used: Iterable[Any] = ()
    ) -> None:
        """An installed package is the user's if it holds a root, not if it is only `used`."""
        roots = list(roots)
        self.functions: list[FunctionType] = []
        self.classes: list[type] = []
        self.script = script
        self.script_names = script and mentions(script)
        self._home = tuple(_package_folder(place(root)[0]) for root in roots if place(root)[0])
        self._seen: set[int] = set()
        for root in (*roots, *used):
            self._reach(root)

    def owns(self, file: str) -> bool:
        if file.startswith(_OURS) or file.endswith((".pyx", ".pxi")):
            return False
        return file.startswith(self._home) or not (
            file.startswith(_LIBRARIES) or "site-packages" in file
        )

    def owns_class(self, kind: type) -> bool:
        if kind.__module__.partition(".")[0] in ("builtins", "numpy", "gymnasium", "collections"):
            return False
        file = place(kind)[0]
        return self.owns(file) if file else kind.__module__.partition(".")[0] != "types"

    def _reach(self, value: Any) -> None:
        if id(value) in self._seen or isinstance(value, int | float | str | ModuleType | None):
            return
        self._seen.add(id(value))
        if isinstance(value, functools.partial):
            for part in (value.func, *value.args, *value.keywords.values()):
                self._reach(part)
        elif isinstance(value, MethodType):
            self._reach(value.__func__)
            self._reach(value.__self__)
        elif isinstance(value, FunctionType):
            self._reach_function(value)
        elif not isinstance(value, type):
            self._reach(type(value))
        elif self.owns_class(value):
            self.classes.append(value)
            for base in value.__mro__:
                for member in vars(base).values():
                    member = plain(member.fget if isinstance(member, property) else member)
                    if isinstance(member, FunctionType):
                        self._reach(member)

    def _reach_function(self, function: FunctionType) -> None:
        self._reach(getattr(function, "__wrapped__", None))
        if not self.owns(function.__code__.co_filename):
            return
        self.functions.append(function)
        mentioned = sorted({n for code in codes_in(function.__code__) for n in code.co_names})
        for name in sorted(globals_read(function)):
            value = function.__globals__.get(name)
            self._reach(value)
            if isinstance(value, ModuleType) and self.owns(
                vars(value).get("__file__") or "<frozen"
            ):
                for member in mentioned:
                    self._reach(vars(value).get(member))
        kinds = [kind for kind in function.__annotations__.values() if isinstance(kind, type)]
        explorers = [kind for kind in kinds if "greedy" in kind.__name__.lower()]
        for value in (*closure(function).values(), *(function.__defaults__ or ()), *explorers):
            self._reach(value)

    @cached_property
    def namespaces(self) -> list[tuple[dict[str, Any], list[str]]]:
        """Each module's globals, with the names in it that the code reads."""
        found: dict[int, tuple[dict[str, Any], set[str]]] = {}
        for function in self.functions:
            scope, read = function.__globals__, globals_read(function)
            found.setdefault(id(scope), (scope, set()))[1].update(read)
            mentioned = {n for code in codes_in(function.__code__) for n in code.co_names}
            for module in (scope.get(name) for name in read):
                inner = vars(module) if isinstance(module, ModuleType) else {}
                if self.owns(inner.get("__file__") or "<frozen"):
                    found.setdefault(id(inner), (inner, set()))[1].update(mentioned & inner.keys())
        return [(scope, sorted(names)) for scope, names in found.values()]

    @cached_property
    def global_names(self) -> set[str]:
        read = {name for _, names in self.namespaces for name in names}
        return read | (self.script_names or set())

    @cached_property
    def files(self) -> dict[ast.AST, str]:
        """The file of each function's syntax tree."""
        trees = ((tree_of(f), f.__code__.co_filename) for f in self.functions)
        return {tree: file for tree, file in trees if tree is not None}

    @cached_property
    def syntax(self) -> Syntax:
        return Syntax([*self.files, *([self.script] if self.script else [])])

    @cached_property
    def numbers(self) -> set[float]:
        return self.numbers_without(())

    def numbers_without(self, replaced: Container[str]) -> set[float]:
        """The numbers in the code, but for the defaults of these parameters."""
        found: list[Any] = []
        for function in self.functions:
            found += [p.default for p in parameters(function) if p.name not in replaced]
            found += [c for code in codes_in(function.__code__) for c in code.co_consts]
            found += closure(function).values()
        found += [scope.get(name) for scope, names in self.namespaces for name in names]
        nodes = self.syntax.nodes
        defaults = {d for n in nodes if isinstance(n, ast.arguments) for d in n.defaults}
        found += [n.value for n in nodes if isinstance(n, ast.Constant) and n not in defaults]
        return {value for value in found if type(value) in (int, float)}


def closure(function: FunctionType) -> dict[str, Any]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            found[name] = cell.cell_contents
        except ValueError:  # not yet assigned
            continue
    return found


def _package_folder(file: str) -> str:
    """An installed package's folder, whose code is the user's when it is the target."""
    before, marker, after = file.partition("site-packages" + os.sep)
    return before + marker + after.split(os.sep)[0] if marker else file


@functools.lru_cache(maxsize=256)
def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    return list(inspect.signature(function).parameters.values())


def parameters(function: Any) -> list[inspect.Parameter]:
    if inspect.ismethod(function):
        return _parameters(function.__func__)[1:]
    try:
        return _parameters(function)
    except (TypeError, ValueError):  # unhashable, or built in
        return _parameters(function.__call__) if not isinstance(function, type) else []
