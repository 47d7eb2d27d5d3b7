"""Goes once through each statement, into the file's own functions, and collects the stores."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tdcheck.load import statements
from tdcheck.symbolic.expressions import Evaluator, Notes, Spent
from tdcheck.symbolic.memory import Exit, Memory, Scope, joined
from tdcheck.symbolic.program import Program, declared_outer
from tdcheck.symbolic.symbols import (
    Symbol,
    choice,
    constant,
    entry,
    negation,
    serial,
    symbol,
    table_of,
    unknown,
    within,
)

_DEEPEST = 6  # calls within calls


class Spot(NamedTuple):
    line: int
    function: str


class Store(NamedTuple):
    """What one turn of a loop, or one call, leaves in an entry or in a whole table."""

    cell: tuple[Symbol, ...]
    value: Symbol


class Stumble(NamedTuple):
    """An exception that the code raises if it gets there."""

    message: str
    spot: Spot
    tests: tuple[Symbol, ...]


class Passage(NamedTuple):
    """A simple statement, with the loops and tests that it is reached within, through any calls."""

    statement: ast.stmt
    loops: tuple[ast.For | ast.While, ...]
    tests: tuple[Symbol, ...]


@dataclass
class Walk:
    """From one starting point: the top level, or a function with unknown arguments."""

    notes: Notes
    start: str = ""  # the function's qualified name
    result: Symbol = field(default_factory=lambda: constant(None))
    stores: list[Store] = field(default_factory=list)
    stumbles: list[Stumble] = field(default_factory=list)
    hindered: list[tuple[Stumble, Store]] = field(default_factory=list)  # each in a store's way
    trail: list[Passage] = field(default_factory=list)
    arguments: set[Symbol] = field(default_factory=set)
    # What a carried variable may be: as a turn leaves it, and as it was before its loop.
    sources: dict[Symbol, list[Symbol]] = field(default_factory=dict)


def walks(tree: ast.Module, undefined: set[str]) -> Iterator[Walk]:
    walker = _Walker(program := Program(tree), undefined)
    with contextlib.suppress(Spent, RecursionError):
        yield walker.top_level(tree)
        settled = walker.memory
        for value in list(settled.variables.values()):
            if value.kind in ("function", "class"):
                members = value.parts[0].body if value.kind == "class" else [value.parts[0]]
                for node in (each for each in members if each in program.starts):
                    yield walker.called(value, node, settled.copy())


class _Walker(Evaluator):
    def __init__(self, program: Program, undefined: set[str]) -> None:
        super().__init__(program)
        self._undefined, self._walk = undefined, Walk(self.notes)
        self._is_live = True  # no `return`, `break` or `raise` came before on this path
        self._returns: list[Exit] = []
        self._breaks: list[Exit] = []  # with those of `continue`
        self._depth = self._loop_depth = 0  # of `tests`, at the function's and the loop's start
        self._active: list[ast.AST] = []
        self._loops: list[ast.For | ast.While] = []
        self._line = 0

    def top_level(self, tree: ast.Module) -> Walk:
        for node in tree.body:
            is_guard = isinstance(node, ast.If) and statements.is_main_guard(node)
            for statement in node.body if isinstance(node, ast.If) and is_guard else [node]:
                self._is_live, self._walk.stumbles = True, []
                self._block([statement])
                self._flush()
        for scope, name in self.memory.variables:
            is_definition = self.memory.variables[scope, name].kind in (
                "function",
                "class",
                "library",
            )
            if name in self.program.changing_variables and not is_definition:
                self.memory.variables[scope, name] = unknown()
        self.forget()
        return self._walk

    def called(self, owner: Symbol, node: ast.FunctionDef, memory: Memory) -> Walk:
        self.notes = Notes(self.notes.names)
        self.memory, self._walk, self._is_live = memory, Walk(self.notes), True
        self._walk.start = f"{owner.parts[1].name}.{node.name}".lstrip(".")
        function: Symbol | None = owner
        if owner.kind == "class":
            made = symbol("object", owner, serial())
            if node.name != "__init__" and (constructor := self._method(made, "__init__")):
                self.invoke(constructor, None, [])
                self.forget()
            function = self._method(made, node.name)
        if function:
            self._walk.result = self.invoke(function, None, [])
            self.notes.kept.append(self._walk.result)
        self._flush()
        return self._walk

    def read(self, name: ast.Name) -> Symbol:
        if name.id in self._undefined and not self.scope.holding(name.id).outer:
            self._stumble(f"NameError: name '{name.id}' is not defined", name.lineno)
        return super().read(name)

    def _stumble(self, message: str, line: int) -> None:
        self._walk.stumbles.append(Stumble(message, Spot(line, self.scope.name), (*self.tests,)))

    def invoke(self, function: Symbol, call: ast.Call | None, given: list[Symbol]) -> Symbol:
        """With no `call`, its arguments are unknown."""
        node, outer, holder = function.parts
        if node in self._active or len(self._active) > _DEEPEST:
            return self.unfollowed(given)
        arguments = self._arguments(node, call, [holder] * bool(holder) + given, outer)
        if arguments is None:
            return self.unfollowed(given)
        body = node.body if isinstance(node.body, list) else [ast.Return(node.body)]
        bound = {name for statement in body for name in statements.bound_names(statement)}
        inner = (each for statement in body for each in statements.in_scope(statement))
        bound -= {name for each in inner for name in declared_outer(each)}
        name = f"{outer.name}.{getattr(node, 'name', '')}".strip(".")
        saved = self.scope, self._returns, self._depth, self._line
        self.scope = scope = Scope(name, outer, frozenset({*arguments, *bound}))
        self._returns, self._depth = [], len(self.tests)
        self.memory.variables |= {(scope, each): value for each, value in arguments.items()}
        self._active.append(node)
        self._block([*body, ast.Return(None)])
        self._active.pop()
        del self.tests[self._depth :]
        self.memory = joined(self._returns) if self._returns else self.memory
        result = self.memory.result if self._returns else unknown()
        self.scope, self._returns, self._depth, self._line = saved
        self._is_live = True
        if not any(each.kind == "function" for each in (result, *result.operands)):
            self.memory.variables = {
                k: v for k, v in self.memory.variables.items() if k[0] != scope
            }
        return result

    def _arguments(
        self, node: ast.FunctionDef, call: ast.Call | None, given: list[Symbol], outer: Scope
    ) -> dict[str, Symbol] | None:
        """None if the call does not fit."""
        taken = node.args
        in_order = [each.arg for each in (*taken.posonlyargs, *taken.args)]
        placed = [each for each in given if each.kind != "keyword"]
        found = {each.arg: unknown() for each in ast.walk(taken) if isinstance(each, ast.arg)}
        if call is None:
            self._walk.arguments.update(found.values())
            return found | dict(zip(in_order, placed, strict=False))
        named = dict(each.parts for each in given if each.kind == "keyword")
        if None in named or any(isinstance(each, ast.Starred) for each in call.args):
            return None
        if len(placed) > len(in_order) and not taken.vararg:
            is_own = given[0].kind == "object" and not getattr(node, "decorator_list", True)
            if is_own and getattr(getattr(call.func, "value", None), "id", "") == "self":
                counts = f"takes {len(in_order)} positional arguments but {len(placed)} were given"
                self._stumble(f"TypeError: {node.name}() {counts}", call.lineno)
            return None
        defaults = [*zip(in_order[::-1], taken.defaults[::-1], strict=False)]
        defaults += zip((each.arg for each in taken.kwonlyargs), taken.kw_defaults, strict=True)  # type: ignore[arg-type]
        found |= {name: constant(d.value) for name, d in defaults if isinstance(d, ast.Constant)}
        return found | dict(zip(in_order, placed, strict=False)) | named

    def bind(self, target: ast.expr, value: Symbol) -> None:
        match target:
            case ast.Name(name):
                self.memory.variables[self.scope.holding(name), name] = value
                self.notes.kept += [value] * (name in self.program.shared_variables)
            case ast.Tuple(items) | ast.List(items):
                for index, item in enumerate(items):
                    is_starred = any(isinstance(each, ast.Starred) for each in items)
                    self.bind(item, unknown() if is_starred else _part(value, index))
                    self.notes.kept += [value] * is_starred
            case ast.Attribute(holder, name):
                owner, attributes = self.value(holder), self.memory.attributes
                if owner.kind != "object":  # another of its attributes may be computed from this
                    for key in [key for key in attributes if key[0] is owner]:
                        del attributes[key]
                attributes[owner, name] = value
                self.notes.kept.append(value)
            case ast.Subscript(holder, key):
                self._store(entry(self.value(holder), self.value(key), 0).cell, value)
                self.notes.kept.append(value)

    def _store(self, cell: tuple[Symbol, ...], value: Symbol) -> None:
        self.memory.moment = serial()
        # A first value says nothing of what the entry holds at an update.
        if cell and any((each.cell or [table_of(each)])[0] is cell[0] for each in within(value)):
            stored = symbol("stored", value, Spot(self._line, self.scope.name))
            self.memory.entries[cell] = stored
            store = Store(cell, stored)
            self._walk.hindered += [(each, store) for each in self._walk.stumbles]

    def _flush(self) -> None:
        entries, self.memory.entries = self.memory.entries, {}
        self._walk.stores += [Store(*each) for each in entries.items()]

    def _block(self, block: Sequence[ast.stmt]) -> None:
        for statement in block:
            if self._is_live:
                self._line = getattr(statement, "lineno", self._line)
                if hasattr(statement, "lineno") and not hasattr(statement, "body"):
                    self._walk.trail.append(Passage(statement, (*self._loops,), (*self.tests,)))
                self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign(targets, given):
                value = self.value(given)
                for target in targets:
                    self.bind(target, value)
            case ast.AnnAssign(target, _, given) if given:
                self.bind(target, self.value(given))
            case ast.AugAssign(target, op, given):
                old = self.value(target)
                value = symbol("arithmetic", type(op).__name__, old, self.value(given))
                self.bind(target, value)
                if not isinstance(target, ast.Subscript):
                    self._store((table_of(old),), value)
            case ast.If(test, then, otherwise):
                self._branches(self.value(test), then, otherwise)
            case ast.For() | ast.While():
                self._loops.append(node)
                self._loop(node)
                self._loops.pop()
            case ast.Try(body, handlers, then, last):
                handled = [statement for each in handlers[:1] for statement in each.body]
                self._branches(unknown(), [*body, *then], handled or [ast.Raise()])
                self._block(last)
            case ast.With(items, body):
                for item in items:
                    self.bind(item.optional_vars or ast.Constant(0), self.value(item.context_expr))
                self._block(body)
            case ast.Return(given):
                result = self.value(given) if given else constant(None)
                self._leave(self._returns, self._depth).result = result
            case ast.Break() | ast.Continue():
                self._leave(self._breaks, self._loop_depth)
            case ast.Raise():
                self._is_live = False
            case ast.Expr(given):
                self.value(given)
            case ast.FunctionDef() | ast.ClassDef() | ast.Import() | ast.ImportFrom():
                self._define(node)
            case ast.Match(subject, cases):
                self.value(subject)
                for case in cases:
                    self._branches(unknown(), case.body, [])

    def _define(self, node: ast.FunctionDef | ast.ClassDef | statements.Import) -> None:
        if isinstance(node, ast.FunctionDef):
            self.bind(ast.Name(node.name), symbol("function", node, self.scope, None))
        elif isinstance(node, ast.ClassDef):
            inner = Scope(f"{self.scope.name}.{node.name}".lstrip("."), self.scope)
            self.program.classes[node.name] = symbol("class", node, inner)
            self.bind(ast.Name(node.name), self.program.classes[node.name])
        else:
            source = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for each in node.names:
                name = each.name if each.asname else each.name.partition(".")[0]
                self.bind(ast.Name(each.asname or name), symbol("library", source + name))

    def _leave(self, exits: list[Exit], depth: int) -> Memory:
        test = constant(True)
        for each in reversed(self.tests[depth:]):
            test = each if test.kind == "constant" else choice(each, test, each)
        exits.append((test, self.memory.copy()))
        self._is_live = False
        return exits[-1][1]

    def _branches(self, test: Symbol, *blocks: Sequence[ast.stmt]) -> None:
        if test.kind == "constant":
            return self._block(blocks[not test.parts[0]])
        before, exits = self.memory, []
        for condition, block in zip((test, negation(test)), blocks, strict=True):
            self.memory, self._is_live = before.copy(), True
            with self.under(condition):
                self._block(block)
            exits += [(condition, self.memory)] * self._is_live
        self._is_live = bool(exits)
        self.memory = joined(exits) if exits else before
        return None

    def _loop(self, node: ast.For | ast.While) -> None:
        item = self.item_of(self.value(node.iter)) if isinstance(node, ast.For) else unknown()
        keys = dict.fromkeys((self.scope.holding(n), n) for n in statements.bound_names(node))
        firsts = {key: self.memory.variables.get(key) for key in keys}
        carried = {key: unknown("carried") for key in keys}
        self._flush()
        self.forget()
        self.memory.variables |= carried
        saved = self._breaks, self._loop_depth
        self._breaks, self._loop_depth = [], len(self.tests)
        began = len(self._walk.stores), len(self._walk.stumbles)
        if isinstance(node, ast.For):
            self.bind(node.target, item)
        else:
            self.value(node.test)
        entered = self.memory.copy()
        self._block([*node.body, ast.Continue()])
        self.memory = joined(self._breaks) if self._breaks else entered
        self._flush()
        later = self._walk.stumbles[began[1] :]
        self._walk.hindered += [(s, each) for s in later for each in self._walk.stores[began[0] :]]
        self._breaks, self._loop_depth = saved
        self._is_live = True
        self.forget()
        for key, before in carried.items():
            after = self.memory.variables.get(key, before)
            self._walk.sources[before] = [*filter(None, (after, firsts[key]))]
            self.notes.kept += self._walk.sources[before] * (before in self.notes.used)
            if after.kind not in ("function", "class", "library"):
                self.memory.variables[key] = symbol("looped", before, after)


def _part(value: Symbol, index: int) -> Symbol:
    if value.kind == "tuple" and index < len(value.parts):
        return value.operands[index]
    if value.kind == "choice":
        return choice(value.parts[0], *(_part(side, index) for side in value.parts[1:]))
    return symbol("call", "part", index, value)
