"""The checks of how a learner plays: its choice of actions, and its use of the env."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from itertools import groupby
from typing import Any, cast

import numpy as np

from tdcheck.algorithms.method_faults import FEATURES_IGNORE_ACTION
from tdcheck.backups.probing.bench import Bench
from tdcheck.backups.probing.features import Unmeasurable
from tdcheck.backups.probing.updates import Match
from tdcheck.checks import acting, exploration, protocol
from tdcheck.checks.decisions import Decisions, PlayedActions
from tdcheck.checks.exploration import Charge
from tdcheck.checks.findings import Findings
from tdcheck.checks.following import policy_charges
from tdcheck.checks.lab import Lab
from tdcheck.checks.statistics import CONVINCING
from tdcheck.checks.watching import ENOUGH, NEVER, convict
from tdcheck.model.run import RESET
from tdcheck.reference.rules import Vector
from tdcheck.replay.trace import Trace

_MILD, _WILD = 0.3, 0.9
_SHORTEST_LIMIT = 4  # steps
_MOST_RESETS = 8  # in a row
TraceAt = Callable[[float, int], Trace]  # from ε and a scale; the seed does not depend on ε


def check_actions(bench: Bench, found: Match, findings: Findings) -> None:
    lab, source = bench.lab, found.source
    is_controlled = source.courses[0].per_action and not found.method.is_off_policy
    if not lab.profile.acts or not (is_controlled or lab.given("policy")):
        findings.settle("exploration", "inapplicable")
    elif lab.given("policy") and not (is_controlled and lab.given("epsilon")):
        _check_policy(bench, found, findings)
    elif source.name is None:
        acting.epsilon_greedy(lab, cast(Any, None), findings)  # a watched table needs no rule
        if findings.statuses.get("exploration") == "unchecked" and lab.given("epsilon"):
            _check_first_episodes(lab, findings)
    elif _are_alike_for_all_actions(source.courses[0].features.values()):
        findings.observe(FEATURES_IGNORE_ACTION)
    else:
        name = source.name

        def trace_at(epsilon: float, scale: int) -> Trace:
            design = {"lengths": (30,), "episodes": 9 * scale, "truncate_at": (0,), "gamma": 0.45}
            probe = bench.linear_probe(0, bench.linear_alpha, "acting", epsilon=epsilon, **design)
            return bench.linear_course(bench.opened(probe, name), name, True).as_trace()

        try:
            check_greed(lab, trace_at, findings)
        except Unmeasurable:
            findings.leave_open("exploration", "its features did not show in a longer run")


def _are_alike_for_all_actions(states: Iterable[Vector]) -> bool:
    known = [rows[~np.isnan(rows).any(1)] for rows in states]
    plural = [rows for rows in known if len(rows) > 1]
    return bool(plural) and all(np.allclose(rows, rows[0]) for rows in plural)


def _check_first_episodes(lab: Lab, findings: Findings) -> None:
    """However fast ε falls, it shows at the start of a run."""
    design = {"epsilon": _WILD, "lengths": (40,), "episodes": 1}
    traces = [lab.trace(lab.probe(f"first {index}", **design)) for index in range(12)]
    tallies = [Decisions(trace, trace.timeline).explores() for trace in traces]
    if not any(each.hits for each in tallies) and sum(e.trials for e in tallies) > 5 * ENOUGH:
        seen = f"With ε={_WILD}, it never left the best action in {len(traces)} first episodes."
        findings.observe("no-exploration", [seen])


def _check_policy(bench: Bench, found: Match, findings: Findings) -> None:
    def charges(scale: int) -> list[Charge]:
        alpha = found.source.courses[0].trace.probe.alpha
        design = {"lengths": (10,), "episodes": 40 * scale, "truncate_at": (0,), "alpha": alpha}
        return policy_charges(PlayedActions(bench.lab.trace(bench.probe(0, "policy", **design))))

    if charge := convict(charges):
        findings.observe(charge.fault, [charge.evidence])


def check_greed(lab: Lab, trace_at: TraceAt, findings: Findings) -> None:
    """That it is ε-greedy in the values that each trace holds."""

    @cache
    def at(epsilon: float, scale: int = 1) -> Decisions:
        trace = trace_at(epsilon, scale)
        return Decisions(trace, trace.timeline)

    def exploiting(epsilon: float) -> Charge | None:
        return convict(lambda scale: exploration.exploiting(at(epsilon, scale), epsilon))

    def exploring(scale: int) -> list[Charge]:
        has_floor = at(NEVER).explores().hits
        floor = exploration.HIGHEST_FLOOR + 0.1 if has_floor else exploration.HIGHEST_HIDDEN_FLOOR
        wild = at(_WILD, scale)
        return exploration.evenness(wild) + exploration.too_little(wild, _WILD, floor)

    if not lab.given("epsilon"):
        charge = convict(lambda scale: exploration.unprompted(at(_MILD, scale)))
    elif at(NEVER).trace.run.calls == at(_WILD).trace.run.calls:
        fault = "parameter-ignored" if at(_WILD).explores().hits else "no-exploration"
        charge = Charge(fault, CONVINCING, "It plays the same actions at ε=0 as at ε=0.9.")
    else:
        charge = exploiting(NEVER) or convict(exploring) or exploiting(_MILD)
    if charge:
        findings.observe(charge.fault, [charge.evidence])
    elif at(_MILD).explores().trials < ENOUGH:
        findings.leave_open("exploration", "too few of its steps had one best action")


def check_protocol(lab: Lab, traces: list[Trace], findings: Findings) -> None:
    """A step limit ends long episodes at one length; a wrong `done` ends them anywhere."""
    for trace in traces:
        with suppress(IndexError):  # it took no step
            protocol.check_budget(lab, trace, findings)
        left = [len(e) for e in trace.episodes[:-1] if trace.steps[e[-1]].ending == "cap"]
        resets = [len([*run]) for call, run in groupby(trace.run.calls) if call == RESET]
        if max(resets, default=0) > _MOST_RESETS and sum(resets) > 2 * len(trace.episodes) + 1:
            seen = f"It took a step in {len(trace.episodes)} of the {sum(resets)} that it began."
            findings.observe("episodes-abandoned", [seen], kind="mismatch")
        elif left and (len(set(left)) > 1 or left[0] < _SHORTEST_LIMIT):
            seen = f"It left {len(left)} of {len(trace.episodes)} episodes, after {left[:8]} steps."
            findings.observe("episodes-abandoned", [seen])
        elif left:
            findings.note("step-cap")
