"""Dynamic programming: code that is handed the model, as gymnasium's `P` or as dense arrays."""

from __future__ import annotations

import ast
from types import SimpleNamespace
from typing import Any

import numpy as np

from tdcheck.drive.calling import DrivenCall, Way
from tdcheck.drive.code import parameters, required, tree_of
from tdcheck.drive.guessing import names
from tdcheck.drive.guessing.arguments import Arguments, bind, supply
from tdcheck.drive.guessing.settings import KEEP, REQUIRED, role_of, set_attributes
from tdcheck.drive.guessing.syntax import Syntax, callee, literal, mentions, name_of, steps, within
from tdcheck.model.run import Undrivable

_SWEEPS = 250  # enough for the largest γ of a probe
_SETS = {"S": "states", "A": "actions"}  # as in the tuple (S, A, P, R, γ)
_AXES = {"[s, a, s′]": (0, 1, 2), "[a, s, s′]": (1, 0, 2), "[s, s′, a]": (0, 2, 1)}


def iterates(node: ast.AST) -> bool:
    if isinstance(node, ast.For):
        is_long = any(type(n := literal(part)) is int and n >= 100 for part in within(node.iter))
        roles = names.roles(mentions(node.iter))
        return is_long or bool(roles & {"budget", "steps", "cap"})
    return isinstance(node, ast.While) or callee(node) in ("solve", "inv", "count")


def outcome_size(node: ast.AST) -> int:
    """How many values a loop such as `for p, s, r, done in P[s][a]` takes from each outcome."""
    is_loop = isinstance(node, ast.For | ast.comprehension)
    size = len(getattr(node.target, "elts", ())) if is_loop else 0  # type: ignore[attr-defined]
    return size * (size > 2)


def plans(function: Any, syntax: Syntax) -> bool:
    """Whether a function works a model over until it settles."""
    tree, name = tree_of(function), names.snake(getattr(function, "__name__", ""))
    used = {name_of(node) for node in syntax.find(tree)}
    taken = [p.name for p in parameters(function)]
    has_model = "P" in used or any(names.setting_role(n) == "model" for n in taken if n != "t")
    discounts = {"gamma", "threshold"} & names.roles(used)
    is_named = "_iter" in name or "policy_eval" in name
    iterating = has_model and discounts and syntax.does(tree, iterates)
    return bool(is_named or iterating) and not syntax.does(tree, steps)


class Planning(Way):
    shape = "planner"
    kind = "planner"

    def drive(self, call: DrivenCall) -> object:
        function, syntax = self.target, self.code.syntax
        if set(map(outcome_size, syntax.nodes)) & {3, 4} == {3}:
            _require_absorbing(call)
            for outcomes in (listed for row in call.model.values() for listed in row.values()):
                outcomes[:] = [outcome[:3] for outcome in outcomes]
        if self.method:
            call.held["self"] = owner = self._arguments(call, function).call(function)
            set_attributes(call, owner, call.log.roles())
            function = getattr(owner, self.method)
        arguments = self._arguments(call, function)
        for scope, read in self.code.namespaces:
            for name in read:
                if names.setting_role(name) == "model" and isinstance(scope.get(name), dict):
                    call.patches.item(scope, name, call.model)
        if self.method and not syntax.does(tree_of(function), iterates):
            call.log.note(f"`{self.method}` makes one sweep, so it is called {_SWEEPS} times")
            for _ in range(_SWEEPS):
                arguments.call(function)
        return arguments.call(function)

    def _arguments(self, call: DrivenCall, function: Any) -> Arguments:
        roles = {name: role_of(self, name)[0] for name in required(function)}
        is_indexed = {name: self.usage.aliases(name) & self.usage.indexed for name in roles}
        models = [
            n for n, role in roles.items() if role == "model" or (role == "env" and is_indexed[n])
        ]
        rewards = [n for n, role in roles.items() if role == "rewards"]
        given = (
            dict(zip(models[:1] + rewards[:1], ("model", "rewards"), strict=False))
            if models
            else {}
        )
        values = _dense(call) if len(given) == 2 else (call.model,)
        supplied = dict(zip(given, values, strict=False))
        sizes = {"states": call.probe.n_states, "actions": call.probe.n_actions}
        for name in sorted(roles.keys() & _SETS.keys()):
            is_listed = call.choose("form of S and A", ("lists", "counts")) == "lists"
            size = sizes[given.setdefault(name, _SETS[name])]
            supplied[name] = [*range(size)] if is_listed else size
        # Beside the env, another object whose attributes it reads holds its settings.
        for name in (n for n, role in roles.items() if role is None and "env" in roles.values()):
            if members := self.usage.members(name):
                settings = {member: _setting(call, member) for member in sorted(members)}
                given[name], supplied[name] = "config", SimpleNamespace(**settings)
        return Arguments(bind(call, function, given) | supplied)


def _setting(call: DrivenCall, name: str) -> Any:
    """A planner has few, so one that is named like no other may be its threshold."""
    if (value := supply(call, name, REQUIRED, "setting")) is not KEEP:
        return value
    call.log.supply(name, "threshold", is_sure=False, own_value=None)
    call.log.note(f"the threshold is taken to be the setting `{name}`")
    return call.probe.threshold


def _dense(call: DrivenCall) -> tuple[Any, Any]:
    _require_absorbing(call)
    probe = call.probe
    chance, earned = np.zeros((2, probe.n_states, probe.n_actions, probe.n_states))
    for state, row in enumerate(probe.model or ()):
        for action, outcomes in enumerate(row):
            for probability, following, reward, _ in outcomes:
                chance[state, action, following] += probability
                earned[state, action, following] += probability * reward
    axes = _AXES[order := call.choose("form of the model", [*_AXES])]
    each = np.divide(earned, chance, out=np.zeros_like(earned), where=chance > 0).transpose(axes)
    rewards = {"[s, a]": earned.sum(2), "as the model": each, "[a, s]": earned.sum(2).T}
    call.log.note(f"the model is an array indexed {order}")
    return chance.transpose(axes), rewards[call.choose("form of the rewards", [*rewards])]


def _require_absorbing(call: DrivenCall) -> None:
    """Without `terminated`, a model can be told only if its episodes end in absorbing states."""
    call.log.declare(sees_termination=False)
    model = call.probe.model or ()
    ends = {o[1] for row in model for outcomes in row for o in outcomes if o[3]}
    if any(o[1:3] != (end, 0) and o[0] for end in ends for listed in model[end] for o in listed):
        raise Undrivable("this model cannot be written without a `terminated` flag")
