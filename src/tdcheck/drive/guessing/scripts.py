"""Top-level scripts, run as far as the end of one training loop."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

from tdcheck.drive.calling import Context, DrivenCall, Way
from tdcheck.drive.code import UserCode
from tdcheck.drive.env import ProbeEnv
from tdcheck.drive.guessing.scopes import TO_THE_END, Copier, is_plain_object, shortened_range
from tdcheck.drive.guessing.settings import KEEP, changed_settings, set_attributes
from tdcheck.drive.guessing.syntax import Syntax, base_of, mentions, resets, steps, targets
from tdcheck.drive.hastening import sooner
from tdcheck.load import Source, real_env

SCRIPT = "__main__"


def statements(block: list[ast.stmt]) -> Iterator[ast.stmt]:
    """What a script runs, one statement at a time, looking inside each `if`."""
    for node in block:
        if isinstance(node, ast.If):
            yield from statements(node.body + node.orelse)
        elif not isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node


class TrainingScript(Way):
    shape = "script"

    def __init__(self, training: ast.stmt, context: Context, source: Source, whole: Syntax) -> None:
        super().__init__(None, context)
        self._training, self._run = training, source.script_runner(training)
        self.kind = "online" if whole.does(training, steps) else "planner"
        self._file, tree = source.script_of(training)
        every = list(statements(tree.body))
        before, self.after = every[: every.index(training)], every[every.index(training) + 1 :]
        playing = {node for node in before + self.after if whole.does(node, steps)}
        made = [index for index, node in enumerate(before) if "env" in map(base_of, targets(node))]
        playing |= {node for node in before[: max(made, default=0)] if whole.does(node, resets)}
        self._set_up = [node for node in before if node not in playing]
        self._omitted = {*playing, *itertools.dropwhile(lambda n: n not in playing, self.after)}

    @property
    def tree(self) -> ast.AST:
        return self._training

    @property
    def place(self) -> tuple[str, int]:
        return self._file, self._training.lineno

    @cached_property
    def code(self) -> UserCode:
        """The training, and the statements of the set-up that it depends on."""
        needed, wanted = [self._training], mentions(self._training)
        wanted |= UserCode([], used=map(self.scope.get, sorted(wanted))).global_names
        for node in reversed(self._set_up):
            if wanted.intersection(map(base_of, targets(node))):
                needed.insert(0, node)
                wanted |= mentions(node)
        script = ast.Module(needed, [])
        return UserCode([], script, map(self.scope.get, sorted(mentions(script))))

    def drive(self, call: DrivenCall) -> object:
        call.scopes.pop(self.scope.get("__name__", "?"), None)
        call.scopes[SCRIPT] = shortened_range(call)
        # What follows the loop is run only if it is asked for, or the table needs it.
        goes_on = call.plan.picks.get(TO_THE_END) or call.probe.asks_aside
        omitted = self._omitted.union(() if goes_on else self.after)
        recode = sooner if call.probe.hastens else None
        self._run(omitted, partial(self._adjust, call), call.scopes[SCRIPT], recode)
        return None

    def _adjust(self, call: DrivenCall, name: str, value: Any) -> Any:
        if call.session.visits or name not in self.usage.read & self.code.global_names:
            return value
        if (real := real_env(value)) is not None:
            return value if isinstance(real.unwrapped, ProbeEnv) else ProbeEnv(call, real)
        is_object = is_plain_object(call, value)
        is_imported = any(value is kept for kept in self.scope.values())
        if is_imported and (fresh := Copier(call).copy(value)) is not KEEP:  # it outlives the run
            return fresh
        if is_object:
            set_attributes(call, value, ())
        elif isinstance(value, dict):
            value.update(changed_settings(call, value, "setting"))
        return changed_settings(call, {name: value}, "global").get(name, value)
