"""Reads an expression as a linear function of the weights, by differentiating it in reverse."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tdcheck.backups.tracing.expressions import EXPONENTIAL, Expression, Holding, depends, value_of
from tdcheck.backups.tracing.homes import Entries, root_of
from tdcheck.model.backups import Sparse

_MOST_WORK = 6000


class Addend(NamedTuple):
    """`weight`·`of`, summed over the elements if it is an array."""

    of: Any
    weight: Any
    is_subtracted: bool = False  # by the operators, whatever the signs of its factors
    depth: int = 0

    @property
    def value(self) -> float:
        product = self.weight * value_of(self.of)
        return float(product.sum() if isinstance(product, np.ndarray) else product)


@dataclass
class LinearForm:
    reads: list[Addend] = field(default_factory=list)
    picks: list[Addend] = field(default_factory=list)  # the best or worst of several
    plains: list[Addend] = field(default_factory=list)  # that do not come from the weights
    is_obscure: bool = False


def linear_form(expression: Any, weights: Holding, weight: Any = 1.0) -> LinearForm:
    form, pending = LinearForm(), [Addend(expression, weight)]
    for _ in range(_MOST_WORK):
        if not pending:
            return form
        addend = pending.pop()
        node = addend.of
        if not depends(node, weights):
            form.plains.append(addend)
        elif isinstance(node, Entries) and node.holding is weights:
            form.reads.append(addend)
        elif node.name in ("max", "min"):
            form.picks.append(addend)
        elif (inner := parts(node, addend.weight, weights)) is None:
            form.is_obscure = True
        else:
            sign, depth = addend.is_subtracted, addend.depth + 1
            pending += [Addend(of, by, sign != flips, depth) for of, by, flips in reversed(inner)]
    form.is_obscure = True
    return form


def parts(node: Expression, weight: Any, weights: Holding) -> list[tuple[Any, Any, bool]] | None:
    """The operands that it is linear in: each with its weight, and whether it is subtracted."""
    if isinstance(node, Entries):
        return [(of, by, False) for of, by in _contents(node, weight)]
    name, operands = node.name, node.operands
    if name in ("Add", "Sub"):
        left, right = operands
        signed = -weight if name == "Sub" else weight
        return [(left, _fit(weight, left), False), (right, _fit(signed, right), name == "Sub")]
    if name in ("Mult", "Div", "MatMult"):
        side = linear_side(node, weights)
        if side is None:
            return None
        operand, factor = operands[side], value_of(operands[1 - side])
        if name == "MatMult":
            return [
                (
                    operand,
                    _through_product(weight, value_of(operands[0]), value_of(operands[1]), side),
                    False,
                )
            ]
        scaled = weight * factor if name == "Mult" else weight / factor
        return [(operand, _fit(scaled, operand), False)]
    if name == "negate":
        return [(operands[0], -weight, True)]
    if name == "stack":
        return [(of, by, False) for of, by in zip(operands, np.ravel(weight), strict=True) if by]
    shape = np.shape(value_of(operands[0])) if operands else ()
    if name == "same":
        return [(operands[0], np.reshape(weight, shape)[()], False)]
    if name in ("sum", "mean"):
        is_partial = node.detail is not None and np.ndim(weight) < len(shape)
        spread = np.broadcast_to(
            np.expand_dims(weight, node.detail) if is_partial else weight, shape
        )
        share = np.size(node.value) / spread.size if name == "mean" else 1.0
        return [(operands[0], spread * share, False)]
    return None


def linear_side(product: Expression, weights: Holding) -> int | None:
    """Probabilities that were worked out from the weights are factors all the same."""
    sides = [side for side, each in enumerate(product.operands) if depends(each, weights)]
    if len(sides) == 2:
        sides = [side for side in sides if EXPONENTIAL not in product.operands[side].sources]
    return sides[0] if len(sides) == 1 and (product.name, sides[0]) != ("Div", 1) else None


def _fit(weight: Any, operand: Any) -> Any:
    """Undo broadcasting."""
    if not isinstance(weight, np.ndarray):
        return weight
    shape = np.shape(value_of(operand))
    if weight.shape == shape:
        return weight
    summed = weight.sum(tuple(range(weight.ndim - len(shape))))
    return summed.sum(tuple(i for i, n in enumerate(shape) if n == 1), keepdims=bool(shape))


def _through_product(weight: Any, left: Any, right: Any, side: int) -> Any:
    rows = np.reshape(left, (-1, np.shape(left)[-1]))
    columns = np.reshape(right, (rows.shape[1], -1))
    outer = np.reshape(weight, (len(rows), -1))
    found = rows.T @ outer if side else outer @ columns.T
    return found.reshape(np.shape(right if side else left))


def _contents(read: Entries, weight: Any) -> Iterator[tuple[Any, Any]]:
    """What had been put into the entries of a container that does not hold the weights."""
    if not isinstance(read.holder, np.ndarray):
        yield read.origin, weight
        return
    size = root_of(read.holder).size
    spread = np.bincount(np.ravel(read.positions()), np.ravel(weight), size)
    for position, operand in read.contents.items():
        if spread[position]:
            yield operand, float(spread[position])
        spread[position] = 0.0
    if read.origin is not None and (spread.any() or not read.contents):
        is_lost = read.origin.name == "?"
        yield read.origin, 1.0 if is_lost else spread.reshape(np.shape(read.origin.value))


def add_to(total: Sparse, cells: Any, weight: Any) -> None:
    if not isinstance(cells, np.ndarray):
        if weight := float(weight.item() if isinstance(weight, np.ndarray) else weight):
            total[int(cells)] = total.get(int(cells), 0.0) + weight
        return
    flat = np.broadcast_to(weight, cells.shape).ravel()
    used = flat.nonzero()[0]
    for cell, each in zip(cells.ravel()[used].tolist(), flat[used].tolist(), strict=True):
        total[cell] = total.get(cell, 0.0) + each


def features_of(reads: list[Addend], scale: float = 1.0) -> Sparse:
    total: Sparse = {}
    for read in reads:
        add_to(total, read.of.cells(), read.weight * scale)
    return total
