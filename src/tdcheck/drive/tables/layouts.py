"""Layouts: which parts of a cell's key name the state, the action and the member of a pair."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from tdcheck.drive.labels import Key, Labels
from tdcheck.drive.tables.cells import Cells
from tdcheck.model.run import Tables

# Blackjack tables often leave out the sums and cards that cannot occur.
_OFFSETS = ((12, 1, 0), (11, 1, 0), (4, 1, 0), (1, 1, 0), (0, 1, 0), (12, 0, 0), (12, 2, 0))


@dataclass(frozen=True)
class KeyLayout:
    parts: str  # a letter for each atom of a key: s(tate), a(ction) or m(ember of a pair)
    members: tuple[Any, ...] = ()
    offsets: Key = ()  # added to the state's atoms
    columns: int = 0  # a grid's width, where the table has rows and columns but the env does not
    is_flat: bool = False  # one list, indexed by state × actions + action

    @property
    def has_actions(self) -> bool:
        return "a" in self.parts

    def shape(self, states: Labels, actions: Labels) -> tuple[int, ...]:
        return (len(self.members) or 1, len(states), *[len(actions)] * self.has_actions)

    def part(self, key: Key, letter: str) -> Key:
        return tuple([atom for atom, part in zip(key, self.parts, strict=False) if part == letter])

    def locate(self, key: Key, states: Labels, actions: Labels) -> int | None:
        """The flat index of a cell, or None if it lies outside the probe."""
        key = divmod(key[0], len(actions)) if self.is_flat else key
        if len(key) != len(self.parts):
            return None
        name = self.part(key, "s")
        if self.offsets:
            name = tuple(atom + offset for atom, offset in zip(name, self.offsets, strict=True))
        if self.columns:
            name = (name[0] * self.columns + name[1],)
        index = states.index.get(name)
        if index is not None and self.members:
            (member,) = self.part(key, "m")
            if member not in self.members:
                return None
            index += len(states) * self.members.index(member)
        if index is None or not self.has_actions:
            return index
        action = actions.index.get(self.part(key, "a"))
        return None if action is None else index * len(actions) + action


def layouts(keys: Collection[Key], states: Labels, actions: Labels) -> Iterator[KeyLayout]:
    """The layouts that keys of this length may have, the usual ones first."""
    sizes = {len(key) for key in keys}
    if len(sizes) != 1:
        return
    (size,) = sizes
    numeric = all(type(atom) is int for key in keys for atom in key)
    if size == 1 and numeric and len(keys) == len(states) * len(actions) > len(states):
        yield KeyLayout("sa", is_flat=True)
    for width in (states.width, *[2] * (states.width == 1 and numeric)):
        s = "s" * width
        for parts in (f"{s}a", s, f"a{s}", f"m{s}a", f"{s}am", f"{s}ma"):
            if len(parts) != size:
                continue
            members = {key[parts.index("m")] for key in keys} if "m" in parts else set()
            pair = tuple(sorted(members, key=repr))
            if len(pair) != 2 * ("m" in parts):
                continue
            if width != states.width:
                yield KeyLayout(parts, pair, columns=1 + max(k[parts.rindex("s")] for k in keys))
                continue
            yield KeyLayout(parts, pair)
            if width == 3 and numeric:
                yield from (KeyLayout(parts, pair, offsets) for offsets in _OFFSETS)


class Placer:
    """Puts cells in their places for one probe."""

    def __init__(self, layout: KeyLayout, states: Labels, actions: Labels) -> None:
        self.layout, self._states, self._actions = layout, states, actions
        self.shape = layout.shape(states, actions)
        self._places: dict[Key, int | None] = {}

    def place(self, key: Key) -> int | None:
        if key not in self._places:
            self._places[key] = self.layout.locate(key, self._states, self._actions)
        return self._places[key]

    def flat(self, cells: Cells, default: Cells | None = None) -> list[float | None]:
        values: list[float | None] = [None] * math.prod(self.shape)
        if default and len(set(default.values())) == 1:
            values = [next(iter(default.values()))] * len(values)
        elif default and len(default) == self.shape[-1]:
            values = [*default.values()] * (len(values) // len(default))
        for key, value in cells.items():
            if (index := self.place(key)) is not None:
                values[index] = value
        return values


# Runs on probes of one size share the places that have been worked out.
placer_for = lru_cache(maxsize=32)(Placer)


def tables(shape: tuple[int, ...], members: list[list[float | None]]) -> Tables:
    values = [value for member in members for value in member]
    return Tables(
        (shape[0] * len(members), *shape[1:]),
        [0.0 if value is None else value for value in values],
        [index for index, value in enumerate(values) if value is None],
    )
