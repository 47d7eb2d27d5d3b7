"""Reads a whole file: which of its definitions learn, and which merely help or call the others."""

from __future__ import annotations

import ast
import inspect
import itertools
import re
from functools import cached_property
from typing import Any

from tdcheck.drive import names
from tdcheck.drive.anatomy import Anatomy, anatomy, is_unfilled
from tdcheck.drive.code import Code, methods, parameters, plain, tree_of
from tdcheck.drive.own_env import is_env_class
from tdcheck.drive.planners import iterates, unpacks_outcomes
from tdcheck.drive.protocol import options_of
from tdcheck.drive.recorded import experience_roles
from tdcheck.drive.scripts import statements
from tdcheck.drive.shapes import planning_methods, plans
from tdcheck.drive.syntax import (
    Syntax,
    callee,
    mentions,
    name_of,
    steps,
    targets,
    updates,
    within,
)
from tdcheck.drive.transitions import parameter_roles
from tdcheck.load import Source

_OTHER_METHOD = re.compile(r"approx|linear|deep|dqn|neural|critic|gradient", re.IGNORECASE)
_NOT_TABULAR = re.compile(rf"{_OTHER_METHOD.pattern}|pacman|model$|buffer|^tests?$", re.IGNORECASE)
_NOT_A_RULE = re.compile(r"error|delta|target|return$|returns$|rms")


def is_named_as_learner(name: str) -> bool:
    name = names.snake(name)
    is_helper = names.NOT_TRAINING.search(name) and not re.search(r"(policy|mc|td)\w*_eval", name)
    return bool(names.ALGORITHM.search(name)) and not is_helper


def _reads_model(node: ast.AST) -> bool:
    return unpacks_outcomes(node) == 4 and "P" in mentions(getattr(node, "iter", node))


class Survey:
    def __init__(self, source: Source) -> None:
        self.source = source
        defined = {name: source.namespace[name] for name in source.definitions}
        self.classes = {n: v for n, v in defined.items() if isinstance(v, type)}
        self.adapters = {n: v for n, v in defined.items() if options_of(v)}
        self.functions = {
            name: value
            for name, value in defined.items()
            if inspect.isfunction(plain(value)) and name not in self.adapters
        }
        self.trees = {n: tree for n, f in self.functions.items() if (tree := tree_of(f))}
        used = (source.namespace.get(name) for name in sorted(mentions(source.tree)))
        self.code = Code(defined.values(), source.tree, used)
        self.syntax: Syntax = self.code.syntax

    @cached_property
    def agents(self) -> dict[str, Anatomy]:
        """The classes that learn, without the bases that leave the learning to others."""
        found = {}
        for name, kind in self.classes.items():
            if is_env_class(kind) or inspect.isabstract(kind) or _NOT_TABULAR.search(name):
                continue
            parts = anatomy(kind)
            if not (parts.is_agent or parts.loops):
                continue
            syntax = Code([kind]).syntax
            if any(map(_reads_model, syntax.nodes)) and not self.mentions_rates(syntax.nodes):
                continue  # a planner, which steps the env only to try its policy
            learns = any(map(updates, syntax.nodes))
            is_base = any(
                other is not kind and kind in other.__mro__ for other in self.classes.values()
            )
            if is_base and not (learns and self._is_complete(kind)):
                continue
            is_hinted = is_named_as_learner(name) or self.mentions_rates(syntax.nodes)
            if learns or (is_hinted and not re.search(r"base|abstract|random", name.lower())):
                found[name] = parts
        return found

    @staticmethod
    def _is_complete(kind: type) -> bool:
        found = methods(kind)
        used = {
            node.attr
            for method in found.values()
            for node in within(tree_of(method) or ast.Pass())
            if isinstance(node, ast.Attribute) and name_of(node.value) == "self"
        }
        return not any(is_unfilled(tree_of(found[name])) for name in used & found.keys())

    @staticmethod
    def mentions_rates(nodes: Any) -> bool:
        written = {getattr(node, "arg", None) or name_of(node) for node in nodes}
        return {"alpha", "gamma"} <= set(map(names.setting_role, written - {None, ""}))

    @cached_property
    def planner_classes(self) -> dict[str, list[str]]:
        others = (
            n
            for n in self.classes
            if n not in self.agents
            and not is_env_class(self.classes[n])
            and not _NOT_TABULAR.search(n)
        )
        return {name: found for name in others if (found := planning_methods(self.classes[name]))}

    def trains(self, node: ast.AST, name: str = "") -> bool:
        """Whether a function or statement steps an env in order to learn."""
        syntax = self.syntax
        if not syntax.does(node, steps):
            return False
        if any(_OTHER_METHOD.search(used) for used in mentions(node) & self.classes.keys()):
            return False
        is_helper = names.NOT_TRAINING.search(names.snake(name))
        writers = [part for part in syntax.reached(node) if any(map(updates, within(part)))]
        if writers and all(part is not node and self._plans(part) for part in writers):
            return False  # it solves the model, and then tries the policy
        if writers:
            return not is_helper or any(map(updates, within(node))) or is_named_as_learner(name)
        is_hinted = is_named_as_learner(name) or self.mentions_rates(within(node))
        reached = [n for part in syntax.reached(node) for n in within(part)]
        discounts = any(names.setting_role(name_of(n)) in ("alpha", "gamma") for n in reached)
        discounts |= self.mentions_rates(reached)
        return (
            is_hinted and discounts and not is_helper and syntax.does(node, syntax.is_episode_loop)
        )

    def _plans(self, tree: ast.AST) -> bool:
        reads_model = "P" in mentions(tree) or self.syntax.does(tree, _reads_model)
        return reads_model and not self.syntax.does(tree, steps)

    @cached_property
    def whole_loops(self) -> dict[str, ast.FunctionDef]:
        """The functions that train over many episodes."""
        return {
            name: tree
            for name, tree in self.trees.items()
            if self.trains(tree, name) and self.syntax.does(tree, self.syntax.is_episode_loop)
        }

    @cached_property
    def _loop_methods(self) -> list[ast.AST]:
        found = (
            tree_of(getattr(self.classes[name], method))
            for name, parts in self.agents.items()
            for method in parts.loops
        )
        return [t for t in found if t and self.syntax.does(t, self.syntax.is_episode_loop)]

    def delegates(self, node: ast.AST) -> list[ast.AST]:
        """The other whole training loops that this code runs."""
        loops = [*self.whole_loops.values(), *self._loop_methods]
        called = [t for t in self.syntax.reached(node) if t is not node and t in loops]
        steps_itself = any(map(steps, within(node))) and any(map(updates, within(node)))
        return [] if steps_itself else called

    @cached_property
    def script_loops(self) -> list[ast.stmt]:
        """The top-level statements that are training loops of their own."""
        every = list(statements(self.source.tree.body))
        loops = [
            node
            for node in every
            if any(map(self.syntax.is_stepping_loop, within(node))) and not self.delegates(node)
        ]
        training = [node for node in loops if self.trains(node)]
        if training or self.whole_loops or self.agents or self.planning_loops:
            return training
        # Monte Carlo that only collects in its loop, or a loop whose update has gone astray.
        roles = set(map(names.setting_role, mentions(self.source.tree)))
        learns = any(map(updates, self.syntax.nodes)) or (
            roles & {"gamma", "returns", "counts", "n?"} and roles & {"q", "v"}
        )
        whole = [node for node in loops if self.syntax.does(node, self.syntax.is_episode_loop)]
        return whole[:1] if learns and not self.offline_functions else []

    @cached_property
    def planning_loops(self) -> list[ast.stmt]:
        """The top-level loops that sweep `P` for its best values, if no function does."""

        def is_best(node: ast.AST) -> bool:
            return callee(node) in ("max", "amax", "argmax")

        does = self.syntax.does
        if self.offline_functions or self.planner_classes:
            return []
        return [
            node
            for node in statements(self.source.tree.body)
            if iterates(node) and does(node, _reads_model) and does(node, is_best)
            if does(node, updates) and not does(node, steps)
        ]

    @cached_property
    def offline_functions(self) -> list[str]:
        """Planners, and functions that are handed steps or episodes."""
        found = []
        for name, tree in self.trees.items():
            function, syntax = self.functions[name], self.syntax
            if syntax.does(tree, steps):
                continue
            roles = set(parameter_roles(function).values())
            is_fed = experience_roles(function, {}) or roles & {"reward", "transition"}
            learns = syntax.does(tree, updates)
            if not learns and not _NOT_A_RULE.search(names.snake(name)):
                has_table = any(
                    names.setting_role(p.name) in ("q", "v") for p in parameters(function)
                )
                learns = is_named_as_learner(name) or (
                    has_table and self.mentions_rates(within(tree))
                )
            if (is_fed and learns) or plans(function, syntax):
                found.append(name)
        return found

    @cached_property
    def doubtful(self) -> list[str]:
        """Functions that discount rewards over many episodes, but write no table that we see."""
        syntax = self.syntax
        return [
            name
            for name, tree in self.trees.items()
            if name not in self.whole_loops and name not in self.offline_functions
            if "data" in experience_roles(self.functions[name], {}).values()
            or any(names.setting_role(a.arg) == "episode_maker" for a in tree.args.args)
            or (syntax.does(tree, syntax.is_episode_loop) and not self.delegates(tree))
            if any(names.setting_role(name) == "gamma" for name in mentions(tree))
        ]

    def uses(self, node: ast.AST, agent: str) -> bool:
        """Whether a training loop is, or could be, the loop of this agent class."""
        parts, kind = self.agents[agent], self.classes[agent]
        reached = self.syntax.reached(node)
        called = {callee(n) for part in reached for n in within(part) if not steps(n)}
        if not called & {*parts.learning_methods, *parts.loops} and not any(
            tree_of(method) in reached and self.syntax.does(tree_of(method), updates)  # type: ignore[arg-type]
            for method in methods(kind).values()
        ):
            return False
        if self.agent_parameter(node):
            return True
        named = {
            name
            for part in [node, *(t for t in reached if t in self.trees.values())]
            for name in mentions(part)
        }
        if not isinstance(node, ast.FunctionDef) and (built := self._built_before(node, named)):
            return agent in built
        made = {type(self.source.namespace.get(name)) for name in named}
        return (
            agent in named
            or kind in made
            or (len(self.agents) == 1 and not any(map(updates, within(node))))
        )

    def compares(self, node: ast.AST) -> bool:
        """Whether one loop trains several agents by turns."""
        built = (n for n in ast.walk(self.source.tree) if isinstance(n, ast.Assign))
        agents = {name_of(n.targets[0]) for n in built if callee(n.value) in self.agents}
        loops = (n for n in within(node) if self.syntax.is_episode_loop(n))
        return any(len(agents & mentions(loop)) > 1 for loop in loops)

    def _built_before(self, loop: ast.AST, used: set[str]) -> set[str]:
        """The agent classes of a script's variables when it reaches a loop."""
        latest: dict[str, str] = {}
        for node in itertools.takewhile(lambda n: n is not loop, statements(self.source.tree.body)):
            latest |= dict.fromkeys(
                map(name_of, targets(node)), callee(getattr(node, "value", node))
            )
        return {*(latest.get(name, "") for name in used), *used} & self.agents.keys()

    @staticmethod
    def agent_parameter(node: ast.AST) -> bool:
        arguments = node.args.args if isinstance(node, ast.FunctionDef) else []
        used = {name_of(n.value) for n in within(node) if isinstance(n, ast.Attribute)}
        return any(
            names.setting_role(a.arg) in ("agent", "agent_class")
            and (a.arg in used or not a.arg.startswith("algo"))  # or else it is a switch
            for a in arguments
        )
