"""What is known of a program's variables at one point of its text."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from tdcheck.symbolic.symbols import Symbol, choice, constant, serial, symbol

K = TypeVar("K")


@dataclass(eq=False)
class Scope:
    """The file's top level, or one call of a function."""

    name: str = ""  # qualified
    outer: Scope | None = None
    own: frozenset[str] = frozenset()
    definition: ast.AST | None = None

    def holding(self, name: str) -> Scope:
        return self if name in self.own or not self.outer else self.outer.holding(name)


@dataclass
class Memory:
    variables: dict[tuple[Scope, str], Symbol] = field(default_factory=dict)
    attributes: dict[tuple[Symbol, str], Symbol] = field(default_factory=dict)
    entries: dict[tuple[Symbol, ...], Symbol] = field(default_factory=dict)  # set in this turn
    moment: int = 0
    result: Symbol = field(default_factory=lambda: constant(None))

    def copy(self) -> Memory:
        return Memory({**self.variables}, {**self.attributes}, {**self.entries}, self.moment)


Exit = tuple[Symbol, Memory]  # a way out of a block, with the test under which it is taken


def joined(exits: Sequence[Exit]) -> Memory:
    """The last is taken if no other is."""
    rest = exits[-1][1]
    for test, taken in reversed(exits[:-1]):
        moment = taken.moment if taken.moment == rest.moment else serial()
        attributes = _chosen(test, taken.attributes, rest.attributes)
        for holder, name in taken.attributes.keys() ^ rest.attributes.keys():
            untouched = symbol("attribute", holder, name, serial())
            sides = (each.attributes.get((holder, name), untouched) for each in (taken, rest))
            is_read = attributes[holder, name].parts[:2] == (holder, name)
            if not (is_read and taken.moment == rest.moment):
                attributes[holder, name] = choice(test, *sides)
        entries = {
            cell: choice(test, *(each.entries.get(cell, unset) for each in (taken, rest)))
            for cell in taken.entries | rest.entries
            for unset in [symbol("entry", cell[0], moment, *cell[1:])]
        }
        variables = _chosen(test, taken.variables, rest.variables)
        rest = Memory(
            variables, attributes, entries, moment, choice(test, taken.result, rest.result)
        )
    return rest


def _chosen(test: Symbol, taken: dict[K, Symbol], rest: dict[K, Symbol]) -> dict[K, Symbol]:
    differing = (key for key, value in taken.items() if rest.get(key, value) is not value)
    return taken | rest | {key: choice(test, taken[key], rest[key]) for key in differing}
