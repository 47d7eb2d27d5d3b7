"""Line a rule's updates up with the looks at the table, so each write meets its evidence."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from tdcheck.replay.rule import Rule, Update
from tdcheck.replay.tables import Cell
from tdcheck.replay.trace import Situation, Trace


class Opening(NamedTuple):
    """The start of the updates that one look sees together."""

    zeroed: list[Cell]  # entries of terminal states that the code set to 0


class DueUpdate(Struct, frozen=True):
    update: Update
    seen: list[float] | None  # the entry in each table at the look, if this is its last update
    look: int


class Stray(NamedTuple):
    """A write to an entry that no update touches."""

    cell: Cell
    value: float
    look: int
    excused: bool


Item = Opening | DueUpdate | Stray


def agenda(rule: Rule, trace: Trace, ignore: frozenset[Situation]) -> Iterator[Item]:
    """Updates wait for the next look that shows any change, so code may save them up."""
    record = trace.table
    updates = rule.updates(trace)
    waiting = next(updates, None)
    written: dict[Cell, float] = {}
    for look, writes in (*record.looks, (len(trace.steps), {})):
        due: list[Update] = []
        last: dict[tuple[int, ...], Update] = {}
        while waiting is not None and waiting.due <= look:
            due.append(waiting)
            last[waiting.state, waiting.column] = waiting
            waiting = next(updates, None)
        written |= writes
        strays = [cell for cell in writes if cell[1:] not in last] if record.watched else []
        zeroed = strays and [c for c in strays if c[1] not in trace.live and writes[c] == 0]
        if zeroed or rule.frozen:
            yield Opening(zeroed)
        for update in due:
            state, column = update.state, update.column
            seen = None
            if last[state, column] is update:
                seen = [
                    written.get((layer, state, column), table[state][column])
                    for layer, table in enumerate(record.initial)
                ]
            yield DueUpdate(update, seen, look)
        for cell in strays:
            yield Stray(cell, writes[cell], look, any(u.situation in ignore for u in due))
