"""Agent classes, driven step by step in the order that their methods imply."""

from __future__ import annotations

import ast
from functools import cached_property
from typing import Any

import numpy as np

from tdcheck.drive.calling import DrivenCall, Way
from tdcheck.drive.code import required, tree_of
from tdcheck.drive.guessing import names
from tdcheck.drive.guessing.arguments import bind
from tdcheck.drive.guessing.episodes import Transition, episode_numbers, our_choice, play
from tdcheck.drive.guessing.experience import Feeder, experience_roles
from tdcheck.drive.guessing.loops import instance
from tdcheck.drive.guessing.methods import AgentMethods, ClassOutline, is_unfilled
from tdcheck.drive.guessing.settings import set_attributes
from tdcheck.drive.guessing.syntax import Loop, draws, mentions, name_of, targets, within
from tdcheck.drive.guessing.usage import is_number
from tdcheck.model.run import Undrivable


class SteppedAgent(Way):
    shape = "agent"
    has_loop = False

    @cached_property
    def parts(self) -> AgentMethods:
        if (contract := self.context.contract) and contract.shape == self.shape:
            stated = {
                p: [n for n in ns if hasattr(self.target, n)] for p, ns in contract.methods.items()
            }
            return AgentMethods(**{part: tuple(found) for part, found in stated.items()})
        kind = self.target if isinstance(self.target, type) else type(self.target)
        return ClassOutline(kind, self.context.bound).agent_methods(self.method)

    @property
    def tree(self) -> ast.AST:
        return tree_of(getattr(self.target, (*self.parts.learn, *self.parts.finish, "")[0], None))

    @property
    def entries(self) -> list[Any]:
        return [self.target, *(getattr(self.target, name) for part in self.parts for name in part)]

    def drive(self, call: DrivenCall) -> object:
        parts = self.parts
        if all(is_unfilled(tree_of(getattr(self.target, n))) for n in parts.learn + parts.finish):
            raise Undrivable("it has no learning method that is filled in")
        agent = instance(call, self.target)
        for name in parts.set_up if isinstance(self.target, type) else ():
            bind(call, method := getattr(agent, name)).call(method)
            set_attributes(call, agent, call.log.roles())
        call.log.note("it is driven through " + ", ".join(f"`{n}`" for part in parts for n in part))
        trainer = _Trainer(call, agent, parts)
        for number in episode_numbers(call):
            trainer.episode(number)
        return None


class _Trainer:
    def __init__(self, call: DrivenCall, agent: Any, parts: AgentMethods) -> None:
        self._call, self._agent = call, agent
        self._remembers = bool(parts.act or parts.before)
        self._learn, self._end = (list(map(self._learner, m)) for m in (parts.learn, parts.end))
        self._finish = [Feeder(call, getattr(agent, name)) for name in parts.finish]
        self._before, self._after = (list(map(self._hook, h)) for h in (parts.before, parts.after))
        self._act = [Feeder(call, getattr(agent, name)) for name in parts.act]
        if not (self._end or self._finish) or (self._finish and self._is_told("next_state")):
            self._learn[0].declare()
        trees = [tree_of(getattr(agent, name)) for name in parts.finish]
        is_told_all = any(feeder.roles for feeder in self._finish)
        sweeps = is_told_all or any(
            isinstance(n, Loop) for t in trees for n in call.way.code.syntax.find(t)
        )
        self._each_step, self._finish = ([], self._finish) if sweeps else (self._finish, [])
        self._is_ahead = self._is_told("next_action")
        self._stored = _stored_action(agent, parts)
        reacts = parts.before and self._learn and not self._is_told("action")
        chooses = reacts or self._stored or call.way.code.syntax.does(call.way.tree, draws)
        self._learning_chooses = chooses and not self._is_ahead
        self._ours = None if self._act or reacts else our_choice(call)

    def _is_told(self, part: str) -> bool:
        return any(part in feeder.parts for feeder in self._learn)

    def _hook(self, name: str) -> Feeder:
        method = getattr(self._agent, name)
        roles = {
            n: "state" if names.step_role(n) == "state" else "episode_number"
            for n in required(method)
        }
        return Feeder(self._call, method, roles)

    def _learner(self, name: str) -> Feeder:
        method = getattr(self._agent, name)
        roles = experience_roles(method, self._call.way.context.bound)
        if self._remembers and not {"action", "next_state"} & {*roles.values()}:
            # It remembers where it acted, so the only state that it is told is the new one.
            roles = {n: "next_state" if role == "state" else role for n, role in roles.items()}
        return Feeder(self._call, method, roles)

    def episode(self, number: int) -> None:
        steps: list[Transition] = []
        promised: list[Any] = []  # what its methods have returned since it last acted
        hooks = list(self._before)

        def choose(state: Any) -> Any:
            here = Transition(state, episode_number=number)
            promised.extend(hooks.pop(0)(here) for _ in list(hooks))
            actions = [each for each in promised if self._is_action(each)]
            promised.clear()
            if self._ours:
                return self._ours(state)
            return actions[0] if actions else next((act(here) for act in self._act), None)

        for step in play(self._call, choose, number, ahead=self._is_ahead):
            steps.append(step)
            for learn in (step.terminated and self._end) or self._learn + self._each_step:
                result = self._reply(learn(step))
                if self._learning_chooses:
                    promised.append(getattr(self._agent, self._stored, result))
        for feeder in self._finish:
            self._reply(feeder(Transition(episode_number=number), [steps]))
        for hook in self._after:
            hook(Transition(episode_number=number))

    def _reply(self, result: Any) -> Any:
        parts = result.values() if isinstance(result, dict) else [result]
        self._call.log.reply([float(p) for p in parts if p is not None and is_number(p)])
        return result

    def _is_action(self, value: Any) -> bool:
        is_whole = not isinstance(value, float | bool | np.floating | None)
        return is_whole and self._call.session.actions.find(value) is not None


def _stored_action(agent: Any, parts: AgentMethods) -> str:
    """The attribute in which learning leaves the next action, for the caller to play."""
    lines = (node for name in parts.learn for node in within(tree_of(getattr(agent, name))))
    stored = {name_of(t) for line in lines for t in targets(line) if isinstance(t, ast.Attribute)}
    stored -= {used for name in parts.act for used in mentions(tree_of(getattr(agent, name)))}
    return min((name for name in stored if names.step_role(name) == "next_action"), default="")
