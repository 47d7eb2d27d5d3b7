"""Finds the error in an update, and takes it apart: reward, next value and old value."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tdcheck.backups.tracing.expressions import Expression, Holding, depends, value_of
from tdcheck.backups.tracing.forms import (
    Addend,
    LinearForm,
    features_of,
    linear_form,
    linear_side,
)
from tdcheck.backups.tracing.homes import WIDEST_ROW, Entries
from tdcheck.model.backups import Backup, Option, Sparse

_SUMS = ("Add", "Sub")
_PRODUCTS = ("Mult", "Div", "MatMult")


def find_error(change: Expression, weights: Holding) -> tuple[Expression, Any] | None:
    """The first sum of single numbers within a change, and all that multiplies it."""
    node: Any = change
    factor: Any = 1.0
    while isinstance(node, Expression):
        if isinstance(node, Entries):
            is_whole = not isinstance(node.holder, np.ndarray) or node.index is ...
            is_followed = is_whole and node.holding is not weights and not node.contents
            node = node.origin if is_followed else None
        elif node.name in _SUMS:
            side = int(not depends(node.operands[0], weights))
            if np.size(node.value) == 1 and not _is_pair_of_products(node, weights):
                return _without_drift(node), factor
            node, factor = node.operands[side], -factor if side and node.name == "Sub" else factor
        elif node.name in _PRODUCTS and (linear := linear_side(node, weights)) is not None:
            by = value_of(node.operands[1 - linear])
            if node.name == "MatMult":  # of a batch of one error with its features
                if np.size(node.operands[linear].value) > 1:
                    return None
                by = np.reshape(by, np.shape(node.value))
            node, factor = node.operands[linear], factor / by if node.name == "Div" else factor * by
        elif node.name in ("same", "negate"):
            node, factor = node.operands[0], -factor if node.name == "negate" else factor
        else:
            return None
    return None


def _is_pair_of_products(node: Expression, weights: Holding) -> bool:
    return all(depends(each, weights) and each.name == "Mult" for each in node.operands)


def _without_drift(node: Expression) -> Expression:
    """δ, from the δ + V − V_old of true online methods."""
    left, right = node.operands
    if node.name == "Sub" and _is(left, "Add") and _subtracts(*left.operands):
        return left.operands[0]  # type: ignore[no-any-return]
    if node.name == "Add" and _is(right, "Sub") and _subtracts(left, right.operands[0]):
        return left  # type: ignore[no-any-return]
    return node


def _is(operand: Any, name: str) -> bool:
    return isinstance(operand, Expression) and operand.name == name


def _subtracts(error: Any, value: Any) -> bool:
    if _is(error, "Add"):
        return any(_is(each, "Sub") and each.operands[1] is value for each in error.operands)
    return _is(error, "Sub") and error.operands[1] is value


class ErrorReader:
    def __init__(self, weights: Holding, choices: Iterable[Any]) -> None:
        """`choices` are the arrays whose best element was looked for lately, the last first."""
        self._weights, self._choices = weights, choices

    def of_error(self, error: Expression) -> tuple[Backup, float] | None:
        """Also gives −1 if the code has old value − target, and 1 otherwise."""
        form = linear_form(error, self._weights, np.ones_like(error.value, float)[()])
        if not (form.reads or form.picks):
            return None
        # Deeper than the reward, a 0 is only what a value's sum started from.
        top = min((each.depth for each in form.plains), default=0)
        paid = [each for each in form.plains if each.depth == top or each.value]
        is_reversed = bool(paid) and all(each.is_subtracted for each in paid)
        own = [read for read in form.reads if read.is_subtracted != is_reversed]
        sign = -1.0 if is_reversed else 1.0
        return self._backup(form, own, features_of(own, -sign), -sign * _total(own), sign), sign

    def of_blend(self, new: Expression, cell: int) -> tuple[Backup, float] | None:
        """Reads (1 − α)·old + α·target, and gives α too."""
        form = linear_form(new, self._weights)
        same = [r for r in form.reads if np.ndim(r.weight) == 0 and r.of.cells() == cell]
        if not same or len(form.reads) + len(form.picks) + len(form.plains) < 2:
            return None
        outermost = min(same, key=lambda read: read.depth)
        own = [read for read in same if read is outermost or read.is_subtracted]
        alpha = 1 - float(sum(read.weight for read in own))
        if abs(alpha) < 1e-12:
            return None
        return self._backup(form, own, {cell: 1.0}, float(outermost.of.value), 1 / alpha), alpha

    def _backup(
        self, form: LinearForm, own: list[Addend], features: Sparse, value: float, scale: float
    ) -> Backup:
        owned = set(map(id, own))
        others = [read for read in form.reads if id(read) not in owned]
        ahead, options = features_of(others, scale), list[Option]()
        for pick in form.picks:
            options = list(self._options(pick.of.operands[0]))
            if not options or np.size(pick.of.value) > 1:
                form.is_obscure = True
                break
            best = min(options, key=lambda option: abs(option.value - pick.of.value))
            for cell, each in best.features.items() if pick.weight else ():
                ahead[cell] = ahead.get(cell, 0.0) + scale * each * float(np.sum(pick.weight))
        if len(features) == len(ahead) == 1:
            self._orient(own[0].of, options, min(ahead))
        row = _row(own) if len(features) == 1 else {}
        if others and not form.picks:
            cells = _row(others) if len(features) == 1 else {}
            options = [Option({cell: 1.0}, each) for cell, each in cells.items()]
            options = options or self._recent_options(ahead)
        return Backup(
            time=0,
            place=0,
            features=features,
            ahead=ahead,
            value=value,
            value_ahead=scale * _total([*others, *form.picks]),
            reward=scale * _total(form.plains),
            reward_weights=tuple(scale * float(np.sum(p.weight)) for p in form.plains[:8]),
            pick=form.picks[0].of.name if form.picks else "",
            options=tuple(options),
            row=row,
            is_obscure=form.is_obscure or len(form.picks) > 1,
        )

    def _orient(self, read: Entries, options: list[Option], ahead: int) -> None:
        if isinstance(read.holder, np.ndarray) and not self._weights.is_oriented:
            options = options or self._recent_options({ahead: 1.0})
            if len(options) > 1 and all(len(option.features) == 1 for option in options):
                read.orient([min(option.features) for option in options])

    def _options(self, candidates: Any) -> Iterator[Option]:
        values = np.asarray(value_of(candidates), float)
        if values.size > WIDEST_ROW:
            return
        if isinstance(candidates, Entries) and candidates.holding is self._weights:
            pairs = zip(np.ravel(candidates.cells()).tolist(), values.flat, strict=True)
            yield from (Option({cell: 1.0}, float(value)) for cell, value in pairs)
            return
        for unit, value in zip(np.eye(values.size), values.flat, strict=True):
            form = linear_form(candidates, self._weights, unit.reshape(values.shape))
            features = features_of(form.reads)
            for pick in form.picks:  # a running maximum
                yield from self._options(pick.of.operands[0])
            if math.isfinite(value) and not form.picks:
                yield Option(features, float(value))

    def _recent_options(self, ahead: Sparse) -> list[Option]:
        self._choices = list(self._choices)
        for choice in self._choices if ahead else ():
            options = list(self._options(choice))
            cells = [cell for option in options for cell in option.features]
            is_mean = len(cells) == len(ahead) and ahead.keys() == {*cells}
            if is_mean or any(_is_multiple(ahead, option.features) for option in options):
                return options
        return []


def _total(addends: list[Addend]) -> float:
    return sum(addend.value for addend in addends)


def _row(reads: list[Addend]) -> Sparse:
    read = reads[0]
    return read.of.row(int(np.argmax(np.abs(read.weight))))  # type: ignore[no-any-return]


def _is_multiple(one: Sparse, other: Sparse) -> bool:
    if one.keys() != other.keys():
        return False
    ratios = [one[cell] / other[cell] for cell in one if other[cell]]
    return bool(ratios) and math.isclose(min(ratios), max(ratios), rel_tol=1e-6)
