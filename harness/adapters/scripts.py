"""Top-level scripts, run as far as the end of one training loop."""

from __future__ import annotations

import argparse
import ast
from collections.abc import Iterator, Mapping
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from tdcheck.adapters import names
from tdcheck.adapters.code import Code
from tdcheck.adapters.own_env import env_in
from tdcheck.adapters.rig import Rig, Shape
from tdcheck.adapters.settings import KEEP, REQUIRED, setting
from tdcheck.adapters.surroundings import Copier, changed_settings, short_range
from tdcheck.adapters.syntax import Syntax, mentions, steps
from tdcheck.loading import Source, real_env


def statements(block: list[ast.stmt]) -> Iterator[ast.stmt]:
    """What a script runs, one statement at a time, looking inside each `if`."""
    for node in block:
        if isinstance(node, ast.If):
            yield from statements(node.body + node.orelse)
        elif not isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node


class Script(Shape):
    makes_its_globals = True

    def __init__(
        self, source: Source, overrides: Mapping[str, object], training: ast.stmt, whole: Syntax
    ) -> None:
        super().__init__(None, overrides, source)
        self._source, self._training = source, training
        every = list(statements(source.tree.body))
        place = every.index(training)
        playing = [node for node in every if node is not training and whole.does(node, steps)]
        following = next((every.index(n) for n in playing if every.index(n) > place), len(every))
        self._before = [node for node in every[:place] if node not in playing]
        self._omitted = {*playing, *every[following:]}
        self._after = set(every[place + 1 :])

    @cached_property
    def code(self) -> Code:
        script = ast.Module([*self._before, self._training], [])
        namespace = self._source.namespace
        used = [namespace[name] for name in sorted(mentions(self._training)) if name in namespace]
        return Code([], script, used)

    def drive(self, rig: Rig) -> object:
        namespace: dict[str, Any] = {}
        rig.held.maps.append(namespace)
        if rig.shrinks:
            namespace["range"] = short_range(rig)
        # What follows the loop is run only if the table does not exist without it.
        omitted = self._omitted | rig.reading.choose("where to stop", (self._after, set()))
        self._source.run_script(self._settings(rig), namespace, omitted, self._training)
        return None

    def _settings(self, rig: Rig) -> dict[str, Any]:
        source, copier = self._source, Copier(rig)
        constants = source.script_constants()
        found = changed_settings(rig, constants, "global", set())
        for name, value in source.namespace.items():
            is_options = isinstance(value, argparse.Namespace | SimpleNamespace)
            is_home_made = env_in(value) is not None and real_env(value) is None
            if name in self.usage.read and (is_options or is_home_made):
                found[name] = copier.copy(value, set())
            elif isinstance(settings := constants.get(name), dict) and (
                changed := changed_settings(rig, settings, "setting", set())
            ):
                found[name] = settings | changed
        for name in source.broken.keys() & self.usage.read - constants.keys():
            if names.setting_role(name) in ("alpha", "gamma", "epsilon", "episodes"):
                found[name] = setting(rig, name, REQUIRED, "global")
        return {name: value for name, value in found.items() if value is not KEEP}
