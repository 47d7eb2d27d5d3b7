"""A probe's policy in each form that code takes one."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from tdcheck.drive.rig import Rig
from tdcheck.model.probe import Policy

_TABLES = ("a table of probabilities", "a dict of probabilities", "a table of actions")
_FUNCTIONS = ("a function giving probabilities", "a function giving an action")
_OTHERS = ("an object", "a dict keyed by state and action", "a function giving a dict")


class _Forms:
    def __init__(self, rig: Rig, rows: Policy) -> None:
        self._rig, self._session = rig, rig.session
        count = len(rig.session.actions)
        self._rows = rows or ((1 / count,) * count,) * len(rig.session.states)

    def _row(self, arguments: tuple[Any, ...]) -> tuple[float, ...]:
        for argument in arguments:
            if (state := self._session.states.find(argument)) is not None:
                return self._rows[state]
        if len(arguments) == 1 and arguments[0] is None:
            raise IndexError("the policy has no state None")
        raise TypeError("our policy was called without a state")

    def probabilities(self, *arguments: Any, **named: Any) -> Any:
        arguments += tuple(named[name] for name in sorted(named, key=lambda n: n[0] == "a"))
        if len(arguments) == 2 and all(isinstance(each, list) for each in arguments):
            return np.array([*map(self.probabilities, *arguments)])  # for a whole episode
        row = self._row(arguments)
        action = self._session.actions.find(arguments[1]) if len(arguments) == 2 else None
        return np.array(row) if action is None else row[action]

    def action(self, *arguments: Any, **named: Any) -> Any:
        row = self._row((*arguments, *named.values()))
        return self._rig.rng.choices(self._session.actions.names, row)[0]

    def by_action(self, *arguments: Any) -> dict[Any, float]:
        return dict(zip(self._session.actions.names, self._row(arguments), strict=True))

    def build(self, form: str) -> Any:
        states, actions = self._session.states.names, self._session.actions.names
        if form == "a table of actions":
            best = [actions[int(np.argmax(row))] for row in self._rows]
            return (
                np.array(best)
                if isinstance(states, range)
                else dict(zip(states, best, strict=True))
            )
        if form == "a table of probabilities":
            table = np.array(self._rows)
            return table if isinstance(states, range) else dict(zip(states, table, strict=True))
        if form == "a dict of probabilities":
            return {state: self.by_action(state) for state in states}
        if form == "a dict keyed by state and action":
            return {(s, a): p for s in states for a, p in self.by_action(s).items()}
        if form == "a function giving its only action":
            return lambda *arguments: actions[int(np.argmax(self._row(arguments)))]
        if form == "an object":
            return _Object(self)
        return {
            "a function giving probabilities": self.probabilities,
            "a function giving an action": self.action,
            "a function giving a dict": self.by_action,
        }[form]


class _Object:
    def __init__(self, forms: _Forms) -> None:
        self._forms = forms

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if re.search(r"prob|dist|pmf", name):
            return self._forms.probabilities
        if re.search(r"act|sample|choose|select", name):
            return self._forms.action
        raise AttributeError(f"our policy has no attribute `{name}`", name=name, obj=self)


def policy_in_form(rig: Rig, name: str, rows: Policy) -> tuple[Any, str]:
    usage = rig.shape.usage
    known = usage.aliases(name)
    forms = [*_TABLES, *_FUNCTIONS, *_OTHERS]
    if known & usage.called:
        forms = [*_FUNCTIONS, _OTHERS[2]]
    elif not known & usage.indexed and usage.members(name) - {"shape", "copy", "items", "get"}:
        forms.insert(0, forms.pop(forms.index("an object")))
    if rig.shape.kind == "planner":  # an answer drawn afresh at each call would never converge
        forms = [f.replace("giving an action", "giving its only action") for f in forms]
    form = rig.reading.choose(f"form of {name}", forms)
    if form.endswith(("of actions", "only action")):
        rig.stochastic_policy = False
    return _Forms(rig, rows).build(form), form
