"""Plays episodes in a loop of ours, for code that has no loop over the env."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from tdcheck.drive import names
from tdcheck.drive.rig import Rig
from tdcheck.drive.syntax import name_of

_PREVIOUS = re.compile(r"prev|old|last|tm1|0$")


class Step(NamedTuple):
    state: Any
    action: Any
    reward: float
    next_state: Any
    terminated: bool
    truncated: bool
    next_action: Any = None
    episode_number: int = 1

    @property
    def done(self) -> bool:
        return self.terminated

    @property
    def info(self) -> dict[str, Any]:
        return {}


def step_roles(written: list[str], overrides: Any = None) -> dict[str, str]:
    """The role of each name that has one. Of two states, or two actions, one is the next."""
    roles = {}
    for name in written:
        chosen = (overrides or {}).get(name)
        if role := chosen if name in (overrides or {}) else names.transition_role(name):
            roles[name] = role
    for role in ("state", "action"):
        alike = [name for name in roles if roles[name] == role]
        if len(alike) == 2:
            alike.sort(key=lambda name: not _PREVIOUS.search(names.snake(name)))
            roles[alike[1]] = f"next_{role}"
    known = (*Step._fields, "done", "info", "transition", "episode")
    return {name: role for name, role in roles.items() if isinstance(role, str) and role in known}


def numbered_parts(nodes: Iterable[ast.AST]) -> Iterator[tuple[str, Any, str | None]]:
    """For each line such as `reward = step[2]`: "step", 2 and the role."""
    for node in (node for node in nodes if isinstance(node, ast.Assign)):
        if isinstance(part := node.value, ast.Subscript) and isinstance(part.slice, ast.Constant):
            role = names.transition_role(name_of(node.targets[0]))
            yield name_of(part.value), part.slice.value, role


def terminal_mark(rig: Rig, next_states: set[str]) -> tuple[Any] | None:
    """What the code compares the next state with to see that it is terminal, if anything."""
    for node in rig.shape.code.syntax.nodes:
        if isinstance(node, ast.Compare) and name_of(node.left) in next_states:
            other = node.comparators[0]
            if isinstance(other, ast.Constant) and isinstance(other.value, str | None):
                return (other.value,)
    return None


def our_choice(rig: Rig) -> Callable[[Any], Any]:
    """For code that does not choose actions: by the probe's policy, or else uniformly."""
    rig.acts = False
    session, policy = rig.session, rig.probe.policy

    def choose(observation: Any) -> Any:
        weights = policy[session.states.find(observation) or 0] if policy else None
        return rig.rng.choices(session.actions.names, weights)[0]

    return choose


def start(rig: Rig) -> Any:
    return rig.session.states.names[rig.session.reset(sys._getframe())]


def take(rig: Rig, state: Any, action: Any, number: int) -> Step:
    index, reward, terminated, truncated = rig.session.step(sys._getframe(), action)
    following = rig.session.states.names[index]
    truncated = truncated and bool(rig.sees_truncation)
    return Step(state, action, reward, following, terminated, truncated, episode_number=number)


def episode_numbers(rig: Rig) -> range:
    rig.session.budgeted = True
    return range(1, rig.probe.episodes + 1)


def play(rig: Rig, choose: Callable[[Any], Any], number: int) -> Iterator[Step]:
    """One episode, with each action chosen only when the step before it has been dealt with."""
    state = start(rig)
    while True:
        step = take(rig, state, choose(state), number)
        yield step
        if step.terminated or step.truncated:
            return
        state = step.next_state


def play_ahead(rig: Rig, choose: Callable[[Any], Any], number: int) -> Iterator[Step]:
    """One episode, with each step carrying the action that will be taken next."""
    state = start(rig)
    action = choose(state)
    while True:
        step = take(rig, state, action, number)
        state, action = step.next_state, choose(step.next_state)
        yield step._replace(next_action=action)
        if step.terminated or step.truncated:
            return
