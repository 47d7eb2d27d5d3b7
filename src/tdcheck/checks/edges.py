"""Hold code that is right on ordinary probes to the edges of their space.

An edge may lie outside what the code was written for. So only a named fault that reproduces
every write, on an edge that its world may have, is observed; or wrong values on an everyday edge,
from code that is plainly meant for any env. Anything else is a warning.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from tdcheck.checks.catalogue import FAULTS, Fault
from tdcheck.checks.findings import Findings
from tdcheck.checks.lab import Lab, Stopped
from tdcheck.checks.space import EDGES, LARGE_BATCH, OF_SETTINGS, SPANS, Edge
from tdcheck.model.probe import CAP, hastened
from tdcheck.model.warrant import CALL, INPUTS, TABLE

PATIENCE = 0.4  # seconds; an edge is not worth a long wait
ALMOST_ZERO = 1e-9
MOST_SHOWN = 3
WRONG = ("has wrong values", "has a wrong answer")
FARTHEST = {False: 1000, True: 10_000}  # by whether the check is thorough


class Slip(NamedTuple):
    """How code went wrong on one probe."""

    evidence: list[str]
    fault: Fault | None = None
    warning: str = "wrong-at-edge"
    what: str = "has wrong values"
    how: str = ""  # completes "there it …", or is the message of a warning of its own


# Runs a probe with these fields and, if the second argument says so, looks for a slip's cause.
Trial = Callable[[Mapping[str, Any], bool], Slip | None]


def has_own_states(lab: Lab) -> bool:
    return any((lab.profile.n_states, lab.world.n_states, lab.profile.live, lab.profile.terminal))


def open_edges(lab: Lab) -> Iterator[Edge]:
    """Those that the code can be taken to, within its world."""
    fixes_actions = lab.profile.n_actions or lab.world.n_actions or not lab.design.vary_actions
    sizes = {"n_actions": fixes_actions, "n_states": has_own_states(lab)}
    for edge in EDGES:
        is_fixed = edge.role not in (None, *lab.profile.sets) or sizes.get(edge.dimension)
        is_moot = edge.needs_episodes and lab.profile.kind == "planner"
        if edge.is_allowed(lab.world) and not (is_fixed or is_moot):
            yield edge


def own_numbers(lab: Lab) -> set[float]:
    return set(lab.profile.constants) - {*lab.profile.defaults.values(), CAP}


def beyond_its_numbers(lab: Lab) -> int:
    """A limit on steps, episodes or visits is a number in the code, to be gone past."""
    return int(1.1 * max((c for c in own_numbers(lab) if c <= FARTHEST[lab.thorough]), default=0))


def hastened_episodes(lab: Lab) -> int:
    """Enough to pass each number that is lowered, unless the last may be its own budget; or 0."""
    last = max((abs(hastened(c)) for c in own_numbers(lab)), default=0)
    has_own_budget = lab.profile.own_env and not lab.profile.sets & {"episodes", "steps", "budget"}
    return last if has_own_budget or not last else last + 30


def payouts(lab: Lab) -> tuple[float, ...]:
    """Code may test for the rewards of the env that it was written for."""
    whole = sorted({abs(c) for c in own_numbers(lab) if c == int(c) and 1 < abs(c) <= 1000})[:5]
    return tuple(sign * float(c) for c in whole for sign in (1, -1))


def check(
    lab: Lab, edges: Mapping[Edge, Mapping[str, Any]], trial: Trial, findings: Findings
) -> None:
    """`edges` gives the fields of the probe for each."""
    shown: dict[str, str] = {}
    evidence: list[str] = []
    known: set[str] = set()
    for edge, fields in edges.items():
        slip = _attempt(trial, fields)
        if slip and edge.role and fields[edge.role] == 0:
            slip = _at_zero(edge, slip, _attempt(trial, {**fields, edge.role: ALMOST_ZERO}))
        if not slip:
            continue
        where = edge.where.format(length=max(fields.get("lengths", [0])), **fields)
        own = None if lab.promise else lab.real_trace
        if slip.fault and not slip.fault.may_be_meant and (own is None or edge.is_met(own)):
            findings.observe(slip.fault, [f"It goes wrong {where}.", *slip.evidence])
            return
        is_unexplained = slip.what in WRONG and slip.warning == "wrong-at-edge" and not slip.fault
        # An edge that came before it in its dimension may be what it really goes wrong on.
        if is_unexplained and edge.dimension not in shown and _is_meant_for(lab, edge):
            findings.observe("wrong-update", slip.evidence, message=_told(slip, where))
            return
        if slip.warning != "wrong-at-edge":
            findings.warn(slip.warning, slip.how, slip.evidence)
            known.add(slip.warning)
        elif edge.dimension not in shown:
            shown[edge.dimension] = _told(slip, where, shows_case=not shown)
            evidence = evidence or slip.evidence
    if shown:
        findings.warn("wrong-at-edge", "; ".join([*shown.values()][:MOST_SHOWN]), evidence)
    elif lab.thorough and not known:
        _search(lab, edges, trial, findings)


def _is_meant_for(lab: Lab, edge: Edge) -> bool:
    """A planner may tell its terminal states by their rewards, so those edges are not for it."""
    profile = lab.profile
    parts = CALL, INPUTS, TABLE, *profile.sets
    is_stated = all(profile.reading.warrant(part).source == "stated" for part in parts)
    is_for_it = edge.is_everyday and (profile.kind == "planner") == (edge.dimension == "model")
    return (
        is_for_it
        and is_stated
        and profile.has_plain_update
        and not (profile.own_env or lab.promise)
    )


def _told(slip: Slip, where: str, *, shows_case: bool = False) -> str:
    text = f"{slip.fault.message if slip.fault else slip.what} {where}"
    if slip.how:
        return f"{text}: there it {slip.how}"
    cases = slip.evidence[-1:] if shows_case and slip.what in WRONG and not slip.fault else []
    return text + "".join(f" ({case})" for case in cases)


def _attempt(trial: Trial, fields: Mapping[str, Any], *, explain: bool = True) -> Slip | None:
    try:
        return trial({**fields, "patience": PATIENCE}, explain)
    except Stopped as stop:
        # A policy that is written out names actions, and cannot do with one.
        if stop.ending == "undriven" or (stop.ending == "misuse" and fields.get("n_actions") == 1):
            return None
        crash = stop.crash
        place = [f"Line {crash.line}: {crash.source}"] * bool(crash.line)
        what = {"hung": "does not finish", "misuse": "misuses the env"}.get(stop.ending, "crashes")
        return Slip([crash.message, *place], what=what)


def _at_zero(edge: Edge, slip: Slip, nearby: Slip | None) -> Slip | None:
    """Only code that is right just above 0 can have taken 0 for no value at all."""
    if nearby is None:
        return slip
    if edge.role == "epsilon" and slip.what == Slip([]).what:
        return None  # ε may have a floor
    return slip._replace(fault=None) if slip.fault is FAULTS["zero-taken-for-missing"] else slip


def _search(
    lab: Lab, edges: Mapping[Edge, Mapping[str, Any]], trial: Trial, findings: Findings
) -> None:
    """Hypothesis combines edges and ordinary values, and shrinks what goes wrong."""
    import hypothesis
    from hypothesis.errors import FlakyFailure, NoSuchExample

    from tdcheck.strategies import probe_fields

    fixed = {"alpha", "gamma", "epsilon", "n"} - lab.profile.sets
    if not any(edge.dimension == "n_actions" for edge in edges):
        fixed.add("n_actions")
    # At 0 itself, a floor on a schedule would look like a slip.
    space = probe_fields(
        spans={name: span for name, span in SPANS.items() if name not in fixed},
        edges=[
            edge
            for edge in edges
            if edge.fields.get("epsilon") != 0 and edge not in (*OF_SETTINGS, LARGE_BATCH)
        ],
    )
    try:
        fields = hypothesis.find(
            space,
            lambda fields: _attempt(trial, fields, explain=False) is not None,
            settings=hypothesis.settings(deadline=None),
            database_key=f"tdcheck {lab.profile.file}:{lab.profile.name}".encode(),
        )
    except (NoSuchExample, FlakyFailure):
        return
    if slip := _attempt(trial, fields):
        shown = ", ".join(f"{name}={value}" for name, value in fields.items() if name != "seed")
        evidence = [f"Found by Hypothesis: {shown}", *slip.evidence]
        if slip.fault and not slip.fault.may_be_meant and lab.real_trace is None:
            findings.observe(slip.fault, evidence)
        elif slip.warning == "wrong-at-edge":
            findings.warn(slip.warning, f"{slip.what} on a probe that the search found", evidence)
        else:
            findings.warn(slip.warning, evidence=evidence)
