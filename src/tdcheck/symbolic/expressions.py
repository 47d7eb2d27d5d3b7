"""Evaluates expressions to symbols."""

from __future__ import annotations

import ast
import builtins
import operator
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from tdcheck.symbolic.memory import Memory, Scope
from tdcheck.symbolic.program import Program, is_decorated
from tdcheck.symbolic.symbols import (
    Symbol,
    choice,
    constant,
    entry,
    negation,
    serial,
    symbol,
    unknown,
    within,
)

_MOST_STEPS = 60_000
_INDEXERS = ("loc", "iloc", "at", "iat", "ix")
_NEGATED = {"NotEq": "Eq", "IsNot": "Is", "NotIn": "In"}
_LOOK_UPS = ("get", "setdefault")
_READING = {
    *("max", "min", "argmax", "argmin", "idxmax", "idxmin", "sum", "mean", "dot", "item", "index"),
    *("values", "items", "keys", "copy", "tolist", "astype", "flatten", "any", "all", "format"),
}
_DRAWING = {"random", "rand", "uniform", "randint", "randrange", "integers", "choice", "sample"}
_HARMLESS = ("numpy", "math", "copy", "collections", "itertools", "operator", "pandas", "builtins")
_MUTATING = ("shuffle", "next", "setattr", "put", "copyto")


class Spent(Exception):
    """The file is too long to follow any further."""


@dataclass
class Notes:
    """Of all that was evaluated."""

    names: defaultdict[Symbol, set[str]] = field(default_factory=lambda: defaultdict(set))
    used: set[Symbol] = field(default_factory=set)  # as the value of a variable
    kept: list[Symbol] = field(default_factory=list)  # beyond the step, or by unknown code
    rankings: list[Symbol] = field(default_factory=list)  # comparisons, and calls of libraries
    is_exposed: bool = False  # code that is not followed could reach into one of its objects


class Evaluator:
    def __init__(self, program: Program) -> None:
        self.program, self.notes = program, Notes()
        self.memory, self.scope = Memory(), Scope()
        self.tests: list[Symbol] = []  # that the code now being read stands under
        self._steps = 0
        self._classes: dict[Symbol, Symbol] = {}  # of objects that a method has given away

    def invoke(self, function: Symbol, call: ast.Call | None, given: list[Symbol]) -> Symbol:
        raise NotImplementedError

    def bind(self, target: ast.expr, value: Symbol) -> None:
        raise NotImplementedError

    def read(self, name: ast.Name) -> Symbol:
        key = self.scope.holding(name.id), name.id
        if key not in self.memory.variables:
            is_builtin = name.id in vars(builtins) and not key[0].outer
            found = symbol("library", f"builtins.{name.id}") if is_builtin else unknown()
            self.memory.variables[key] = found
        value = self.memory.variables[key]
        self.notes.used.add(value)
        self.notes.names[value].add(name.id)
        return value

    def value(self, node: ast.AST) -> Symbol:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise Spent
        match node:
            case ast.Constant(value):
                return constant(value)
            case ast.Name():
                return self.read(node)
            case ast.Attribute(holder, name):
                return self._attribute(self.value(holder), name)
            case ast.Subscript(holder, key):
                return self._entry(self.value(holder), self.value(key))
            case ast.BinOp(left, op, right):
                return symbol("arithmetic", type(op).__name__, self.value(left), self.value(right))
            case ast.UnaryOp(ast.Not(), operand):
                return negation(self.value(operand))
            case ast.UnaryOp(ast.USub(), operand):
                return _negative(self.value(operand))
            case ast.Compare(left, [op], [right]):
                return self._comparison(type(op).__name__, self.value(left), self.value(right))
            case ast.BoolOp(op, [first, *others]):
                rest = others[0] if len(others) == 1 else ast.BoolOp(op, others)
                test = self.value(first)
                sides = (rest, test) if isinstance(op, ast.And) else (test, rest)
                return self._conditional(test, *sides)
            case ast.IfExp(test, then, otherwise):
                return self._conditional(self.value(test), then, otherwise)
            case ast.Tuple(items) | ast.List(items):
                return symbol("tuple", *map(self.value, items))
            case ast.Starred(item):
                return self.value(item)
            case ast.Slice():
                return symbol("slice", *map(self.value, ast.iter_child_nodes(node)))
            case ast.NamedExpr(target, item):
                self.bind(target, found := self.value(item))
                return found
            case ast.ListComp(item, loops) | ast.GeneratorExp(item, loops):
                return self._comprehension(item, loops)
            case ast.Lambda():
                return symbol("function", node, self.scope, None)
            case ast.Call():
                return self._call(node)
        if isinstance(node, ast.DictComp | ast.SetComp):
            return unknown()
        inner = [self.value(n) for n in ast.iter_child_nodes(node) if isinstance(n, ast.expr)]
        if isinstance(node, ast.Yield | ast.YieldFrom | ast.Await):
            return self.unfollowed(inner)
        return symbol("call", type(node).__name__, serial(), *inner)

    @contextmanager
    def under(self, test: Symbol) -> Iterator[None]:
        self.tests.append(test)
        yield
        self.tests.pop()

    def unfollowed(self, given: list[Symbol]) -> Symbol:
        """A call of unknown code may keep what it gets, and change all that is not fixed."""
        self.notes.kept += given
        self.notes.is_exposed |= any(
            each.kind == "object" for each in within(*given, parts_of=_held)
        )
        self.forget()
        return symbol("answer", serial(), *given)

    def forget(self) -> None:
        memory, program = self.memory, self.program
        memory.moment = serial()
        memory.attributes = {
            (holder, name): value
            for (holder, name), value in memory.attributes.items()
            if holder.kind == "object" and name not in program.changing_attributes
            if value.kind != "attribute"
        }
        for key in [key for key in memory.variables if key[1] in program.shared_variables]:
            memory.variables[key] = unknown()

    def _conditional(self, test: Symbol, *sides: ast.expr | Symbol) -> Symbol:
        values = []
        for side, condition in zip(sides, (test, negation(test)), strict=True):
            with self.under(condition):
                is_dead = condition.kind == "constant" and not condition.parts[0]
                values.append(test if is_dead or isinstance(side, Symbol) else self.value(side))
        return choice(test, *values)

    def _comparison(self, name: str, left: Symbol, right: Symbol) -> Symbol:
        if name in _NEGATED:
            return negation(self._comparison(_NEGATED[name], left, right))
        if left.kind == right.kind == "constant" and name in ("Eq", "Is"):
            return constant(operator.eq(*left.parts, *right.parts))
        self.notes.rankings.append(test := symbol("comparison", name, left, right))
        return test

    def _comprehension(self, item: ast.expr, loops: list[ast.comprehension]) -> Symbol:
        targets = (n for loop in loops for n in ast.walk(loop.target) if isinstance(n, ast.Name))
        outer = self.scope
        self.scope = Scope(outer.name, outer, frozenset(name.id for name in targets))
        with self.under(unknown()):
            for loop in loops:
                self.bind(loop.target, self.item_of(self.value(loop.iter)))
            found = symbol("call", "each", serial(), self.value(item))
        self.scope = outer
        return found

    def item_of(self, items: Symbol) -> Symbol:
        return symbol("call", "item", serial(), items)

    def _attribute(self, holder: Symbol, name: str) -> Symbol:
        if holder.kind == "library":
            return symbol("library", f"{holder.parts[0]}.{name}")
        if name in _INDEXERS:
            return holder
        if (holder, name) not in self.memory.attributes:
            if bound := self._method(holder, name):
                is_property = is_decorated(bound.parts[0], "property")
                return self.invoke(bound, None, []) if is_property else bound
            self.memory.attributes[holder, name] = symbol("attribute", holder, name, serial())
        value = self.memory.attributes[holder, name]
        self.notes.names[value].add(name)
        return value

    def _method(self, holder: Symbol, name: str, *, may_guess: bool = False) -> Symbol | None:
        owner = holder.parts[0] if holder.kind == "object" else self._classes.get(holder, holder)
        if owner.kind == "class":
            found = self.program.method(owner, name)
        else:
            found = self.program.sole_method(name) if may_guess else None
            self._classes |= {holder: found[0]} if found else {}
        if not found:
            return None
        is_bound = holder.kind != "class" or is_decorated(found[1], "classmethod")
        is_bound &= not is_decorated(found[1], "staticmethod")
        return symbol("function", found[1], found[0].parts[1], holder if is_bound else None)

    def _entry(self, holder: Symbol, key: Symbol) -> Symbol:
        found = entry(holder, key, self.memory.moment)
        if isinstance(name := key.parts[0] if key.kind == "constant" else 0, str):
            self.notes.names[found].add(name)
        return self.memory.entries.get(found.cell, found)

    def _call(self, call: ast.Call) -> Symbol:
        holder, name = None, getattr(call.func, "attr", "")
        if isinstance(call.func, ast.Attribute):
            holder = self.value(call.func.value)
            function = self._attribute(holder, name)
        else:
            function = self.value(call.func)
        given = [*map(self.value, call.args)]
        given += [symbol("keyword", each.arg, self.value(each.value)) for each in call.keywords]
        if holder and function.kind == "attribute":
            if name in _LOOK_UPS and given:
                return self._entry(holder, given[0])
            if name in _READING:
                return self._library(f".{name}", [holder, *given])
            if name in _DRAWING:
                return symbol("draw", f"{_maker(holder)}.{name}", serial(), *given)
            is_foreign = holder.kind not in ("object", "call", "tuple")
            function = self._method(holder, name, may_guess=is_foreign) or function
        if function.kind == "class":
            made = symbol("object", function, serial())
            if constructor := self._method(made, "__init__"):
                self.invoke(constructor, call, given)
            else:
                self.notes.kept += given
            return made
        if function.kind == "function":
            return self.invoke(function, call, given)
        if function.kind == "library":
            return self._library(function.parts[0], given)
        self.notes.is_exposed |= holder is not None and holder.kind == "object"
        return self.unfollowed(given)

    def _library(self, name: str, given: list[Symbol]) -> Symbol:
        package, verb = name.partition(".")[0], name.rpartition(".")[2]
        is_random = name.startswith(("random.", "numpy.random."))
        if verb in _MUTATING or not (is_random or package in ("", *_HARMLESS)):
            return self.unfollowed(given)
        if is_random:
            return symbol("draw", name, serial(), *given)
        if verb == "tuple" and [each.kind for each in given] == ["tuple"]:
            return given[0]
        # Each array that is made is another table.
        is_new = package != "builtins" and not (verb in _READING or verb == "amax")
        found = symbol("call", name, serial() if is_new else self.memory.moment, *given)
        self.notes.rankings.append(found)
        return found


def _held(value: Symbol) -> list[Symbol]:
    return value.operands if value.kind in ("tuple", "keyword", "choice", "function") else []


def _negative(value: Symbol) -> Symbol:
    if value.number is not None:
        return constant(-value.number)
    return symbol("arithmetic", "Mult", constant(-1), value)


def _maker(generator: Symbol) -> str:
    """The package whose methods a generator has, if it was seen to be made."""
    return str(generator.parts[0]).rpartition(".")[0] if generator.kind == "draw" else ""
