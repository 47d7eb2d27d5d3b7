"""Reads a node as a weighted sum of a table's entries and of numbers from elsewhere."""

from __future__ import annotations

import math
import operator
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from collections.abc import Container as Among
from typing import Any

import numpy as np

from tdcheck.model.own_run import ROUNDING, Term
from tdcheck.observe.graph import Block, Container, Key, Node, Operation, Read
from tdcheck.observe.memory import NUMBERS

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "Div": operator.truediv,
    "MatMult": operator.matmul,
}
# Library functions, by their own names, that can be done again on arrays of sums.
LINEAR = frozenset({"sum", "mean", "average", "dot", "inner", "matmul", "multiply", "where"})
LINEAR |= {"einsum", "tensordot", "add", "subtract", "transpose", "tile", "expand_dims"}
LINEAR |= {"stack", "vstack", "hstack", "column_stack", "concatenate", "fsum"}
PAIRWISE = {"maximum": "max", "minimum": "min"}
EXTREMES = {name + kind: kind for kind in ("max", "min") for name in ("", "a", "nan", "arg")}
_WHEN = operator.itemgetter(0)
_MOST_TERMS = 2000
_MOST_NODES = 20_000
_MANY_TERMS = 32
_LONGEST_CHAIN = 64  # of additions that are read one by one


class Sum:
    """A number that depends on the table."""

    __slots__ = ("terms",)

    def __init__(self, terms: Sequence[Term]) -> None:
        self.terms = terms

    def __float__(self) -> float:
        return float(sum(term.weight * term.value for term in self.terms))

    def __add__(self, other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented
        terms = [*self.terms, *terms_of(other)]
        if len(terms) > _MOST_TERMS:
            raise OverflowError("this is no update")
        return Sum(
            [t for t in terms if t.weight] or terms[:1] if len(terms) > _MANY_TERMS else terms
        )

    __radd__ = __add__

    def __sub__(self, other: Any) -> Any:
        return self + -other if not isinstance(other, np.bool_) else self - float(other)

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __neg__(self) -> Sum:
        return self._scaled(-1.0, ())

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented
        if not isinstance(other, Sum):
            return self._scaled(float(other), (float(other),))
        # Probabilities that were worked out from the table are weights all the same.
        for weight, estimate in ((other, self), (self, other)):
            if not any(term.is_estimate for term in weight.terms):
                return estimate * float(weight)
        return obscure(float(self) * float(other))

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> Any:
        if isinstance(other, Sum):
            return obscure(float(np.divide(float(self), float(other))))
        return self * np.divide(1.0, other)

    def __rtruediv__(self, other: Any) -> Sum:
        return obscure(float(np.divide(other, float(self))))

    def _scaled(self, by: float, factor: tuple[float, ...]) -> Sum:
        return Sum([_changed(t, t.weight * by, t.path, t.factors + factor) for t in self.terms])


class Arrays(list[Any]):
    """A list of arrays, some of which depend on the table."""

    size = 0


def _changed(t: Term, weight: float, path: int, factors: tuple[float, ...]) -> Term:
    return Term(weight, t.value, path, factors, t.cells, t.values, t.pick, t.options, t.obscure)


def obscure(value: float) -> Sum:
    return Sum([Term(1.0, value, obscure=True)])


def terms_of(number: Any) -> Sequence[Term]:
    return number.terms if isinstance(number, Sum) else [Term(1.0, float(number))]


def _depends(value: Any) -> bool:
    if type(value) is Arrays:
        return True
    return isinstance(value, Sum) or (isinstance(value, np.ndarray) and value.dtype == object)


def _objects(items: Sequence[Any], like: Any) -> Any:
    if not any(isinstance(item, Sum) for item in items):
        return np.asarray(like, dtype=float)
    array = np.empty(len(items), dtype=object)
    array[:] = items
    return array.reshape(np.shape(like))


def extreme(kind: Any, candidates: Sequence[Any]) -> Any:
    values = [float(each) for each in candidates]
    value = max(values) if kind == "max" else min(values)
    options = [tuple(terms_of(each)) for each in candidates]
    if not any(term.is_estimate for option in options for term in option):
        return obscure(value) if any(map(_depends, candidates)) else value
    plain = [o[0] for o in options if len(o) == 1 and o[0].weight == 1 and not o[0].options]
    if len(plain) < len(options):
        return Sum([Term(1.0, value, pick=kind, options=tuple(options))])
    # A running maximum is picked from again and again.
    entries = {c: v for term in plain for c, v in zip(term.cells, term.values, strict=True)}
    return Sum([Term(1.0, value, 0, (), tuple(entries), tuple(entries.values()), kind)])


def _factored(kind: str, options: Sequence[Sequence[Term]], rows: Mapping[int, object]) -> Any:
    """max(r + γ·Q[s, a] for a in …) is r + γ·max Q[s, ·]. None if it has no such form."""
    if len({*map(len, options)}) > 1:
        return None
    columns = list(zip(*options, strict=True))
    varied = [terms for terms in columns if len({(t.weight, t.value, t.cells) for t in terms}) > 1]
    if len(varied) != 1 or not all(len(term.cells) == 1 for term in varied[0]):
        return None
    entries, first = varied[0], varied[0][0]
    is_alike = all(t.weight == first.weight and rows.get(t.cells[0]) for t in entries)
    if not (is_alike and first.weight > 0 and len({rows[t.cells[0]] for t in entries}) == 1):
        return None
    (best,) = extreme(kind, [Sum([_changed(t, 1.0, 0, ())]) for t in entries]).terms
    best = _changed(best, first.weight, first.path, first.factors)
    return Sum([best if terms is entries else terms[0] for terms in columns])


class Formulas:
    """What is read from a container that is no table stands for whatever was put there."""

    def __init__(
        self, tables: Among[Container], number: Callable[[Container, Key], int], depth: int = 3
    ) -> None:
        """`depth` is how many entries of other containers a value may have passed through."""
        self.tables, self._number, self._depth = tables, number, depth
        self.passed_through: set[Container] = set()
        self.work = 0  # nodes read so far
        self.size = 0  # terms and entries that those had
        self.allowance = math.inf  # of nodes and entries still to read, long sums included
        self._keys: dict[Block, Sequence[Key]] = {}
        self._rows: dict[int, tuple[Container, Key]] = {}  # of the entries that have one
        self._plain: set[Node] = set()
        self._known: dict[Node, Any] = {}
        self._expanding: list[tuple[Container, Key]] = []

    def terms(self, node: Node) -> tuple[tuple[Term, ...], Among[Node]]:
        """Those of all its elements, if it is an array. Also gives the nodes that went into it."""
        whole = node.operands[0] if isinstance(node, Operation) and node.name == "part" else None
        self._known = {whole: self._known[whole]} if whole and whole in self._known else {}
        try:
            found = self._of(node)
            numbers = found.flat if isinstance(found, np.ndarray) else [found]
            return tuple(term for each in numbers for term in terms_of(each)), self._known
        except (ArithmeticError, RecursionError, TypeError, ValueError):
            self._expanding.clear()
            return (Term(1.0, float("nan"), obscure=True),), self._known

    def _of(self, node: Any) -> Any:
        if not isinstance(node, Node):
            return node
        if node in self._plain:
            return node.value
        if node not in self._known:
            self.work += 1
            self.allowance -= node.value.size if isinstance(node.value, np.ndarray) else 1
            if len(self._known) > _MOST_NODES or self.allowance < 0:
                raise OverflowError("this is no update")
            if isinstance(node, Operation):
                found = self._operation(node)
            elif isinstance(node, Read):
                found = self._entry(node.container, node.key, node.value, node.time, node.inner)
            else:
                assert isinstance(node, Block)
                found = self._block(node)
            if type(found) is Sum:
                self.size += len(found.terms)
            elif _depends(found):
                self.size += found.size
            else:
                self._plain.add(node)
                return node.value
            self._known[node] = found
        return self._known[node]

    def _block(self, block: Block) -> Any:
        container, values = block.container, np.ravel(block.value).tolist()
        assert container is not None
        inners = block.inners or [None] * len(values)
        if not (container in self.tables or container.stores or container.origins or any(inners)):
            return block.value
        entries = zip(block.keys(), values, inners, strict=True)
        found = [self._entry(container, block.prefix + k, v, block.time, i) for k, v, i in entries]
        return _objects(found, block.value)

    def _entry(
        self, container: Container, key: Key, value: Any, time: int, inner: Node | None
    ) -> Any:
        if container.counts and key[-1] in container.counts:
            return value
        if container in self.tables:
            value, cell = float(value), self._number(container, key)
            if len(key) > 1:
                self._rows[cell] = container, key[:-1]
            return Sum([Term(1.0, value, 0, (), (cell,), (value,))])
        stored_at = 0
        if stores := container.stores.get(key):
            index = bisect_left(stores, time, key=_WHEN)
            stored_at, inner = stores[index - 1] if index else (0, inner)
        index = bisect_left(container.origins, time, key=_WHEN)
        made_at, origin = container.origins[index - 1] if index else (0, None)
        if container.copy_of and not (stored_at or made_at):
            copied_at, source, prefix = container.copy_of
            return self._entry(source, prefix + key, value, copied_at, None)
        copied = self._copied(origin, key) if made_at > stored_at else None
        if copied is not None and (_is_close(copied, value) or _is_rounded(origin, key, value)):
            return copied
        return self._expanded(container, key, value, inner) if inner else value

    def _copied(self, origin: Node | None, key: Any) -> Any:
        """One entry of a copy is found without reading all the others."""
        if isinstance(origin, Block) and origin.container and origin not in self._known:
            shape = np.shape(origin.value)
            if len(key) == len(shape) and origin.value is not None and np.size(origin.value) > 16:
                flat = int(np.ravel_multi_index(key, shape))
                inner = origin.inners[flat] if origin.inners else None
                keys = self._keys.get(origin) or self._keys.setdefault(origin, origin.keys())
                source, value = origin.prefix + keys[flat], np.ravel(origin.value)[flat]
                return self._entry(origin.container, source, value, origin.time, inner)
        whole = self._of(origin)
        is_position = len(key) == np.ndim(whole) and all(type(part) is int for part in key)
        return whole[key] if _depends(whole) and is_position else None

    def _expanded(self, container: Container, key: Key, value: Any, inner: Node) -> Any:
        if len({*self._expanding, (container, key)}) > self._depth:
            return obscure(float(value)) if self._depth else value
        self._expanding.append((container, key))
        found = self._of(inner)
        self._expanding.pop()
        if isinstance(found, np.ndarray):
            found = found.item()
        if isinstance(found, Sum):
            self.passed_through.add(container)
        return found if _is_close(found, value) else value

    def _operation(self, node: Operation) -> Any:
        name, options = node.name, node.options or {}
        if name == "Add" and node.depth > _LONGEST_CHAIN and not np.ndim(node.value):
            return self._long_sum(node)
        operands = [*map(self._of, node.operands)]
        if not any(map(_depends, operands)):
            return node.value
        if name in OPERATORS:
            left, right = _marked(operands[0], node.site, 0), _marked(operands[1], node.site, 1)
            if name == "Add" or name == "Sub":
                left, right = _summand(left, node.site, 0), _summand(right, node.site, 1)
            return OPERATORS[name](left, right)
        if name == "same":
            return np.reshape(operands[0], np.shape(node.value))[()]
        if name == "part":
            return operands[0][options["index"]]
        if name == "arrays":
            return Arrays(operands)
        if name in LINEAR or name == "append":
            function = np.sum if name == "fsum" else getattr(np, name)
            return _shaped(function(*operands, **options), node.value)
        if name in PAIRWISE:
            return self._extreme(PAIRWISE[name], [np.broadcast_arrays(*operands)], {"axis": 0})
        if name in EXTREMES:
            found = self._extreme(EXTREMES[name], operands, options)
            if type(found) is Sum and found.terms[0].options and not name.startswith("arg"):
                found = _factored(EXTREMES[name], found.terms[0].options, self._rows) or found
            return _shaped(found, node.value)
        flat = np.ravel(node.value).tolist()
        return _objects([obscure(value) for value in flat], node.value)[()]

    def _long_sum(self, node: Operation) -> Any:
        """An expectation over many outcomes, with one term for each entry and one for the rest."""
        addends, rest = [], node
        while isinstance(rest, Operation) and rest.name == "Add":
            addends.append(rest.operands[1])
            rest = rest.operands[0]
        merged: dict[object, Term] = {}
        known, plain, work = self._known, 0.0, self.work
        for addend in (*addends, rest):
            self._known = {}
            for term in terms_of(self._of(addend)):
                if not (term.is_estimate or term.obscure):
                    plain += term.weight * term.value
                elif same := merged.get(key := (term.cells, term.value, term.options)):
                    merged[key] = _changed(same, same.weight + term.weight, same.path, same.factors)
                else:
                    merged[key] = term
        self._known, self.work = known, work + min(len(merged), _LONGEST_CHAIN)
        terms = [term for term in merged.values() if term.weight] or [*merged.values()][:1]
        return Sum([Term(1.0, plain), *terms]) if terms else node.value

    def _extreme(self, kind: str, operands: list[Any], options: dict[str, Any]) -> Any:
        if options.get("axis") is None:
            return extreme(kind, [item for each in operands for item in np.ravel(each)])
        rows = np.moveaxis(np.asarray(operands[0]), options["axis"], -1)
        found = [extreme(kind, row) for row in rows.reshape(-1, rows.shape[-1])]
        return _objects(found, np.zeros(rows.shape[:-1]))[()]


def _shaped(found: Any, like: Any) -> Any:
    """A reduction may have been asked to keep its axes."""
    return np.reshape(found, like.shape) if isinstance(like, np.ndarray) and like.ndim else found


def _marked(value: Any, site: int, side: int) -> Any:
    if isinstance(value, np.ndarray) and value.size == 1 and _depends(value):
        return _objects([_marked(value.item(), site, side)], value)
    if not isinstance(value, Sum):
        return value
    return Sum([_changed(t, t.weight, hash((t.path, site, side)), t.factors) for t in value.terms])


def _summand(value: Any, site: int, side: int) -> Any:
    """A plain number gets the path that an entry would have in its place."""
    if isinstance(value, Sum) or (type(value) not in NUMBERS and np.ndim(value)):
        return value
    return Sum([Term(1.0, float(value), hash((0, site, side)))])


def _is_close(found: Any, value: Any) -> bool:
    return bool(abs(float(found) - value) <= 1e-5 * abs(value) + 1e-9)


def _is_rounded(origin: Node | None, key: Any, value: Any) -> bool:
    """Whether the entry is still as a copy made it, which may have dropped some digits."""
    if not (isinstance(origin, Operation) and origin.name == "same"):
        return False
    made, source = origin.value, np.asarray(getattr(origin.operands[0], "value", ()))
    if not (isinstance(made, np.ndarray) and source.shape == made.shape):
        return False
    return bool(made[key] == value and abs(source[key] - value) < ROUNDING)
