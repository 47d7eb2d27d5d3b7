"""Top-level scripts, run as far as the end of one training loop."""

from __future__ import annotations

import argparse
import ast
import itertools
from collections.abc import Iterator, Mapping
from functools import cached_property
from types import ModuleType, SimpleNamespace
from typing import Any

from tdcheck.drive import names
from tdcheck.drive.binding import is_settable, set_attributes
from tdcheck.drive.code import Code
from tdcheck.drive.env import ProbeEnv
from tdcheck.drive.own_env import env_in
from tdcheck.drive.planners import find_policy, listed_model
from tdcheck.drive.rig import Rig, Shape
from tdcheck.drive.settings import KEEP, setting
from tdcheck.drive.surroundings import changed_settings, short_range, wraps_probe
from tdcheck.drive.syntax import Syntax, base_of, mentions, name_of, resets, steps, targets
from tdcheck.load import Source
from tdcheck.load.statements import bound_names


def statements(block: list[ast.stmt]) -> Iterator[ast.stmt]:
    """What a script runs, one statement at a time, looking inside each `if`."""
    for node in block:
        if isinstance(node, ast.If):
            yield from statements(node.body + node.orelse)
        elif not isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node


class Script(Shape):
    def __init__(
        self, source: Source, overrides: Mapping[str, object], training: ast.stmt, whole: Syntax
    ) -> None:
        super().__init__(None, overrides, source)
        self.file, tree = source.script_of(training)
        self._training, self._run = training, source.script_runner(training)
        every = list(statements(tree.body))
        before, after = every[: every.index(training)], every[every.index(training) + 1 :]
        playing = {node for node in before + after if whole.does(node, steps)}
        made = [n for n in before if "env" in map(names.setting_role, map(name_of, targets(n)))]
        earlier = before[: before.index(made[-1])] if made else []
        playing |= {node for node in earlier if whole.does(node, resets)}  # of some other env
        self._set_up = [node for node in before if node not in playing]
        self._omitted = {*playing, *itertools.dropwhile(lambda node: node not in playing, after)}
        self._after = set(after)
        others = (
            name
            for node in tree.body + every
            if node is not training and not isinstance(node, ast.If)
            for name in bound_names(node)
        )
        self.own_names = frozenset(bound_names(training)).difference(others)

    @cached_property
    def _needed(self) -> list[ast.stmt]:
        """The statements of the set-up that the training depends on, by the names in them."""
        wanted = mentions(self._training)
        definitions = Code([], used=[self.neighbours.get(name) for name in sorted(wanted)])
        wanted |= definitions.global_names
        needed = []
        for node in reversed(self._set_up):
            if not isinstance(node, ast.Assign) or wanted & {*map(base_of, _parts(node.targets))}:
                needed.append(node)
                wanted |= mentions(node) if isinstance(node, ast.Assign) else set()
        return needed[::-1]

    @cached_property
    def code(self) -> Code:
        script = ast.Module([*self._needed, self._training], [])
        assignments = [node for node in self._needed if isinstance(node, ast.Assign)]
        used = {name for node in (*assignments, self._training) for name in mentions(node)}
        return Code([], script, [self.neighbours.get(name) for name in sorted(used)])

    def drive(self, rig: Rig) -> object:
        namespace: dict[str, Any] = {"range": short_range(rig)} if rig.shrinks else {}
        rig.held.maps.append(namespace)
        # What follows the loop is run only if the table does not exist without it.
        omitted = self._omitted | rig.reading.choose("where to stop", (self._after, set()))
        self._run(omitted, lambda name, value: self._adjust(rig, name, value), namespace)
        return None

    def _adjust(self, rig: Rig, name: str, value: Any) -> Any:
        if rig.session.visits or name not in self.usage.read & self.code.global_names:
            return value
        is_unset = value is None and names.setting_role(name) in ("alpha", "gamma", "episodes")
        if is_settable(rig, name, value) or is_unset:
            changed = setting(rig, name, value, "global")
            return value if changed is KEEP else changed
        if (real := env_in(value)) is not None:
            is_ours = isinstance(getattr(real, "unwrapped", None), ProbeEnv) or wraps_probe(value)
            return value if is_ours else rig.stand_in(real)
        # What another module made outlives the run, so it must be put back.
        if isinstance(value, dict):
            for key, changed in changed_settings(rig, value, "setting", set()).items():
                rig.patches.item(value, key, changed)
        elif isinstance(value, argparse.Namespace | SimpleNamespace) or (
            not isinstance(value, type | ModuleType) and self.code.owns_class(type(value))
        ):
            attributes = getattr(value, "__dict__", {})
            rig.patches.callback(_restore, attributes, attributes.copy())
            set_attributes(rig, value)
        return value


class PlanningScript(Script):
    kind = "planner"

    def drive(self, rig: Rig) -> object:
        listed_model(rig)
        super().drive(rig)
        rig.policy = find_policy(rig, None, self._training)
        return None


def _restore(attributes: dict[str, Any], before: dict[str, Any]) -> None:
    attributes.clear()
    attributes.update(before)


def _parts(written: list[ast.expr]) -> list[ast.expr]:
    return [part for target in written for part in getattr(target, "elts", [target])]
