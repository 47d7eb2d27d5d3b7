"""An algorithm that learns from steps, and so is judged by replay."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Literal

from tdcheck.checks import acting, convergence, excuses, protocol, values
from tdcheck.checks.algorithm import Algorithm, Tier
from tdcheck.checks.catalogue import FAULTS, VARIANTS
from tdcheck.checks.evidence import smallest_case
from tdcheck.checks.findings import Findings
from tdcheck.checks.lab import Lab
from tdcheck.replay.engine import replay
from tdcheck.replay.rule import Rule
from tdcheck.replay.search import (
    Reading,
    agreement,
    explains,
    first_fit,
    fitted,
    ignoring_a_parameter,
    scheduled,
    simplified,
    well_timed,
    with_faults,
    with_parameters,
)
from tdcheck.replay.trace import Situation

TERMINAL: frozenset[Situation] = frozenset({"terminal"})
MOST_DIAGNOSED = 60  # right rules that each fault is tried on
MOST_COMPARED = 24  # rules that are replayed in full to find the closest
EFFORT = 10_000  # updates replayed in search of a fault, before its cause counts as unknown


def _within(lab: Lab, effort: int, readings: Iterable[Reading]) -> Iterator[Reading]:
    limit = effort + sum(trace.replayed for trace in lab.traces)
    return takewhile(lambda _: sum(trace.replayed for trace in lab.traces) < limit, readings)


@dataclass(frozen=True, kw_only=True, eq=False)
class Learner(Algorithm[Reading]):
    rules: Callable[[Lab], list[Rule]]  # its right variants, before parameters are filled in
    per_action: bool | None = True  # whether it learns Q or V; None if it may learn either
    layers: int = 1
    behaviour: Callable[[Lab, Rule, Findings], None] = acting.epsilon_greedy
    suits: Callable[[Lab], bool] = lambda lab: True
    own_excuse: Callable[[Lab, Rule], str] = lambda lab, rule: ""
    limit: Literal["policy", "soft", "optimal"] | None  # whose values it converges to

    @property
    def variants(self) -> tuple[str, ...]:
        return (*self.own_variants, *VARIANTS)

    @property
    def bootstraps(self) -> bool:
        return "terminal" in self.checks

    def applies(self, lab: Lab) -> bool:
        if lab.profile.kind == "planner":
            return False
        record = lab.first.table
        paired = record.layers == self.layers or (self.layers == 2 and not record.watched)
        if not paired or self.per_action not in (None, record.per_action) or not self.rules(lab):
            return False
        if lab.claim == self.name:
            return True
        if "threshold" in lab.profile.sets and lab.profile.kind == "recorded":
            return False
        if "n" in lab.profile.sets and "n" not in self.rules(lab)[0].uses:
            return False
        return self.bootstraps or not lab.first.learns_within_episodes

    def plausible(self, lab: Lab) -> bool:
        return self.suits(lab)

    def explain(self, lab: Lab, tier: Tier) -> Reading | None:
        if not all(trace.learns for trace in lab.traces):
            return None
        right: Iterator[Reading] = (Reading(rule, rule) for rule in self._right_rules(lab, tier))
        right = _within(lab, 8 * EFFORT, right) if not lab.diagnoses else right
        reading = self._diagnose(lab) if tier is Tier.FAULTY else first_fit(lab, right)
        if reading is None and tier is Tier.SCHEDULED:
            # With both free, only a clock for α leaves ε measured, and the reading tight.
            both = first_fit(lab, (Reading(rule, rule) for rule in self._both_scheduled(lab)))
            reading = both if both and replay(both.rule, lab.first).epsilons.measured else None
        return reading and simplified(lab, reading)

    def _both_scheduled(self, lab: Lab) -> Iterator[Rule]:
        return with_parameters(lab, scheduled(lab, self.rules(lab), both=True))

    def _right_rules(self, lab: Lab, tier: Tier) -> Iterator[Rule]:
        rules = self.rules(lab)
        if tier is Tier.EXACT:
            yield from with_parameters(lab, rules)
        elif tier is Tier.SCHEDULED:
            yield from with_parameters(lab, scheduled(lab, rules))
        else:
            if not lab.first.learns_within_episodes:
                constant = [rule for rule in rules if rule.step_size == "constant"]
                frozen = [
                    replace(rule, frozen=how) for how in ("targets", "errors") for rule in constant
                ]
                yield from with_parameters(lab, frozen)
            yield from self._both_scheduled(lab)
            if refitted := fitted(lab, self.closest(lab)):
                yield refitted

    def _diagnose(self, lab: Lab) -> Reading | None:
        """Find a fault in the update, then one in how episodes end, then a parameter ignored."""
        trusted = TERMINAL if self.bootstraps else frozenset()
        faults = [fault for fault in self.faults if fault.check not in ("terminal", "truncation")]
        effort = EFFORT * (4 if lab.claim == self.name else 1)
        for tier in (Tier.EXACT, Tier.SCHEDULED):
            rules = well_timed(lab, self._right_rules(lab, tier))[:MOST_DIAGNOSED]
            right = [Reading(rule, rule, trusted=trusted) for rule in rules]
            for readings in (
                right * self.bootstraps,
                _within(lab, effort, with_faults(right, faults)),
            ):
                if reading := self._complete(lab, readings):
                    return reading
        constant = well_timed(lab, self._right_rules(lab, Tier.EXACT))
        unscheduled = [
            Reading(replace(rule, alpha=2.0, step_size=how), rule, (FAULTS["bad-schedule"],))
            for rule in constant
            if rule.step_size == "constant" and lab.first.table.watched
            for how in ("falling", "falling-per-entry", "unordered")
        ]
        return first_fit(lab, ignoring_a_parameter(lab, constant)) or first_fit(lab, unscheduled)

    def _complete(self, lab: Lab, readings: Iterable[Reading]) -> Reading | None:
        """Among readings that fit within episodes, prefer one that also explains their ends."""
        partial = None
        endings = [fault for fault in self.faults if fault.check == "terminal"]
        for reading in readings:
            if explains(lab, reading):
                whole = replace(reading, trusted=frozenset())
                if found := first_fit(lab, [whole, *with_faults([whole], endings)]):
                    return found
                partial = partial or reading
        return partial

    def closest(self, lab: Lab) -> Rule:
        """The right rule that agrees with most of the code's updates."""
        if self.name not in lab.closest:
            rules = well_timed(lab, self._right_rules(lab, Tier.EXACT))[:MOST_COMPARED]
            rules = rules or [replace(self.rules(lab)[0], alpha=0.1, epsilon=0.1)]
            lab.closest[self.name] = max(rules, key=lambda rule: agreement(rule, lab.first))
        return lab.closest[self.name]

    def resemblance(self, lab: Lab) -> float:
        in_step = self.bootstraps == lab.first.learns_within_episodes
        return 0.7 * agreement(self.closest(lab), lab.first) + 0.3 * in_step

    def undecided(self, lab: Lab, explanation: Reading | None) -> str:
        is_open = explanation is None and lab.undecided & {*self._right_rules(lab, Tier.EXACT)}
        return "it made too many hidden choices to search" if is_open else ""

    def excuse(self, lab: Lab, explanation: Reading | None) -> str:
        unexplained = explanation is None or (explanation.trusted and not explanation.faults)
        if not (unexplained and lab.first.table.watched and lab.first.learns):
            return ""
        rule = explanation.rule if explanation else self.closest(lab)
        return (
            excuses.writes_widely(lab)
            or excuses.queries_the_env(lab)
            or excuses.shapes_rewards(lab, rule)
            or self.own_excuse(lab, rule)
        )

    def contrast(self, lab: Lab) -> list[str]:
        return smallest_case(lab, self.closest(lab))

    def examine(self, lab: Lab, explanation: Reading | None, findings: Findings) -> None:
        rule = explanation.rule if explanation else self.closest(lab)
        with findings.checking("protocol"):
            protocol.check(lab, findings)
        values.check(lab, self, explanation, rule, findings)
        if (
            explanation is None and not (lab.first.table.watched or lab.given("policy"))
        ) or not lab.first.learns:
            findings.settle("exploration", "blocked")
        elif lab.profile.acts or self.layers == 2:
            with findings.checking("exploration"):
                self.behaviour(lab, rule, findings)
        findings.settle("exploration", "inapplicable")

    def converges(self, lab: Lab, explanation: Reading | None, findings: Findings) -> None:
        with findings.checking("convergence"):
            convergence.check(lab, self.limit, explanation, findings)
