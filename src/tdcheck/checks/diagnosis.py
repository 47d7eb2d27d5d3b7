"""Find the faults that, added to a right rule, reproduce all that the code wrote."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from tdcheck.checks.catalogue import FAULTS, Fault
from tdcheck.checks.lab import Lab
from tdcheck.replay.rule import Rule
from tdcheck.replay.search import (
    Fit,
    explains,
    first_fit,
    ignoring_a_parameter,
    with_fault_pairs,
    with_faults,
)
from tdcheck.replay.trace import Situation

TERMINAL: frozenset[Situation] = frozenset({"terminal"})
EFFORT = 8_000  # updates replayed in one search, before it gives up


def within_effort(lab: Lab, candidates: Iterable[Fit], effort: int = EFFORT) -> Iterator[Fit]:
    limit = effort + sum(trace.replayed for trace in lab.traces)
    return takewhile(lambda _: sum(trace.replayed for trace in lab.traces) < limit, candidates)


def one_fault(lab: Lab, rules: Sequence[Rule], faults: Sequence[Fault], effort: int) -> Fit | None:
    """At most one fault within episodes, and at most one in how they end."""
    right, within = _starts(lab, rules, faults)
    if not lab.first.learns_within_episodes:
        # An update taken on trust would hide all those that are made with it.
        endings = [fault for fault in faults if fault.check == "terminal"]
        if found := first_fit(lab, with_faults((Fit(rule, rule) for rule in rules), endings)):
            return found
    tight_first = (
        with_faults(right, [fault for fault in within if fault.is_open == is_open])
        for is_open in (False, True)
    )
    meant = [fault for fault in within if fault.may_be_meant and not lab.view.rewards]
    sized = [fault.sized(lab.profile.constants[:20]) for fault in meant]
    groups = (
        [fit for fit in right if fit.trusted],
        *(within_effort(lab, group, effort) for group in tight_first),
        within_effort(lab, with_faults(right, sized), effort // 2),
    )
    return _complete(lab, (fit for group in groups for fit in group), faults)


def two_faults(lab: Lab, rules: Sequence[Rule], faults: Sequence[Fault], effort: int) -> Fit | None:
    right, within = _starts(lab, rules, faults)
    return _complete(lab, within_effort(lab, with_fault_pairs(right, within), effort), faults)


def _starts(
    lab: Lab, rules: Sequence[Rule], faults: Sequence[Fault]
) -> tuple[list[Fit], list[Fault]]:
    """The right rules, with the ends of episodes on trust, and the faults that show elsewhere."""
    has_ends = lab.first.table.watched and any(fault.check == "terminal" for fault in faults)
    trusted = TERMINAL if has_ends else frozenset()
    within = [fault for fault in faults if fault.check not in ("terminal", "truncation")]
    if not lab.profile.acts:  # an open fault is a choice of action, and it makes none
        within = [fault for fault in within if not (fault.is_open and fault.check == "on-policy")]
    return [Fit(rule, rule, trusted=trusted) for rule in rules], within


def _complete(lab: Lab, candidates: Iterable[Fit], faults: Sequence[Fault]) -> Fit | None:
    """Among those that fit within episodes, prefer one that also explains their ends."""
    partial = None
    endings = [fault for fault in faults if fault.check == "terminal"]
    for fit in candidates:
        if partial and not partial.faults and fit.faults:
            break  # a right rule fits within episodes, so no fault there is needed
        if explains(lab, fit):
            whole = replace(fit, trusted=frozenset())
            if found := first_fit(lab, [whole, *with_faults([whole], endings)]):
                return found
            partial = partial or fit
    return partial


def ignored_parameter(lab: Lab, rules: Sequence[Rule]) -> Fit | None:
    return first_fit(lab, within_effort(lab, ignoring_a_parameter(lab, rules)))


def bad_schedule(lab: Lab, rules: Sequence[Rule]) -> Fit | None:
    unscheduled = (
        Fit(replace(rule, alpha=2.0, step_size=how), rule, (FAULTS["bad-schedule"],))
        for rule in rules
        if rule.step_size == "constant" and lab.first.table.watched
        for how in ("falling", "falling-per-entry", "unordered")
    )
    return first_fit(lab, within_effort(lab, unscheduled))
