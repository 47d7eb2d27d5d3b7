"""Lays recorded steps out as the tuples that the code expects."""

from __future__ import annotations

import ast
from functools import cache
from typing import Any

from tdcheck.drive import names
from tdcheck.drive.rig import Rig, Shape
from tdcheck.drive.steps import Step, numbered_parts, step_roles, terminal_mark
from tdcheck.drive.syntax import callee, mentions, name_of

Fields = tuple[str, ...]
_SHORT = {"s": "state", "a": "action", "r": "reward", "n": "next_state", "d": "done"}
_FIELDS = {*_SHORT.values(), "next_action", "terminated", "truncated"}
_USUAL = [
    tuple(_SHORT[letter] for letter in letters)
    for letters in ("sar", "sr", "sarn", "srn", "sarnd", "srnd", "sanr", "sra", "sanrd", "snr")
]


def _named_fields(node: ast.AST) -> list[str | None] | None:
    """The roles in a tuple such as `s, _, r`, if it looks like a step."""
    if not isinstance(node, ast.Tuple | ast.List) or not 2 <= len(node.elts) <= 6:
        return None
    written = [name_of(item) for item in node.elts]
    roles = step_roles(written)
    return [roles.get(name) for name in written] if "reward" in roles.values() else None


@cache
def _layouts(shape: Shape) -> list[Fields]:
    """The usual layouts and those that the code spells out, by how well they fit what it does."""
    nodes = shape.code.syntax.nodes
    outside = list(ast.walk(shape.source.tree)) if shape.source else []
    unpacked = [f for n in nodes if (f := _named_fields(n)) and isinstance(n.ctx, ast.Store)]  # type: ignore[attr-defined]
    appended = (n.args[0] for n in outside if callee(n) == "append" and n.args)  # type: ignore[attr-defined]
    packed = [fields for node in appended if (fields := _named_fields(node))]
    places = {(index, role) for _, index, role in numbered_parts(nodes)}
    numbered = [dict(places).get(index) for index in range(len(places))]
    spelled = [
        tuple(map(str, fields))
        for fields in [*unpacked, *packed, numbered]
        if {"state", "reward"} <= {*fields} <= _FIELDS
    ]

    def fit(layout: Fields) -> tuple[int, ...]:
        def matches(fields: list[str | None]) -> bool:
            pairs = zip(fields, layout, strict=False)
            return len(fields) == len(layout) and all(f in (None, role) for f, role in pairs)

        agreeing = len(places & set(enumerate(layout)))
        return sum(map(matches, unpacked)), agreeing, sum(map(matches, packed))

    return sorted(dict.fromkeys(_USUAL + spelled), key=fit, reverse=True)[:7]


@cache
def looks_ahead(shape: Shape) -> bool:
    """Whether the code pairs each entry with the next, and so needs one for the terminal state."""
    for node in shape.code.syntax.nodes:
        text = ast.unparse(node) if callee(node) in ("range", "zip") else ""
        if text.startswith("zip") and "[1:]" in text:
            return True
        is_short = text.startswith("range(len(") and text.endswith(") - 1)") and "," not in text
        if is_short and "reward" not in text:
            return True
    return False


@cache
def _reward_comes_with_next_state(shape: Shape) -> bool:
    for node in shape.code.syntax.nodes:
        if isinstance(node, ast.Assign) and "+ 1]" in ast.unparse(node.value):
            written = mentions(node.targets[0])
            is_single = not isinstance(node.value, ast.Tuple | ast.BinOp)
            if is_single and "reward" in map(names.transition_role, written):
                return True
    return False


class Record(tuple[Any, ...]):
    """A step as a tuple, whose parts can also be had by name."""

    step: Step

    def __getattr__(self, name: str) -> Any:
        if role := names.transition_role(name):
            return getattr(self.step, role)
        raise AttributeError(f"our steps have no `{name}`", name=name, obj=self)

    def __getitem__(self, key: Any) -> Any:
        return self.__getattr__(key) if isinstance(key, str) else super().__getitem__(key)


class Episode(list[Record]):
    """A list of steps, whose columns can also be had by name, as `episode["rewards"]`."""

    def __getattr__(self, name: str) -> list[Any]:
        if not names.transition_role(name.removesuffix("s")):
            return list(getattr([], name))  # fails as any list does
        return [record[name.removesuffix("s")] for record in self]

    def __getitem__(self, key: Any) -> Any:
        return self.__getattr__(key) if isinstance(key, str) else super().__getitem__(key)


class Recorder:
    def __init__(self, rig: Rig) -> None:
        self._shape = rig.shape
        self.fields = rig.reading.choose("form of a step", _layouts(rig.shape))
        rig.note(f"a step is the tuple ({', '.join(self.fields)})")
        following = {n for n in rig.shape.usage.read if names.transition_role(n) == "next_state"}
        self._mark = terminal_mark(rig, following)
        self._is_padded = "next_state" not in self.fields and looks_ahead(rig.shape)
        is_told = self._mark or {"done", "terminated"} & {*self.fields}
        self.is_told_of_the_end = bool(
            is_told or not ("next_state" in self.fields or self._is_padded)
        )

    def record(self, step: Step) -> Record:
        if self._mark and step.terminated:
            step = step._replace(next_state=self._mark[0])
        record = Record(getattr(step, field, None) for field in self.fields)
        record.step = step
        return record

    def episode(self, steps: list[Step]) -> list[Record]:
        if self._is_padded:
            end = self._mark[0] if self._mark else steps[-1].next_state
            steps = [*steps, steps[-1]._replace(state=end, reward=0.0)]
            if _reward_comes_with_next_state(self._shape):
                earned = [0.0, *(step.reward for step in steps)]
                steps = [s._replace(reward=r) for s, r in zip(steps, earned, strict=False)]
        return Episode(map(self.record, steps))
