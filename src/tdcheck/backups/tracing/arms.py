"""Plays a bandit with an agent: a class with one method that picks an arm, and one that is paid."""

from __future__ import annotations

import contextlib
import random
import re
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

from tdcheck.backups.tracing.lineage import Whole
from tdcheck.drive.code import methods, parameters, required
from tdcheck.drive.guessing.names import setting_role, snake, step_role
from tdcheck.load.patches import Patches, seed_everything
from tdcheck.model.warrant import Reading, Warrant
from tdcheck.observe.memory import INTEGERS

_MEANS = (0.3, 0.7, 0.1, 0.55, 0.4)
_FEW = (3, 4, 5)  # arms; the class may count on its own number
_PULLS = 500
_GIVEN = {"epsilon": 0.2, "alpha": 0.1}
_CHOOSING = ("act", "choose", "select", "pick", "get_action", "get_arm", "play", "policy")
_OF_A_PULL = {"action", "reward", "time"}
_UNKNOWN = (1.5, len(_MEANS), 0.5)


def _role(name: str) -> str | None:
    if re.search(r"(arm|action|bandit|choice|index|idx)(_?id)?$", snake(name)):
        return "action"
    role = "reward" if re.search("reward|payoff", snake(name)) else step_role(name)
    is_time = role == "episode_number" or re.search(r"^t$|time|round|step|trial|iter", snake(name))
    return "time" if is_time and role not in _OF_A_PULL else role


def _roles(method: Any) -> list[str | None]:
    roles = list(map(_role, required(method)))
    if len(roles) == 2 and roles.count("reward") == 1:  # then the other is the arm
        return [role if role == "reward" else "action" for role in roles]
    return roles


def _methods(kind: type) -> tuple[list[str], list[str]]:
    """Those that may pick an arm, the likeliest first, and those that are paid."""
    roles = {name: _roles(method) for name, method in methods(kind).items() if name[0] != "_"}
    choosers = [name for name in roles if roles[name] in ([], ["time"])]
    paid = [n for n, own in roles.items() if "reward" in own and {*own} <= _OF_A_PULL]
    if not paid:  # it may draw its own rewards
        paid = [
            n for n, own in roles.items() if own == ["action"] and snake(n).startswith("update")
        ]
    return sorted(choosers, key=lambda name: not snake(name).startswith(_CHOOSING)), paid


def is_bandit_agent(kind: Any) -> bool:
    choosers, paid = _methods(kind) if isinstance(kind, type) else ([], [])
    return bool(choosers) and len(paid) == 1


def _is_count(name: str) -> bool:
    is_known = setting_role(name) in ("n_actions", "n")
    return is_known or bool(re.search(r"^k$|arms|bandits|arm_?(num|count)", snake(name)))


def _built(kind: type, unknown: Any) -> tuple[Any, list[str]]:
    """Also the methods that were told the number of arms."""
    counts = [p.name for p in parameters(kind) if _is_count(p.name) and p.default not in _FEW]
    given = {name: _GIVEN.get(setting_role(name) or "", unknown) for name in required(kind)}
    agent = kind(**given | dict.fromkeys(counts, len(_MEANS)))
    told = [
        name
        for name, method in methods(kind).items()
        if name[0] != "_" and [*map(_is_count, required(method))] == [True]
    ]
    for name in told:
        getattr(agent, name)(len(_MEANS))
    return agent, told


def _call(agent: Any, name: str, **by_role: Any) -> Any:
    method = getattr(agent, name)
    given = zip(required(method), _roles(method), strict=True)
    return method(**{parameter: by_role[str(role)] for parameter, role in given})


def _ways(kind: type) -> Iterator[tuple[str, Any]]:
    """A method that gives an arm, and a value for the arguments that are not understood."""
    for choose, unknown in product(_methods(kind)[0], _UNKNOWN):
        with contextlib.suppress(Exception):
            if type(_call(_built(kind, unknown)[0], choose, time=1)) in INTEGERS | {Whole}:
                yield choose, unknown


def play(kind: type, seed: int, hear: Callable[[float], None]) -> Reading | None:
    (learn,), rng = _methods(kind)[1], random.Random(seed)
    with Patches() as patches:
        seed_everything(patches, seed)
        if (way := next(_ways(kind), None)) is None:
            return None
        choose, unknown = way
        agent, told = _built(kind, unknown)
        with contextlib.suppress(Exception):  # then too little is seen of it
            for t in range(1, _PULLS + 1):
                arm = _call(agent, choose, time=t)
                hear(reward := rng.gauss(_MEANS[arm % len(_MEANS)], 0.1))
                _call(agent, learn, action=arm, reward=reward, time=t)
    others = [n for n in methods(kind) if n not in (choose, learn, "reset", *told) and n[0] != "_"]
    is_plain = not others and None not in map(_role, required(methods(kind)[learn]))
    assumed = f"`{choose}` and `{learn}` are all that is called for each pull"
    remedy = "Add a few lines that run it, under `if __name__ == '__main__':`."
    warrant = Warrant("measured" if is_plain else "guessed", assumed, remedy)
    return Reading(otherwise=warrant, notes=(f"`{choose}` and `{learn}` were called in turn",))
