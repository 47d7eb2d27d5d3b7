"""Stand-ins for the small base modules that course templates import and students leave out."""

from __future__ import annotations

import random
import re
from collections import namedtuple
from collections.abc import Callable
from types import ModuleType
from typing import Any

from tdcheck.load.placeholders import Inert, Missing, overlay

_SHOWS = re.compile(r"plot|draw|show|render|visuali[sz]|display|print|animat|graphic", re.I)


class Counter(dict[Any, Any]):
    """Berkeley's table: reading an absent key stores a zero."""

    def __missing__(self, key: object) -> Any:
        return self.setdefault(key, 0)

    def argMax(self) -> Any:
        return max(self, key=self.__getitem__, default=None)

    def totalCount(self) -> Any:
        return sum(self.values())

    def copy(self) -> Counter:
        return Counter(self)

    def __getattr__(self, name: str) -> Any:
        if name in ("normalize", "divideAll", "incrementAll", "sortedKeys"):
            return Missing("util")
        raise AttributeError(name)


class ReinforcementAgent:
    """The part of Berkeley's base class that a Q-learning agent relies on."""

    def __init__(
        self,
        actionFn: Callable[[Any], Any] | None = None,
        numTraining: int = 100,
        epsilon: float = 0.5,
        alpha: float = 0.5,
        gamma: float = 1,
    ) -> None:
        self.actionFn = actionFn or (lambda state: state.getLegalActions())
        self.numTraining, self.episodesSoFar = int(numTraining), 0
        self.epsilon, self.alpha, self.discount = float(epsilon), float(alpha), float(gamma)

    def getLegalActions(self, state: object) -> Any:
        return self.actionFn(state)

    def doAction(self, state: object, action: object) -> None:
        self.lastState, self.lastAction = state, action


class BaseAgent:
    """RL-Glue's base class, which only declares the methods that an agent fills in."""


def _not_defined() -> None:
    raise NotImplementedError("this method of the template is not filled in")


_RL_GLUE = {"BaseAgent": BaseAgent}
_MEMBERS: dict[str, dict[str, Any]] = {
    "util": {
        "Counter": Counter,
        "flipCoin": lambda p: random.random() < p,
        "raiseNotDefined": _not_defined,
    },
    "learningAgents": {"ReinforcementAgent": ReinforcementAgent},
    "agent": _RL_GLUE,
    "Agent": _RL_GLUE,
    "base_agent": _RL_GLUE,
    "plotting": {"EpisodeStats": namedtuple("EpisodeStats", "episode_lengths episode_rewards")},
}


def absent_module(name: str) -> ModuleType:
    """What an import that cannot be found gives. Only its plotting functions may be called."""
    last = name.rpartition(".")[2]

    def rest(attribute: str) -> Any:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        if (attribute in _MEMBERS and attribute != "Agent") or attribute == "plot_utils":
            return absent_module(f"{name}.{attribute}")
        return absent_member(name, attribute)

    return overlay(name, rest, **_MEMBERS.get(last, {}))


def absent_member(module: str, name: str) -> Missing:
    return (Inert if _SHOWS.search(name) else Missing)(module)
