"""The space of probes: the ordinary span of each dimension, and its edges.

The default check visits each edge once. `tdcheck.strategies.probe_fields` draws from all of it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from tdcheck.checks.models import corridor, loops, traps
from tdcheck.model.probe import Promise
from tdcheck.model.run import Role
from tdcheck.replay.trace import Trace

SPANS: dict[str, tuple[float, float]] = {
    "alpha": (0.25, 0.95),
    "gamma": (0.05, 0.99),
    "epsilon": (0.25, 0.95),
    "n": (2, 6),
    "n_actions": (2, 9),
    "live_states": (1, 5),
    "episodes": (4, 30),
}
ORDINARY_LENGTHS = (1, 30)
LONG_EPISODE = 260
MANY_EPISODES = 300


@dataclass(frozen=True, eq=False)
class Edge:
    dimension: str  # a probe lies on at most one edge of each
    where: str  # completes "it goes wrong …"
    fields: Mapping[str, Any]
    role: Role | None = None  # that it sets
    is_allowed: Callable[[Promise], bool] = lambda world: True
    is_met: Callable[[Trace], bool] = lambda own: True  # in a run on the code's own env
    needs_episodes: bool = False  # so that it means nothing to a planner
    is_everyday: bool = False  # any code that is written for envs in general is meant for it


def _pays_zero(world: Promise) -> bool:
    return world.lowest_reward <= 0 <= world.highest_reward


def _setting(role: Role, symbol: str, value: float) -> Edge:
    return Edge(role, f"when {symbol} is {{{role}:g}}", {role: value}, role)


def _actions(count: int, where: str = "with {n_actions} actions") -> Edge:
    return Edge("n_actions", where, {"n_actions": count}, is_met=lambda own: False)


ZERO_REWARDS = Edge(
    "rewards",
    "where rewards are 0",
    {"zero_share": 0.5},
    is_everyday=True,
    is_allowed=_pays_zero,
    is_met=lambda own: 0 in own.rewards,
)
LARGE_LOSSES = Edge(
    "rewards",
    "where rewards are below −1000",
    {"rewards": (-3000.0, -1000.0), "live_states": 2},
    is_allowed=lambda world: world.lowest_reward < -1000,
    is_met=lambda own: False,
)
TINY_REWARDS = Edge(
    "rewards",
    "where rewards are a few thousandths",
    {"rewards": (-0.004, 0.004), "live_states": 2},
    is_met=lambda own: False,
)
# Its payouts are filled in from the code.
OWN_NUMBERS = Edge(
    "rewards",
    "where a reward equals a number in its code",
    {},
    is_allowed=lambda world: world == Promise(),
    is_met=lambda own: False,
    needs_episodes=True,
)
SMALL_ALPHA = _setting("alpha", "α", 0.01)
TEN_ACTIONS = _actions(10)
LONG = Edge(
    "lengths",
    "in an episode of {length} steps",
    {"lengths": (LONG_EPISODE, 2, 3, 2), "episodes": 4},
    is_met=lambda own: False,
    needs_episodes=True,
)
MANY = Edge(
    "lengths",
    "in a run of {episodes} episodes, with hundreds of visits to one state",
    {"lengths": (1, 2), "episodes": MANY_EPISODES, "live_states": 1, "rewards": (0.5, 2.0)},
    needs_episodes=True,
)
SECOND_CALL = Edge("second_call", "when it is called a second time", {"second_call": True})
# Pairs of these states and actions collide as digits, and as 10·s + a or 16·s + a.
CROWDED = {
    "n_actions": 18,
    "n_states": 13,
    "live": (1, 2, 11),
    "lengths": (100, 3, 1, 2, 1, 2),
    "epsilon": 0.95,
}
STEP_LIMIT = Edge("cap", "when its limit on an episode's steps is 4", {"cap": 4, "episodes": 12})
TWO_RUNS = Edge("runs", "in the second of two runs", {"runs": 2})
HASTE = Edge(
    "hastens",
    "late in a run, with its numbers above 1,000 lowered to about 100",
    {"hastens": True, "lengths": (*[2] * 55, 180, *[2] * 140), "live_states": 1},
)
# Its policies are filled in for the probe's sizes.
OPPOSED = Edge(
    "policies",
    "where its policies differ sharply, so that ratios are far from 1",
    {"n_states": 13, "live_states": 12, "lengths": (9, 7, 12, 3), "episodes": 16},
    is_met=lambda own: False,
)
# For learners that have such a setting. Hypothesis does not combine them with others.
OF_SETTINGS = (STEP_LIMIT, TWO_RUNS, HASTE, OPPOSED)
# Its size is filled in from the code.
LARGE_BATCH = Edge("batch", "on more episodes and steps than any number in its code", {})


def _corridor(where: str, is_allowed: Callable[[Promise], bool], **shape: Any) -> Edge:
    return Edge(
        "model", where, {"layout": partial(corridor, **shape), "gamma": 0.98}, is_allowed=is_allowed
    )


# For planners alone.
MODEL_EDGES = (
    _corridor("where only the last state pays, and each of its actions ends", _pays_zero),
    _corridor("where values take hundreds of sweeps to settle", lambda w: w.stochastic, stay=0.96),
    _corridor("where an outcome has a chance of 0.00005", lambda w: w.stochastic, slip=5e-5),
    _corridor(
        "where a row lists an outcome that has no chance", lambda w: w == Promise(), blank=True
    ),
    replace(
        _corridor(
            "where a row lists the same outcome twice", lambda w: w.repeats_outcomes, parts=2
        ),
        is_everyday=True,
    ),
    Edge(
        "model",
        "where a live state looks terminal, as it loops to itself or its first action ends",
        {"layout": traps, "gamma": 0.6},
        is_allowed=lambda world: world == Promise(),
    ),
    Edge(
        "model",
        "where rises and falls of its values cancel, as they must not in a test for convergence",
        {"layout": partial(loops, signs=(1, -1)), "gamma": 0.7},
        is_allowed=lambda world: (
            world.stochastic and world.lowest_reward < 0 < world.highest_reward
        ),
    ),
    Edge(
        "model",
        "where one state of many is slow to settle, so it stops before its largest change is small",
        {"layout": partial(loops, signs=(0.1,)), "gamma": 0.9, "threshold": 1e-3, "n_states": 24},
        "threshold",
        is_allowed=lambda world: world.stochastic and world.highest_reward > 0,
    ),
)
# Its size is filled in from the code.
TWINS = Edge(
    "model",
    "where, in each of many rounds, only two of {n_states} states improve, and swap actions",
    {"gamma": 0.98, "n_actions": 3},
    is_allowed=lambda world: _pays_zero(world) and world.highest_reward > 0,
)
# Its policy is filled in for the probe's sizes.
SPARSE_POLICY = Edge("policies", "where its policy never plays some actions", {"support": 2})
SHARP_POLICY = Edge("policies", "where its policy plays some actions rarely", {"rarity": 0.008})
# Its size is filled in from the code.
MANY_STATES = Edge("n_states", "with {n_states} states", {"gamma": 0.3, "n_actions": 2})

EDGES = (
    ZERO_REWARDS,
    Edge(
        "rewards",
        "where nearly all rewards are 0, and so are whole rows of the table",
        {"zero_share": 0.9, "rewards": (1.0, 1.0)},
        is_allowed=_pays_zero,
        is_met=lambda own: 0 in own.rewards,
    ),
    Edge(
        "rewards",
        "where rewards are whole numbers",
        {"decimals": 0, "rewards": (-9.0, 9.0)},
        is_met=lambda own: all(reward == int(reward) for reward in own.rewards),
    ),
    Edge(
        "rewards",
        "where rewards are equal, and values tie",
        {"rewards": (-1.0, -1.0), "live_states": 2, "lengths": (1,) * 16 + (2, 3, 2, 4, 2, 3)},
        is_everyday=True,
    ),
    OWN_NUMBERS,
    TINY_REWARDS,
    LARGE_LOSSES,
    Edge(
        "rewards",
        "where rewards are above 1000",
        {"rewards": (1000.0, 3000.0), "live_states": 2},
        is_allowed=lambda world: world.highest_reward > 1000,
        is_met=lambda own: False,
    ),
    _setting("gamma", "γ", 0.0),
    _setting("gamma", "γ", 1.0),
    SMALL_ALPHA,
    _setting("alpha", "α", 1.0),
    _setting("epsilon", "ε", 0.0),
    _setting("epsilon", "ε", 1.0),
    _setting("n", "n", 1),
    _setting("n", "n", 12),
    _actions(1, "with one action"),
    _actions(2),
    TEN_ACTIONS,
    Edge(
        "n_states",
        "with 260 states, of which the first is terminal and the last is not",
        # They collide in a byte, or in two digits.
        {"n_states": 260, "live": (3, 71, 111, 171, 259), "terminal": (0,)},
        is_met=lambda own: False,
        needs_episodes=True,
    ),
    LONG,
    MANY,
    SECOND_CALL,
)
