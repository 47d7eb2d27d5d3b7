"""Dynamic programming: code that is handed the model, as gymnasium's `P` or as dense arrays."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from tdcheck.drive import names
from tdcheck.drive.binding import bind, set_attributes
from tdcheck.drive.cells import NotATable, read_cells
from tdcheck.drive.code import parameters, tree_of
from tdcheck.drive.paths import search
from tdcheck.drive.rig import Rig, Shape
from tdcheck.drive.syntax import base_of, callee, mentions, name_of, targets, within
from tdcheck.model.run import Undrivable

MODEL = re.compile(
    r"p|t|probs?|model|dynamics|trans(ition)?s?(_?(probs?|probabilities|matrix|model))?"
)
_REWARDS = re.compile(r"r|rewards?(_?(matrix|table))?")
_SWEEPS = 250  # enough for the largest γ of a probe
_READS_IN_A_SWEEP = 2


def iterates(node: ast.AST) -> bool:
    if isinstance(node, ast.For):
        roles = {names.setting_role(name) for name in mentions(node.iter)}
        is_long = any(
            getattr(n, "value", 0) in range(100, 10**9)
            for n in within(node.iter)
            if isinstance(n, ast.Constant) and type(n.value) is int
        )
        return is_long or bool(roles & {"budget", "steps?", "cap"})
    return isinstance(node, ast.While) or callee(node) in ("solve", "inv", "count")


class _Outcomes(list[Any]):
    reads = 0

    def __iter__(self) -> Iterator[Any]:
        self.reads += 1
        return super().__iter__()

    def __getitem__(self, index: Any) -> Any:
        self.reads += index == 0
        return super().__getitem__(index)


def unpacks_outcomes(node: ast.AST) -> int:
    """How many values a loop such as `for p, s, r, done in P[s][a]` takes from each outcome."""
    if isinstance(node, ast.For | ast.comprehension) and isinstance(node.target, ast.Tuple):
        return len(node.target.elts) * (len(node.target.elts) > 2)
    return 0


class Planner(Shape):
    kind = "planner"

    @cached_property
    def _has_flags(self) -> bool:
        """Whether it unpacks outcomes with `terminated`, rather than as three values."""
        sizes = set(map(unpacks_outcomes, self.code.syntax.nodes))
        return 4 in sizes or 3 not in sizes

    def drive(self, rig: Rig) -> object:
        model = listed_model(rig, 4 if self._has_flags else 3)
        function = self.target
        if self.method:
            rig.held["self"] = owner = self._arguments(rig, function, model).call(function)
            set_attributes(rig, owner)
            function = getattr(owner, self.method)
        arguments = self._arguments(rig, function, model)
        for scope, read in self.code.namespaces:
            for name in read:
                if MODEL.fullmatch(names.snake(name)) and isinstance(scope.get(name), dict):
                    rig.patches.item(scope, name, model)
        if not self._has_flags:
            _require_absorbing(rig)
        result = arguments.call(function)
        tree = tree_of(function)
        loops = tree is None or self.code.syntax.does(tree, iterates)
        if self.method and not loops and rig.sweeps and rig.sweeps() <= _READS_IN_A_SWEEP:
            rig.note(f"`{self.method}` makes one sweep, so we call it {_SWEEPS} times")
            for _ in range(_SWEEPS):
                result = arguments.call(function)
        rig.policy = find_policy(rig, result, tree)
        return result

    def _arguments(self, rig: Rig, function: Any, model: Any) -> Any:
        written = [p.name for p in parameters(function) if p.default is p.empty]
        forced = [name for name in written if self.overrides.get(name) == "model"]
        models = forced or [name for name in written if MODEL.fullmatch(names.snake(name))]
        rewards = [name for name in written if _REWARDS.fullmatch(names.snake(name))]
        if models and rewards:
            return bind(rig, function, self._dense(rig, models[0], rewards[0]))
        for name in written:
            if names.setting_role(name) == "env" and self.usage.aliases(name) & self.usage.indexed:
                models.append(name)
        return bind(rig, function, dict.fromkeys(models[:1], model))

    def _dense(self, rig: Rig, transitions: str, rewards: str) -> dict[str, Any]:
        _require_absorbing(rig)
        lookups = (ast.unparse(n) for n in self.code.syntax.nodes if isinstance(n, ast.Subscript))
        if any(re.fullmatch(rf"{transitions}\[.*\]\[.*\]\[\d\]", text) for text in lookups):
            raise Undrivable(f"`{transitions}` is a model in a form of its own")
        if self._rewards_states(rewards):
            raise Undrivable(f"`{rewards}` rewards states, and our models reward transitions")
        probe = rig.probe
        chance = np.zeros((probe.n_states, probe.n_actions, probe.n_states))
        earned = np.zeros_like(chance)
        for state, row in enumerate(probe.model or ()):
            for action, outcomes in enumerate(row):
                for probability, following, reward, _ in outcomes:
                    chance[state, action, following] += probability
                    earned[state, action, following] += probability * reward
        each = np.divide(earned, chance, out=np.zeros_like(earned), where=chance > 0)
        axes = rig.reading.choose("form of the model", ((0, 1, 2), (1, 0, 2), (0, 2, 1)))
        mean = earned.sum(axis=2)
        forms = (mean, each.transpose(axes), mean.T)
        rig.sweeps = None
        rig.note(f"the model is the arrays `{transitions}` and `{rewards}`")
        chosen = rig.reading.choose("form of the rewards", forms)
        return {transitions: chance.transpose(axes), rewards: chosen}

    def _rewards_states(self, name: str) -> bool:
        lookups = [n for n in self.code.syntax.nodes if isinstance(n, ast.Subscript)]
        deeper = {lookup.value for lookup in lookups}
        mine = [n for n in lookups if name_of(n.value) in self.usage.aliases(name)]
        return bool(mine) and all(
            n not in deeper
            and isinstance(n.slice, ast.Name)
            and "action" not in map(names.transition_role, mentions(n.slice))
            for n in mine
        )


def listed_model(rig: Rig, size: int = 4) -> dict[int, dict[int, list[Any]]]:
    """The probe's model as gymnasium's `P`. It counts the passes that are made over it."""
    model: dict[int, dict[int, Any]] = {
        state: {action: _Outcomes(o[:size] for o in listed) for action, listed in enumerate(row)}
        for state, row in enumerate(rig.probe.model or ())
    }
    rig.session.model = model
    rig.sweeps = lambda: max(listed.reads for row in model.values() for listed in row.values())
    return model


def _require_absorbing(rig: Rig) -> None:
    """Without `terminated`, a model can be told only if its episodes end in absorbing states."""
    rig.sees_termination = False
    model = rig.probe.model or ()
    ends = {o[1] for row in model for outcomes in row for o in outcomes if o[3]}
    if any(o[1:3] != (end, 0) and o[0] for end in ends for listed in model[end] for o in listed):
        raise Undrivable("this model cannot be written without a `terminated` flag")


def find_policy(rig: Rig, result: object, run: ast.AST | None = None) -> list[list[float]] | None:
    """In the result, or in a variable that the code which was `run` writes."""
    n_states, n_actions = rig.probe.n_states, rig.probe.n_actions
    parts = result if isinstance(result, tuple) else (result,)
    found: list[tuple[str, Any]] = [
        ("policy", [part(s) for s in range(n_states)]) for part in parts if callable(part)
    ]
    writes = rig.shape.code.syntax.find(run, lambda node: bool(targets(node))) if run else ()
    written = {
        base_of(t) for n in writes for whole in targets(n) for t in getattr(whole, "elts", [whole])
    }
    found += [(p.name, v) for p, v in search({"result": result}, "held")]
    found += [(p.name, v) for p, v in search(rig.held, "held") if p.name in written]
    policies = []
    malformed: list[list[float]] | None = None
    for name, table in found:
        try:
            cells = read_cells(table)
        except NotATable:
            continue
        if names.VALUE_TABLE.search(names.snake(name)) or not cells:
            continue
        if all(len(key) == 1 and value in range(n_actions) for key, value in cells.items()):
            cells = {(*key, int(value)): 1.0 for key, value in cells.items()}
        rows = [[cells.get((s, a), 0.0) for a in range(n_actions)] for s in range(n_states)]
        live = [row for state, row in enumerate(rows) if state not in rig.probe.terminal]
        if all(min(row) >= 0 and abs(sum(row) - 1) < 1e-6 for row in live):
            policies.append([row if sum(row) else [1 / n_actions] * n_actions for row in rows])
        elif name == "result" and len(parts) == 2 and _is_malformed(table, live):
            malformed = []
    # Values that are all zero look like a policy too, so one that varies is the better guess.
    return max(policies, key=lambda rows: any(row[0] != 1 for row in rows), default=malformed)


def _is_malformed(table: object, rows: list[list[float]]) -> bool:
    """An array that can only be meant as a policy: a wrong number of actions, or one a row."""
    if not isinstance(table, np.ndarray):
        return False
    if table.ndim == 1:
        return table.dtype.kind == "i" and len(table) == len(rows[0])
    return all(np.count_nonzero(row) == 1 for row in rows) and len({*map(sum, rows)}) == 1
