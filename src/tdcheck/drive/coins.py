"""Notes the odds of the code's random choices, which show its ε exactly at every step.

The draws are those that it would have had anyway.
"""

from __future__ import annotations

import random
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from types import FrameType, ModuleType
from typing import Any, ClassVar

import numpy as np

from tdcheck.load.patches import Patches
from tdcheck.model.run import Toss

MOST_COINS = 8
_UNIFORM = {random: ("random", "uniform"), np.random: ("rand", "random", "uniform")}


class Coins:
    """For each place in the code, its last toss before each step."""

    def __init__(self, steps_taken: Callable[[], int]) -> None:
        self._steps_taken = steps_taken
        self._tosses = defaultdict[tuple[int, int], dict[int, Toss]](dict)

    def note(self, place: FrameType, odds: float, is_below: bool) -> None:
        step = self._steps_taken()
        self._tosses[id(place.f_code), place.f_lasti][step] = step, odds, is_below

    def tosses(self) -> list[list[Toss]]:
        busiest = sorted(self._tosses.values(), key=len, reverse=True)[:MOST_COINS]
        return [[*tosses.values()] for tosses in busiest]

    def watch(self, patches: Patches, scopes: Sequence[dict[str, Any]]) -> None:
        """`scopes` may hold the functions by name, as after `from random import random`."""
        patches.attribute(_Draw, "coins", self)
        wrappers: dict[tuple[Any, str], Callable[[Any], Any]]
        wrappers = {(m, name): _uniform for m, names in _UNIFORM.items() for name in names}
        wrappers |= {(np.random, "choice"): _weighted, (np.random, "default_rng"): _generator}
        wrappers |= {(np.random, "binomial"): _tossed, (random, "choices"): _listed}
        even = random.Random.random
        patches.attribute(
            random.Random, "random", lambda rng: _draw_for(sys._getframe(1), even(rng))
        )
        wrapped = {}
        for (module, name), wrap in wrappers.items():
            plain = getattr(module, name)
            wrapped[id(plain)] = wrap(plain)
            patches.attribute(module, name, wrapped[id(plain)])
        # A file that tdcheck loads is given a copy of `random`.
        copies = [vars(v) for scope in scopes for v in scope.values() if _is_random_module(v)]
        for scope in (*scopes, *copies):
            for name in [name for name, value in scope.items() if id(value) in wrapped]:
                patches.item(scope, name, wrapped[id(scope[name])])


def _is_random_module(value: object) -> bool:
    return isinstance(value, ModuleType) and vars(value).get("__name__") == "random"


def _comparison(compare: Callable[[float, Any], bool]) -> Any:
    def noted(draw: _Draw, other: Any) -> bool:
        if draw.coins and isinstance(other, float | int) and not isinstance(other, _Draw):
            draw.coins.note(sys._getframe(1), float(other), float(draw) < float(other))
        return compare(draw, other)

    return noted


class _Draw(np.float64):
    """A number drawn evenly from 0 to 1. As a subclass of both floats, it is asked first."""

    coins: ClassVar[Coins | None] = None
    __lt__, __le__ = _comparison(float.__lt__), _comparison(float.__le__)
    __gt__, __ge__ = _comparison(float.__gt__), _comparison(float.__ge__)


def _draw_for(caller: FrameType, value: float) -> float:
    """A probe's world and the standard library draw from such generators too."""
    is_ours = caller.f_globals.get("__name__", "").partition(".")[0] in ("tdcheck", "random")
    return value if is_ours else _Draw(value)


def _uniform(draw: Callable[..., Any]) -> Any:
    def drawn(*bounds: Any, **more: Any) -> Any:
        value = draw(*bounds, **more)
        is_unit = type(value) is float and (*bounds, *more.values()) in ((), (0, 1))
        return _Draw(value) if is_unit else value

    return drawn


def _weighted(choose: Callable[..., Any]) -> Any:
    def chosen(*options: Any, **more: Any) -> Any:
        choice = choose(*options, **more)
        if more.get("p") is not None:
            _note_choice(choice, more["p"])
        return choice

    return chosen


def _listed(choose: Callable[..., Any]) -> Any:
    def chosen(options: Any, weights: Any = None, **more: Any) -> Any:
        choices = choose(options, weights, **more)
        if weights is not None and len(choices) == 1:
            _note_choice(choices[0], weights)
        return choices

    return chosen


def _note_choice(choice: Any, weights: Any) -> None:
    """Where the chances are of two sizes, the smaller is ε shared among all the actions."""
    if _Draw.coins and isinstance(choice, int | np.integer):
        chances = [*map(float, weights)]
        if len({*chances}) == 2 < len(chances) and choice in range(len(chances)):
            least = min(chances)
            odds = round(least * len(chances) / sum(chances), 12)
            _Draw.coins.note(sys._getframe(2), odds, chances[choice] == least)


def _tossed(toss: Callable[..., Any]) -> Any:
    def tossed(n: Any, p: Any, size: Any = None) -> Any:
        heads = toss(n, p, size)
        if _Draw.coins and isinstance(heads, int) and n == 1:
            _Draw.coins.note(sys._getframe(1), float(p), heads == 1)
        return heads

    return tossed


def _generator(make: Callable[..., np.random.Generator]) -> Any:
    def made(*seed: Any, **more: Any) -> np.random.Generator:
        plain = make(*seed, **more)
        watched = _Generator(plain.bit_generator)
        vars(watched).update(random=_uniform(plain.random), uniform=_uniform(plain.uniform))
        vars(watched).update(choice=_weighted(plain.choice))
        return watched

    return made


class _Generator(np.random.Generator):
    """Unlike NumPy's own, it can be given other methods."""
