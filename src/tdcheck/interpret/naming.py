"""Tries the catalogue's faults on observed moves. One is named only if it reproduces them all."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from tdcheck.algorithms.bootstrapping import Bootstrap, target
from tdcheck.algorithms.one_step import Q_LEARNING
from tdcheck.checks.catalogue import Fault
from tdcheck.interpret.account import Account
from tdcheck.interpret.chain import StepChain
from tdcheck.interpret.moves import Move, is_close
from tdcheck.model.names import is_discount
from tdcheck.model.probe import Probe
from tdcheck.model.run import Run
from tdcheck.reference.rules import move_toward
from tdcheck.replay.rule import Update
from tdcheck.replay.trace import Situation, Trace, TraceStep

FAULTS = {fault.id: fault for fault in Q_LEARNING.faults}
_HERE, _THERE = 0, 1
_SAMPLE = 40


def idle_discount(held: dict[str, float], used: Iterable[float]) -> tuple[str, float] | None:
    """A discount that the code holds, and that is none of the numbers that it uses."""
    numbers = set(used)
    named = {n: v for n, v in held.items() if is_discount(n)}
    if all(0 < value < 1 and value not in numbers for value in named.values()):
        return next(iter(named.items()), None)
    return None


def missing_discount(account: Account, factors: Collection[float]) -> tuple[str, float] | None:
    """For code that does not discount. Without a plain name, an unused number is only a doubt."""
    held, unused = account.track.held, account.track.unused
    if (idle := idle_discount(held, factors)) is None and unused and 1.0 not in factors:
        number = f"`{unused[0]}`, which is {held[unused[0]]:g}"
        seen = f"does not discount, and never uses {number}"
        account.puzzle("update", f"it {seen}", seen)
    lines = (place.source for place in (account.track.places[0], *account.track.helpers))
    if idle and any(_multiplies_by(line, idle[0]) for line in lines):
        account.puzzle("update", f"it multiplies by `{idle[0]}`, and yet was not seen to discount")
        return None
    return idle


def _multiplies_by(line: str, name: str) -> bool:
    return bool(re.search(rf"\b{name} *\*|\* *(\w+\.)*{name}\b", line.partition("#")[0]))


def _backup(
    table: list[dict[int, list[float]]],
    *,
    reward: float = 0.0,
    action: int = 0,
    next_action: int = 0,
    alpha: float = 1.0,
    gamma: float = 1.0,
    epsilon: float = 0.0,
    situation: Situation = "update",
) -> Bootstrap:
    """A world of two states, for one step."""
    steps = [
        TraceStep(_HERE, action, reward, _THERE, situation == "terminal", False),
        TraceStep(_THERE, next_action, 0.0, _THERE, False, False),
    ]
    trace = Trace(Probe(seed=0), Run(), steps, [range(2)], None)
    update = Update(0, 0, 1, range(2), _HERE, action, situation)
    return Bootstrap(update, trace, table, 0, gamma, epsilon, 1, alpha)


def _spread(items: Sequence[Any]) -> Sequence[Any]:
    return items[:: max(1, len(items) // _SAMPLE)]


def outcome(
    form: Mapping[str, Any],
    alpha: float,
    gamma: float,
    old: float,
    reward: float,
    tail: float,
    situation: Situation = "update",
) -> float:
    """The new value under one form of a fault, or under the right rule if that is empty."""
    table = [{_HERE: [old], _THERE: [tail]}]
    backup = _backup(table, reward=reward, alpha=alpha, gamma=gamma, situation=situation)
    aim = form.get("target", target)(backup, tail)
    return float(form.get("move", move_toward)(old, aim, alpha))


def formula_fault(
    moves: Sequence[Move], faults: Iterable[Fault], situation: Situation = "update"
) -> tuple[Fault, float, float] | None:
    """The fault whose weights on the old value, the reward and the next value are the code's.

    Also gives the α and γ with which it makes the last move.
    """
    kinds = {(m.keep, m.weight_ahead, *(t.weight for t in m.rest)): m for m in moves}
    for fault in faults:
        for form in (form for form in fault.forms if form.keys() & {"move", "target"}):
            found = _rates(moves[-1], form, situation)
            if found and all(_rates(m, form, situation) for m in _spread(list(kinds.values()))):
                return fault, *found
    return None


def _rates(move: Move, form: Mapping[str, Any], situation: Situation) -> tuple[float, float] | None:
    factors = {abs(f) for term in move.write.terms for f in term.factors if 0 < abs(f) <= 1}
    factors |= {round(1 - factor, 12) for factor in factors} - {0.0}
    weights = [term.weight for term in move.rest]
    for alpha, gamma in itertools.product(sorted({*factors, 1.0}), repeat=2):
        new = partial(outcome, form, alpha, gamma, situation=situation)
        if not is_close(new(1, 0, 0), move.keep) or new(0, 0, 0):
            continue
        # At some rates a fault makes a right update, and so explains no wrong one.
        if is_close(new(0, 1, 0), 1 - move.keep) and 0 <= new(0, 0, 1) <= new(0, 1, 0) <= 1:
            continue
        is_paid = any(w == 1 or is_close(w, new(0, 1, 0)) for w in weights) if weights else None
        if is_close(new(0, 0, 1), move.weight_ahead) and (is_paid or not (weights or new(0, 1, 0))):
            return alpha, gamma
    return None


def name_next_value(
    account: Account,
    chain: StepChain,
    faults: Sequence[Fault],
    odd: Move,
    value: Callable[[Move], float] = lambda move: move.next_value,
    otherwise: str = "",
) -> None:
    epsilons = sorted({v for v in account.track.held.values() if 0 < v <= 1} | {0.0})[:24]
    shown = account.sum_of(odd.write)
    if fault := _next_value_fault(chain.pairs, faults, value, epsilons):
        row = ", ".join(f"{value:.4g}" for _, value in sorted(odd.next_row.items()))
        account.observe(fault, odd.write, [f"In its own run, {shown},", f"with [{row}] next."])
    elif otherwise:
        account.observe(otherwise, odd.write, [f"In its own run, {shown}."])
    else:
        account.puzzle("update", f"{shown}, and no rule takes that next value")


def _next_value_fault(
    pairs: Sequence[tuple[Move, Move]],
    faults: Iterable[Fault],
    value: Callable[[Move], float],
    epsilons: Sequence[float] = (0.0,),
) -> Fault | None:
    """The fault whose next value is the one that the code used at every step."""
    cases = [(value(move), *setting) for move, after in pairs if (setting := _setting(move, after))]
    telling = sum(len(set(table[0][_THERE])) > 1 for _, table, *_ in cases)
    layers = max((len(table) for _, table, *_ in cases), default=0)
    cases = [case for case in cases if len(case[1]) == layers]
    for fault in (fault for fault in faults if not fault.is_open):
        for form, epsilon in itertools.product(fault.forms, epsilons):
            offered = form.get("next_values")
            if offered and telling >= 10 and all(_offers(offered, epsilon, cases)):
                return fault
    return None


def _offers(
    next_values: Callable[[Bootstrap], list[float]],
    epsilon: float,
    cases: Sequence[tuple[Any, ...]],
) -> Iterator[bool]:
    for used, table, action, next_action in cases:
        backup = _backup(table, action=action, next_action=next_action, epsilon=epsilon)
        yield any(is_close(used, each) for each in next_values(backup))


def _setting(move: Move, after: Move) -> tuple[list[dict[int, list[float]]], int, int] | None:
    """The two rows in each table, its own first. None unless all have the same known entries."""
    columns = sorted(move.row)
    tables = sorted(move.rows, key=lambda table: table != move.entry.table)
    rows = [(move.rows[t], move.next_rows.get(t, {})) for t in tables]
    if any(sorted(row) != columns or math.isnan(sum(row.values())) for r in rows for row in r):
        return None
    table = [{s: [row[c] for c in columns] for s, row in enumerate(pair)} for pair in rows]
    return table, columns.index(move.entry.column), columns.index(after.entry.column)
