"""The runs on which behaviour is tested, and the longer ones that confirm a suspicion."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from tdcheck.checks.decisions import Decisions
from tdcheck.checks.edges import PATIENCE
from tdcheck.checks.exploration import Charge, strongest
from tdcheck.checks.lab import Lab, Stopped
from tdcheck.checks.statistics import CONVINCING, SUSPICIOUS
from tdcheck.model.probe import Probe
from tdcheck.model.run import Crash
from tdcheck.replay.engine import replay
from tdcheck.replay.rule import Rule
from tdcheck.replay.tables import Look, Timeline
from tdcheck.replay.trace import Trace

NEVER = 1e-9  # an ε that never explores, and that nothing divides by zero
SMALL = 0.12
LONGER = 10  # how much longer a run that confirms a suspicion is
ENOUGH = 20  # steps with one clear best action, below which nothing has been observed
# Short horizons and large steps keep the best action changing.
LIVELY = {"alpha": 0.62, "gamma": 0.45}
GREEDY: dict[str, Any] = {"epsilon": NEVER, "lengths": (10,), "episodes": 24, "shows_coins": True}
# With no bootstrapping and few rewards, values stay at 0.
SPARSE: dict[str, Any] = GREEDY | {
    "gamma": 0.0,
    "zero_share": 0.8,
    "n_states": 15,
    "live_states": 14,
}
MILD: dict[str, Any] = {
    "epsilon": 0.3,
    "lengths": (14, 2, 2, 2),
    "episodes": 120,
    "shows_coins": True,
}
LATE: dict[str, Any] = MILD | {"lengths": (2,), "patience": PATIENCE}
WILD: dict[str, Any] = {"epsilon": 0.9, "lengths": (70,), "episodes": 8}
BRIEF: dict[str, Any] = {"epsilon": 0.9, "lengths": (3,), "episodes": 70}
CUT_SHORT: dict[str, Any] = GREEDY | {"lengths": (5,), "truncate_at": (3,), "episodes": 40}
MANY: dict[str, Any] = {"lengths": (2,), "episodes": 5000}
LONG_OPENING: dict[str, Any] = {"lengths": (400, *[4] * 600), "episodes": 601}
FRESH: dict[str, Any] = {"lengths": (50,), "episodes": 3}


Watch = Callable[..., Decisions]  # of a label, a design and a scale


def long_probe(lab: Lab, label: str, design: dict[str, Any], scale: int = 1) -> Probe:
    fields: dict[str, Any] = LIVELY | design | {"episodes": design["episodes"] * scale}
    is_greedy = design.get("epsilon", 1) <= NEVER
    if is_greedy and lab.world.lowest_reward < 0:
        fields.setdefault("rewards", (-2.0, 1.2))  # rows turn all negative, and no zero stays best
    if "zero_share" in fields:
        fields["zero_share"] = 1 - (1 - fields["zero_share"]) / scale
    return lab.probe(f"{label} {scale}", **fields)


def long_trace(lab: Lab, label: str, design: dict[str, Any], scale: int = 1) -> Trace:
    probe = long_probe(lab, label, design, scale)
    if design is GREEDY and lab.given("epsilon") and lab.runs[probe].ending == "crashed":
        probe = replace(probe, epsilon=SMALL)  # a decay that subtracts may have gone below zero
    try:
        trace = lab.trace(probe)
        shortfall = probe.steps // max(len(trace.steps), 1)
        if shortfall > 1 and trace.steps:  # it caps its episodes
            trace = lab.trace(replace(probe, episodes=probe.episodes * min(shortfall, 20)))
    except Stopped as stop:
        if stop.ending != "hung":
            raise
        raise Stopped("undriven", Crash("it is too slow for a run long enough to judge")) from stop
    if not trace.steps:
        raise Stopped("undriven", Crash("it took no steps"))
    return trace


def decisions_in(
    trace: Trace, rule: Rule | None, *, episodic: bool = False, since: float = 0.0
) -> Decisions:
    record = trace.record
    if record and record.watched:
        return Decisions(trace, trace.timeline, episodic=episodic, since=since)
    if record is None or rule is None or rule.layers > 1:
        cause = "its table could not be watched, so its actions cannot be held against it"
        raise Stopped("undriven", Crash(cause))
    looks: list[Look] = [
        (update.due, {(0, update.state, update.column): effect.new})
        for update, effect in replay(rule, trace, forgive=True).made
    ]
    return Decisions(trace, Timeline(record.initial, looks), since=since)


def convict(charges_at: Callable[[int], list[Charge]]) -> Charge | None:
    """Right code rarely looks suspicious, so it rarely pays for the longer run."""
    first = strongest(charges_at(1))
    if first.weight <= SUSPICIOUS:
        return None
    try:
        second = strongest(charges_at(LONGER))
    except Stopped:
        second = first
    return next((charge for charge in (second, first) if charge.weight > CONVINCING), None)
