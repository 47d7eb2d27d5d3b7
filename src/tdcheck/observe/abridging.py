"""Runs a slow planner over its first few states only. The rest keep their values.

That is a smaller problem of the same kind, so its backups and improvements are judged as any are.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tdcheck.model.own_run import Errand, Place
from tdcheck.observe.graph import MAX_DEPTH, Key
from tdcheck.observe.recorder import Recorder

_HEAVY = 40  # entries read for one state
_FEW_STATES, _MANY_STATES, _POOLED_STATES = 8, 300, 2
_LONG_SUM = 20


def slow_loop(recorder: Recorder) -> Place | None:
    """The outermost loop in which the run was spent, if it seemed to be sweeping."""
    logs = recorder.logs.values()
    if not recorder.pace.is_spent or any(log.learns or log.averages for log in logs):
        return None
    is_wide = any(len({s.key for s in log.stores if s.node}) > 4 * _MANY_STATES for log in logs)
    is_sweeping = is_wide or recorder.memory.recent_depth() > _LONG_SUM
    site = recorder.loops.outermost
    return recorder.places[site] if is_sweeping and site >= 0 else None


class AbridgingRecorder(Recorder):
    def __init__(self, errand: Errand) -> None:
        super().__init__(errand)
        self._has_begun = self._is_pooled = False
        self._states = 0  # that each loop over states gets, once one has been left
        self._stored_to: list[tuple[int, Key]] = []

    def loop(
        self, site: int, has_exit: bool, iterable: Iterable[Any] | None = None
    ) -> Iterator[Any]:
        if self.places[site] == self.errand.abridged:
            self._has_begun, self.memory.max_depth = True, 100 * MAX_DEPTH
        turns = super().loop(site, has_exit, iterable)
        return self._abridged(turns) if self._has_begun and iterable is not None else turns

    def _abridged(self, turns: Iterator[Any]) -> Iterator[Any]:
        """A loop is over states if a line stores to new entries only, turn after turn."""
        seen: dict[int, set[Key]] = {}
        repeating: set[int] = set()
        began = self.memory.time
        for item in turns:
            start = len(self._stored_to)
            yield item
            if len(self._stored_to) == start or self._is_pooled:
                continue
            latest: dict[int, set[Key]] = {}
            for site, key in self._stored_to[start:]:
                latest.setdefault(site, set()).add(key)
            repeating |= {site for site, keys in latest.items() if keys & seen.get(site, set())}
            advancing = (latest.keys() & seen.keys()) - repeating
            for site, keys in latest.items():
                seen.setdefault(site, set()).update(keys)
            states = min((len(seen[site]) for site in advancing), default=0)
            if states and self._is_enough(states, (self.memory.time - began) / states):
                self.pace.first_hurry = self.pace.first_hurry or 1
                return

    def _is_enough(self, states: int, reads: float) -> bool:
        allowed = self._states or (_FEW_STATES if reads >= _HEAVY else _MANY_STATES)
        if states >= allowed and reads > 2:
            self._states = allowed
            return True
        return False

    def put(self, holder: Any, index: Any, value: Any, site: int) -> None:
        super().put(holder, index, value, site)
        if self._has_begun and (address := self.memory.locate(holder, index, value)):
            self._stored_to.append((site, address[1]))
            if (node := self.memory.node(value)) and node.depth > MAX_DEPTH:
                self.pace.building()

    def call(self, site: int, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        is_pool = hasattr(getattr(function, "__self__", None), "starmap")
        if self._has_begun and is_pool and len(args) > 1 and callable(args[0]):
            self._is_pooled, self.pace.first_hurry = True, self.pace.first_hurry or 1
            args = args[0], itertools.islice(args[1], _POOLED_STATES), *args[2:]
        return super().call(site, function, *args, **kwargs)
