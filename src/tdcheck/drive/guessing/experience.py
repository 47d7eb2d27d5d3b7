"""Functions that are handed experience: one step, one episode, or all the episodes at once."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from tdcheck.drive.calling import DrivenCall, Way
from tdcheck.drive.code import parameters, required, tree_of
from tdcheck.drive.guessing import names
from tdcheck.drive.guessing.arguments import Arguments, bind
from tdcheck.drive.guessing.episodes import (
    Packer,
    Transition,
    column,
    episode_numbers,
    our_choice,
    play,
    terminal_mark,
)
from tdcheck.drive.guessing.syntax import callee, mentions, name_of, targets, updates, within
from tdcheck.drive.guessing.usage import is_number
from tdcheck.model.run import Undrivable

COLUMNS = {"states": "state", "actions": "action", "rewards": "reward", "dones": "done"}
COLUMNS |= {"next_states": "next_state", "observations": "state", "obses": "state"}
WHOLES = {"episode", "data", *COLUMNS}
_PARTS = {*Transition._fields, "done", "transition", *WHOLES}


def experience_roles(function: Any, bound: Mapping[str, object]) -> dict[str, str]:
    """The parameters that take a step or a part of one, or an episode or a column of one."""
    taken = [p.name for p in parameters(function) if p.name not in ("nA", "nS")]
    roles, needed, nodes = names.step_roles(taken), required(function), within(tree_of(function))
    if "rewards" in needed and "state" in map(COLUMNS.get, needed):
        roles |= {name: names.snake(name) for name in needed if names.snake(name) in COLUMNS}
    counts = {name for node in nodes if "range" in callee(node) for name in _bounds(node)}
    for line in (node for node in nodes if isinstance(node, ast.Assign)):
        whole = name_of(getattr(line.value, "value", line.value)) or name_of(line.value)
        is_numbered = isinstance(getattr(line.value, "slice", ast.Constant(0)), ast.Constant)
        parts = names.step_roles([*map(name_of, targets(line))]).values()
        if roles.get(whole) == "episode" and is_numbered and "reward" in parts:
            roles[whole] = "transition"
    if {"reward", "state"} & {*roles.values()}:  # then `episode` is its number
        roles = {
            n: "episode_number" if r == "episode" else r for n, r in roles.items() if r != "data"
        }
    roles = {
        name: role
        for name, role in roles.items()
        if (name in needed and name not in counts) or role not in ("episode_number", *WHOLES)
    }
    stated = {name: str(bound[name]) for name in taken if name in bound}
    return {name: role for name, role in (roles | stated).items() if role in _PARTS}


def _bounds(call: Any) -> set[str]:
    return {name for a in call.args if "len" not in mentions(a) for name in mentions(a)}


class Feeder:
    """Calls a function with the experience that it names, and its other arguments bound."""

    def __init__(
        self, call: DrivenCall, function: Any, roles: Mapping[str, str] | None = None
    ) -> None:
        self._call, self._function = call, function
        self.roles = experience_roles(function, call.way.context.bound) if roles is None else roles
        self._owner = getattr(function, "__self__", None)
        self._kept = dict(_existing_tables(call, function, self._owner))
        self.arguments = bind(call, function, {**self.roles, **dict.fromkeys(self._kept, "own")})
        is_packed = {"transition", "episode", "data"} & {*self.roles.values()}
        self._packer = Packer(call) if is_packed else None
        self.parts = {*self.roles.values(), *(self._packer.fields if self._packer else ())}
        self._mark = () if self.parts & {"done", "terminated"} else terminal_mark(call.way)
        self.is_told_of_the_end = bool(self._mark or self.parts & {"done", "terminated", *WHOLES})

    def __call__(self, step: Transition, episodes: Any = ()) -> Any:
        if self._mark and step.terminated:
            step = step._replace(next_state=self._mark[0], next_action=None)
        self.arguments |= {name: self._value(r, step, episodes) for name, r in self.roles.items()}
        self.arguments |= {name: table() for name, table in self._kept.items()}
        given = [self.arguments[n] for n, role in self.roles.items() if role in ("episode", "data")]
        before = _steps_in(given)
        result = self.arguments.call(self._function)
        if _steps_in(given) != before and self._owner is None:
            self._call.log.declare(spoils_episodes=True)
        carry_over(self._call, self.arguments, result)
        return result

    def _value(self, role: str, step: Transition, episodes: Any) -> Any:
        if role in COLUMNS:
            return column(self._call, episodes[0], COLUMNS[role])
        if self._packer is None or role not in ("transition", "episode", "data"):
            return getattr(step, role)
        if role == "transition":
            return self._packer.step(step)
        packed = [*map(self._packer.episode, episodes)]
        return packed if role == "data" else packed[0]

    def declare(self) -> None:
        """Say what a function that learns from single steps is told."""
        if not (self.is_told_of_the_end or "next_state" in self.parts):
            raise Undrivable("it is told neither the next state nor the end of an episode")
        log = self._call.log
        is_told = log.traits.get("sees_termination", self.is_told_of_the_end)
        log.declare(sees_truncation="truncated" in self.parts, sees_termination=is_told)


def _existing_tables(
    call: DrivenCall, function: Any, owner: Any
) -> Iterator[tuple[str, Callable[[], Any]]]:
    """A method that takes a table gets the one that its agent keeps, or that another was given."""
    for name in required(function) if owner is not None else ():
        if (role := names.setting_role(name)) in ("q", "v"):
            given = [each for each in call.held if names.setting_role(each) == role]
            if hasattr(owner, name):
                yield name, partial(getattr, owner, name)
            elif name in given or len(given) == 1:
                yield name, partial(call.held.get, name if name in given else given[0])


def _steps_in(value: object) -> object:
    return [*map(_steps_in, value)] if isinstance(value, list) else id(value)


def carry_over(call: DrivenCall, arguments: Arguments, result: object) -> None:
    """Code that returns a new table, rather than changing the one passed in, gets it back."""
    tables = {name: old for name, old in arguments.items() if call.held.get(name, call) is old}
    returned = list(result) if isinstance(result, tuple) else [result]
    new = [part for part in returned if not any(part is old for old in tables.values())]
    for name, old in tables.items():
        like = [
            type(n) is type(old) and getattr(n, "shape", 0) == getattr(old, "shape", 0) for n in new
        ]
        if any(like) and not any(part is old for part in returned):
            arguments[name] = call.held[name] = new.pop(like.index(True))


class StepFunction(Way):
    shape = "step"
    has_loop = False

    def drive(self, call: DrivenCall) -> object:
        learn = Feeder(call, self.target)
        learn.declare()
        call.held["function"] = self.target  # it may close over its table
        call.log.note("it is called once for each step")
        choose, writes = our_choice(call), any(map(updates, self.code.syntax.nodes))
        table = next((call.held[name] for name in learn.arguments if name in call.held), None)
        for number in episode_numbers(call):
            for step in play(call, choose, number, ahead="next_action" in learn.parts):
                if is_number(value := learn(step)) and not writes and call.log.given:
                    _store(table, step, value, per_action=len(call.log.given.shape) > 2)
        return None


def _store(table: Any, step: Transition, value: float, *, per_action: bool) -> None:
    """For a function that returns the new value and leaves the writing to its caller."""
    if not per_action:
        table[step.state] = value
    elif isinstance(table, dict) and (step.state, step.action) in table:
        table[step.state, step.action] = value
    else:
        table[step.state][step.action] = value


class EpisodeFunction(Way):
    shape = "episodes"
    kind = "recorded"
    has_loop = False

    def drive(self, call: DrivenCall) -> object:
        roles = experience_roles(self.target, self.context.bound)
        forms = ("a list of episodes", "one episode")
        is_batch = "data" in roles.values() and call.choose("form of the data", forms) == forms[0]
        if not is_batch:
            roles = {name: "episode" if role == "data" else role for name, role in roles.items()}
        learn, choose = Feeder(call, self.target, roles), our_choice(call)
        call.held["function"] = self.target  # it may close over its table
        call.log.note(
            "it is given all episodes at once" if is_batch else "it is called for each episode"
        )
        episodes = (list(play(call, choose, number)) for number in episode_numbers(call))
        if is_batch:
            return learn(Transition(), list(episodes))
        return [None, *(learn(steps[0], [steps]) for steps in episodes)][-1]
