"""What code takes for granted about its env, told from the numbers and names written into it."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from tdcheck.drive import names
from tdcheck.drive.syntax import Loop, Syntax, callee, mentions, name_of, resets, targets, within

_PICKS = {"randint", "integers", "randrange", "choice"}


class Assumptions:
    def __init__(self, syntax: Syntax, scope: Mapping[str, Any], file: ast.AST | None) -> None:
        self.syntax, self._scope, self._file = syntax, scope, file

    def _value(self, node: ast.AST) -> Any:
        """The value of a literal or of a global, or None."""
        try:
            return (
                self._scope.get(node.id) if isinstance(node, ast.Name) else ast.literal_eval(node)
            )
        except (ValueError, TypeError):
            return None

    @cached_property
    def terminal_states(self) -> tuple[int, ...]:
        """The states that it tests for by number, as in `while state != 47`."""
        found: set[Any] = set()
        for node in self.syntax.nodes:
            if (
                isinstance(node, ast.Compare)
                and isinstance(node.ops[0], ast.Eq | ast.NotEq | ast.In | ast.NotIn)
                and names.transition_role(name_of(node.left)) in ("state", "next_state")
            ):
                value = self._value(node.comparators[0])
                values = value if isinstance(value, list | tuple | set) else [value]
                found |= {state for state in values if type(state) is int and 0 <= state < 1000}
        return tuple(sorted(found))

    @cached_property
    def action_names(self) -> tuple[Any, ...]:
        """Its own list of actions, if they are not simply numbered from 0."""
        written = [
            (name_of(t), n.value)
            for n in self.syntax.nodes
            if isinstance(n, ast.Assign)
            for t in n.targets
        ]
        written += [(node.id, node) for node in self.syntax.nodes if isinstance(node, ast.Name)]
        for arguments in (node for node in self.syntax.nodes if isinstance(node, ast.arguments)):
            written += zip(
                [a.arg for a in arguments.args][::-1], arguments.defaults[::-1], strict=False
            )
        for name, node in written:
            value: Any = (
                self._value(node)
                if names.setting_role(name) in ("actions", "action_space")
                else None
            )
            is_listed = isinstance(value, list | tuple) and all(
                isinstance(a, str | int | tuple) for a in value
            )
            if is_listed and len(value) > 1 and list(value) != list(range(len(value))):
                return tuple(value)
        return ()

    @cached_property
    def stops_early(self) -> bool:
        """Whether its loop over episodes ends once some number is good enough."""
        loops = (loop for loop in self.syntax.stepping_loops if self.syntax.nests(loop))
        for loop in loops:
            inner = {
                n
                for part in within(loop)
                if isinstance(part, Loop) and part is not loop
                for n in within(part)
            }
            for case in (n for n in within(loop) if isinstance(n, ast.If) and n not in inner):
                leaves = any(isinstance(line, ast.Break | ast.Return) for line in case.body)
                if leaves and any(
                    isinstance(n, ast.Lt | ast.LtE | ast.Gt | ast.GtE) for n in within(case.test)
                ):
                    return "episodes" not in map(names.setting_role, mentions(case.test))
        return False

    @cached_property
    def splits_budget(self) -> bool:
        """Whether it runs its episodes in batches, as ten bars of `episodes // 10` each, or keeps
        the last so many apart, as in `episode > episodes - 3000`."""
        has_tail = any(
            isinstance(node, ast.BinOp)
            and isinstance(node.op, ast.Sub)
            and names.setting_role(name_of(node.left)) in ("episodes", "budget")
            and type(count := self._value(node.right)) is int
            and count >= 10
            for test in self.syntax.nodes
            if isinstance(test, ast.Compare)
            for node in within(test)
        )
        loops = self.syntax.stepping_loops
        return has_tail or (self.divides and any(map(self.syntax.is_loop_of_runs, loops)))

    @cached_property
    def divides(self) -> bool:
        """Whether it takes a fraction of its budget."""
        return any(
            isinstance(node, ast.BinOp)
            and isinstance(node.op, ast.Div | ast.FloorDiv)
            and names.setting_role(name_of(node.left)) in ("episodes", "budget")
            for node in self.syntax.nodes
        )

    @cached_property
    def names_its_states(self) -> bool:
        """Whether a value table is written out, as in `Q = {"A": [0, 0], "B": [0]}`."""
        return any(
            isinstance(node, ast.Assign)
            and names.VALUE_TABLE.search(names.snake(name_of(node.targets[0])))
            and getattr(node.value, "keys", None)
            for node in self.syntax.nodes
        )

    @cached_property
    def draws_arrays(self) -> bool:
        """Whether it draws an array of one number, to use as that number."""
        calls = (n for n in self.syntax.nodes if isinstance(n, ast.Call) and callee(n) in _PICKS)
        return any(
            self._value(size) == 1
            for call in calls
            for size in (*call.args[1:], *(k.value for k in call.keywords if k.arg == "size"))
        )

    @cached_property
    def prints_integers(self) -> bool:
        """Whether it has a format such as `{total:5d}`, which a sum of our rewards may not fit."""
        nodes = self.syntax.nodes
        texts = [n.value for n in nodes if isinstance(n, ast.Constant) and type(n.value) is str]
        texts += [ast.unparse(node) for node in nodes if isinstance(node, ast.JoinedStr)]
        return any(re.search(r":[^{}]*d}", text) for text in texts)

    @cached_property
    def reshaped_rewards(self) -> frozenset[str]:
        """Variables for the reward, to which it gives a number of its own in some cases."""
        cases = (node for node in self.syntax.nodes if isinstance(node, ast.If))
        return frozenset(
            target.id
            for case in cases
            for line in (*case.body, *case.orelse)
            for target in targets(line)
            if isinstance(target, ast.Name) and names.transition_role(target.id) == "reward"
            if type(self._value(getattr(line, "value", line))) in (int, float)
        )

    @cached_property
    def absorbing_ends(self) -> bool:
        """Whether it is written for envs in which nothing follows a terminal state."""
        nodes = ast.walk(self._file) if self._file else ()
        words = " ".join(
            str(getattr(n, "value", "") if isinstance(n, ast.Constant) else name_of(n))
            + str(getattr(n, "module", ""))
            for n in nodes
        ).lower()
        return bool(re.search("frozen.?lake|lake_env|grid.?world", words)) and not re.search(
            "cliff|taxi", words
        )

    @cached_property
    def discards_start(self) -> bool:
        """Whether it never looks at what `reset` returns."""
        calls = [node for node in self.syntax.nodes if resets(node)]
        dropped = {node.value for node in self.syntax.nodes if isinstance(node, ast.Expr)}
        return bool(calls) and dropped.issuperset(calls)

    @cached_property
    def written_lengths(self) -> list[int]:
        """The lengths of value tables that are written out, as in `V = [0, 0]` or `zeros(7)`."""
        found: list[Any] = []
        for node in self.syntax.nodes:
            if isinstance(node, ast.Assign) and names.VALUE_TABLE.search(
                names.snake(name_of(node.targets[0]))
            ):
                found += [len(node.value.elts)] if isinstance(node.value, ast.List) else []
                found += [getattr(inner, "value", None) for inner in within(node.value)]
        return list(dict.fromkeys(k for k in found if type(k) is int and 1 < k <= 2000))[:2]

    @cached_property
    def assumed_actions(self) -> int | None:
        """k, if all the code's random actions are drawn from k written-out ones."""
        coins = {
            inner
            for node in self.syntax.nodes
            if isinstance(node, ast.If | ast.IfExp)
            for inner in within(node.test)
        }
        sizes = set()
        for node in self.syntax.nodes:
            if callee(node) == "sample" and "action_space" in mentions(node):
                return None
            if isinstance(node, ast.Call) and callee(node) in _PICKS and node not in coins:
                size = _written_size(node, self._written_out(node.args[0]) if node.args else None)
                if size is None and not _breaks_ties(node):
                    return None
                sizes.add(size)
        return max(sizes - {None}, default=None)  # type: ignore[type-var]

    def _written_out(self, node: ast.expr) -> ast.expr:
        """The list that `self.actions` stands for, if it is only ever given one."""
        name = name_of(node)
        assignments = (n for n in self.syntax.nodes if isinstance(n, ast.Assign))
        values = [n.value for n in assignments if name and name in map(name_of, n.targets)]
        is_list = len(values) == 1 and isinstance(values[0], ast.List | ast.Tuple)
        return values[0] if is_list and names.setting_role(name) == "actions" else node


def _breaks_ties(draw: ast.Call) -> bool:
    found = " ".join(mentions(draw))
    return callee(draw) == "choice" and bool(re.search(r"max|best|where|nonzero|tie|cand", found))


def _written_size(draw: ast.Call, first: ast.expr | None) -> int | None:
    if isinstance(first, ast.List | ast.Tuple):
        values = [getattr(item, "value", None) for item in first.elts]
        return len(values) if values == list(range(len(values))) else None
    bounds = first.args if isinstance(first, ast.Call) and "range" in callee(first) else draw.args
    values = [getattr(bound, "value", None) for bound in bounds[: 1 + (callee(draw) != "choice")]]
    if (
        not values
        or not all(type(value) is int for value in values)
        or values[:-1] not in ([], [0])
    ):
        return None
    is_inclusive = ast.unparse(draw.func) in ("random.randint", "randint") and len(values) == 2
    size: int = values[-1] + is_inclusive  # type: ignore[operator]
    return size if 2 <= size <= 9 else None
