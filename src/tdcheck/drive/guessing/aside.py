"""Policies that training neither uses nor returns: a method, a function, a script's variable."""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from tdcheck.drive.calling import DrivenCall
from tdcheck.drive.code import methods, parameters, required, tree_of
from tdcheck.drive.guessing import names
from tdcheck.drive.guessing.scripts import SCRIPT, TrainingScript
from tdcheck.drive.guessing.syntax import mentions, name_of, resets, steps, updates
from tdcheck.drive.tables.policies import Rows, answers_of, read_policy
from tdcheck.drive.tables.watching import Follower, TableLog
from tdcheck.load import MissingImport

_GREEDY = re.compile(
    r"((get|extract|derive|compute|make|to|final|learned)_)?"
    r"((greedy|best|optimal)(_(policy|actions?))?|policy|predict|exploit)(_from_q\w*)?"
)


def policies_aside(call: DrivenCall, tracks: Sequence[TableLog]) -> dict[str, Callable[[], Any]]:
    """By name, what gives each one."""
    way, found = call.way, dict[str, Callable[[], Any]]()
    if way.is_stated or len(tracks) != 1:
        return found
    if isinstance(way, TrainingScript):
        for line in (each for each in way.after if isinstance(each, ast.Assign)):
            name = name_of(line.targets[0])
            if _GREEDY.fullmatch(name.lower()) and tracks[0].route.name in mentions(line.value):
                code = compile(ast.Expression(line.value), way.place[0], "eval")
                found.setdefault(name, partial(eval, code, call.scopes[SCRIPT]))
        return found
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
                asked = partial(function, **switches)
                found[name] = partial(_asked, call, asked, roles, tracks[0].table)
    return found


def _greedy_switches(method: Any) -> dict[str, bool]:
    """Those that turn exploring off, as in `act(state, greedy=True)`."""
    flags = (p.name for p in parameters(method) if isinstance(p.default, bool))
    roles = {name: names.setting_role(name) for name in flags}
    return {n: role == "exploits" for n, role in roles.items() if role in ("explores", "exploits")}


def _asked(call: DrivenCall, function: Any, roles: dict[str, str | None], table: Any) -> Any:
    def answer(state: object = None) -> Any:
        return function(**{n: state if role == "state" else table for n, role in roles.items()})

    if "state" in roles.values():
        return answers_of(answer, call.session)
    policy = answer()
    return answers_of(policy, call.session) if callable(policy) else policy


def read_aside(call: DrivenCall, watcher: Follower) -> Iterator[tuple[str, Rows]]:
    for name, ask in policies_aside(call, [*watcher.tracks.values()]).items():
        try:
            policy = ask()
        except (Exception, MissingImport):  # it was never promised to run on a probe
            continue
        if rows := read_policy(policy, call.session):
            yield name, rows
