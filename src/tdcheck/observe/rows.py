"""Finds a table's rows where its keys do not give them: a row is what the program picks among."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from tdcheck.model.own_run import Term
from tdcheck.observe.graph import Container, Key

Cell = tuple[Container | None, Key]
Group = dict[Cell, float]  # entries that were compared, in order, with their values
_SAMPLE = 30
_FEWEST_ROWS = 3


class Seat(NamedTuple):
    table: Container | None
    row: Hashable  # equal for the same row of two tables
    column: int
    value: float  # when it was first compared


def groups_in(terms: Iterable[Term], cells: Sequence[Cell]) -> Iterator[Group]:
    for term in terms:
        if len(term.cells) > 1:
            yield {cells[cell]: value for cell, value in zip(term.cells, term.values, strict=True)}


def seats(compared: Callable[[int | None], list[Group]]) -> dict[Cell, Seat]:
    """Empty if the last part of a key is its column, or if the groups are no rows.

    `compared` gives about that many groups, or all of them.
    """
    sample = compared(_SAMPLE)
    if not sample or any(map(_shares_a_prefix, sample)):
        return {}
    rows = _partition(compared(None))
    if len(rows) < _FEWEST_ROWS or not (_are_alike(rows) or all(map(_shares_a_suffix, rows))):
        return {}
    is_one_table = any(len({table for table, _ in row}) > 1 for row in rows)
    return {
        (table, key): Seat(None if is_one_table else table, name, column, value)
        for row in rows
        for name in [frozenset(row if is_one_table else (key for _, key in row))]
        for column, ((table, key), value) in enumerate(row.items())
    }


def _partition(groups: Sequence[Group]) -> list[Group]:
    """Empty if they overlap, as the neighbours of states do."""
    rows: list[Group] = []
    homes: dict[Cell, Group] = {}
    overlaps = 0
    for group in sorted(groups, key=len, reverse=True):
        home = next((homes[cell] for cell in group if cell in homes), None)
        if home is None:
            rows.append(group)
            homes |= dict.fromkeys(group, group)
        else:
            overlaps += not group.keys() <= home.keys()
    return rows if overlaps <= len(groups) / 50 else []


def _shares_a_prefix(group: Group) -> bool:
    (_, prefix), *others = {(table, key[:-1]) for table, key in group}
    return bool(prefix) and not others


def _shares_a_suffix(group: Group) -> bool:
    suffix, *others = {key[1:] for _, key in group}
    return bool(suffix) and not others


def _are_alike(rows: Sequence[Group]) -> bool:
    """The positions that a game's moves lead to are compared too, but are ever fewer."""
    return Counter(map(len, rows)).most_common(1)[0][1] >= 0.8 * len(rows)
