"""Settles what a name is for by how the code uses it."""

from __future__ import annotations

import ast
import numbers
import re
from collections.abc import Iterator
from functools import cached_property

from tdcheck.drive import names
from tdcheck.drive.code import Code, parameters
from tdcheck.drive.syntax import (
    base_of,
    callee,
    mentions,
    name_of,
    resets,
    steps,
    targets,
    updates,
    within,
)

_DRAWS = {"random", "rand", "uniform", "random_sample", "sample"}
_GREEDY = re.compile(r"max|best|greedy", re.IGNORECASE)


def is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _assigns_constant(line: ast.stmt) -> bool:
    return isinstance(line, ast.Assign) and isinstance(line.value, ast.Constant)


def _renamings(code: Code) -> Iterator[tuple[str, str]]:
    callables = {getattr(c, "__name__", ""): c for c in (*code.functions, *code.classes)}
    for node in code.syntax.nodes:
        if isinstance(node, ast.Assign):
            for target in node.targets:
                sides = (
                    map(name_of, getattr(side, "elts", [side])) for side in (node.value, target)
                )
                yield from zip(*sides, strict=False)
        elif isinstance(node, ast.Call) and callee(node) in callables:
            taken = [p.name for p in parameters(callables[callee(node)]) if p.name != "self"]
            yield from zip(map(name_of, node.args), taken, strict=False)
            yield from ((name_of(k.value), k.arg or "") for k in node.keywords)


class Usage:
    def __init__(self, code: Code, *, online: bool) -> None:
        self.syntax = syntax = code.syntax
        self.online = online
        self._roles: dict[tuple[str, object], tuple[str | None, bool]] = {}
        self._aliases: dict[str, set[str]] = {}
        for old, new in _renamings(code):
            if old and new:
                self._aliases.setdefault(old, set()).add(new)
        self.called = {callee(node) for node in syntax.nodes}
        self.indexed = {name_of(n.value) for n in syntax.nodes if isinstance(n, ast.Subscript)}
        self.read = {name_of(n) for n in syntax.nodes if isinstance(getattr(n, "ctx", 0), ast.Load)}

    def is_written(self, name: str, entry: ast.AST | None) -> bool:
        """By `entry` and what it calls or, without one, anywhere."""
        nodes = self.syntax.find(entry, lambda _: True) if entry else self.syntax.nodes
        written = {base_of(t) for node in nodes for t in targets(node) if t not in self._kept}
        return bool(written & self.aliases(name))

    @cached_property
    def _kept(self) -> set[ast.AST]:
        """Targets as in `self.policy = policy`, which change nothing."""
        assignments = (n for n in self.syntax.nodes if isinstance(n, ast.Assign))
        return {t for n in assignments for t in n.targets if name_of(t) in mentions(n.value)}

    @cached_property
    def collections(self) -> set[str]:
        """The names that are indexed, looped over or measured."""
        loops = (n for n in self.syntax.nodes if isinstance(n, ast.For | ast.comprehension))
        measured = (
            n for n in self.syntax.nodes if callee(n) in ("len", "enumerate", "reversed", "zip")
        )
        whole = [*(loop.iter for loop in loops), *(a for call in measured for a in call.args)]  # type: ignore[attr-defined]
        lookups = (n.value for n in self.syntax.nodes if isinstance(n, ast.Subscript))
        return {node.id for node in (*whole, *lookups) if isinstance(node, ast.Name)}

    @cached_property
    def switches(self) -> set[str]:
        """The names that are tested for truth."""
        found = [n.test for n in self.syntax.nodes if isinstance(n, ast.If | ast.IfExp)]
        found += [v for n in self.syntax.nodes if isinstance(n, ast.BoolOp) for v in n.values]
        return {name_of(getattr(test, "operand", test)) for test in found}

    def aliases(self, name: str) -> set[str]:
        """The names under which a value is kept or passed on."""
        near = self._aliases.get(name, set())
        return {name, *near, *(far for other in near for far in self._aliases.get(other, ()))}

    def is_overwritten(self, name: str) -> bool:
        """Whether a schedule or sweep of the code's own replaces a setting, whatever it was."""
        role, _ = self.role(name)
        if name in self._swept:
            return True
        repeated = self._repeated if role in ("alpha", "epsilon") else []
        for part in repeated:
            for node in within(part):
                if not isinstance(node, ast.Assign) or name_of(node.targets[0]) != name:
                    continue
                if isinstance(node.value, ast.BinOp | ast.Call):
                    used = {n for tree in self.syntax.reached(node.value) for n in mentions(tree)}
                    if name not in used and role not in map(names.setting_role, used):
                        return True
        return False

    @cached_property
    def _swept(self) -> set[str]:
        """Its loops' variables, and the constants that it sets anew for each run."""
        loops = self.syntax.stepping_loops
        counted = {n for loop in loops if isinstance(loop, ast.For) for n in mentions(loop.target)}
        runs = filter(self.syntax.is_loop_of_runs, loops)
        constants = (line for loop in runs for line in loop.body if _assigns_constant(line))
        return counted | {name_of(target) for line in constants for target in targets(line)}

    @cached_property
    def _repeated(self) -> list[ast.AST]:
        """What runs again and again: its loops over the env or, if we loop for it, its update."""
        syntax = self.syntax
        learning = [tree for tree in syntax.trees if syntax.does(tree, updates)]
        return [part for top in syntax.stepping_loops or learning for part in syntax.reached(top)]

    def members(self, name: str) -> set[str]:
        """The attributes that the code takes from a name."""
        known = self.aliases(name)
        nodes = (n for n in self.syntax.nodes if isinstance(n, ast.Attribute))
        return {node.attr for node in nodes if name_of(node.value) in known}

    def bounds(self, name: str) -> str | None:
        """What kind of loop over the env a name is the limit of."""
        for loop in sorted(self.syntax.stepping_loops, key=self.syntax.only_measures):
            limit = loop.iter if isinstance(loop, ast.For) else loop.test
            if self.aliases(name) & mentions(limit) and not self.syntax.does(limit, steps):
                if self.syntax.nests(loop):
                    is_other = self.syntax.is_loop_of_runs(loop) or self.syntax.only_measures(loop)
                    return "runs" if is_other else "episodes"
                is_only = not any(map(self.syntax.is_episode_loop, self.syntax.stepping_loops))
                return "steps" if self.syntax.does(loop, resets) or is_only else "cap"
        return None

    def role(self, name: str, value: object = None) -> tuple[str | None, bool]:
        """A name's role, given its present value, and whether we are sure of it."""
        key = name, value if is_number(value) or isinstance(value, bool) else None
        if key not in self._roles:
            self._roles[key] = self._settle(*key)
        return self._roles[key]

    def _settle(self, name: str, value: object) -> tuple[str | None, bool]:
        role = names.setting_role(name)
        if role is None or role.endswith("?"):
            kept_as = {names.setting_role(alias) for alias in self.aliases(name)}
            role = next(
                (r for r in ("alpha", "gamma", "epsilon", "episodes") if r in kept_as), role
            )
        if role in ("behaviour_policy?", "target_policy?"):
            is_used = self.aliases(name) & (self.called | self.indexed) or self.members(name)
            return (role[:-1] if is_used and value is None else None), True
        if names.snake(name) in ("explore", "exploration") and name in self.switches:
            return "explores", True
        if isinstance(value, bool):
            return (role if role in ("quiet", "explores", "exploits") else None), True
        size = float(value) if isinstance(value, numbers.Real) else None
        if role in ("epsilon", "epsilon?") and not self.online:
            is_tolerance = size is None or size < 0.05
            return ("threshold" if is_tolerance else None), True
        if role is None and names.snake(name) in ("delta", "error", "diff") and not self.online:
            return "threshold", False
        loop = self.bounds(name) if size is None or size >= 1 else None
        if role in ("epsilon", "alpha", "gamma", "alpha?", "gamma?", "epsilon?") and not loop:
            return self._settle_rate(name, role, size)
        if (
            role is None
            and not loop
            and (size is None or 0 < size <= 1)
            and (rate := self._rate_by_place(name))
        ):
            return rate, False
        if role in ("decay", "unsupported") and self._discounts(name):
            return "gamma", False
        if role in ("n?", "steps?") and self._is_lookahead(name, size, loop):
            return "n", True
        is_bare = re.fullmatch(r"episodes|steps|n|samples|trials", names.snake(name))
        if is_bare and value is None and name in self.collections:
            return ("counts" if role == "n?" else None), True
        if role == "episodes":
            return role, True
        if role in ("steps", "steps?", "cap") and self.online:
            if role == "cap" and loop == "steps" and "per" in name:
                return "cap", True
            if role == "steps?" and loop is None and size is not None and size <= 20:
                return "n", False
            by_loop = {"episodes": "steps", "steps": "steps", "cap": "cap"}.get(loop or "")
            return by_loop or ("steps" if role == "steps" else "cap"), True
        if loop and role in (None, "n?", "budget", "runs", "epsilon", "epsilon?"):
            return {"episodes": "budget", "steps": "budget"}.get(loop, loop), True
        if role in ("budget", "steps?", "cap", "runs") and not self.online:
            return "passes", True
        if role == "budget":
            return ("budget", False) if not self._has_episode_budget else (None, True)
        if role == "n?":
            return ("n", False) if size is None or 1 <= size <= 20 else (None, True)
        return role, True

    def _settle_rate(self, name: str, role: str, size: float | None) -> tuple[str | None, bool]:
        if size is not None and not 0 <= size <= 1:
            return None, True
        if role.startswith("epsilon") and self._is_compared_with_draw(name):
            return "epsilon", True
        if role == "epsilon" and size is not None and 0 < size < 1e-4:
            return None, True  # keeps a division safe
        if role.endswith("?") and role[:-1] in self._named_roles:
            return None, True
        return role.rstrip("?"), not role.endswith("?")

    def _rate_by_place(self, name: str) -> str | None:
        """The role of a name that we do not know, from its place in the update."""
        known, found = self.aliases(name), set()
        if self._is_compared_with_draw(name):
            found.add("epsilon")
        for node in self.syntax.nodes:
            if isinstance(node, ast.BinOp | ast.AugAssign) and isinstance(node.op, ast.Add):
                is_sum = isinstance(node, ast.BinOp)
                start, term = (node.left, node.right) if is_sum else (node.target, node.value)  # type: ignore[union-attr]
                is_product = isinstance(term, ast.BinOp) and isinstance(term.op, ast.Mult)
                if is_product and name_of(term.left) in known:  # type: ignore[union-attr]
                    if names.transition_role(name_of(start)) == "reward":
                        found.add("gamma")
                    elif names.VALUE_TABLE.search(names.snake(base_of(start))):
                        found.add("alpha")
        found -= self._named_roles
        return found.pop() if len(found) == 1 else None

    @cached_property
    def _named_roles(self) -> set[str | None]:
        return {names.setting_role(name) for name in self.read}

    @cached_property
    def _has_episode_budget(self) -> bool:
        return any(names.setting_role(n) == "episodes" and self.bounds(n) for n in self.read)

    def _is_lookahead(self, name: str, size: float | None, loop: str | None) -> bool:
        if loop in ("episodes", "runs") or (size or 0) > 32:
            return False
        known = self.aliases(name)
        for node in self.syntax.nodes:
            is_power = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow | ast.Mod)
            if is_power and known & mentions(node.right):  # type: ignore[attr-defined]
                return True
            is_window = isinstance(node, ast.Compare) and "len" in mentions(node)
            is_shift = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub)
            if is_shift and (loop is None or name == "n") and name_of(node.right) in known:  # type: ignore[attr-defined]
                return True
            if (is_window or callee(node) == "deque") and loop is None and known & mentions(node):
                return True
        return False

    def _discounts(self, name: str) -> bool:
        """Whether a "decay" or a "λ" multiplies a value, in code that has no other γ."""
        return "gamma" not in self._named_roles and any(
            isinstance(node, ast.BinOp)
            and name_of(node.left) in self.aliases(name)
            and any(names.VALUE_TABLE.search(names.snake(n)) for n in mentions(node.right))
            for node in self.syntax.nodes
        )

    def _is_compared_with_draw(self, name: str) -> bool:
        comparisons = (mentions(n) for n in self.syntax.nodes if isinstance(n, ast.Compare))
        return any(found & _DRAWS and found & self.aliases(name) for found in comparisons)

    @cached_property
    def epsilon_means_greed(self) -> bool:
        """Whether the code is greedy, rather than random, with probability "ε"."""
        for node in self.syntax.nodes:
            if not isinstance(node, ast.If):
                continue
            for test in within(node.test):
                if not isinstance(test, ast.Compare) or not mentions(test) & _DRAWS:
                    continue
                sides = [names.setting_role(name_of(s)) for s in (test.left, test.comparators[0])]
                if "epsilon" in sides:
                    below = isinstance(test.ops[0], ast.Lt | ast.LtE) == (sides[1] == "epsilon")
                    used = {name for part in node.body for name in mentions(part)}
                    return below == any(map(_GREEDY.search, used))
        return False

    def mild_decay(self, name: str) -> float:
        """A value for a required decay that leaves the schedule nearly flat."""
        if re.search(r"step|episode|period|time", name.lower()):
            return 10_000
        known = self.aliases(name)
        for node in self.syntax.nodes:
            if callee(node) == "exp" and known & mentions(node):
                divides = any(isinstance(n, ast.Div) for n in within(node))
                return 10_000 if divides else 1e-4
        for node in self.syntax.nodes:
            if isinstance(node, ast.BinOp | ast.AugAssign) and isinstance(
                node.op, ast.Sub | ast.Add
            ):
                term = node.right if isinstance(node, ast.BinOp) else node.value
                if known & mentions(term):
                    return 1e-5
        return 0.9999
