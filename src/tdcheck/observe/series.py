"""One estimate with no table: a number is listed for each episode, and running sums are divided."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tdcheck.load.placeholders import is_loaded_code
from tdcheck.model.own_run import Place, TableEntry, Term, Track, Write
from tdcheck.observe.journal import SiteLog, new_log
from tdcheck.observe.memory import NUMBERS
from tdcheck.observe.mishaps import place
from tdcheck.observe.pacing import Pace

_RUNNING_SUMS = frozenset({"accumulate", "cumsum"})
_EPISODES, _FEWEST = 600, 100


class Listed(NamedTuple):
    holder: list[Any]  # the first that its line filled
    times: list[int]
    log: SiteLog


class Series:
    def __init__(self, pace: Pace) -> None:
        self._pace = pace
        self.stores = self._stores_before = 0  # to any table: so far, and at the last number
        self._lists: dict[int, Listed | None] = {}
        self._latest: Listed | None = None
        self._quotients: dict[int, tuple[Listed, Any, Any]] = {}

    def admit(self, site: int, holder: Any, item: Any, time: int) -> None:
        """Follows the numbers that are listed in a function that takes running sums."""
        if site not in self._lists:
            is_series = type(holder) is list and type(item) in NUMBERS and _takes_running_sums()
            self._lists[site] = Listed(holder, [], new_log(0)) if is_series else None
        if (listed := self._lists[site]) is None:
            return
        is_wanted = holder is listed.holder and len(listed.times) < _EPISODES
        if is_wanted:
            listed.times.append(time)
            self._latest = listed
        if self.stores == self._stores_before:  # beside a table, it is only a learning curve
            self._pace.wanted() if is_wanted else self._pace.unwanted()
        self._stores_before = self.stores

    def paired(self, name: str, left: Any, right: Any, site: int) -> tuple[Any, Any]:
        """Two arrays. A loop that was left early has listed fewer results than were expected."""
        if left.ndim != 1 or right.ndim != 1:
            return left, right
        size = min(len(left), len(right))
        if self._pace.first_hurry and size > 1 and len(left) != len(right):
            left, right = left[:size], right[:size]
        listed = self._latest
        if name == "Div" and listed and size >= len(listed.times) >= _FEWEST:
            self._quotients.setdefault(site, (listed, left.copy(), right.copy()))
        return left, right

    def tracks(self, places: Sequence[Place]) -> Iterator[Track]:
        """Each write has one term: what an episode added to the divisor, and to the sum."""
        for site, (listed, sums, weights) in self._quotients.items():
            added = (np.diff(each, prepend=0).astype(float).tolist() for each in (weights, sums))
            yield Track(
                places=[places[site]],
                callers=[place(*caller) for caller in listed.log.callers],
                entries=[TableEntry(0, 0, 0, (), "the estimate", 0.0)],
                writes=[
                    Write(0, 0.0, 0.0, time, 0, (Term(weight, addend),))
                    for time, weight, addend in zip(listed.times, *added, strict=False)
                ],
                held=listed.log.held,
                formula=site,
                kind="series",
            )


def may_estimate(tree: ast.AST) -> bool:
    """Whether it plays episodes, lists products, and divides running sums."""
    nodes = list(ast.walk(tree))
    used = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    is_listing = "append" in used and {ast.For, ast.While, ast.Mult, ast.Div} <= {*map(type, nodes)}
    return is_listing and not used.isdisjoint(_RUNNING_SUMS)


def _takes_running_sums() -> bool:
    frame = sys._getframe()
    while frame.f_back and not is_loaded_code(frame):
        frame = frame.f_back
    return not _RUNNING_SUMS.isdisjoint(frame.f_code.co_names)
