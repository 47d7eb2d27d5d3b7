"""Plays a bandit with an agent: a class with one method that picks an arm, and one that is paid."""

from __future__ import annotations

import contextlib
import random
import re
from collections.abc import Callable
from typing import Any

from tdcheck.drive.code import methods, parameters, required
from tdcheck.drive.guessing.names import setting_role, snake, step_role
from tdcheck.load.patches import Patches, seed_everything
from tdcheck.model.warrant import Reading, Warrant

NAMES = re.compile(r"bandit|ucb|(\b|_)arms?(\b|_)", re.IGNORECASE)
_MEANS = (0.3, 0.7, 0.1, 0.55, 0.4)
_PULLS = 500
_GIVEN = {"epsilon": 0.2, "alpha": 0.1}
_CHOOSING = ("act", "choose", "select", "pick", "get_action", "get_arm", "play", "policy")


def _role(name: str) -> str | None:
    return "action" if snake(name).endswith(("arm", "action")) else step_role(name)


def _needs(method: Any) -> list[str]:
    return [name for name in required(method) if name != "self"]


def _needs_at_most_time(method: Any) -> bool:
    return [*map(step_role, _needs(method))] in ([], ["episode_number"])


def _methods(kind: type) -> tuple[list[str], list[str]]:
    own = methods(kind)
    choosers = [
        n for n, m in own.items() if snake(n).startswith(_CHOOSING) and _needs_at_most_time(m)
    ]
    roles = {name: sorted(str(_role(p)) for p in _needs(method)) for name, method in own.items()}
    return choosers, [name for name in own if roles[name] == ["action", "reward"]]


def is_bandit_agent(kind: Any) -> bool:
    return isinstance(kind, type) and [*map(len, _methods(kind))] == [1, 1]


def _argument(name: str) -> float:
    role = setting_role(name)
    is_count = (
        role in ("n_actions", "n") or name == "k" or snake(name).endswith(("arms", "bandits"))
    )
    return len(_MEANS) if is_count else _GIVEN.get(role or "", 1.5)


def play(kind: type, seed: int, hear: Callable[[float], None]) -> Reading:
    (choose,), (learn,) = _methods(kind)
    rng = random.Random(seed)
    with Patches() as patches, contextlib.suppress(Exception):  # then too little is seen of it
        seed_everything(patches, seed)
        agent = kind(**{name: _argument(name) for name in _needs(kind)})
        names = {_role(p.name): p.name for p in parameters(getattr(agent, learn))}
        for t in range(1, _PULLS + 1):
            arm = getattr(agent, choose)(*[t] * len(_needs(getattr(agent, choose))))
            hear(reward := rng.gauss(_MEANS[arm % len(_MEANS)], 0.3))
            getattr(agent, learn)(**{names["action"]: arm, names["reward"]: reward})
    others = [n for n in methods(kind) if n not in (choose, learn, "reset") and n[0] != "_"]
    assumed = f"`{choose}` and `{learn}` are all that is called for each pull"
    remedy = "Add a few lines that run it, under `if __name__ == '__main__':`."
    warrant = Warrant("guessed" if others else "measured", assumed, remedy)
    return Reading(otherwise=warrant, notes=(f"`{choose}` and `{learn}` were called in turn",))
