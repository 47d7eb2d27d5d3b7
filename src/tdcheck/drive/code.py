"""The user's code that a target can reach: its functions, their syntax trees and their globals."""

from __future__ import annotations

import ast
import dis
import functools
import inspect
import linecache
import os
import sysconfig
import tokenize
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import islice
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

from tdcheck.drive.guessing.syntax import Syntax, mentions, name_of
from tdcheck.load.helpers import codes_in
from tdcheck.signatures import signature

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_OURS = tuple(os.path.join(_PACKAGE, part, "") for part in ("drive", "load", "isolation"))
_LIBRARIES = (*(sysconfig.get_path(p) for p in ("stdlib", "purelib", "platlib")), "<frozen")


@lru_cache(maxsize=1024)
def _names(code: CodeType) -> tuple[list[str], list[str]]:
    """The globals that a function reads, and every global or attribute that it mentions."""
    steps = (step for inner in codes_in(code) for step in dis.get_instructions(inner))
    read = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    return sorted(read), sorted({name for inner in codes_in(code) for name in inner.co_names})


_unpackings: dict[int, tuple[CodeType, tuple[str, ...] | None]] = {}


def unpacking(caller: FrameType) -> tuple[str, ...] | None:
    """The names that a pending call's result is unpacked into, which tell the env API meant.

    None if the result is kept whole, and empty if only some of it is taken.
    """
    code, offset = caller.f_code, caller.f_lasti
    if offset not in _unpackings or _unpackings[offset][0] is not code:  # hashing code is slow
        _unpackings[offset] = code, _unpacking(code, offset)
    return _unpackings[offset][1]


@lru_cache(maxsize=1024)
def _unpacking(code: CodeType, offset: int) -> tuple[str, ...] | None:
    rest = (step for step in dis.get_instructions(code) if step.offset > offset)
    if (first := next(rest)).opname == "UNPACK_SEQUENCE":
        stored = islice((s.argval for s in rest if s.opname.startswith("STORE_")), first.argval)
        names = [n for value in stored for n in (value if isinstance(value, tuple) else [value])]
        return tuple(map(str, names + [""] * first.argval))[: first.argval]
    takes_first = first.opname.startswith("LOAD_") and repr(first.argval) == "0"
    return () if takes_first or first.opname == "UNPACK_EX" else None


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
    """The function inside a partial, method, property or decorator."""
    function = function.fget if isinstance(function, property) else function
    while isinstance(function, functools.partial | MethodType | staticmethod | classmethod):
        function = function.func if isinstance(function, functools.partial) else function.__func__
    return inspect.unwrap(function) if isinstance(function, FunctionType) else function


def tree_of(function: Any) -> ast.AST:
    """A function's syntax, or an empty statement if there is none to read."""
    code = getattr(plain(function), "__code__", None)
    return (isinstance(code, CodeType) and _tree(code, code.co_filename)) or ast.Pass()


def methods(kind: type) -> dict[str, FunctionType]:
    found = {n: plain(m) for base in reversed(kind.__mro__) for n, m in vars(base).items()}
    return {name: member for name, member in found.items() if isinstance(member, FunctionType)}


def place(target: Any) -> tuple[str, int]:
    """The file and line of a function, or of a class's first method."""
    if not isinstance(target := plain(target), FunctionType):
        kind = target if isinstance(target, type) else type(target)
        own = [f for f in map(plain, vars(kind).values()) if isinstance(f, FunctionType)]
        written = [f for f in own or methods(kind).values() if f.__code__.co_filename[0] != "<"]
        target = next(iter(written or own), None)
    return (target.__code__.co_filename, target.__code__.co_firstlineno) if target else ("", 0)


def closure(function: FunctionType) -> dict[str, Any]:
    """Its cells that have been assigned."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell for name, cell in cells if not repr(cell).endswith("empty>")}


@lru_cache(maxsize=256)
def _parameters(function: Any) -> list[inspect.Parameter]:
    return list(signature(function).parameters.values())


def parameters(function: Any) -> list[inspect.Parameter]:
    if inspect.ismethod(function):
        return _parameters(function.__func__)[1:]
    try:
        return _parameters(function)
    except (TypeError, ValueError):  # not callable, unhashable, or built in
        return []


def required(function: Any) -> list[str]:
    named = (p for p in parameters(function) if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    return [p.name for p in named if p.default is p.empty and p.name != "self"]


class UserCode:
    def __init__(
        self, roots: Sequence[Any], script: ast.Module | None = None, used: Iterable[Any] = ()
    ) -> None:
        """An installed package is the user's if it holds a root, not if it is only `used`."""
        self.functions: list[FunctionType] = []
        self.classes: list[type] = []
        self._script, self._seen = script, set[int]()
        self._home = tuple(_package_of(file) for file, _ in map(place, roots) if file)
        for root in (*roots, *used):
            self._reach(root)

    def owns(self, file: str) -> bool:
        if not file or file.startswith(_OURS) or file.endswith((".pyx", ".pxi")):
            return False
        is_installed = file.startswith(_LIBRARIES) or "site-packages" in file
        return file.startswith(self._home) or not is_installed

    def owns_class(self, kind: type) -> bool:
        package = kind.__module__.partition(".")[0]
        if package in ("builtins", "types", "numpy", "gymnasium", "collections", "torch"):
            return False
        return not place(kind)[0] or self.owns(place(kind)[0])

    def _own_module(self, value: object) -> dict[str, Any]:
        scope = vars(value) if isinstance(value, ModuleType) else {}
        return scope if self.owns(scope.get("__file__") or "") else {}

    def _reach(self, value: Any) -> None:
        if id(value) in self._seen or isinstance(value, int | float | str | ModuleType | None):
            return
        self._seen.add(id(value))
        parts: list[Any] = []
        if isinstance(value, functools.partial):
            parts = [value.func, *value.args, *value.keywords.values()]
        elif isinstance(value, MethodType):
            parts = [value.__func__, value.__self__]
        elif isinstance(value, FunctionType):
            parts = [getattr(value, "__wrapped__", None)]
            if self.owns(value.__code__.co_filename):
                self.functions.append(value)
                parts += [scope.get(name) for scope, read in self._read(value) for name in read]
                parts += [cell.cell_contents for cell in closure(value).values()]
                parts += value.__defaults__ or ()
        elif not isinstance(value, type):
            parts = [type(value)]
        elif self.owns_class(value):
            self.classes.append(value)
            members = (plain(member) for base in value.__mro__ for member in vars(base).values())
            parts = [member for member in members if isinstance(member, FunctionType)]
        for part in parts:
            self._reach(part)

    def _read(self, function: FunctionType) -> Iterator[tuple[dict[str, Any], list[str]]]:
        read, mentioned = _names(function.__code__)
        yield function.__globals__, read
        for module in filter(None, map(self._own_module, map(function.__globals__.get, read))):
            yield module, [name for name in mentioned if name in module]

    @cached_property
    def namespaces(self) -> list[tuple[dict[str, Any], list[str]]]:
        """Each module's globals, with the names in it that the code reads."""
        found: dict[int, tuple[dict[str, Any], set[str]]] = {}
        for scope, read in (pair for function in self.functions for pair in self._read(function)):
            found.setdefault(id(scope), (scope, set()))[1].update(read)
        return [(scope, sorted(names)) for scope, names in found.values()]

    @cached_property
    def global_names(self) -> set[str]:
        read = {name for _, names in self.namespaces for name in names}
        return read | mentions(self._script or ast.Pass())

    @cached_property
    def files(self) -> dict[ast.AST, str]:
        """The file of each function's syntax tree."""
        return {tree_of(function): function.__code__.co_filename for function in self.functions}

    @property
    def has_source(self) -> bool:
        return any(not isinstance(tree, ast.Pass) for tree in self.trees)

    @property
    def words(self) -> set[object]:
        """Every name of a parameter, variable, attribute or key."""
        words = {getattr(n, "arg", None) or name_of(n) for n in self.syntax.nodes}
        words |= {p.name for each in (*self.functions, *self.classes) for p in parameters(each)}
        return {*words, *(node.value for node in self.syntax.of(ast.Constant)), *self.global_names}

    @property
    def trees(self) -> list[ast.AST]:
        return [self._script, *self.files] if self._script else [*self.files]

    @cached_property
    def syntax(self) -> Syntax:
        return Syntax(self.trees)

    def numbers(self, replaced: Container[str] = ()) -> set[float]:
        """The numbers in the code, but for the defaults of these parameters."""
        found: list[Any] = [scope.get(name) for scope, names in self.namespaces for name in names]
        for function in self.functions:
            found += [p.default for p in parameters(function) if p.name not in replaced]
            found += [c for code in codes_in(function.__code__) for c in code.co_consts]
            found += [cell.cell_contents for cell in closure(function).values()]
        defaults = {node for each in self.syntax.of(ast.arguments) for node in each.defaults}
        found += [node.value for node in self.syntax.of(ast.Constant) if node not in defaults]
        return {value for value in found if type(value) in (int, float)}


def _package_of(file: str) -> str:
    before, marker, after = file.partition("site-packages" + os.sep)
    return before + marker + after.split(os.sep)[0] if marker else file
