"""Finds the reading under which the code runs, by trial runs, and the sizes that it assumes."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import msgspec
import numpy as np

from tdcheck.drive import names
from tdcheck.drive.choosing import Found, choose, last_resort
from tdcheck.drive.own_env import OwnEnvUsed, examine
from tdcheck.drive.reading import Reading
from tdcheck.drive.rig import Rig, Shape
from tdcheck.drive.running import Attempt, action_names, attempt, make_rig
from tdcheck.drive.tracks import Scanner
from tdcheck.load import MissingImport
from tdcheck.model.probe import Model, Probe
from tdcheck.model.run import Undrivable

_MAX_TRIALS = 60
_MAX_HANGS = 5
_ABOUT_THE_STATE = re.compile(r"'int'|unpack|scalar variable")


@dataclass(frozen=True)
class Pins:
    n_states: int | None = None
    n_actions: int | None = None
    live: tuple[int, ...] | None = None
    starts: tuple[int, ...] | None = None
    terminal: tuple[int, ...] | None = None


@dataclass
class Trial:
    attempt: Attempt
    pins: Pins
    found: Found
    follows: bool  # it played the policy that it was given, if any

    @property
    def reading(self) -> Reading:
        return self.attempt.rig.reading

    @property
    def works(self) -> bool:
        return self.attempt.ran and bool(self.found.best or self.attempt.rig.policy)

    @property
    def is_perfect(self) -> bool:
        return self.works and self.follows and (self.found.learns or not self.found.best)

    @property
    def merit(self) -> tuple[Any, ...]:
        outcome, session = self.attempt, self.attempt.rig.session
        if outcome.ran and outcome.rig.given and not self.works:
            return (False,)  # it spoiled the table that we gave it, so that had the wrong form
        if outcome.ran:
            return (bool(session.visits), True, self.works, self.follows, self.found.learns)
        sweeps = outcome.rig.sweeps() if outcome.rig.sweeps else 0
        return (bool(session.visits), False, len(session.calls) + min(sweeps, 9), outcome.position)

    @property
    def symptom(self) -> object:
        return self.attempt.crash, self.merit


@cache
def _declared_sizes(shape: Shape) -> tuple[int | None, int | None]:
    """The numbers of states and actions that the code reads from globals."""
    sizes: dict[str | None, int] = {}
    for scope, read in shape.code.namespaces:
        for name in read:
            role, value = names.setting_role(name), scope.get(name)
            if role in ("n_states", "n_actions") and isinstance(value, int | np.integer):
                sizes[role] = int(value)
            elif role in ("actions", "action_space") and isinstance(value, list | tuple | range):
                sizes["n_actions"] = len(value)
            elif role == "states" and isinstance(value, range):
                sizes["n_states"] = len(value)
    return shape.sizes[0] or sizes.get("n_states"), shape.sizes[1] or sizes.get("n_actions")


def _pins(shape: Shape, reading: Reading) -> Pins:
    if own := reading.own:
        return Pins(len(own.states), len(own.actions), own.live, own.starts, own.terminal)
    n_states, n_actions = _declared_sizes(shape)
    written = shape.code.numbers
    counts = [k for k in (2, 3, 5, 6, 8) if k in written or k == 2]
    sizes = [k + (k < 4) for k in shape.assumes.written_lengths]
    sizes += sorted(int(k) for k in written if k in (16, 25, 48, 64, 70, 100, 500))
    assumed = None if shape.is_stated else shape.assumes.assumed_actions
    n_states = n_states or reading.choose("number of states", [None, *sizes[:3]])
    n_actions = n_actions or reading.choose("number of actions", [assumed, *counts, 4])
    n_actions = len(action_names(shape, reading)) or n_actions
    ends = shape.assumes.terminal_states
    if not ends or not reading.choose("terminal states", (False, True)):
        return Pins(n_states, n_actions)
    n_states = max(n_states or 7, ends[-1] + 1)
    live = tuple(state for state in range(n_states) if state not in ends)[:4]
    return Pins(n_states, n_actions, live, terminal=ends) if live else Pins(n_states, n_actions)


def _model(n_states: int, n_actions: int, terminal: tuple[int, ...]) -> Model:
    def outcomes(state: int, action: int) -> tuple[tuple[float, int, float, bool], ...]:
        if state in terminal:
            return ((1.0, state, 0.0, True),)
        onward = (state + action + 1) % n_states
        reward = -1.37 - 0.61 * ((3 * state + action) % 5)
        return (0.75, onward, reward, onward in terminal), (0.25, terminal[0], reward, True)

    return tuple(tuple(outcomes(s, a) for a in range(n_actions)) for s in range(n_states))


def trial_probe(shape: Shape, pins: Pins, n_actions: int = 4) -> Probe:
    """Its sizes all differ, and its rewards are mostly negative, so that tables stand out."""
    n_states, n_actions = pins.n_states or 7, pins.n_actions or n_actions
    terminal = pins.terminal or (n_states - 1,)
    free = [s for s in (1, 2, 4, 5, 0, 3, 6, 7, 8) if s < n_states and s not in terminal]
    chosen = [(3 * s + 1) % n_actions for s in range(n_states)]
    policy = tuple(tuple(float(a == best) for a in range(n_actions)) for best in chosen)
    return Probe(
        seed=20,
        n_states=n_states,
        n_actions=n_actions,
        live=pins.live or tuple(sorted(free[:4])),
        starts=pins.starts or (),
        terminal=terminal,
        lengths=(4, 2, 5, 1, 3),
        episodes=9,
        rewards=(-9.0, 2.0),
        alpha=0.02 if shape.kind == "recorded" else 0.43,
        gamma=0.83,
        epsilon=0.47,
        threshold=1e-3,
        policy=policy,
        target_policy=policy,
        model=_model(n_states, n_actions, terminal) if shape.kind == "planner" else None,
    )


def _scanner(rig: Rig) -> Scanner:
    return Scanner(rig.session, rig.shape.code, rig.held, rig.shape.restarts)


class Trials:
    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.hangs = 0
        self.shrinks = False

    def run(self, reading: Reading, pins: Pins | None = None, **changes: Any) -> Trial:
        chosen = pins or _pins(self.shape, reading)
        probe = trial_probe(self.shape, chosen, changes.pop("n_actions", 4))
        rig = make_rig(self.shape, msgspec.structs.replace(probe, **changes), reading)
        rig.shrinks = self.shrinks
        try:
            outcome, scanner = attempt(rig, _scanner, 10 if self.hangs else 1)
        except OwnEnvUsed as used:
            if reading.own is not None:
                raise Undrivable("it trains on several different envs") from None
            try:
                own = examine(used.env)
            except MissingImport as missing:
                raise Undrivable(str(missing)) from None
            return self.run(replace(reading, own=own, asked={}))
        rig = outcome.rig
        self.hangs += outcome.ending == "hung"
        rig.numbers |= scanner.numbers()
        visits = rig.session.visits
        follows = "policy" not in rig.sets or all(probe.policy[s][a] for s, a in visits)
        tracks = list(scanner.tracks.values())
        found = choose(rig.session, tracks, outcome.result)
        if outcome.ran and not found.best:
            found = last_resort(rig, tracks, outcome.result)
        return Trial(outcome, chosen, found, follows)

    def search(self) -> Trial:
        """Best first. A change that makes no difference is not built upon."""
        if self.shape.is_stated:
            new = self.run(Reading({"reset gives a pair": 1}))
            return new if new.works else max(new, self.run(Reading()), key=lambda t: t.merit)
        best = self.run(Reading())
        frontier, count = [best], 1
        doubts: dict[object, str] = {}
        while frontier and not best.is_perfect:
            parent = frontier.pop(frontier.index(max(frontier, key=lambda trial: trial.merit)))
            for question, reading in parent.reading.neighbours():
                if count >= _MAX_TRIALS or self.hangs >= _MAX_HANGS or best.is_perfect:
                    break
                count += 1
                try:
                    child = self.run(reading)
                except Undrivable:
                    continue
                if child.symptom != parent.symptom and child.merit >= parent.merit:
                    frontier.append(child)
                if _depends_on(question, parent, child):
                    doubts[parent.symptom] = question
                if child.merit > best.merit:
                    best = child
                    if child.attempt.ran:
                        break
        if best.attempt.ending == "crashed" and best.symptom in doubts and best.attempt.crash:
            problem = f"no {doubts[best.symptom]} that we tried suits it"
            best.attempt.ending = "undriven"
            message = f"{problem} ({best.attempt.crash.message})"
            best.attempt.crash = msgspec.structs.replace(best.attempt.crash, message=message)
        return best


def _depends_on(question: str, one: Trial, other: Trial) -> bool:
    """Whether a crash is about the thing that we handed over, whichever form that takes."""
    first, second = one.attempt, other.attempt
    if first.rig.shape.kind == "planner" and second.ran:
        return question.startswith("form of")
    if not first.crash or not second.crash or one.merit != other.merit:
        return False
    if first.crash.message == second.crash.message:
        return False
    if not isinstance(first.error, TypeError | AttributeError | KeyError | ValueError):
        return False
    if question == "observations":
        return _ABOUT_THE_STATE.search(first.crash.message) is not None
    return question.startswith(("form of", "kind of"))
