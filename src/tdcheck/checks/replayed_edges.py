"""The edges, for algorithms that are judged by replay."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tdcheck.checks import departures, edges
from tdcheck.checks.catalogue import FAULTS, Fault
from tdcheck.checks.edges import Slip
from tdcheck.checks.evidence import arithmetic, describe_cell, number
from tdcheck.checks.findings import Findings
from tdcheck.checks.lab import Lab, Stopped
from tdcheck.checks.probing import sharp_policy
from tdcheck.checks.results import policy_error, returns_other_table
from tdcheck.checks.space import (
    CROWDED,
    HASTE,
    LONG,
    LONG_EPISODE,
    MANY,
    MANY_EPISODES,
    OF_SETTINGS,
    OPPOSED,
    OWN_NUMBERS,
    SMALL_ALPHA,
    STEP_LIMIT,
    TEN_ACTIONS,
    TWO_RUNS,
    Edge,
)
from tdcheck.model.probe import CAP, Probe
from tdcheck.model.run import RESET
from tdcheck.replay import rewards
from tdcheck.replay.engine import Replay, replay
from tdcheck.replay.rule import Rule
from tdcheck.replay.search import Fit, explains, with_faults
from tdcheck.replay.trace import Trace

ORDINARY: dict[str, Any] = {"lengths": (2, 7, 1, 9, 3, 6), "live_states": 3}
LARGEST_N = 64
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
    tried = (edge for edge in (*edges.open_edges(lab), *OF_SETTINGS) if _tells(lab, rule, edge))
    probes = {edge: _fields(lab, rule, edge) for edge in tried}
    lab.runs.foresee(_probe(lab, each | {"patience": edges.PATIENCE}) for each in probes.values())
    edges.check(lab, probes, _Trial(lab, rule, right_rules, faults, controls), findings)


def _probe(lab: Lab, fields: Mapping[str, Any]) -> Probe:
    shown = {"shows_coins": "second_call" in fields}
    return lab.probe("edge", **ORDINARY | lab.probes.held_still() | shown | {**fields})


def _tells(lab: Lab, rule: Rule, edge: Edge) -> bool:
    if edge is LONG:
        return rule.suits_long_episodes
    if edge is HASTE:
        return rule.suits_long_episodes and edges.hastened_episodes(lab) > 0
    if edge is OPPOSED:
        return (
            lab.given("policy") and lab.profile.stochastic_policy and not rule.suits_long_episodes
        )
    if edge in (STEP_LIMIT, TWO_RUNS):
        # Monte Carlo has no one right way with an episode that it cuts short.
        is_plain = lab.first.learns_within_episodes or edge is TWO_RUNS
        return edge.dimension in lab.profile.limits and lab.first.table.watched and is_plain
    if edge is OWN_NUMBERS and not edges.payouts(lab):
        return False
    if edge is SMALL_ALPHA:
        return rule.step_size == "constant"  # a schedule may have a floor
    # An episode that pays nothing cannot be told from one that only evaluates.
    return not (lab.first.evaluates and edge.dimension == "rewards")


def _fields(lab: Lab, rule: Rule, edge: Edge) -> dict[str, Any]:
    fields, beyond = dict(edge.fields), edges.beyond_its_numbers(lab)
    if edge is LONG:
        fields["lengths"] = (max(LONG_EPISODE, beyond), *fields["lengths"][1:])
    elif edge is OWN_NUMBERS:
        fields = {"payouts": edges.payouts(lab), "episodes": 18}
    elif edge is TEN_ACTIONS and rule.suits_long_episodes and not edges.has_own_states(lab):
        fields = dict(CROWDED)
    elif fields.get("n", 1) > 1:
        n = max([fields["n"], *(int(c) + 2 for c in edges.own_numbers(lab) if c <= LARGEST_N)])
        fields |= {"n": n, "lengths": (2, n + 6, 1, 9, 3, 6)}
    elif edge is HASTE:
        fields["episodes"] = edges.hastened_episodes(lab)
    elif edge is OPPOSED:
        shape = lab.probe("edge", **fields)
        roles = [role for role in ("policy", "target_policy") if getattr(shape, role)]
        fields |= {role: sharp_policy(shape, 0.1, offset) for offset, role in enumerate(roles)}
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
        probe = _probe(self.lab, fields)
        if probe.hastens or probe.runs > 1:
            with suppress(Stopped):  # the code was not written for such a probe
                return (self._late if probe.hastens else self._rerun)(self._trace(probe))
            return None
        return self._slip(self._trace(probe), explain)

    def _trace(self, probe: Probe) -> Trace:
        trace = self.lab.comparable(probe)
        trace.table.rounding = self.lab.first.table.rounding
        return trace

    def _late(self, trace: Trace) -> Slip | None:
        """What is wrong from the start comes of lowering a number that counts nothing."""
        mismatch = replay(self.rule, trace, limit=SEARCH_LIMIT).mismatch
        if not (mismatch and mismatch.look >= 50) or self._other_right_rule(trace):
            return None
        how = departures.described(self.rule, trace)
        return Slip(arithmetic(self.rule, trace, mismatch), how=how)

    def _rerun(self, trace: Trace) -> Slip | None:
        goes_on = len(trace.episodes) == 2 * trace.probe.episodes
        if goes_on and replay(self.rule, trace, limit=SEARCH_LIMIT).matches:
            how = "starts each of its runs from what the one before has learned"
            return Slip([], warning="remembers-calls", how=how)
        return None

    def _slip(self, trace: Trace, explain: bool) -> Slip | None:
        lab = self.lab
        if found := trace.non_finite:
            text = f"{describe_cell(trace, found[0])} became {found[1]}."
            return Slip([text], what=FAULTS["nan"].message)
        if trace.probe.second_call and (kept := self._kept(trace)):
            return kept
        result = replay(self.rule, trace, limit=SEARCH_LIMIT)
        if result.mismatch and not result.exhausted:
            other = self._other_right_rule(trace)
            if other is None:
                evidence = arithmetic(self.rule, trace, result.mismatch)
                return self._explained(trace, evidence) if explain else Slip(evidence)
            result = other
        if what := _cut_short(lab, trace):
            return Slip([], what=what)
        if returns_other_table(trace) and not returns_other_table(lab.first):
            return Slip([], what=FAULTS["wrong-result"].message)
        wrong = policy_error(trace) if self.controls else []
        if wrong and not any(map(policy_error, lab.traces)):
            return Slip(wrong, what=FAULTS["wrong-policy"].message)
        cuts = [e.choice.warning for update, e in result.made if update.situation == "cap"]
        # A step size that is free to fall can make one right update look like a wrong one.
        least = len(cuts) / 2 if result.alphas.falls else 0
        is_owed = trace.run.ending == "finished" and "steps" not in lab.profile.sets
        if is_owed and sum(map(bool, cuts)) > least:
            return Slip([], warning=max(cuts))
        return _vanishing(trace, result)

    def _kept(self, trace: Trace) -> Slip | None:
        """The second call starts from what the first has learned."""
        first = self.lab.comparable(self.lab.varied(trace.probe, second_call=False))
        fresh, odds = first.table, [c[0][1] for t in (first, trace) for c in t.run.coins[:1] if c]
        for state, row in trace.table.initial[0].items():
            before, after = fresh.initial[0].get(state, row), fresh.final[0].get(state, row)
            if (
                len({*before}) == 1
                and after != before
                and not np.allclose(row, before, equal_nan=True)
            ):
                values = ", ".join(map(number, row))
                text = f"In a second call, state {state} starts with the values [{values}]."
                return Slip([text], warning="remembers-calls")
        if len({*odds}) > 1:
            how = "starts a second call with the ε that the first has left, not the one given"
            return Slip([], warning="remembers-calls", how=how)
        return None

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


def _left_early(trace: Trace) -> list[range]:
    return [episode for episode in trace.episodes[:-1] if trace.steps[episode[-1]].ending == "cap"]


def _resets_twice(trace: Trace) -> bool:
    """Between its first step and its last."""
    return "rr" in "".join("r" if call == RESET else "s" for call in trace.run.calls).strip("r")


def _cut_short(lab: Lab, trace: Trace) -> str:
    """How it leaves episodes or the run, where it has neither won nor converged."""
    probe, left = trace.probe, [] if _left_early(lab.first) else _left_early(trace)
    if left and probe.payouts:
        return "leaves an episode before it ends"
    if (
        len({*map(len, left)}) > 1
        and len(left[-1]) < len(left[0])
        and "steps" not in lab.profile.sets
    ):
        return f"leaves its episodes ever sooner, down to {len(left[-1])} step(s),"
    if probe.n_states > 200 and len(trace.episodes) < probe.episodes and _resets_twice(trace):
        return "leaves out some of its episodes"
    has_learned_nothing = probe.zero_share > 0.8 or max(probe.rewards) < -100 or probe.cap < CAP
    is_owed = "episodes" in lab.profile.sets and trace.run.ending == "finished"
    if has_learned_nothing and is_owed and 2 * len(trace.episodes) <= probe.episodes:
        return f"stops after {len(trace.episodes)} of {probe.episodes} episodes"
    if is_owed and MANY_EPISODES <= probe.episodes > len(trace.episodes) + 1:
        losing = lab.trace(lab.varied(probe, rewards=(-2000.0, -1000.0)))
        if len(losing.episodes) + 1 < probe.episodes:
            return f"stops after {len(losing.episodes)} episodes, while its values still move,"
    return ""


def _vanishing(trace: Trace, result: Replay) -> Slip | None:
    """A schedule that leaves nothing to learn with, long before the run ends."""
    if len(trace.episodes) < MANY_EPISODES or not (result.matches and result.alphas.falls):
        return None
    least = VANISHED * result.alphas.values[0]
    last = max(update.episode.start for update, effect in result.made if effect.rate > least)
    episodes = sum(episode.start <= last for episode in trace.episodes)
    text = f"After episode {episodes} of {len(trace.episodes)}, α stayed below {least:.1g}."
    return Slip([text], warning="alpha-vanishes") if episodes <= SHORT_LIFE else None
