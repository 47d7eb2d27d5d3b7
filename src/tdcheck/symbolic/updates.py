"""Picks out the stores that bootstrap, and takes each apart into the terms of an update."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tdcheck.symbolic.symbols import Symbol, constant, symbol, table_of, timeless, within
from tdcheck.symbolic.walking import Spot, Store, Walk

_OPERATORS = {"Add": operator.add, "Sub": operator.sub, "Mult": operator.mul}
_OPERATORS |= {"Div": operator.truediv}
_SAME = ("float", "float32", "float64", "item", "copy", "round", "array", "list", "values")
INDICES = ("argmax", "idxmax", "argmin", "idxmin", "index", "len", "where", "range")
_MOST_TESTS = 5
_LARGEST = 200  # operations


@dataclass(frozen=True, eq=False)
class Update:
    """One way through a store, with its arithmetic spelled out."""

    walk: Walk
    store: Store
    spot: Spot
    value: Symbol

    @property
    def table(self) -> Symbol:
        return self.store.cell[0]

    @cached_property
    def leaves(self) -> list[Symbol]:
        found = within(self.value, parts_of=lambda each: each.operands * _is_spelled(each))
        return [each for each in found if not _is_spelled(each)]

    @cached_property
    def olds(self) -> list[Symbol]:
        return [each for each in self.leaves if self.is_own_entry(each)]

    @cached_property
    def estimates(self) -> list[Symbol]:
        """The other values that come of its table, or else the indices that do."""
        others = [each for each in self.leaves if each not in self.olds]
        values = [each for each in others if is_estimate(each, self.table)]
        return values or [each for each in others if ranked_row(each).cell[:1] == (self.table,)]

    @cached_property
    def inputs(self) -> list[Symbol]:
        return [each for each in self.leaves if each not in (*self.olds, *self.estimates)]

    def at(self, values: Mapping[Symbol, float]) -> float:
        def evaluate(each: Symbol) -> float:
            if not _is_spelled(each):
                return values.get(each, each.number or 0.0)
            return float(_OPERATORS[each.parts[0]](*map(evaluate, each.operands)))

        try:
            return evaluate(self.value)
        except ArithmeticError:
            return math.nan

    def is_own_entry(self, value: Symbol) -> bool:
        return _address(*value.cell or [value]) == _address(*self.store.cell)

    def is_of_its_table(self, entry: Symbol) -> bool:
        table = entry.cell[0]
        return table is self.table or bool(self.names(table) & self.names(self.table))

    def names(self, value: Symbol) -> set[str]:
        return self.walk.notes.names.get(value, set())


def _address(table: Symbol, *keys: Symbol) -> list[Symbol]:
    # Two arrays may be made by the same expression.
    return [table if table.kind == "call" else timeless(table), *map(timeless, keys)]


def _is_spelled(value: Symbol) -> bool:
    return value.kind == "arithmetic" and value.parts[0] in _OPERATORS


def plain(value: Symbol) -> Symbol:
    """Less the calls that only change its type."""
    while value.verb in _SAME and value.operands and value.parts[0] != "item":
        value = value.operands[0]
    return value


def _sources(value: Symbol) -> list[Symbol]:
    """What it takes its size from, and is not merely chosen by."""
    if value.kind in ("entry", "comparison", "not", "answer", "draw") or value.verb in INDICES:
        return []
    return value.operands[value.kind == "choice" :] * (ranked_row(value) is value)


def is_estimate(value: Symbol, table: Symbol) -> bool:
    sources = within(value, parts_of=_sources)
    return any((each.cell or [table_of(each)])[0] is table for each in sources)


def ranked_row(value: Symbol) -> Symbol:
    """The row whose best action it is. Anything else is given back."""
    if value.verb in ("argmax", "idxmax") and len(value.operands) == 1:
        return plain(value.operands[0])
    if value.verb == "int" and value.operands:
        inner = ranked_row(value.operands[0])
        return value if inner is value.operands[0] else inner
    if value.verb == "max" and len(value.operands) == 2 and value.operands[1].kind == "keyword":
        key = value.operands[1].parts[1]
        return key.parts[0] if key.kind == "attribute" and key.parts[1] == "get" else value
    if value.keys == (constant(0),) and (pair := value.parts[0]).verb == "max":
        is_keyed = len(pair.operands) == 2 and pair.operands[0].verb == "items"
        return pair.operands[0].operands[0] if is_keyed else value
    return value


def updates_of(walk: Walk, store: Store) -> Iterator[Update]:
    table, seen = store.cell[0], set()
    parts = list(itertools.islice(within(store.value, parts_of=_terms), _LARGEST))
    tests = dict.fromkeys(
        each.parts[0] for each in parts if each.kind == "choice" and is_estimate(each, table)
    )
    if len(tests) > _MOST_TESTS or len(parts) == _LARGEST:
        return
    for answers in itertools.product((True, False), repeat=len(tests)):
        taken = dict(zip(tests, answers, strict=True))
        last = store.value
        while last.kind == "choice":
            last = last.parts[1 if taken.get(last.parts[0], True) else 2]
        if last.kind == "stored" and (value := _Speller(walk, table, taken).of(last)) not in seen:
            seen.add(value)
            yield Update(walk, store, last.parts[1], value)


def _terms(value: Symbol) -> list[Symbol]:
    if value.kind in ("choice", "stored") or _is_spelled(value) or plain(value) is not value:
        return value.operands[value.kind == "choice" :]
    return []


class _Speller(NamedTuple):
    walk: Walk
    table: Symbol
    taken: Mapping[Symbol, bool]

    def of(self, value: Symbol) -> Symbol:
        value = plain(value)
        if value.kind == "stored":
            return self.of(value.parts[0])
        is_own = is_estimate(value, self.table)
        if value.kind == "choice" and is_own:
            test, *sides = value.parts
            # A default stands in for an entry that is not there yet, or for a terminal state's.
            others = [side for side in sides if side.kind != "constant"]
            return self.of(others[0] if len(others) == 1 else sides[not self.taken[test]])
        if not _is_spelled(value):
            return value
        name, names = value.parts[0], self.walk.notes.names
        # A reward or a step size may be worked out first. A difference may hide the old value.
        if value in names and name != "Sub" and not (is_own or _is_ranked(value)):
            names[whole := symbol("call", "whole", 0, value)] |= names[value]
            return whole
        left, right = map(self.of, value.operands)
        if name == "Div" and right.number is None and not is_estimate(right, self.table):
            inverse = symbol("call", "inverse", 0, right)
            return inverse if left.number == 1 else symbol("arithmetic", "Mult", left, inverse)
        return symbol("arithmetic", name, left, right)


def _is_ranked(value: Symbol) -> bool:
    return any(ranked_row(each) is not each for each in within(value, parts_of=_terms))
