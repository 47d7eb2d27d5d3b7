"""A function, method or adapter of the user's, described and called."""

from __future__ import annotations

import ast
import inspect
import re
import textwrap
import warnings
from collections.abc import Callable, Iterator, Mapping
from types import BuiltinFunctionType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from tdcheck.load import LoadError, MissingImport
from tdcheck.signatures import signature as signature_of
from tdcheck.targets.calling import arrays
from tdcheck.targets.calling.adapters import stated_by
from tdcheck.targets.calling.replaying import ReplayingEnv
from tdcheck.targets.protocol import (
    Answer,
    Argument,
    Array,
    Invocation,
    Library,
    Parameter,
    Signature,
)
from tdcheck.targets.roles import ROLES, roles_for

_FRAMEWORKS: tuple[Library, ...] = ("torch", "jax")


class LocalFunction:
    """With `owner`, a method: it is called on a bare object that holds only what it reads."""

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        bind: Mapping[str, object],
        *,
        owner: type | None = None,
        is_helper: bool = False,
    ) -> None:
        self._function, self._owner = function, owner
        inner = inspect.unwrap(getattr(function, "func", function))
        nodes = _syntax(inner)
        declared = [*signature_of(function).parameters.values()][bool(owner) :]
        declared = [p for p in declared if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        required = {p.name: p.default is p.empty for p in declared}
        required |= dict.fromkeys(_attributes_read(nodes) if owner else (), True)
        roles = {n: role for n, role in bind.items() if isinstance(role, str) and role in ROLES}
        self._fixed = {n: value for n, value in bind.items() if n in required and n not in roles}
        scope = getattr(inner, "__globals__", {})
        used = [scope.get(node.id) for node in nodes if isinstance(node, ast.Name)]
        numbers = [
            *self._fixed.values(),
            *(p.default for p in declared),
            *getattr(function, "keywords", {}).values(),
            *_numbers_in(nodes, scope),
        ]
        code = getattr(inner, "__code__", None)
        self.names = frozenset(required)
        self.signature = Signature(
            name=name,
            file=code.co_filename if code else "",
            line=code.co_firstlineno if code else 0,
            parameters=tuple(
                Parameter(n, required[n], roles.get(n, ""))
                for n in required
                if n not in self._fixed
            ),
            adapter=stated_by(function),
            libraries=_libraries(used, list(scope.values())),
            constants=tuple(dict.fromkeys(float(n) for n in numbers if isinstance(n, int | float))),
            is_helper=is_helper,
        )

    def answer(self, calls: list[Invocation]) -> list[Answer]:
        answers: list[Answer] = []
        for call in calls:
            answers.append(self._answer(call))
            if answers[-1].error:
                break
        return answers

    def _answer(self, call: Invocation) -> Answer:
        try:
            with warnings.catch_warnings(action="ignore"):
                given = {name: _made(value, call) for name, value in call.arguments.items()}
                return Answer(arrays.outputs(self._call(given | self._fixed)))
        except (MissingImport, ImportError) as error:
            return Answer(error=str(error), is_missing=True)
        except (Exception, SystemExit) as error:
            return Answer(error=f"{type(error).__name__}: {error}"[:300].partition("\n")[0])

    def _call(self, given: dict[str, Any]) -> Any:
        if self._owner is None:
            return self._function(**given)
        bare: Any = object.__new__(self._owner)
        vars(bare)["device"] = "cpu"
        for name in [name for name in given if "." in name]:
            _, *path, last = name.split(".")
            holder = bare
            for step in path:
                holder = vars(holder).setdefault(step, SimpleNamespace())
            vars(holder)[last] = given.pop(name)
        held = set(vars(bare))
        result = self._function(bare, **given)
        stored = {f"self.{name}": value for name, value in vars(bare).items() if name not in held}
        return stored if result is None else result


class UnloadedFunction:
    """One whose definition did not run, as when its decorator's library is not installed."""

    def __init__(self, name: str, error: LoadError) -> None:
        takes = (Parameter("rewards"),)
        self.signature = Signature(name=name, file=error.file, line=error.line, parameters=takes)
        self._answer = Answer(error=error.message, is_missing=True)

    def answer(self, calls: list[Invocation]) -> list[Answer]:
        return [self._answer]


def _syntax(function: Any) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function)))))
    except (OSError, TypeError, SyntaxError):
        return []


def _made(argument: Argument, call: Invocation) -> Any:
    if isinstance(argument, Array):
        return arrays.given(argument, call.storage)
    return [*map(ReplayingEnv, argument)] if isinstance(argument, list) else argument


def _attributes_read(nodes: list[ast.AST]) -> list[str]:
    """Those of `self` that have a role, but for methods and networks, which are called."""
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    read = (n for n in nodes if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Load))
    paths = (ast.unparse(node) for node in read if node not in called)
    return [path for path in paths if re.fullmatch(r"self(\.\w+)+", path) and roles_for(path)]


def _numbers_in(nodes: list[ast.AST], scope: Mapping[str, Any]) -> Iterator[object]:
    """Globals, and what they hold as in `config.gamma`, come before literals."""
    for node in nodes:
        match node:
            case ast.Name(name):
                yield scope.get(name)
            case ast.Attribute(ast.Name(name), field):
                yield inspect.getattr_static(scope.get(name), field, None)
            case ast.Subscript(ast.Name(name), ast.Constant(key)) if type(scope.get(name)) is dict:
                yield scope[name].get(key)
    yield from (node.value for node in nodes if isinstance(node, ast.Constant))


def _frameworks(values: list[Any]) -> list[Library]:
    homes = (
        value.__name__ if isinstance(value, ModuleType) else str(value.__module__)
        for value in values
        if isinstance(value, ModuleType | type | FunctionType | BuiltinFunctionType)
    )
    roots = {home.partition(".")[0] for home in homes}
    return [name for name in _FRAMEWORKS if name in roots]


def _libraries(used: list[Any], imported: list[Any]) -> tuple[Library, ...]:
    """A framework that the function does not mention comes last, since it is slow to import."""
    if _frameworks(used) == ["jax"]:  # it takes NumPy's arrays as its own, and compiles each try
        return ("jax",)
    ordered: list[Library] = [*_frameworks(used), "numpy", "python", *_frameworks(imported)]
    return tuple(dict.fromkeys(ordered))
