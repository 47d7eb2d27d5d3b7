"""Lets a program that has shown its rule run on at almost its own speed, to see what comes later.

Now and then a recorder watches a stretch of it. In between, only its stores and coins are noted.
"""

from __future__ import annotations

import itertools
import math
import operator
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from tdcheck.model.own_run import Errand, OwnRun, Training
from tdcheck.observe.coins import DRAWS
from tdcheck.observe.ledger import Ledger
from tdcheck.observe.loops import Lap
from tdcheck.observe.memory import FLOATS, NUMBERS
from tdcheck.observe.recorder import ALL_OPERATORS, ORDERINGS, Recorder

_HOOKS = ("get", "operate", "call", "compare", "negate", "items", "built", "started")
_STRETCH = 300  # updates
_TOSSES_A_LOOK = 64
_TRIAL = 0.15  # of its time; by then it is known whether a loop will end in time


class Coaster(Recorder):
    def __init__(self, errand: Errand, harvest: Callable[[Recorder], OwnRun]) -> None:
        super().__init__(errand)
        self.ledger, self._harvest = Ledger(self.places, self.memory), harvest
        self._began, self._updates, self._due = time.process_time(), 0, 2 * errand.writes
        self._watcher: Recorder | None = None
        self._until = self._tosses = 0
        self._lap: Lap | None = None  # of the training
        self._is_wanted = True
        self._is_update: dict[int, bool] = {}
        self._drawn: Any = None
        self._coast()
        self.pace.idle_seconds = errand.seconds / 6  # for what it does with its table in the end
        self.pace.unwanted()

    def _coast(self) -> None:
        def same(value: Any, site: int = 0) -> Any:
            return value

        plain: dict[str, Any] = {
            "operate": self._operate,
            "call": self._call,
            "compare": self._compare,
        }
        plain |= {"get": self._get, "negate": lambda value, site: -value}
        vars(self).update(dict.fromkeys(_HOOKS, same) | plain)

    def _operate(self, name: str, left: Any, right: Any, site: int) -> Any:
        if function := ALL_OPERATORS.get(name):
            return function(left, right)
        return Recorder.operate(self, name, left, right, site)

    def _call(self, site: int, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        value = function(*args, **kwargs)
        name = getattr(function, "__name__", None)
        if type(value) in FLOATS:
            self._drawn = value if name in DRAWS else self._drawn
        elif name in ("get", "setdefault") and args and type(value) not in NUMBERS:
            self._scalar(site, name, function, args, value)  # a row is known by its place
        return value

    def _compare(self, name: str, left: Any, right: Any) -> Any:
        if self._lap and (left is self._drawn or right is self._drawn):
            bound, turn = right if left is self._drawn else left, self._lap.turns
            bounds = self.ledger.trainings[-1].bounds.setdefault(sys._getframe(1).f_lineno, [])
            self._tosses += 1
            is_due = not (bounds and self._tosses % _TOSSES_A_LOOK) or bounds[-1][0] < turn
            if is_due and type(bound) in NUMBERS and not self._lap.ended:
                bounds.append((turn, float(bound)))
        return ORDERINGS[name](left, right)

    def _get(self, holder: Any, index: Any) -> Any:
        item = holder[index]
        return item if type(item) in NUMBERS else self._got(holder, index, item)

    def put(self, holder: Any, index: Any, value: Any, site: int) -> None:
        if (is_update := self._is_update.get(site)) is None:
            is_update = self._is_update[site] = self.places[site] in self.errand.awaited
        lap = self.loops.innermost
        if self._watcher and self._lap and self._lap.ended:
            self.end_stretch()
        if is_update and (not self._lap or self._lap.ended):
            self._lap = _training_lap(lap)
            self._is_wanted = self.ledger.begin(self.places[site], self._lap)
        entry = self._lap and self.ledger.entry(holder, index, value, lap, is_update=is_update)
        if self._watcher:
            self._watcher.put(holder, index, value, site)
        else:
            holder[index] = value
        if entry:
            entry[0][entry[1]] = holder[index]
        if is_update:
            self._updates += 1
            is_wanted = self._is_wanted and not self.ledger.is_repeating
            self.pace.wanted() if is_wanted else self.pace.unwanted()
            if self._updates == self._until:
                self.end_stretch()

    def loop(
        self, site: int, has_exit: bool, iterable: Iterable[Any] | None = None
    ) -> Iterator[Any]:
        length = 0 if iterable is None else operator.length_hint(iterable)
        source = itertools.repeat(None) if iterable is None else iter(self.items(iterable))
        items = self.loops.follow(site, has_exit, self.pace.loop(source), length)
        return items if self._lap and not self._lap.ended else self._paced(items, source)

    def _paced(self, items: Iterator[Any], source: Iterator[Any]) -> Iterator[Any]:
        """A loop that turns out to be the training is watched at times, and skimmed if long."""
        began, marks, is_ending = time.process_time(), deque([self._updates], 20), False
        for item in items:
            lap = self.loops.innermost
            yield item
            if lap is not self._lap or not self._is_wanted or self.ledger.is_repeating:
                continue
            training = self.ledger.trainings[-1]
            training.turns, left = lap.turns, lap.length - lap.turns if lap.length else -1
            marks.append(self._updates)
            last = math.ceil(_STRETCH * (len(marks) - 1) / max(marks[-1] - marks[0], 1))  # turns
            if self._watcher:
                continue
            if is_ending and not lap.length:
                return
            training.is_skimmed |= not 0 <= left <= last and self._is_slow(lap, began)
            if not is_ending and (0 < left <= last if lap.length else training.is_skimmed):
                is_ending = True
                outer = itertools.islice(lap.outwards(), 1, None)
                is_last = training.is_first or all(each.turns == each.length for each in outer)
                if is_last and self._updates + _STRETCH > self.errand.writes:
                    self._watch(training, lap)
            elif training.is_skimmed and left > last:
                # Things are set to happen at round numbers, counted from 0 or from 1.
                stride = 10 ** (len(str(lap.length // 3)) - 1)
                gap = min(-(lap.turns + 1) % stride if lap.turns % stride else 0, left - last - 1)
                is_late = time.process_time() > began + self.errand.seconds / 3
                gap = left - last - 1 if is_late else gap
                lap.turns += len(deque(itertools.islice(source, gap), 1)) * gap
                self.pace.first_hurry = 1
            elif self._updates > self._due and not 0 <= left < 3 * last:
                self._due = 4 * self._updates
                self._watch(training, lap)

    def _is_slow(self, lap: Lap, began: float) -> bool:
        now, allowed = time.process_time(), self.errand.seconds
        left = (now - began) * max(0, lap.length - lap.turns) / lap.turns
        return now - self._began > _TRIAL * allowed and now - self._began + left > allowed * 0.6

    def _watch(self, training: Training, lap: Lap) -> None:
        self._watcher = watcher = Recorder(replace(self.errand, writes=_STRETCH + 1), self.memory)
        watcher.places, watcher.loops = self.places, self.loops
        vars(self).update({name: getattr(watcher, name) for name in _HOOKS})
        self._until = self._updates + _STRETCH
        training.stretches.append((lap.turns + 1, OwnRun()))

    def end_stretch(self) -> None:
        if watcher := self._watcher:
            self._watcher = None
            self._coast()
            stretches = next(t.stretches for t in self.ledger.trainings[::-1] if t.stretches)
            stretches[-1] = stretches[-1][0], self._harvest(watcher)


def _training_lap(innermost: Lap) -> Lap:
    """The longest of the loops around the one that updates; among `while` loops, the outermost."""
    around = list(itertools.islice(innermost.outwards(), 1, None))
    return max(reversed(around), key=lambda lap: lap.length, default=innermost)
