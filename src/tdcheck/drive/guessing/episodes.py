"""Plays episodes for code that has no loop over the env, and lays them out as it expects."""

from __future__ import annotations

import ast
import itertools
import re
import sys
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

from tdcheck.drive.calling import DrivenCall, Way
from tdcheck.drive.guessing.names import step_role, step_roles
from tdcheck.drive.guessing.syntax import callee, literal, name_of

_SHORT = {"s": "state", "a": "action", "r": "reward", "n": "next_state", "d": "done"}
_USUAL = ("sar", "sr", "sarn", "srn", "sarnd", "srnd", "sanr", "sra", "sanrd", "snr")


class Transition(NamedTuple):
    state: Any = None
    action: Any = None
    reward: float = 0.0
    next_state: Any = None
    terminated: bool = False
    truncated: bool = False
    next_action: Any = None
    episode_number: int = 1

    @property
    def done(self) -> bool:
        return self.terminated


def our_choice(call: DrivenCall) -> Callable[[Any], Any]:
    """For code that does not choose actions: by the probe's policy, or else uniformly."""
    call.log.declare(acts=False)
    session, policy = call.session, call.probe.policy

    def choose(observation: Any) -> Any:
        weights = policy[session.states.find(observation) or 0] if policy else None
        return call.rng.choices(session.actions.names, weights)[0]

    return choose


def episode_numbers(call: DrivenCall) -> range:
    call.session.has_budget = True
    return range(1, call.probe.episodes + 1)


def play(
    call: DrivenCall, choose: Callable[[Any], Any], number: int, *, ahead: bool = False
) -> Iterator[Transition]:
    """One episode. Each action is chosen after the step before has been dealt with, or `ahead`."""
    session, is_told = call.session, call.log.traits.get("sees_truncation", False)
    call.log.declare(sees_truncation=is_told)
    action = choose(state := session.states.names[session.reset()])
    while True:
        index, reward, terminated, truncated = session.step(sys._getframe(), action)
        following = session.states.names[index]
        truncated = truncated and is_told
        next_action = choose(following) if ahead else None
        yield Transition(
            state, action, reward, following, terminated, truncated, next_action, number
        )
        if terminated or truncated:
            return
        state, action = following, next_action if ahead else choose(following)


@cache
def terminal_mark(way: Way) -> tuple[Any, ...]:
    """What the code compares the next state with to see that it is terminal, if anything."""
    following = sorted(name for name in way.usage.read if step_role(name) == "next_state")
    marks = (mark for name in following for mark in way.usage.compared_with(name))
    return tuple(mark for mark in marks if isinstance(mark, str | None))[:1]


@cache
def looks_ahead(way: Way) -> bool:
    """Whether the code pairs each entry with the next, and so needs one for the terminal state."""
    texts = (ast.unparse(n) for n in way.code.syntax.nodes if callee(n) in ("range", "zip"))
    return any(re.match(r"zip.*\[1:\]|range\((?!.*reward)[^,]* - 1\)$", text) for text in texts)


@cache
def _layouts(way: Way) -> list[str]:
    """The layouts of a step that agree best with the names that the code gives to its parts."""
    syntax = way.code.syntax
    tuples = [[*map(name_of, n.elts)] for n in syntax.of(ast.Tuple) if isinstance(n.ctx, ast.Store)]
    unpacked = [[step_roles(written).get(name) for name in written] for written in tuples]
    unpacked = [fields for fields in unpacked if "reward" in fields]
    lookups = (line for line in syntax.of(ast.Assign) if isinstance(line.value, ast.Subscript))
    places = {literal(n.value.slice): step_role(name_of(n.targets[0])) for n in lookups}  # type: ignore[attr-defined]
    numbered = [places.get(index) for index in range(6) if index in places]
    spelled = [
        f for f in (*unpacked, numbered) if {"state", "reward"} <= {*f} <= {*dir(Transition)}
    ]

    def fit(layout: list[Any]) -> tuple[int, int]:
        alike = (fields for fields in unpacked if len(fields) == len(layout))
        matching = sum(all(f in (None, r) for f, r in zip(fs, layout, strict=True)) for fs in alike)
        return matching, sum(places.get(index) == role for index, role in enumerate(layout))

    every: list[list[Any]] = [
        *([_SHORT[letter] for letter in letters] for letters in _USUAL),
        *spelled,
    ]
    best = max(map(fit, every))
    return [*dict.fromkeys(", ".join(map(str, each)) for each in every if fit(each) == best)]


class _Step(tuple[Any, ...]):
    """A step as a tuple, whose parts can also be had by name."""

    whole: Transition

    def __getattr__(self, name: str) -> Any:
        if role := step_role(name):
            return getattr(self.whole, role)
        raise AttributeError(f"tdcheck's steps have no `{name}`", name=name, obj=self)

    def __getitem__(self, key: Any) -> Any:
        return self.__getattr__(key) if isinstance(key, str) else super().__getitem__(key)


class _Episode(list[_Step]):
    """A list of steps, whose columns can also be had by name, as `episode["rewards"]`."""

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return [step[key.removesuffix("s")] for step in self]
        return super().__getitem__(key)


class Packer:
    """Lays steps out as tuples."""

    def __init__(self, call: DrivenCall) -> None:
        layout = call.choose("form of a step", _layouts(call.way), is_open=True)
        call.log.note(f"a step is the tuple ({layout})")
        self.fields = layout.split(", ")
        self._mark = terminal_mark(call.way)
        self._is_padded = (
            "next_state" not in self.fields and looks_ahead(call.way) and _ends_on_a_state(call)
        )
        is_told = self._mark or {"done", "terminated"} & {*self.fields}
        if not is_told and ("next_state" in self.fields or self._is_padded):
            call.log.declare(sees_termination=False)

    def step(self, whole: Transition) -> _Step:
        if self._mark and whole.terminated:
            whole = whole._replace(next_state=self._mark[0])
        step = _Step(getattr(whole, field) for field in self.fields)
        step.whole = whole
        return step

    def episode(self, steps: list[Transition]) -> _Episode:
        end = steps[-1]._replace(state=(*self._mark, steps[-1].next_state)[0], reward=0.0)
        return _Episode(map(self.step, steps + [end] * self._is_padded))


def _ends_on_a_state(call: DrivenCall) -> bool:
    options = sorted(("with the last", "without the last"), reverse=not looks_ahead(call.way))
    return call.choose("form of the states", options, is_open=True) == "with the last"


def column(call: DrivenCall, steps: list[Transition], role: str) -> list[Any]:
    values = [getattr(step, role) for step in steps]
    if role == "state" and _ends_on_a_state(call):
        call.log.declare(sees_termination=False)
        values.append(steps[-1].next_state)
    return values


def episode_maker(call: DrivenCall, name: str) -> Callable[..., Any]:
    """Plays an episode at each call, and gives it as a list of steps or as a list for each part."""
    numbers, choose, usage = itertools.count(1), our_choice(call), call.way.usage
    lines = (n for n in usage.syntax.of(ast.Assign) if callee(n.value) in usage.aliases(name))
    columns = next((n.targets[0].elts for n in lines if isinstance(n.targets[0], ast.Tuple)), [])
    usual = ("state", "action", "reward", "done") if len(columns) > 2 else ("state", "reward")
    named = [step_role(name_of(part).removesuffix("s")) for part in columns]
    roles = [role or other for role, other in zip(named, usual, strict=False)]
    packer = None if roles else Packer(call)
    call.log.note(f"`{name}` is tdcheck's, and plays one episode")

    def make(*args: object, **kwargs: object) -> Any:
        steps = list(play(call, choose, next(numbers)))
        return packer.episode(steps) if packer else [column(call, steps, role) for role in roles]

    return make
