"""An algorithm that learns from steps, and so is judged by replay."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Literal

from tdcheck.checks import (
    acting,
    acting_edges,
    convergence,
    diagnosis,
    logs,
    protocol,
    replayed_edges,
    results,
    schedules,
    values,
)
from tdcheck.checks.algorithm import Algorithm, Tier
from tdcheck.checks.catalogue import VARIANTS
from tdcheck.checks.evidence import smallest_case
from tdcheck.checks.findings import Findings
from tdcheck.checks.lab import Lab
from tdcheck.replay import rewards
from tdcheck.replay.engine import replay
from tdcheck.replay.rule import Rule
from tdcheck.replay.search import (
    Fit,
    agreement,
    first_fit,
    fitted,
    scheduled,
    simplified,
    warm_started,
    well_timed,
    with_parameters,
)

MOST_DIAGNOSED = 60  # right rules that each fault is tried on
MOST_COMPARED = 24  # rules that are replayed in full to find the closest


@dataclass(frozen=True, kw_only=True, eq=False)
class LearningAlgorithm(Algorithm[Fit]):
    rules: Callable[[Lab], list[Rule]]  # its right variants, before parameters are filled in
    per_action: bool | None = True  # whether it learns Q or V; None if it may learn either
    behaviour: Callable[[Lab, Rule, Findings], None] = acting.epsilon_greedy
    suits: Callable[[Lab], bool] = lambda lab: True
    # Whether a right rule may fit although replay cannot show it.
    eludes_replay: Callable[[Lab, Rule], bool] = lambda lab, rule: False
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
        paired = record.layers == self.layers or (self.layers == 2 and not lab.first.run.watched)
        if not (paired and self.per_action in (None, record.per_action) and _rules(self, lab)):
            return False
        if lab.claim == self.name:
            return True
        if "threshold" in lab.profile.sets and lab.profile.kind == "recorded":
            return False
        if "n" in lab.profile.sets and "n" not in _rules(self, lab)[0].uses:
            return False
        return self.bootstraps or not lab.first.learns_within_episodes

    def plausible(self, lab: Lab) -> bool:
        return _suits(self, lab)

    def explain(self, lab: Lab, tier: Tier) -> Fit | None:
        if not all(trace.learns for trace in lab.traces):
            return None
        if tier in (Tier.EXACT, Tier.SCHEDULED, Tier.LOOSE):
            fit = self._right_fit(lab, tier)
        else:
            fit = self._faulty_fit(lab, tier)
        return fit and simplified(lab, fit)

    def _right_fit(self, lab: Lab, tier: Tier) -> Fit | None:
        right: Iterator[Fit] = (Fit(rule, rule) for rule in self._right_rules(lab, tier))
        if not lab.diagnoses:
            right = diagnosis.within_effort(lab, right, 10 * diagnosis.EFFORT)
        if (fit := first_fit(lab, right)) or tier is not Tier.SCHEDULED:
            return fit
        # With both free, only a clock for α leaves ε measured, and the fit tight.
        both = first_fit(lab, (Fit(rule, rule) for rule in self._both_scheduled(lab)))
        return both if both and replay(both.rule, lab.first).epsilons.measured else None

    def _faulty_fit(self, lab: Lab, tier: Tier) -> Fit | None:
        if lab.first.table.watched and sum(len(writes) for _, writes in lab.first.table.looks) < 2:
            return None  # one write tells no fault from another
        effort = diagnosis.EFFORT * (4 if lab.demanded else 1)
        rules = _suspected(self, lab, Tier.EXACT)
        if tier is Tier.FAULT:
            fit = diagnosis.one_fault(lab, rules, self.faults, effort)
            return (
                fit if fit and not fit.trusted else diagnosis.ignored_parameter(lab, rules) or fit
            )
        if not (self.plausible(lab) or lab.claim == self.name):
            return None
        if tier is Tier.TWO_FAULTS:
            return diagnosis.two_faults(lab, rules, self.faults, effort)
        falling = _suspected(self, lab, Tier.SCHEDULED)
        return diagnosis.bad_schedule(lab, rules) or diagnosis.one_fault(
            lab, falling, self.faults, effort
        )

    def _both_scheduled(self, lab: Lab) -> Iterator[Rule]:
        return with_parameters(lab, scheduled(lab, _rules(self, lab), both=True))

    def _right_rules(self, lab: Lab, tier: Tier) -> Iterator[Rule]:
        rules = _rules(self, lab)
        if tier is Tier.EXACT:
            yield from with_parameters(lab, rules)
        elif tier is Tier.SCHEDULED:
            yield from with_parameters(lab, scheduled(lab, rules))
            yield from with_parameters(lab, warm_started(lab, rules))
        else:
            if not lab.first.learns_within_episodes:
                constant = [rule for rule in rules if rule.step_size == "constant"]
                frozen = [
                    replace(rule, frozen=how) for how in ("targets", "errors") for rule in constant
                ]
                yield from with_parameters(lab, frozen)
            yield from self._both_scheduled(lab)
            if refitted := fitted(lab, _closest(self, lab)):
                yield refitted

    def _variants_of(self, lab: Lab) -> Iterator[Rule]:
        for tier in (Tier.EXACT, Tier.SCHEDULED):
            yield from _suspected(self, lab, tier)
        yield from self._both_scheduled(lab)

    def resemblance(self, lab: Lab) -> float:
        in_step = self.bootstraps == lab.first.learns_within_episodes
        return 0.7 * agreement(_closest(self, lab), lab.first) + 0.3 * in_step

    def is_undecided(self, lab: Lab) -> bool:
        if not (lab.first.table.watched and lab.first.learns):
            return bool(lab.first.exhausted & {*self._right_rules(lab, Tier.EXACT)})
        return _closest(self, lab) in lab.first.exhausted or (
            not lab.demanded and self.eludes_replay(lab, _closest(self, lab))
        )

    def reward_views(self, lab: Lab) -> list[Lab]:
        if not lab.first.learns:
            return []
        constants, rule = lab.profile.constants, _closest(self, lab)
        views = [rewards.scaled(factor) for factor in _reward_factors(lab)]
        views += [rewards.normalised] * lab.given("gamma")
        views += [rewards.shaped(rule, constants)] * lab.first.table.watched
        altered = (view for view in views if view(lab.first) != lab.first.rewards)
        return [lab.viewed(rewards=view) for view in altered]

    def contrast(self, lab: Lab) -> list[str]:
        return smallest_case(lab, _closest(self, lab))

    def show_faults(self, lab: Lab, explanation: Fit, findings: Findings) -> None:
        values.show_faults(lab, explanation, findings)

    def examine(self, lab: Lab, explanation: Fit | None, findings: Findings) -> None:
        rule = explanation.rule if explanation else _closest(self, lab)
        with findings.checking("protocol"):
            protocol.check(lab, findings)
        rules = partial(_suspected, self, lab, Tier.EXACT)
        values.check(lab, self, explanation, rule, rules, findings)
        controls = self.limit != "policy" and not lab.given("target_policy")
        if explanation:
            results.check(lab, findings, controls=controls)
            logs.check(lab, findings)
        if explanation and not findings.faults and "edges" not in lab.omits:
            others = partial(self._variants_of, lab)
            replayed_edges.check(lab, rule, others, self.faults, findings, controls=controls)
        if (
            explanation is None and not (lab.first.table.watched or lab.given("policy"))
        ) or not lab.first.learns:
            findings.settle("exploration", "blocked")
        elif (lab.profile.acts or self.layers == 2) and "exploration" not in lab.omits:
            with findings.checking("exploration"):
                self.behaviour(lab, rule, findings)
        findings.settle("exploration", "inapplicable")
        if explanation and not findings.faults and "exploration" not in lab.omits:
            schedules.check(lab, rule, findings)
            if "on-policy" in self.checks:
                acting_edges.at_time_limits(lab, rule, findings)
        if self.bootstraps and "exploring-starts" in findings.variants:
            findings.warn("random-openings")
        if explanation and "epsilon" in rule.uses and rule.epsilon is None and not findings.faults:
            acting_edges.of_expectation(rule, findings)
        if explanation and lab.real_trace and not lab.design.real:
            values.on_own_env(lab, self, explanation, findings)

    def converges(self, lab: Lab, explanation: Fit | None, findings: Findings) -> None:
        with findings.checking("convergence"):
            convergence.check(lab, self.limit, explanation, findings)


@lru_cache(maxsize=64)
def _rules(algorithm: LearningAlgorithm, lab: Lab) -> list[Rule]:
    return algorithm.rules(lab)


@lru_cache(maxsize=64)
def _suits(algorithm: LearningAlgorithm, lab: Lab) -> bool:
    return algorithm.suits(lab)


@lru_cache(maxsize=64)
def _suspected(algorithm: LearningAlgorithm, lab: Lab, tier: Tier) -> list[Rule]:
    """The right rules that faults are tried on."""
    rules = algorithm._right_rules(lab, tier)
    return well_timed(lab, rules, any_window=lab.claim == algorithm.name)[:MOST_DIAGNOSED]


@lru_cache(maxsize=32)
def _closest(algorithm: LearningAlgorithm, lab: Lab) -> Rule:
    """The right rule that agrees with most of the code's updates."""
    rules = _suspected(algorithm, lab, Tier.EXACT)[:MOST_COMPARED]
    rules = rules or [replace(_rules(algorithm, lab)[0], alpha=0.1, epsilon=0.1)]
    return max(rules, key=lambda rule: agreement(rule, lab.first))


def _reward_factors(lab: Lab) -> list[float]:
    """An episode of one step moves a value of 0 by α times the reward, as the code scales it."""
    trace = lab.first
    factors = [f for c in lab.profile.constants[:40] if c > 0 for f in (c, 1 / c)]
    if not (trace.table.watched and trace.steps[0].terminated and trace.table.looks):
        return factors[:12]
    _, writes = trace.table.looks[0]
    (layer, state, column), new = next(iter(writes.items()))
    old, reward = trace.table.initial[layer][state][column], trace.rewards[0]
    alphas = [trace.probe.alpha] if "alpha" in lab.profile.sets else [1, *lab.profile.constants]
    implied = [(old + (new - old) / alpha) / reward for alpha in alphas if 0 < alpha <= 1]
    spelled = [f for f in factors if any(abs(f / each - 1) < 1e-4 for each in implied if each)]
    return [f for f in (spelled or implied[:1])[:6] if f > 0 and abs(f - 1) > 1e-3]
