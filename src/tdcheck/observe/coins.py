"""The program's coins: comparisons of a random draw with a number, such as ε."""

from __future__ import annotations

import random
from collections import defaultdict
from types import FrameType
from typing import Any

import numpy as np

from tdcheck.model.own_run import Coin, Errand, Toss
from tdcheck.observe.memory import FLOATS, NUMBERS
from tdcheck.observe.mishaps import place

# The library functions, by their own names, that draw one number.
DRAWS = frozenset({"random", "rand", "uniform", "random_sample", "ranf", "sample"})
DRAWS |= {"randint", "randrange", "integers", "randn", "normal", "standard_normal", "gauss"}
_FAITHFUL = 300  # tosses of a coin that are left as they fell
_RARE = 0.03
_TURNED = 0.35


class Coins:
    """A side that hardly comes up is made to, as it may by chance, so that its branch is seen."""

    def __init__(self, errand: Errand) -> None:
        self.drawn: Any = None
        self.are_tossed = False  # only once learning has begun: a world may be built at random
        self._most_tosses = 4 * errand.writes
        self._rare, self._turned = (0.5, 0.9) if errand.roams else (_RARE, _TURNED)
        self._tosses: defaultdict[tuple[str, int, str], list[Toss]] = defaultdict(list)
        self._rare_sides: dict[tuple[str, int, str], bool] = {}
        self._turning = random.Random(errand.seed)

    def toss(self, left: Any, right: Any, frame: FrameType, time: int) -> bool | None:
        """Whether `left` is to count as the smaller. None leaves the comparison as it is."""
        is_left, self.drawn = left is self.drawn, None
        draw, bound = (left, right) if is_left else (right, left)
        draw = draw.item() if isinstance(draw, np.ndarray) and draw.size == 1 else draw
        if not (type(draw) in NUMBERS and type(bound) in NUMBERS):
            return None
        where = frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_qualname
        tosses, is_under = self._tosses[where], bool(draw < bound)
        if len(tosses) == _FAITHFUL and self.are_tossed and _is_unit(tosses):
            under = sum(toss.is_under for toss in tosses) / _FAITHFUL
            if min(under, 1 - under) < self._rare:
                self._rare_sides[where] = under < self._rare
        is_turned = where in self._rare_sides and 0 < bound < 1
        is_turned = is_turned and self._turning.random() < self._turned
        is_under = self._rare_sides[where] if is_turned else is_under
        if len(tosses) < self._most_tosses:
            tosses.append(Toss(time, float(draw), float(bound), is_under, type(draw) not in FLOATS))
        return is_under == is_left if is_turned else None

    def tossed(self) -> list[Coin]:
        return [Coin(place(*where), tosses) for where, tosses in self._tosses.items()]


def _is_unit(tosses: list[Toss]) -> bool:
    """Whether its draws fill the range from 0 to 1, so that any bound within it can be passed."""
    draws = [toss.draw for toss in tosses]
    return not tosses[0].is_whole and 0 <= min(draws) < 0.05 and 0.95 < max(draws) < 1
