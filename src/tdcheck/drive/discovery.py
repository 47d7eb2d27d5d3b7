"""Finds the learners in a file, and leaves its helpers out."""

from __future__ import annotations

import ast
import linecache
import re
from collections.abc import Iterator
from typing import Any

from tdcheck.drive import names
from tdcheck.drive.agents import Agent
from tdcheck.drive.anatomy import is_unfilled
from tdcheck.drive.code import Code, parameters, place, plain, tree_of
from tdcheck.drive.loops import LoopFunction, LoopMethod
from tdcheck.drive.planners import Planner
from tdcheck.drive.rig import Shape
from tdcheck.drive.scripts import PlanningScript, Script, statements
from tdcheck.drive.shapes import Overrides, shapes_of
from tdcheck.drive.subjects import Learner, Unusable
from tdcheck.drive.survey import Survey, is_named_as_learner
from tdcheck.drive.syntax import mentions, name_of, targets, updates, within
from tdcheck.load import Source
from tdcheck.model.run import Crash, Subject

SCRIPT = "__main__"


def subject_for(obj: Any, overrides: Overrides | None = None) -> Subject:
    """A subject for a function, class, agent or adapter in this process."""
    name = getattr(plain(obj), "__name__", type(obj).__name__)
    return _learner(name, shapes_of(obj, overrides or {}, None), obj)


def discover(
    source: Source, name: str | None = None, overrides: Overrides | None = None
) -> list[Subject]:
    """Every learner in a file, or the one with this name."""
    finder = _Finder(source, overrides or {})
    found = list(finder.learners())
    if name is None:
        return found
    exact = [s for s in found if s.name == name] or [
        s for s in found if s.name.startswith(f"{name}.")
    ]
    if chosen := exact or finder.by_name(name):
        return chosen
    known = dict.fromkeys([*(subject.name for subject in found), *source.definitions])
    there = f"there is {', '.join(known)}" if known else "it defines nothing"
    raise LookupError(f"{source.path.name} has no `{name}`; {there}")


def _learner(name: str, shapes: list[Shape], target: Any) -> Subject:
    if shapes:
        return Learner(name, shapes, place(target))
    crash = Crash("we found no method that learns from steps or episodes", *place(target))
    return Unusable(name, crash, own_fault=False)


class _Finder:
    def __init__(self, source: Source, overrides: Overrides) -> None:
        self._source, self._overrides = source, overrides
        self._survey = survey = Survey(source)
        self._loops = {n: t for n, t in survey.whole_loops.items() if not survey.delegates(t)}
        self._prefer_wrappers()
        self._trainers: list[ast.AST] = [*self._loops.values(), *survey.script_loops]

    def _prefer_wrappers(self) -> None:
        """If `sarsa` and `q_learning` each call one loop with a switch, they are the learners."""
        survey = self._survey
        for name, tree in list(self._loops.items()):
            switches = [
                p
                for p in parameters(survey.functions[name])
                if names.setting_role(p.name) is None and not isinstance(p.default, float | None)
            ]
            wrappers = {
                outer: other
                for outer, other in survey.whole_loops.items()
                if survey.delegates(other) == [tree] and is_named_as_learner(outer)
                if not any(isinstance(node, ast.For | ast.While) for node in within(other))
            }
            if switches and len(wrappers) > is_named_as_learner(name):
                del self._loops[name]
                self._loops |= wrappers

    def _shapes(self, target: Any) -> list[Shape]:
        return shapes_of(target, self._overrides, self._source)

    def _script(self, statement: ast.stmt) -> Shape:
        kind = PlanningScript if statement in self._survey.planning_loops else Script
        return kind(self._source, self._overrides, statement, self._survey.syntax)

    def _script_learner(self, name: str, loop: ast.stmt) -> Subject:
        script = self._script(loop)
        return Learner(name, [script], (script.file, loop.lineno))

    def learners(self) -> Iterator[Subject]:
        survey, source = self._survey, self._source
        adapted = Code(survey.adapters.values())
        for name in source.definitions:
            target = source.namespace[name]
            if name in survey.adapters:
                yield _learner(name, self._shapes(target), target)
            elif target in adapted.functions or target in adapted.classes:
                continue
            elif name in survey.classes:
                yield from self._class(name)
            elif self._is_listed(name):
                yield self._function(name)
            elif name in survey.doubtful and not self._is_helper(survey.trees[name]):
                learner = Learner(name, self._shapes(target))
                yield from [learner] * learner.learns()
        loose = [loop for loop in survey.script_loops if not self._belongs_to_agent(loop)]
        loose += survey.planning_loops
        for number, loop in enumerate([] if survey.adapters else loose, 1):
            name = SCRIPT if number == 1 else f"{SCRIPT}{number}"
            yield self._script_learner(name, loop)
        yield from self._broken()

    def _belongs_to_agent(self, loop: ast.AST) -> bool:
        """An agent is checked through its first loop; any further loop is listed by itself."""
        survey = self._survey
        agents = [agent for agent in survey.agents if survey.uses(loop, agent)]
        if loop not in self._trainers or survey.agent_parameter(loop):
            return bool(agents)
        first = {next(t for t in self._trainers if survey.uses(t, agent)) for agent in agents}
        return loop in first and not all(survey.agents[agent].loops for agent in agents)

    def _is_helper(self, tree: ast.AST) -> bool:
        return any(tree in self._survey.syntax.reached(trainer) for trainer in self._trainers)

    def _is_listed(self, name: str) -> bool:
        survey, tree = self._survey, self._survey.trees.get(name)
        if tree is None:
            return False
        if name in self._loops:
            return not self._belongs_to_agent(tree)
        if name in survey.whole_loops:
            return False
        is_planner = (
            name in survey.offline_functions
            and self._shapes(survey.functions[name])[0].kind == "planner"
        )
        callers = [
            *self._trainers,
            *(survey.trees[n] for n in self._partial_learners if n != name and not is_planner),
            *(
                t
                for t in survey.syntax.trees
                if isinstance(t, ast.FunctionDef)
                and t not in survey.trees.values()
                and not is_planner
            ),
        ]
        if any(tree in survey.syntax.reached(caller) for caller in callers):
            return False
        if name.startswith("_"):
            return False
        if is_planner:
            called = [n for n in survey.offline_functions if n != name and n in mentions(tree)]
            return not called or is_named_as_learner(name) or any(map(_is_while, within(tree)))
        return name in self._partial_learners or (is_named_as_learner(name) and is_unfilled(tree))

    @property
    def _partial_learners(self) -> list[str]:
        """Functions that learn from one episode or from data, or in a way that we cannot place."""
        survey = self._survey
        found = []
        for name, tree in survey.trees.items():
            if name in survey.whole_loops:
                continue
            is_fed = name in survey.offline_functions and (
                any(map(updates, within(tree))) or parameters(survey.functions[name])
            )
            has_loop = any(isinstance(node, ast.For | ast.While) for node in within(tree))
            is_other = (
                has_loop
                and any(map(updates, within(tree)))
                and (is_named_as_learner(name) or survey.mentions_rates(within(tree)))
            )
            if (
                is_fed
                or is_other
                or (survey.trains(tree, name) and not self._belongs_to_agent(tree))
            ):
                found.append(name)
        return found

    def _function(self, name: str) -> Subject:
        target = self._source.namespace[name]
        shapes = self._shapes(target)
        if tree := self._survey.whole_loops.get(name):
            shapes += self._callers(tree)
        return _learner(name, shapes, target)

    def _callers(self, tree: ast.AST) -> list[Shape]:
        """Where we cannot make up the arguments of a loop, the author's own call supplies them."""
        survey, found = self._survey, list[Shape]()
        for name, other in survey.whole_loops.items():
            if [t for t in survey.delegates(other) if not survey.delegates(t)] == [tree]:
                found.append(LoopFunction(survey.functions[name], self._overrides, self._source))
        for node in statements(self._source.tree.body):
            if survey.delegates(node) == [tree]:
                found.append(self._script(node))
        for shape in found:
            shape.may_train_again = True
        return found[:2]

    def _class(self, name: str) -> Iterator[Subject]:
        survey, kind = self._survey, self._survey.classes[name]
        common = kind, self._overrides, self._source
        methods = survey.planner_classes.get(name, [])
        for method in methods:
            label = f"{name}.{method}" if len(methods) > 1 else name
            yield _learner(label, [Planner(*common, method=method)], getattr(kind, method))
        if name not in survey.agents:
            return
        loops = survey.agents[name].loops
        if len(loops) > 1:
            for method in loops:
                shape = LoopMethod(*common, method=method)
                yield _learner(f"{name}.{method}", [shape], getattr(kind, method))
            return
        ours = self._shapes(kind)

        def is_its_loop(tree: ast.AST) -> bool:
            return survey.uses(tree, name) and not survey.compares(tree)

        authors = [self._loop_of(n, kind) for n, tree in self._loops.items() if is_its_loop(tree)]
        authors += [self._script(loop) for loop in survey.script_loops if is_its_loop(loop)]
        if (rivals := survey.agents[name].rivals) and not (loops or authors):
            yield from (self._rival(name, method) for method in rivals)
            return
        if loops and (tree := tree_of(getattr(kind, loops[0]))):
            shapes = [ours[0], *authors[:1], *self._callers(tree), *ours[1:]]
        else:
            shapes = [*authors[:1], *ours]
        yield _learner(name, shapes, kind)

    def _rival(self, owner: str, method: str) -> Subject:
        kind = self._survey.classes[owner]
        shape = Agent(kind, self._overrides, self._source, method=method)
        return _learner(f"{owner}.{method}", [shape], getattr(kind, method))

    def _loop_of(self, name: str, kind: type) -> Shape:
        function = self._source.namespace[name]
        also = (kind,) if self._survey.agent_parameter(self._survey.trees[name]) else ()
        shape = LoopFunction(function, self._overrides, self._source, also)
        shape.remark = f"it is trained by the file's `{name}`"
        return shape

    def _broken(self) -> Iterator[Subject]:
        assigned = {name_of(t) for node in ast.walk(self._source.tree) for t in targets(node)}
        for name, error in self._source.broken.items():
            is_hinted = is_named_as_learner(name) or re.search(
                r"(^|_)(train|learn)|agent$", names.snake(name)
            )
            if is_hinted and name not in assigned and self._is_definition(name, error.file):
                yield self._unusable(name)

    @staticmethod
    def _is_definition(name: str, file: str) -> bool:
        text = "".join(linecache.getlines(file))
        return not text or re.search(rf"\b(def|class)\s+{re.escape(name)}\b", text) is not None

    def _unusable(self, name: str) -> Subject:
        error = self._source.broken[name]
        line = linecache.getline(error.file, error.line).removeprefix("#").strip()
        crash = Crash(error.message, error.file, error.line, line)
        return Unusable(name, crash, own_fault=error.own_fault)

    def by_name(self, name: str) -> list[Subject]:
        """Something that was not listed, because we took it for a helper or a driver."""
        survey, source = self._survey, self._source
        owner, _, method = name.rpartition(".")
        if name in survey.trees and survey.agent_parameter(survey.trees[name]):
            kinds = [survey.classes[a] for a in survey.agents if survey.uses(survey.trees[name], a)]
            if kinds:
                return [_learner(name, [self._loop_of(name, kinds[0])], source.namespace[name])]
        if name == SCRIPT:
            every = statements(source.tree.body)
            loops = survey.script_loops or [node for node in every if survey.delegates(node)]
            return [self._script_learner(name, loop) for loop in loops[:1]]
        if name in source.broken and name not in source.definitions:
            return [self._unusable(name)]
        if (
            callable(source.namespace.get(name))
            or type(source.namespace.get(name)) in survey.classes.values()
        ):
            return [self._function(name)]
        if owner in survey.classes and (function := getattr(survey.classes[owner], method, None)):
            common = survey.classes[owner], self._overrides, source
            parts = survey.agents.get(owner)
            if parts and method in parts.rivals:
                return [self._rival(owner, method)]
            if parts and method in parts.learning_methods:
                return [_learner(name, self._shapes(common[0])[-1:], function)]
            kind = LoopMethod if parts else Planner
            return [_learner(name, [kind(*common, method=method)], function)]
        return []


def _is_while(node: ast.AST) -> bool:
    return isinstance(node, ast.While)
