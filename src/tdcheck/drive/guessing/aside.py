"""Policies and values that training does not return: a method, a function, a script's variable."""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from tdcheck.drive.calling import DrivenCall
from tdcheck.drive.code import methods, parameters, required, tree_of
from tdcheck.drive.guessing import names
from tdcheck.drive.guessing.scripts import SCRIPT, TrainingScript
from tdcheck.drive.guessing.syntax import base_of, mentions, resets, steps, targets, updates
from tdcheck.drive.tables.policies import DRAWS, Rows, answers_of, read_policy
from tdcheck.drive.tables.watching import Follower, TableLog
from tdcheck.load import MissingImport

_GREEDY = re.compile(
    r"((get|extract|derive|compute|make|to|final|learned)_)?"
    r"((greedy|best|optimal)(_(policy|actions?))?|policy|pi|predict|exploit|v|(state_)?values?)"
    r"(_(from_q\w*|function|table|star))?"
)


@dataclass(frozen=True)
class Aside:
    """As the fields of `Run` that end in `_aside`."""

    policies: dict[str, Rows] = field(default_factory=dict)
    arrays: dict[str, list[float]] = field(default_factory=dict)
    upset: list[tuple[str, str]] = field(default_factory=list)


def policies_aside(call: DrivenCall, tracks: Sequence[TableLog]) -> dict[str, Callable[[], Any]]:
    """By name, what gives each one."""
    way, found = call.way, dict[str, Callable[[], Any]]()
    if way.is_stated or len(tracks) != 1:
        return found
    if isinstance(way, TrainingScript):
        lines = (line for line in way.after if tracks[0].route.name in mentions(line))
        made = {base_of(t) for line in lines for node in ast.walk(line) for t in targets(node)}
        wanted = (name for name in sorted(made) if _GREEDY.fullmatch(name.lower()))
        return {name: partial(call.scopes[SCRIPT].get, name) for name in wanted}
    agent = call.held.get("self", call.held.get("agent"))
    own = way.scope if agent is None else {n: getattr(agent, n) for n in methods(type(agent))}
    for name, function in own.items():
        switches = _greedy_switches(function) if inspect.ismethod(function) else {}
        if inspect.isroutine(function) and (switches or _GREEDY.fullmatch(names.snake(name))):
            roles = {n: names.step_role(n) or names.setting_role(n) for n in required(function)}
            # A function that is not handed the table may read some other.
            fits = {*roles.values()} - {"state"} == ({"q"} if agent is None else set())
            acts = any(way.code.syntax.does(tree_of(function), t) for t in (steps, resets, updates))
            if fits and not acts and (roles or not switches):
                asked = (
                    partial(_rarest, partial(function, **switches), {}) if switches else function
                )
                found[name] = partial(_asked, call, asked, roles, tracks[0].table)
    return found


def _greedy_switches(method: Any) -> dict[str, bool]:
    """Those that turn exploring off, as in `act(state, greedy=True)`."""
    flags = (p.name for p in parameters(method) if isinstance(p.default, bool))
    roles = {name: names.setting_role(name) for name in flags}
    return {n: role == "exploits" for n, role in roles.items() if role in ("explores", "exploits")}


def _rarest(function: Callable[..., Any], known: dict[str, Any], **given: Any) -> Any:
    """Told to be greedy, it may break ties at random, but none of its answers may stray."""
    if repr(given) not in known:
        answers = [function(**given) for _ in range(DRAWS)]
        known[repr(given)] = min(answers, key=lambda each: [*map(repr, answers)].count(repr(each)))
    return known[repr(given)]


def _asked(call: DrivenCall, function: Any, roles: dict[str, str | None], table: Any) -> Any:
    def answer(state: object = None) -> Any:
        return function(**{n: state if role == "state" else table for n, role in roles.items()})

    if "state" in roles.values():
        if isinstance(answer(call.session.states.names[0]), float | np.floating):
            return [*map(answer, call.session.states.names)]
        return answers_of(answer, call.session)
    policy = answer()
    return answers_of(policy, call.session) if callable(policy) else policy


def read_aside(call: DrivenCall, watcher: Follower) -> Aside:
    found, agent = Aside(), call.held.get("self", call.held.get("agent"))
    settings = getattr(agent, "__dict__", {})
    for name, ask in policies_aside(call, [*watcher.tracks.values()]).items():
        rates = {n: v for n, v in settings.items() if names.setting_role(n) in ("alpha", "epsilon")}
        with suppress(Exception, MissingImport):  # it was never promised to run on a probe
            if rows := read_policy(answer := ask(), call.session):
                found.policies[name] = rows
            else:
                found.arrays[name] = np.ravel(answer).astype(float).tolist()
        found.upset.extend((name, n) for n, old in rates.items() if _is_reset(old, settings[n]))
    return found


def _is_reset(old: object, new: object) -> bool:
    """A decay at every choice is no reset."""
    return isinstance(old, float) and old > 0 and new == 0
