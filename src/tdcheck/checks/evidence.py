"""Shrink a mismatch to a few steps with round numbers, and show its arithmetic."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

from tdcheck.checks.catalogue import Fault
from tdcheck.checks.lab import Lab, Stopped
from tdcheck.replay.engine import Mismatch, replay
from tdcheck.replay.rule import SYMBOLS, Rule
from tdcheck.replay.search import Fit
from tdcheck.replay.tables import Cell
from tdcheck.replay.trace import Situation, Trace

SHAPES = ((1,), (2,), (3,), (1, 1), (2, 2), (4,), (3, 3), (6,), (5, 5), (8, 8))
ATTEMPTS = 2
MOST_STEPS_SHOWN = 8


def case_of(lab: Lab, fit: Fit, fault: Fault) -> list[str]:
    """A step at which this fault makes a difference and, if there is one, no other does."""
    others = [each for each in fit.faults if each is not fault]
    forms = [form for each in others for form in each.forms if _is_in(form, fit.rule)]
    without = replace(fit.right, **{name: part for form in forms for name, part in form.items()})
    ignore: frozenset[Situation] = fit.trusted
    if fault.check == "terminal":
        ignore = frozenset({"update", "cap"})
    elif any(each.check == "terminal" for each in others):
        ignore = frozenset({"terminal"})
    return smallest_case(lab, fit.right, ignore=ignore, unlike=without if others else None)


def _is_in(form: Mapping[str, Any], rule: Rule) -> bool:
    return all(getattr(rule, name, None) == part for name, part in form.items())


def smallest_case(
    lab: Lab,
    rule: Rule,
    *,
    ignore: frozenset[Situation] = frozenset(),
    fallback: Trace | None = None,
    unlike: Rule | None = None,
) -> list[str]:
    """Where the code first departs from `rule`. `fallback` is a trace known to show it.

    With `unlike`, the step is the first at which the code departs from that rule too.
    """
    truncating = fallback is not None and any(fallback.probe.truncate_at)
    small = () if lab.design.real or (fallback and fallback.probe.real) else _small(lab, truncating)
    for trace in chain(small, [fallback] if fallback else lab.traces):
        mismatch = replay(unlike or rule, trace, ignore=ignore).mismatch
        if mismatch and unlike:
            wrong = replay(rule, trace, ignore=ignore, forgive=True, since=mismatch.look).mismatch
            mismatch = wrong if wrong and wrong.look == mismatch.look else None
        if mismatch and not (truncating and not _truncated(trace, mismatch)):
            return arithmetic(rule, trace, mismatch)
    return []


def _truncated(trace: Trace, mismatch: Mismatch) -> bool:
    return any(step.truncated for step in trace.steps[: mismatch.look])


def _small(lab: Lab, truncating: bool) -> Iterator[Trace]:
    live = lab.first.probe.live
    for lengths in SHAPES:
        for attempt in range(ATTEMPTS):
            fields: dict[str, Any] = {"alpha": 0.5, "gamma": 0.9, "epsilon": 0.4, "n": 2}
            fields |= {
                role: getattr(lab.first.probe, role) for role in lab.profile.guessed & fields.keys()
            }
            fields |= {
                "lengths": lengths,
                "decimals": 1,
                "live": (*live[:2], *lab.first.probe.starts),
            }
            if truncating:
                fields |= {"lengths": tuple(n + 1 for n in lengths), "truncate_at": lengths}
            try:
                trace = lab.trace(lab.probe(f"small {lengths} {attempt}", **fields))
            except Stopped:
                return
            if trace.record and trace.steps and not trace.non_finite:
                yield trace


def number(value: float) -> str:
    return f"{value + 0.0:.6g}".replace("-", "−")


def _term(value: float) -> str:
    return f"({number(value)})" if value < 0 else number(value)


def _name(trace: Trace, layer: int, layers: int) -> str:
    return ("Q" if trace.table.per_action else "V") + (str(layer + 1) if layers == 2 else "")


def describe_cell(trace: Trace, cell: Cell) -> str:
    layer, state, column = cell
    index = f"{state}, {column}" if trace.table.per_action else str(state)
    return f"{_name(trace, layer, trace.table.layers)}[{index}]"


def describe_step(trace: Trace, index: int, *, next_action: bool = False) -> str:
    step = trace.steps[index]
    text = f"  state {step.state}, action {step.action} → reward {number(step.reward)}"
    text += f", state {step.next_state}"
    if step.terminated or step.truncated:
        return text + (" (terminated)" if step.terminated else " (truncated)")
    continues = any(index in episode and index + 1 in episode for episode in trace.episodes)
    if next_action and continues and trace.table.per_action:
        return f"{text}, then action {trace.steps[index + 1].action}"
    return text


def arithmetic(rule: Rule, trace: Trace, mismatch: Mismatch) -> list[str]:
    update, choice, table = mismatch.update, mismatch.choice, mismatch.table
    entry, actual = describe_cell(trace, mismatch.cell), number(mismatch.actual)
    known = [p for p in rule.uses if not (p == "alpha" and rule.step_size != "constant")]
    setting = [f"{SYMBOLS[p]}={number(rule.value(p, trace))}" for p in known]
    if update is None or table is None:
        return [
            "Smallest case: " + ", ".join(setting),
            describe_step(trace, mismatch.look - 1),
            f"{entry} became {actual}, but should stay {number(mismatch.expected)}",
        ]
    if choice.tail is not None and update.situation != "terminal":
        state = trace.steps[update.last].next_state
        for layer, rows in enumerate(table):
            row = ", ".join(map(number, rows[state]))
            row = f"[{row}]" if trace.table.per_action else row
            setting.append(f"{_name(trace, layer, len(table))}[{state}] = {row}")
        setting[-1] += " by then"
    steps = range(update.step, update.last + 1) if choice.tail is not None else update.episode
    steps = range(update.step, steps.stop) if len(steps) > MOST_STEPS_SHOWN else steps
    lines = ["Smallest case: " + ", ".join(setting)]
    lines += [describe_step(trace, i, next_action=i == steps[-1]) for i in steps[:MOST_STEPS_SHOWN]]
    lines += ["  …"] * (len(steps) > MOST_STEPS_SHOWN)
    old = table[choice.layer][update.state][update.column]
    target = _target(rule, trace, mismatch)
    working = f"{number(old)} + {number(mismatch.rate)}·({target} − {_term(old)}) = "
    shown = math.isclose(
        old + mismatch.rate * (choice.target - old), mismatch.expected, abs_tol=1e-9
    )
    return [
        *lines,
        f"{entry} is {actual}, but should be {working * shown}{number(mismatch.expected)}",
    ]


def _target(rule: Rule, trace: Trace, mismatch: Mismatch) -> str:
    """The target as a sum of discounted terms, if it is one and they are few."""
    update, choice = mismatch.update, mismatch.choice
    assert update is not None
    gamma, terms = rule.value("gamma", trace), trace.rewards[update.step : update.last + 1]
    terms += [choice.tail] if choice.tail is not None and update.situation != "terminal" else []
    total = sum(gamma**k * term for k, term in enumerate(terms))
    if len(terms) > MOST_STEPS_SHOWN or not math.isclose(total, choice.target, abs_tol=1e-9):
        return number(choice.target)
    powers = ["", f"{number(gamma)}·", *(f"{number(gamma)}{power}·" for power in "²³⁴⁵⁶⁷")]
    later = (power + _term(term) for power, term in zip(powers[1:], terms[1:], strict=False))
    return " + ".join([number(terms[0]), *later])
