"""Policies, tables and spaces, in each form that code takes them."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from tdcheck.drive.calling import DrivenCall
from tdcheck.drive.guessing.syntax import name_of
from tdcheck.model.probe import Policy
from tdcheck.model.run import Tables

_POLICY_TABLES = ("a table of probabilities", "a dict of probabilities", "a table of actions")
_POLICY_FUNCTIONS = ("a function giving probabilities", "a function giving an action")
_TABLES = ("an array", "a dict of rows", "a dict keyed by state and action", "a dict of dicts")


class _Policy:
    """As an object, it has whichever method is asked of it."""

    def __init__(self, call: DrivenCall, rows: Policy) -> None:
        self._call, self._session = call, call.session
        count = len(call.session.actions)
        self._rows = rows or ((1 / count,) * count,) * len(call.session.states)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if re.search(r"prob|dist|pmf", name):
            return self._probabilities
        if re.search(r"act|sample|choose|select", name):
            return self._action
        raise AttributeError(f"tdcheck's policy has no attribute `{name}`", name=name, obj=self)

    def _row(self, *arguments: Any) -> tuple[float, ...]:
        for argument in arguments:
            if (state := self._session.states.find(argument)) is not None:
                return self._rows[state]
        raise TypeError("the policy was called without a state")

    def _probabilities(self, *arguments: Any, **named: Any) -> Any:
        arguments += tuple(named[name] for name in sorted(named, key=lambda n: n[0] == "a"))
        row = self._row(*arguments)
        action = self._session.actions.find(arguments[1]) if len(arguments) == 2 else None
        return np.array(row) if action is None else row[action]

    def _action(self, *arguments: Any, **named: Any) -> Any:
        row = self._row(*arguments, *named.values())
        if self._call.way.kind == "planner":  # an answer drawn afresh would never converge
            return int(np.argmax(row))
        return self._call.rng.choices(self._session.actions.names, row)[0]

    def in_form(self, form: str) -> Any:
        states, rows = self._session.states.names, np.array(self._rows)
        if form == "a dict of probabilities":
            return {s: dict(enumerate(row)) for s, row in zip(states, self._rows, strict=True)}
        if form == "a dict keyed by state and action":
            return {(s, a): p for s in states for a, p in enumerate(self._row(s))}
        if form in _POLICY_TABLES:
            table = rows.argmax(1) if form == "a table of actions" else rows
            return table if isinstance(states, range) else dict(zip(states, table, strict=True))
        functions = dict(zip(_POLICY_FUNCTIONS, (self._probabilities, self._action), strict=True))
        return functions.get(form, self)


def policy(call: DrivenCall, name: str, role: str | None) -> Any:
    """The probe's policy for this role, or a uniform one for none."""
    usage = call.way.usage
    options = [*_POLICY_TABLES, *_POLICY_FUNCTIONS, "an object", "a dict keyed by state and action"]
    if usage.aliases(name) & usage.called and not usage.aliases(name) & usage.indexed:
        options.sort(key=lambda form: form not in _POLICY_FUNCTIONS)
    elif usage.members(name) & usage.called and not usage.aliases(name) & usage.indexed:
        options.sort(key=lambda form: form != "an object")
    form = call.choose(f"form of {role or 'policy'}", options)
    if form == "a table of actions" or (form.endswith("an action") and call.way.kind == "planner"):
        call.log.declare(stochastic_policy=False)
    if role:
        call.log.supply(name, role)
        call.log.note(f"the {role.replace('_', ' ')} is `{name}`, as {form}")
    return _Policy(call, getattr(call.probe, role) if role else ()).in_form(form)


def space(call: DrivenCall, name: str, role: str) -> Any:
    is_action, env = role.startswith("action"), call.env
    labels = call.session.actions if is_action else call.session.states
    forms = {"a number": len(labels), "a list": list(labels.names)}
    forms["a space"] = env.action_space if is_action else env.observation_space
    is_space = role.endswith("space") or call.way.usage.members(name) & {"n", "sample"}
    question = "form of the spaces" if is_space else f"form of {role}"
    options = ("a space", "a number", "a list") if is_space else ("a list", "a number")
    return forms[call.choose(question, options)]


def blank_table(call: DrivenCall, name: str, role: str) -> Any:
    """Values start small and not round, so that ignoring them shows."""
    if role == "returns":
        return defaultdict(list)
    states, actions, usage = call.session.states.names, call.session.actions.names, call.way.usage
    axes = sorted(("by state and action", "by state"), reverse=role != "v")
    by_action = call.choose(f"form of the axes of {role}", axes) != "by state"
    values = np.zeros((len(states), len(actions)) if by_action else len(states))
    if role != "counts":
        live = set(call.probe.live) - set(call.probe.terminal) if call.model is None else ()
        for index in (index for index in np.ndindex(values.shape) if index[0] in live):
            values[index] = round(call.rng.uniform(0.05, 0.5), 4)
        before = call.log.given.values if call.log.given and role == "q_pair" else []
        call.log.give(Tables((1 + bool(before), *values.shape), before + values.ravel().tolist()))
    options = list(_TABLES if by_action else _TABLES[:2])
    # `s in Q` runs on an array too, and means something else.
    tests = (n for n in usage.syntax.of(ast.Compare) if isinstance(n.ops[0], ast.In | ast.NotIn))
    is_searched = usage.aliases(name) & {name_of(test.comparators[0]) for test in tests}
    if is_searched or not isinstance(states, range):
        options.append(options.pop(0))
    form = call.choose(f"form of {role}", options)
    rows = dict(zip(states, values if by_action else values.tolist(), strict=True))
    if form == "an array":
        return values
    if form == "a dict of rows":
        return defaultdict((lambda: np.zeros(len(actions))) if by_action else float, rows)
    nested = {s: dict(zip(actions, row.tolist(), strict=True)) for s, row in rows.items()}
    if form == "a dict of dicts":
        return nested
    return defaultdict(float, {(s, a): v for s, row in nested.items() for a, v in row.items()})
