"""Values as expressions over a program's inputs. Equal ones are one object."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import count
from typing import Any, Literal
from weakref import WeakValueDictionary

# A moment changes whenever something may have been mutated.
Kind = Literal[
    "constant",  # its value
    "input",  # a serial number: an argument, or anything else that is not followed
    "carried",  # a serial number: a variable, as an earlier turn of its loop left it
    "looped",  # what was carried into a turn, and what that turn made of it
    "attribute",  # its holder, its name and a moment
    "entry",  # a table, a moment and the parts of a key
    "stored",  # a value, and the place where it was put in a table
    "arithmetic",  # an operator's name and two operands
    "comparison",  # the same
    "not",
    "choice",  # a test, the value if it holds and the value if not
    "tuple",  # any display, or a comprehension's one item
    "slice",
    "call",  # of a library: its dotted name, a moment and the arguments
    "keyword",  # its name and its value
    "draw",  # a call that gives something random: its dotted name, a serial and the arguments
    "answer",  # a call that is not followed: a serial number and the arguments
    "library",  # a dotted name
    "function",  # its definition, its scope and any object that it is bound to
    "class",  # its definition and its scope
    "object",  # its class and a serial number
]
serial = count(1).__next__


class Symbol:
    __slots__ = ("__weakref__", "kind", "parts")
    kind: Kind
    parts: tuple[Any, ...]

    @property
    def operands(self) -> list[Symbol]:
        return [part for part in self.parts if isinstance(part, Symbol)]

    @property
    def number(self) -> float | None:
        value = self.parts[0] if self.kind == "constant" else None
        return value if isinstance(value, int | float) else None

    @property
    def verb(self) -> str:
        """`max`, for `numpy.max(row)` and for `row.max()`."""
        return str(self.parts[0]).rpartition(".")[2] if self.kind in ("call", "draw") else ""

    @property
    def keys(self) -> tuple[Symbol, ...]:
        return self.parts[2:] if self.kind == "entry" else ()

    @property
    def cell(self) -> tuple[Symbol, ...]:
        """An entry's table and key, whenever it was read."""
        return (self.parts[0], *self.keys) if self.kind == "entry" else ()


_known: WeakValueDictionary[tuple[Any, ...], Symbol] = WeakValueDictionary()


def symbol(kind: Kind, *parts: Any) -> Symbol:
    if (found := _known.get((kind, *parts))) is None:
        found = _known[kind, *parts] = Symbol()
        found.kind, found.parts = kind, parts
    return found


def constant(value: object) -> Symbol:
    return symbol("constant", value)


def unknown(kind: Kind = "input") -> Symbol:
    return symbol(kind, serial())


def negation(test: Symbol) -> Symbol:
    if test.kind == "constant":
        return constant(not test.parts[0])
    return test.operands[0] if test.kind == "not" else symbol("not", test)


def choice(test: Symbol, then: Symbol, otherwise: Symbol) -> Symbol:
    if test.kind == "not":
        return choice(test.parts[0], otherwise, then)
    if test.kind == "constant":
        return then if test.parts[0] else otherwise
    return then if then is otherwise else symbol("choice", test, then, otherwise)


def entry(holder: Symbol, key: Symbol, moment: int) -> Symbol:
    """`Q[s][a]`, `Q[s, a]` and `Q[s + (a,)]` are all the same."""
    if holder.kind == "tuple" and key.number in range(len(holder.parts)):
        return holder.operands[int(key.parts[0])]
    table, *keys = (*(holder.cell or (table_of(holder),)), *_flat(key))
    while keys and keys[-1] is symbol("slice"):
        keys.pop()
    return symbol("entry", table, moment, *keys)


def table_of(holder: Symbol) -> Symbol:
    if holder.kind == "attribute":
        return symbol("attribute", table_of(holder.parts[0]), holder.parts[1], 0)
    return holder


@lru_cache(maxsize=4096)
def timeless(value: Symbol) -> Symbol:
    """The same for an expression that is evaluated again, as a key may be."""
    parts = [timeless(part) if isinstance(part, Symbol) else part for part in value.parts]
    if value.kind in ("entry", "attribute") or (value.kind == "call" and value.operands):
        parts[2 if value.kind == "attribute" else 1] = value.parts[1] if value.verb == "part" else 0
    return symbol(value.kind, *parts)


def _flat(key: Symbol) -> list[Symbol]:
    is_joined = key.kind == "arithmetic" and key.parts[0] == "Add" and key.parts[2].kind == "tuple"
    if key.kind == "tuple" or is_joined:
        return [each for part in key.operands for each in _flat(part)]
    return [key]


def within(
    *values: Symbol, parts_of: Callable[[Symbol], list[Symbol]] = lambda each: each.operands
) -> Iterator[Symbol]:
    """Each of them and all that they are made of, once."""
    seen, pending = set(values), list(dict.fromkeys(values))
    while pending:
        yield (each := pending.pop())
        fresh = [part for part in dict.fromkeys(parts_of(each)) if part not in seen]
        seen.update(fresh)
        pending += fresh
