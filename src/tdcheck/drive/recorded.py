"""Functions that are handed experience: one step, one episode, or all the episodes at once."""

from __future__ import annotations

import ast
from typing import Any

from tdcheck.drive import names
from tdcheck.drive.binding import Arguments, bind
from tdcheck.drive.code import parameters, tree_of
from tdcheck.drive.loops import carry_over
from tdcheck.drive.records import Recorder, looks_ahead
from tdcheck.drive.rig import Rig, Shape
from tdcheck.drive.steps import Step, episode_numbers, our_choice, play, play_ahead
from tdcheck.drive.syntax import callee, name_of, updates, within
from tdcheck.drive.transitions import Caller, parameter_roles
from tdcheck.drive.usage import is_number

_COLUMNS = {"states": "state", "actions": "action", "rewards": "reward", "dones": "done"}
_COLUMNS |= {"next_states": "next_state", "observations": "state", "obses": "state"}


def experience_roles(function: Any, overrides: Any) -> dict[str, str]:
    """The parameters that take a whole episode, a column of one, or a list of episodes."""
    required = [p.name for p in parameters(function) if p.default is p.empty]
    chosen = {n: overrides[n] for n in required if overrides.get(n) in ("data", "episode")}
    columns = {n: _COLUMNS[names.snake(n)] for n in required if names.snake(n) in _COLUMNS}
    if chosen or "reward" in columns.values():
        return chosen or columns
    if {"reward", "transition"} & {*parameter_roles(function).values()}:
        return {}
    tree = tree_of(function)
    ranges = (
        [n for n in within(tree) if isinstance(n, ast.Call) and "range" in callee(n)]
        if tree
        else []
    )
    counts = {name_of(getattr(bound, "left", bound)) for call in ranges for bound in call.args}
    required = [name for name in required if name not in counts]
    data = {name: "data" for name in required if names.names_data(name)}
    return data or {n: "episode" for n in required if names.transition_role(n) == "episode"}


def hold_surroundings(rig: Rig, function: Any) -> None:
    """Between our calls none of the code's frames is running, so we hold what they can see."""
    rig.held["function"] = function
    rig.held.maps += [scope for scope, _ in rig.shape.code.namespaces]


class StepFunction(Shape):
    drives_itself = False

    def drive(self, rig: Rig) -> object:
        roles = parameter_roles(self.target, self.overrides)
        learn = Caller(rig, self.target, roles)
        hold_surroundings(rig, self.target)
        recorder = Recorder(rig) if "transition" in roles.values() else None
        taken = {*roles.values(), *(recorder.fields if recorder else ())}
        rig.sees_termination = (recorder or learn).is_told_of_the_end
        rig.sees_truncation = "truncated" in taken
        rig.note("we call it once for each step")
        writes = any(map(updates, self.code.syntax.nodes))
        choose = our_choice(rig)
        for number in episode_numbers(rig):
            for step in (play_ahead if "next_action" in taken else play)(rig, choose, number):
                result = learn(step, transition=recorder and recorder.record(step))
                if is_number(result) and not writes:
                    _store(rig, learn.arguments, step, result)
                else:
                    carry_over(rig, learn.arguments, result)
        return None


def _store(rig: Rig, arguments: Arguments, step: Step, value: float) -> None:
    """For a function that returns the new value and leaves the writing to its caller."""
    table = next(rig.held[name] for name in arguments if name in rig.held.maps[0])
    if rig.given and len(rig.given.shape) == 2:
        table[step.state] = value
    elif isinstance(table, dict) and (step.state, step.action) in table:
        table[step.state, step.action] = value
    else:
        table[step.state][step.action] = value


class RecordedFunction(Shape):
    kind = "recorded"
    drives_itself = False

    def drive(self, rig: Rig) -> object:
        roles = experience_roles(self.target, self.overrides)
        arguments = bind(rig, self.target, dict.fromkeys(roles))
        hold_surroundings(rig, self.target)
        choose = our_choice(rig)
        episodes = (list(play(rig, choose, number)) for number in episode_numbers(rig))
        if "reward" in roles.values():
            rig.sees_termination = "done" in roles.values() or not self._wants_last_state(rig)
        else:
            recorder = Recorder(rig)
            rig.sees_termination = recorder.is_told_of_the_end
        is_batch = "data" in roles.values() and rig.reading.choose(
            "form of the data", (True, False)
        )
        if is_batch:
            rig.note(f"`{next(iter(roles))}` is a list of episodes")
            data = [recorder.episode(steps) for steps in episodes]
            arguments.update(dict.fromkeys(roles, data))
            return arguments.call(self.target)
        rig.note("we call it once for each episode")
        rig.repeated, result = True, None
        for steps in episodes:
            for name, role in roles.items():
                is_whole = role in ("episode", "data")
                arguments[name] = (
                    recorder.episode(steps) if is_whole else self._column(rig, steps, role)
                )
            result = arguments.call(self.target)
            carry_over(rig, arguments, result)
        return result

    def _wants_last_state(self, rig: Rig) -> bool:
        likely = looks_ahead(self)
        return rig.reading.choose("form of the states", (likely, not likely))

    def _column(self, rig: Rig, steps: list[Step], role: str) -> list[Any]:
        column = [getattr(step, role) for step in steps]
        return column + [steps[-1].next_state] * (role == "state" and self._wants_last_state(rig))
