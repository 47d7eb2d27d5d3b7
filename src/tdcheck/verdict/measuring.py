"""Turns guesses into measurements, where what the code did bears them out."""

from __future__ import annotations

from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from tdcheck.algorithms import ALGORITHMS
from tdcheck.checks.acting import greedy_share
from tdcheck.checks.lab import Lab, Stopped
from tdcheck.checks.results import returns_other_table
from tdcheck.checks.watching import GREEDY, WILD, long_trace
from tdcheck.model.probe import Probe
from tdcheck.model.warrant import ALGORITHM, CALL, INPUTS, TABLE, Reading
from tdcheck.verdict.examining import Examination

MOSTLY = 0.7


def measured(seen: Examination, reading: Reading) -> Reading:
    """A rule that explains the code does so on probes that differ in every size and parameter.

    That bears out the call and the table, and each role that turns out to have an effect.
    """
    lab, is_explained = seen.lab, seen.explanation is not None
    premises = {part for each in seen.findings.observations for part in each.rests_on}
    if ALGORITHM in premises and (is_explained or _is_shaped_like_its_algorithm(seen)):
        reading = reading.raised(reading.warrant(CALL).source, ALGORITHM)
    if lab.view.result and is_explained:  # then it does not matter which table was watched
        reading = replace(reading, parts=reading.parts | {TABLE: reading.warrant(CALL)})
    if not is_explained:
        return reading
    doubtful = sorted(
        r for r in lab.profile.sets & premises if reading.warrant(r).source == "guessed"
    )
    borne_out = [role for role in doubtful if _has_its_effect(lab, role)]
    return reading.raised("measured", CALL, TABLE, INPUTS, ALGORITHM, *borne_out)


def _is_shaped_like_its_algorithm(seen: Examination) -> bool:
    """Sound methods are many, and we know only some. This one has nothing to set it apart."""
    lab = seen.lab
    if not lab.profile.has_plain_update or lab.profile.takes_more:
        return False
    if lab.profile.kind == "planner":
        return lab.claim == seen.name and _sweeps_every_state(lab)
    try:
        trace = lab.first
    except Stopped:
        return False
    if not (trace.record and trace.record.watched):
        # Most of its result is right, which bears out how its experience was laid out.
        labs = (lab, lab.designed(one_episode=True)) * bool(trace.record and lab.claim == seen.name)
        with suppress(Stopped):
            return any(ALGORITHMS[seen.name or ""].resemblance(each) > MOSTLY for each in labs)
        return False
    if returns_other_table(trace):  # what was watched may be only a part of its values
        return False
    return sum(len(writes) for _, writes in trace.record.looks) <= len(trace.steps)


def _sweeps_every_state(lab: Lab) -> bool:
    """One that always leaves a state at 0 may know that state to be terminal in its own world."""
    results = [(probe, run.returned) for probe in lab.runs if (run := lab.runs[probe]).returned]
    reached: dict[int, bool] = {}
    for probe, table in results:
        rows = np.reshape(table.values, (probe.n_states, -1)) if table else ()
        for state in probe.live:
            place = state if 2 * state < probe.n_states else state - probe.n_states
            reached[place] = reached.get(place, False) or bool(np.any(rows[state]))
    return all(reached.values())


def _has_its_effect(lab: Lab, role: str) -> bool:
    try:
        if role == "epsilon":
            low, high = long_trace(lab, "greedy", GREEDY), long_trace(lab, "wild", WILD)
            return greedy_share(low) > greedy_share(high) + 0.1
        if role not in ("alpha", "gamma", "n") or lab.profile.kind == "planner":
            return role != "gamma" or _planner_heeds_gamma(lab)
        probe = lab.first.probe
        return _outcome(lab, probe) != _outcome(lab, _nudged(probe, role))
    except Stopped:
        return False


def _planner_heeds_gamma(lab: Lab) -> bool:
    probe = next(probe for probe in lab.runs if probe.model)
    return _outcome(lab, probe) != _outcome(lab, _nudged(probe, "gamma"))


def _nudged(probe: Probe, role: str) -> Probe:
    value = getattr(probe, role)
    return replace(probe, **{role: value + 1 if role == "n" else value / 2})


def _outcome(lab: Lab, probe: Probe) -> object:
    run = lab.run(probe)
    return run.watched, run.returned, run.policy
