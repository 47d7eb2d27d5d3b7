"""What a name is for, and what the code takes for granted, by how it is written."""

from __future__ import annotations

import ast
import numbers
import re
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any

from tdcheck.drive.code import UserCode, parameters, tree_of
from tdcheck.drive.guessing import names
from tdcheck.drive.guessing.syntax import (
    base_of,
    callee,
    draws,
    literal,
    mentions,
    name_of,
    resets,
    steps,
    targets,
    updates,
    within,
)

_RATES = ("alpha", "gamma", "epsilon")


def is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


class Usage:
    def __init__(self, code: UserCode, entries: list[Any], *, online: bool) -> None:
        self._code, self._entries, self._online = code, entries, online
        self.syntax = syntax = code.syntax
        self.called = set(map(callee, syntax.nodes))
        self.indexed = {name_of(node.value) for node in syntax.of(ast.Subscript)}
        measured = (call for call in syntax.of(ast.Call) if callee(call) == "len")
        self.indexed |= {name_of(argument) for call in measured for argument in call.args}
        self.read = {name_of(n) for n in syntax.nodes if isinstance(getattr(n, "ctx", 0), ast.Load)}
        self._renamings = [pair for pair in self._find_renamings() if all(pair)]
        # Every run asks the same questions.
        self.role, self.members = cache(self._role), cache(self._members)
        self.aliases, self.is_overwritten = cache(self._aliases), cache(self._is_overwritten)

    def _find_renamings(self) -> Iterator[tuple[str, str]]:
        defined = {c.__name__: c for c in (*self._code.functions, *self._code.classes)}  # type: ignore[attr-defined]
        for line in self.syntax.of(ast.Assign):
            values = getattr(line.value, "elts", [line.value])
            yield from zip(map(name_of, values), map(name_of, targets(line)), strict=False)
        for call in (call for call in self.syntax.of(ast.Call) if callee(call) in defined):
            taken = [p.name for p in parameters(defined[callee(call)]) if p.name != "self"]
            yield from zip(map(name_of, call.args), taken, strict=False)
            yield from ((name_of(k.value), k.arg or "") for k in call.keywords)

    def _aliases(self, name: str) -> set[str]:
        """The names under which a value is kept or passed on."""
        near = {name, *(new for old, new in self._renamings if old == name)}
        return near | {new for old, new in self._renamings if old in near}

    def _members(self, name: str) -> set[str]:
        """The attributes that the code takes from a name."""
        known = self.aliases(name)
        return {node.attr for node in self.syntax.of(ast.Attribute) if name_of(node.value) in known}

    def compared_with(self, name: str) -> list[Any]:
        """The literals that a name is tested against."""
        tests = (n for n in self.syntax.of(ast.Compare) if name_of(n.left) in self.aliases(name))
        return [c.value for test in tests if isinstance(c := test.comparators[0], ast.Constant)]

    def is_written(self, name: str) -> bool:
        """Whether the code changes or replaces what it is given under this name."""
        lines = (n for tree in self.reached for n in within(tree) if isinstance(n, ast.Assign))
        return any(
            base_of(target) in (self.aliases(name) if isinstance(target, ast.Subscript) else [name])
            for line in lines
            for target in targets(line)
            if isinstance(target, ast.Subscript) or name not in mentions(line.value)
        )

    @cached_property
    def reached(self) -> list[ast.AST]:
        """The functions that we call, but for constructors, and all that they call."""
        trees = [tree for tree in map(tree_of, self._entries) if tree in self._code.files]
        return [inner for tree in trees or self._code.trees for inner in self.syntax.reached(tree)]

    def _is_overwritten(self, name: str) -> bool:
        """Whether a schedule or sweep of the code's own replaces a setting, whatever it was."""
        syntax, role = self.syntax, names.setting_role(name)
        learning = [tree for tree in self._code.files if syntax.does(tree, updates)]
        repeated: list[ast.AST] = [*syntax.stepping_loops] or learning
        if any(name in mentions(loop.target) for loop in repeated if isinstance(loop, ast.For)):
            return True
        lines = (n for top in repeated for n in syntax.find(top) if isinstance(n, ast.Assign))
        return any(
            role not in names.roles(syntax.names(line.value))
            for line in lines
            if name in map(name_of, targets(line))
        )

    def bounds(self, name: str) -> str | None:
        """What kind of loop over the env a name is the limit of."""
        syntax = self.syntax
        for loop in sorted(syntax.stepping_loops, key=lambda loop: not syntax.does(loop, updates)):
            limit = loop.iter if isinstance(loop, ast.For) else loop.test
            if self.aliases(name) & mentions(limit) and not syntax.does(limit, steps):
                if syntax.nests(loop):
                    return "runs" if syntax.is_loop_of_runs(loop) else "episodes"
                is_only = not any(map(syntax.is_episode_loop, syntax.stepping_loops))
                return "steps" if syntax.does(loop, resets) or is_only else "cap"
        return None

    def _role(self, name: str, size: float | None = None) -> tuple[str | None, bool]:
        """A name's role, given the author's number for it, and whether we are sure of it."""
        kept_as = names.roles(self.aliases(name)) & {*_RATES, "episodes"}
        role = names.setting_role(name)
        if role in (None, "lam", "sigma") and kept_as:  # some call their discount λ
            role = min(kept_as, key=str)
        loop = self.bounds(name) if size is None or size >= 1 else None
        if role == "epsilon" and not self._online:
            return ("threshold" if size is None or size < 0.05 else None), True
        if role in (None, "epsilon", "explores") and not loop and self._is_drawn_against(name):
            role, size = "epsilon", size and max(size, 0.01)
        if role in _RATES and not loop:
            is_rate = size is None or size == 0 or 1e-4 * (role == "epsilon") <= size <= 1
            return (role if is_rate else None), True
        if role in ("n", "steps") and self._is_lookahead(name, size, loop):
            return "n", True
        if role == "counts" and len(name) == 1 and not self.aliases(name) & self.indexed:
            return "c", True
        if role in ("episodes", "n") and size is None and self.aliases(name) & self.indexed:
            return ("counts" if role == "n" else None), True
        if not self._online and role in ("budget", "steps", "cap", "runs", "n"):
            return "passes", True
        if role in ("steps", "cap"):
            is_total = loop in ("episodes", "steps") and "per" not in name
            is_window = role == "steps" and not loop and size is not None and size <= 20
            return ("n", False) if is_window else ("steps" if is_total else "cap", True)
        if loop and role in (None, "n", "budget", "runs", "epsilon"):
            return ("budget" if loop in ("episodes", "steps") else loop), True
        if role in ("budget", "n"):
            return (role if role == "budget" or size is None or size <= 20 else None), False
        return role, True

    def _is_lookahead(self, name: str, size: float | None, loop: str | None) -> bool:
        if loop in ("episodes", "runs") or (size or 0) > 32:
            return False
        spans: list[ast.AST] = [
            node.right
            for node in self.syntax.of(ast.BinOp)
            if isinstance(node.op, ast.Pow | ast.Mod | ast.Sub)
            if loop is None or name == "n"
        ]
        windows = (n for n in self.syntax.nodes if isinstance(n, ast.Compare) or callee(n))
        spans += [n for n in windows if not loop and mentions(n) & {"len", "deque"}]
        return any(self.aliases(name) & mentions(span) for span in spans)

    def _is_drawn_against(self, name: str) -> bool:
        tests = (n for n in self.syntax.of(ast.Compare) if any(map(draws, within(n))))
        return any(self.aliases(name) & {*map(name_of, (t.left, *t.comparators))} for t in tests)

    @cached_property
    def epsilon_means_greed(self) -> bool:
        """Whether the code is greedy, rather than random, with probability "ε"."""
        for case in (n for n in self.syntax.nodes if isinstance(n, ast.If | ast.IfExp)):
            for test in (n for n in within(case.test) if isinstance(n, ast.Compare)):
                sides = [names.setting_role(name_of(s)) for s in (test.left, test.comparators[0])]
                if "epsilon" in sides and any(map(draws, within(test))):
                    below = isinstance(test.ops[0], ast.Lt | ast.LtE) == (sides[1] == "epsilon")
                    body = case.body if isinstance(case.body, list) else [case.body]
                    used = " ".join(name for part in body for name in mentions(part))
                    return below == bool(re.search("max|best|greedy", used.lower()))
        return False

    def only_makes_env(self, name: str) -> bool:
        """Whether it is read only as an option of `make`, and so has no part in learning."""
        makes = (call for call in self.syntax.of(ast.Call) if callee(call) == "make")
        options = {keyword.value for call in makes for keyword in call.keywords}
        reads = {node for node in self.syntax.of(ast.Name) if node.id == name}
        return bool(reads) and reads <= options

    def mild_decay(self, name: str) -> float:
        """A value for a required decay that leaves the schedule nearly flat."""
        known = self.aliases(name)
        for node in self.syntax.nodes:
            term = getattr(node, "right", None) or getattr(node, "value", None)
            operator = type(getattr(node, "op", None))
            if operator is ast.Div and name_of(term) in known:
                return 10_000
            is_shift = operator in (ast.Sub, ast.Add) and name_of(term) in known
            if is_shift or (callee(node) == "exp" and known & mentions(node)):
                return 10_000 if ast.Div in map(type, within(node)) and not is_shift else 1e-5
        return 10_000 if re.search("step|episode|time", name.lower()) else 0.9999

    @cached_property
    def evaluations(self) -> set[tuple[str, int]]:
        """The files and lines that play the env only to see how well the agent does."""
        syntax, lines = self.syntax, set[tuple[str, int]]()
        training = [loop for loop in syntax.stepping_loops if syntax.does(loop, updates)]
        learns_as_it_steps = not all(map(syntax.nests, training))
        for tree in self._code.trees if training else ():
            is_named = names.NOT_TRAINING.search(names.snake(getattr(tree, "name", "")))
            for loop in (
                n for n in syntax.stepping_loops if n in within(tree) and n not in training
            ):
                is_apart = not any(syntax.does(outer, {loop}.__contains__) for outer in training)
                if is_named or is_apart or learns_as_it_steps:
                    part: Any = loop if syntax.does(tree, updates) else tree
                    span = range(part.lineno, part.end_lineno + 1)
                    lines.update((self._code.files.get(tree, ""), line) for line in span)
        return lines

    @cached_property
    def draws_arrays(self) -> bool:
        """Whether it draws an array of one number, to use as that number."""
        calls = filter(draws, self.syntax.of(ast.Call))
        return any(1 in map(literal, (*c.args[1:], *(k.value for k in c.keywords))) for c in calls)

    @cached_property
    def has_normal_coin(self) -> bool:
        tests = (n for tree in self.reached for n in within(tree) if isinstance(n, ast.Compare))
        sides = (side for test in tests for side in (test.left, *test.comparators))
        return any(callee(side) in ("randn", "standard_normal", "normal") for side in sides)

    @cached_property
    def discards_start(self) -> bool:
        """Whether it never looks at what `reset` returns."""
        calls = set(filter(resets, self.syntax.nodes))
        return bool(calls) and calls <= {line.value for line in self.syntax.of(ast.Expr)}

    @cached_property
    def wants_long_run(self) -> bool:
        """Whether it keeps its last so many episodes apart, or runs them in batches."""
        return any(
            (isinstance(node.op, ast.Sub) and isinstance(n := literal(node.right), int) and n >= 10)
            or (is_batched and isinstance(node.op, ast.Div | ast.FloorDiv))
            for is_batched in [any(map(self.syntax.is_loop_of_runs, self.syntax.stepping_loops))]
            for node in self.syntax.of(ast.BinOp)
            if names.setting_role(name_of(node.left)) in ("episodes", "budget")
        )

    @cached_property
    def rewritten_rewards(self) -> frozenset[str]:
        """Variables for the reward to which it gives another value, in some or all cases."""
        cases = [line for case in self.syntax.of(ast.If) for line in (*case.body, *case.orelse)]
        lines = [line for line in cases if is_number(literal(getattr(line, "value", None)))]
        lines += self.syntax.of(ast.AugAssign)
        lines += [
            n for n in self.syntax.of(ast.Assign) if name_of(n.targets[0]) in mentions(n.value)
        ]
        written = (t.id for line in lines for t in targets(line) if isinstance(t, ast.Name))
        return frozenset(name for name in written if names.step_role(name) == "reward")

    @cached_property
    def drawn_actions(self) -> int | None:
        """k, if all the code's random actions are drawn from k written-out ones."""
        sizes = set[int]()
        for call, given in self._draws:
            is_inclusive = ast.unparse(call.func) in ("random.randint", "randint")
            match given:
                case [list() | tuple() as listed, *_] if [*listed] == [*range(len(listed))]:
                    sizes.add(len(listed))
                case [0, int(count)] | [int(count), *_]:
                    sizes.add(count + is_inclusive)
                case _:
                    return None
        return max((size for size in sizes if 2 <= size <= 9), default=None)

    @cached_property
    def named_actions(self) -> tuple[str, ...]:
        """The words that it may draw its random actions from, if it has one list of them."""
        listed = (given[0] for _, given in self._draws if given)
        lists = {tuple(each) for each in listed if _are_words(each)}
        return lists.pop() if len(lists) == 1 else ()

    @cached_property
    def _draws(self) -> list[tuple[ast.Call, list[Any]]]:
        """The calls that may draw an action, with the values of their first arguments."""
        coins = {
            n for case in self.syntax.nodes if hasattr(case, "test") for n in within(case.test)
        }
        lists = {n: scope[n] for scope, read in self._code.namespaces for n in read if n in scope}
        lists = {name: value for name, value in lists.items() if _are_words(value)}
        lists |= {name_of(n.targets[0]): literal(n.value) for n in self.syntax.of(ast.Assign)}
        found = []
        for call in self.syntax.of(ast.Call):
            is_tie = re.search("max|best|where|nonzero|tie", " ".join(mentions(call)))
            is_pick = re.fullmatch("randint|integers|randrange|choice|sample", callee(call))
            if is_pick and call not in coins and not is_tie:
                bounds = call.args[0].args if call.args and callee(call.args[0]) else call.args  # type: ignore[attr-defined]
                given = [lists.get(name_of(b)) if name_of(b) else literal(b) for b in bounds[:2]]
                found.append((call, given))
        return found


def _are_words(value: object) -> bool:
    words = value if isinstance(value, list | tuple) else ()
    return all(isinstance(word, str) and word.isalpha() for word in words) and len({*words}) > 1
