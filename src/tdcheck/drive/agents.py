"""Agent classes, driven step by step in the order that their methods imply."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import cached_property
from typing import Any

from tdcheck.drive import names
from tdcheck.drive.anatomy import Anatomy, anatomy
from tdcheck.drive.binding import bind, set_attributes
from tdcheck.drive.code import parameters, tree_of
from tdcheck.drive.loops import instance
from tdcheck.drive.recorded import experience_roles, hold_surroundings
from tdcheck.drive.records import Recorder
from tdcheck.drive.rig import Rig, Shape
from tdcheck.drive.steps import Step, episode_numbers, our_choice, play, play_ahead, start, take
from tdcheck.drive.syntax import name_of, targets, within
from tdcheck.drive.transitions import Caller, parameter_roles
from tdcheck.model.run import Undrivable


class Agent(Shape):
    drives_itself = False

    @cached_property
    def parts(self) -> Anatomy:
        kind = self.target if isinstance(self.target, type) else type(self.target)
        return anatomy(kind, self.overrides, self.method)

    def drive(self, rig: Rig) -> object:
        parts = self.parts
        if not parts.is_filled:
            raise Undrivable("its learning method is not filled in")
        rig.unset, rig.unfilled = parts.unset, parts.unfilled
        if parts.glue:
            return self._drive_glue(rig)
        agent = instance(rig, self.target)
        for name in parts.set_up if isinstance(self.target, type) else ():
            bind(rig, method := getattr(agent, name)).call(method)
        used = [
            f"`{name}`" for name in (parts.act, parts.learn, parts.finish, *parts.after) if name
        ]
        rig.note(f"we drive it through {', '.join(used)}")
        driver = _Driver(rig, agent, parts)
        hold_surroundings(rig, None)
        for number in episode_numbers(rig):
            driver.episode(number)
        return None

    def _drive_glue(self, rig: Rig) -> object:
        rig.held["self"] = agent = instance(rig, self.target)
        if set_up := getattr(agent, "agent_init", None):
            first = parameters(set_up)[:1]
            self.overrides = {**{p.name: "config" for p in first}, **self.overrides}
            bind(rig, set_up).call(set_up)
            set_attributes(rig, agent)
        begin, carry_on, end = (getattr(agent, name) for name in self.parts.glue)
        hold_surroundings(rig, None)
        rig.note("we drive it as an RL-Glue agent")
        rig.sees_truncation = False
        reward_first = names.transition_role(parameters(carry_on)[0].name) == "reward"
        for number in episode_numbers(rig):
            state = start(rig)
            step = take(rig, state, begin(state), number)
            while not step.terminated:
                state, told = step.next_state, (step.reward, step.next_state)
                step = take(rig, state, carry_on(*(told if reward_first else told[::-1])), number)
            end(step.reward)
        return None


class _Driver:
    def __init__(self, rig: Rig, agent: Any, parts: Anatomy) -> None:
        self._rig, self._agent, self._parts = rig, agent, parts
        self._hooks = {name: self._hook(name) for name in parts.before + parts.after}
        self._act = self._actor()
        self._learn = self._caller(parts.learn) if parts.learn else None
        self._finish, self._columns = None, {}
        if parts.finish:
            method = getattr(agent, parts.finish)
            self._columns = experience_roles(method, rig.shape.overrides)
            self._finish = Caller(rig, method, {name: name for name in self._columns})
        taken = {*(self._learn.roles.values() if self._learn else ()), *self._columns.values()}
        self._recorder = Recorder(rig) if taken & {"transition", "episode", "data"} else None
        if self._recorder:
            taken |= set(self._recorder.fields)
        is_stepwise = self._learn and not (parts.finish or parts.sweeps_episodes)
        if is_stepwise and "next_state" not in taken:
            raise Undrivable(
                f"`{parts.learn}` is not told the next state, so we cannot finish an episode"
            )
        self._looks_ahead = "next_action" in taken
        self._stored = "" if self._looks_ahead else self._stored_action()
        rig.sees_truncation = "truncated" in taken
        tellers = (teller for teller in (self._learn, self._recorder) if teller)
        is_episodic = bool(parts.finish) and "next_state" not in taken
        rig.sees_termination = is_episodic or any(t.is_told_of_the_end for t in tellers)

    def _hook(self, name: str) -> Caller:
        method = getattr(self._agent, name)
        required = [p.name for p in parameters(method) if p.default is p.empty]
        is_state = {name: names.transition_role(name) == "state" for name in required}
        roles = {name: "state" if is_state[name] else "episode_number" for name in required}
        return Caller(self._rig, method, roles)

    def _caller(self, name: str) -> Caller:
        method = getattr(self._agent, name)
        roles = parameter_roles(method, self._rig.shape.overrides)
        if (self._parts.act or self._parts.reacts) and not {"action", "next_state"} & set(
            roles.values()
        ):
            # It remembers where it acted, so the only state that it is told is the new one.
            roles = {n: "next_state" if role == "state" else role for n, role in roles.items()}
        return Caller(self._rig, method, roles)

    def _actor(self) -> Callable[[Any], Any]:
        self._number = 1
        if not self._parts.act:
            return (lambda state: None) if self._parts.reacts else our_choice(self._rig)
        method = getattr(self._agent, self._parts.act)
        roles = parameter_roles(method, self._rig.shape.overrides)
        act = Caller(self._rig, method, roles)
        return lambda state: act(Step(state, None, 0.0, None, False, False, None, self._number))

    def _stored_action(self) -> str:
        """The attribute in which learning leaves the next action, for the caller to play."""
        tree = tree_of(getattr(self._agent, self._parts.learn, None))
        written = (t for node in (within(tree) if tree else ()) for t in targets(node))
        stored = [name_of(target) for target in written if isinstance(target, ast.Attribute)]
        actor = tree_of(getattr(self._agent, self._parts.act, None))
        handed_out = {name_of(node) for node in within(actor)} if actor else set()
        following = (name for name in stored if names.transition_role(name) == "next_action")
        return next((name for name in following if name not in handed_out), "")

    def _as_action(self, result: Any) -> Any:
        is_action = not isinstance(result, float | bool | None)
        return result if is_action and self._rig.session.actions.find(result) is not None else None

    def _open(self, start: Step) -> Any:
        """Begin an episode. Gives the first action, if the agent has thereby chosen it."""
        parts = self._parts
        for action in [self._as_action(self._hooks[name](start)) for name in parts.before]:
            if action is not None:
                return action
        if self._learn and parts.reacts and (not parts.act or "act" in parts.learn):
            return self._learn(start)
        return None

    def episode(self, number: int) -> None:
        rig, parts, recorder = self._rig, self._parts, self._recorder
        self._number = number
        between = Step(None, None, 0.0, None, False, False, None, number)
        steps: list[Step] = []
        promised = None
        is_first = True

        def choose(state: Any) -> Any:
            nonlocal is_first
            opening = (
                self._open(between._replace(state=state, next_state=state))
                if is_first
                else promised
            )
            is_first = False
            return self._act(state) if opening is None else opening

        for step in (play_ahead if self._looks_ahead else play)(rig, choose, number):
            steps.append(step)
            if self._learn:
                result = self._learn(step, transition=recorder and recorder.record(step))
                result = getattr(self._agent, self._stored) if self._stored else result
                promised = None if self._looks_ahead else self._as_action(result)
            if self._finish and parts.finishes_each_step:
                self._finish(step)
        if self._finish and not parts.finishes_each_step:
            whole = {
                name: recorder.episode(steps) if recorder else [getattr(s, role) for s in steps]
                for name, role in self._columns.items()
            }
            self._finish(between, **whole)
        for name in parts.after:
            self._hooks[name](between)
