"""The edges, for algorithms that are judged by replay."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tdcheck.checks import departures, edges
from tdcheck.checks.catalogue import FAULTS, Fault
from tdcheck.checks.edges import Slip
from tdcheck.checks.evidence import arithmetic, describe_cell, number
from tdcheck.checks.findings import Findings
from tdcheck.checks.lab import Lab
from tdcheck.checks.results import policy_error, returns_other_table
from tdcheck.checks.space import (
    LONG,
    LONG_EPISODE,
    MANY,
    MANY_EPISODES,
    OWN_NUMBERS,
    SMALL_ALPHA,
    Edge,
)
from tdcheck.replay import rewards
from tdcheck.replay.engine import Replay, replay
from tdcheck.replay.rule import Rule
from tdcheck.replay.search import Fit, explains, with_faults
from tdcheck.replay.trace import Trace

ORDINARY: dict[str, Any] = {"lengths": (2, 7, 1, 9, 3, 6), "live_states": 3}
SEARCH_LIMIT = 1000  # past this, an edge is passed over
VANISHED, SHORT_LIFE = 1e-3, 20  # a share of the first step size, and a number of episodes


def check(
    lab: Lab,
    rule: Rule,
    right_rules: Callable[[], Iterator[Rule]],
    faults: Sequence[Fault],
    findings: Findings,
    *,
    controls: bool,
) -> None:
    if (
        lab.design.real
        or lab.design.one_episode
        or (rule.layers > 1 and not lab.first.table.watched)
    ):
        return
    probes = {
        edge: _fields(lab, rule, edge) for edge in edges.open_edges(lab) if _tells(lab, rule, edge)
    }
    edges.check(lab, probes, _Trial(lab, rule, right_rules, faults, controls), findings)


def _tells(lab: Lab, rule: Rule, edge: Edge) -> bool:
    if edge is LONG:
        return rule.suits_long_episodes
    if edge is OWN_NUMBERS and not _payouts(lab):
        return False
    if edge is SMALL_ALPHA:
        return rule.step_size == "constant"  # a schedule may have a floor
    # An episode that pays nothing cannot be told from one that only evaluates.
    return not (lab.first.evaluates and edge.dimension == "rewards")


def _payouts(lab: Lab) -> tuple[float, ...]:
    """Code may test for the rewards of the env that it was written for."""
    own = set(lab.profile.constants) - set(lab.profile.defaults.values())
    whole = sorted({abs(c) for c in own if c == int(c) and 1 < abs(c) <= 1000})[:5]
    return tuple(sign * float(c) for c in whole for sign in (1, -1))


def _fields(lab: Lab, rule: Rule, edge: Edge) -> dict[str, Any]:
    fields, beyond = dict(edge.fields), edges.beyond_its_numbers(lab)
    if edge is LONG:
        fields["lengths"] = (max(LONG_EPISODE, beyond), *fields["lengths"][1:])
    elif edge is OWN_NUMBERS:
        fields = {"payouts": _payouts(lab), "episodes": 18}
    elif edge is MANY:
        # A count of visits is shared among the actions, so it takes longer to grow.
        fields["episodes"] = max(MANY_EPISODES, beyond * (3 if rule.step_size == "average" else 1))
    return fields


@dataclass(frozen=True)
class _Trial:
    lab: Lab
    rule: Rule
    right_rules: Callable[[], Iterator[Rule]]
    faults: Sequence[Fault]
    controls: bool

    @cached_property
    def _rivals(self) -> list[Rule]:
        """Ordinary probes may not tell two variants apart, nor show a slow schedule."""
        alike = (rule for rule in self.right_rules() if rule.gamma == self.rule.gamma)
        return [rule for rule in alike if rule != self.rule and explains(self.lab, Fit(rule, rule))]

    def __call__(self, fields: Mapping[str, Any], explain: bool) -> Slip | None:
        lab = self.lab
        trace = lab.comparable(lab.probe("edge", **ORDINARY | lab.probes.held_still() | {**fields}))
        trace.table.rounding = lab.first.table.rounding
        if found := trace.non_finite:
            text = f"{describe_cell(trace, found[0])} became {found[1]}."
            return Slip([text], what=FAULTS["nan"].message)
        if trace.probe.second_call and (kept := self._kept(trace)):
            return Slip(kept, warning="remembers-calls")
        result = replay(self.rule, trace, limit=SEARCH_LIMIT)
        if result.mismatch and not result.exhausted:
            other = self._other_right_rule(trace)
            if other is None:
                evidence = arithmetic(self.rule, trace, result.mismatch)
                return self._explained(trace, evidence) if explain else Slip(evidence)
            result = other
        if trace.probe.payouts and _leaves_early(trace) and not _leaves_early(lab.first):
            return Slip([], what="leaves an episode before it ends")
        if returns_other_table(trace) and not returns_other_table(lab.first):
            return Slip([], what=FAULTS["wrong-result"].message)
        wrong = policy_error(trace) if self.controls else []
        if wrong and not any(map(policy_error, lab.traces)):
            return Slip(wrong, what=FAULTS["wrong-policy"].message)
        cuts = (
            effect.choice.warning for update, effect in result.made if update.situation == "cap"
        )
        if (
            trace.run.ending == "finished"
            and "steps" not in lab.profile.sets
            and "cap-as-terminal" in cuts
        ):
            return Slip([], warning="cap-as-terminal")
        return _vanishing(trace, result)

    def _kept(self, trace: Trace) -> list[str]:
        """The second call starts from what the first has learned."""
        fresh = self.lab.comparable(self.lab.varied(trace.probe, second_call=False)).table
        for state, row in trace.table.initial[0].items():
            before, after = fresh.initial[0].get(state, row), fresh.final[0].get(state, row)
            if (
                len({*before}) == 1
                and after != before
                and not np.allclose(row, before, equal_nan=True)
            ):
                values = ", ".join(map(number, row))
                return [f"In a second call, state {state} starts with the values [{values}]."]
        return []

    def _other_right_rule(self, trace: Trace) -> Replay | None:
        results = (replay(rule, trace, limit=SEARCH_LIMIT) for rule in self._rivals)
        return next((result for result in results if result.exhausted or not result.mismatch), None)

    def _explained(self, trace: Trace, evidence: list[str]) -> Slip:
        lab, rule = self.lab, self.rule

        def fits(candidate: Rule, played: Trace = trace) -> bool:
            return replay(candidate, played, limit=SEARCH_LIMIT).matches

        sized = [fault.sized(lab.profile.constants[:40]) for fault in self.faults]
        for fit in with_faults([Fit(rule, rule)], [*self.faults, *sized]):
            if not fit.faults[0].is_open and fits(fit.rule) and explains(lab, fit):
                return Slip(evidence, fit.faults[0])
        zeros = [p for p in rule.uses if p in lab.profile.sets and not getattr(trace.probe, p)]
        changes: list[dict[str, Any]] = [{p: c} for p in zeros for c in lab.profile.constants if c]
        if any(fits(replace(rule, **change)) for change in changes):
            return Slip(evidence, FAULTS["zero-taken-for-missing"])
        altered = rewards.as_held, rewards.shaped(rule, lab.profile.constants)
        if any(fits(rule, trace.paying(view(trace))) for view in altered):
            return Slip(evidence, warning="own-rewards")
        return Slip(evidence, how=departures.described(rule, trace))


def _leaves_early(trace: Trace) -> bool:
    return any(trace.steps[episode[-1]].ending == "cap" for episode in trace.episodes[:-1])


def _vanishing(trace: Trace, result: Replay) -> Slip | None:
    """A schedule that leaves nothing to learn with, long before the run ends."""
    if len(trace.episodes) < MANY_EPISODES or not (result.matches and result.alphas.falls):
        return None
    least = VANISHED * result.alphas.values[0]
    last = max(update.episode.start for update, effect in result.made if effect.rate > least)
    episodes = sum(episode.start <= last for episode in trace.episodes)
    text = f"After episode {episodes} of {len(trace.episodes)}, α stayed below {least:.1g}."
    return Slip([text], warning="alpha-vanishes") if episodes <= SHORT_LIFE else None
