"""Runs a slow planner over its first few states only. The rest keep their values.

That is a smaller problem of the same kind, so its backups and improvements are judged as any are.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import operator
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tdcheck.load.placeholders import is_loaded_callable
from tdcheck.model.own_run import Errand, Place
from tdcheck.observe.graph import MAX_DEPTH, Container, Key
from tdcheck.observe.memory import Address
from tdcheck.observe.recorder import Recorder

_HEAVY = 40  # entries read for one state
_FEW_STATES, _MANY_STATES, _POOLED_STATES = 8, 300, 2
_LONG_SUM = 20
_LONGEST_SWEEP = 0.1  # seconds of CPU time
_DENSITIES = ("pmf", "cdf", "sf")  # SciPy's are slow, and are asked the same again and again
_remembered = functools.cache(operator.call)


def slow_loop(recorder: Recorder) -> Place | None:
    """The outermost loop of sweeps that were too slow or too large to be followed to their end."""
    logs = recorder.logs.values()
    if any(log.learns or log.averages for log in logs):
        return None
    site = -1
    if recorder.pace.is_spent and recorder.memory.recent_depth() > _LONG_SUM:
        site = recorder.loops.outermost
    for log in (log for log in logs if log.readers or any(s.node for s in log.stores[-3:])):
        states = len({store.key for store in log.stores})
        is_unfinished = states > _FEW_STATES and len(log.stores) < 3 * states
        if (recorder.pace.is_spent or log.is_cut) and (is_unfinished or states > _MANY_STATES):
            lap = log.stores[-1].lap
            site = [site, *(each.site for each in (lap.outwards() if lap else ()))][-1]
    return recorder.places[site] if site >= 0 else None


class AbridgingRecorder(Recorder):
    def __init__(self, errand: Errand) -> None:
        super().__init__(errand)
        self._has_begun = self._is_pooled = False
        self._states = 0  # that each loop over states gets, once one has been left
        self._stored_to: list[Address] = []
        self._filled: set[Container] = set()

    def loop(
        self, site: int, has_exit: bool, iterable: Iterable[Any] | None = None
    ) -> Iterator[Any]:
        if self.places[site] == self.errand.abridged:
            self._has_begun, self.memory.max_depth = True, 100 * MAX_DEPTH
        turns = super().loop(site, has_exit, iterable)
        return self._abridged(turns) if self._has_begun and iterable is not None else turns

    def _abridged(self, turns: Iterator[Any]) -> Iterator[Any]:
        """A loop is over states if it stores to new entries of a table only, turn after turn."""
        seen: dict[Container, set[Key]] = {}
        repeating: set[Container] = set()
        began, deadline = self.memory.time, time.process_time() + _LONGEST_SWEEP
        for item in turns:
            start = len(self._stored_to)
            yield item
            if len(self._stored_to) == start or self._is_pooled:
                continue
            latest: dict[Container, set[Key]] = {}
            for table, key in self._stored_to[start:]:
                latest.setdefault(table, set()).add(key)
            repeating |= {table for table, keys in latest.items() if keys & seen.get(table, set())}
            advancing = (latest.keys() & seen.keys()) - repeating
            for table, keys in latest.items():
                seen.setdefault(table, set()).update(keys)
            states = min((len(seen[table]) for table in advancing), default=0)
            reads = (self.memory.time - began) / max(states, 1)
            if self._is_enough(states, reads, is_late=time.process_time() > deadline):
                self.pace.first_hurry = self.pace.first_hurry or 1
                if not advancing.isdisjoint(self._filled):
                    self.pace.lap()  # a few sweeps show as much as all would
                return

    def _is_enough(self, states: int, reads: float, *, is_late: bool) -> bool:
        allowed = self._states or (_FEW_STATES if reads >= _HEAVY or is_late else _MANY_STATES)
        if states >= allowed and reads > 2:
            self._states = self._states or (states if is_late else allowed)
            return True
        return False

    def get(self, holder: Any, index: Any) -> Any:
        """A dict that each sweep fills anew lacks the states that were left out."""
        is_filled = type(holder) is dict and self.memory.address(holder)[0] in self._filled
        if self._states and is_filled and index not in holder:
            return self._got(holder, index, 0.0)
        return super().get(holder, index)

    def put(self, holder: Any, index: Any, value: Any, site: int) -> None:
        super().put(holder, index, value, site)
        if self._has_begun and (address := self.memory.locate(holder, index, value)):
            self._stored_to.append(address)
            if node := self.memory.node(value):
                self._filled.add(address[0])
                if node.depth > MAX_DEPTH:
                    self.pace.building()

    def call(self, site: int, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        is_pool = hasattr(getattr(function, "__self__", None), "starmap")
        if getattr(function, "__name__", "") in _DENSITIES and not is_loaded_callable(function):
            with contextlib.suppress(TypeError):  # an array is no key
                return _remembered(function, *args, **kwargs)
        if self._has_begun and is_pool and len(args) > 1 and callable(args[0]):
            self._is_pooled, self.pace.first_hurry = True, self.pace.first_hurry or 1
            args = args[0], itertools.islice(args[1], _POOLED_STATES), *args[2:]
        return super().call(site, function, *args, **kwargs)
