"""Find which algorithm the code is, by what it computes. Its name only breaks ties."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from tdcheck.algorithms import ALGORITHMS
from tdcheck.checks import acting
from tdcheck.checks.algorithm import Algorithm, Explanation, Tier
from tdcheck.checks.lab import Lab, Stopped
from tdcheck.checks.results import returns_other_table
from tdcheck.model.run import Crash
from tdcheck.replay import rewards

RIGHT = Tier.EXACT, Tier.SCHEDULED
WRONG = Tier.FAULT, Tier.TWO_FAULTS, Tier.SCHEDULED_FAULT, Tier.LOOSE


class Identity(NamedTuple):
    lab: Lab  # under which the code was explained
    algorithm: Algorithm[Any]
    explanation: Explanation | None

    @property
    def is_whole(self) -> bool:
        return self.explanation is not None and self.explanation.freedom < Tier.PARTIAL


def guess_algorithm(name: str) -> str | None:
    """What a function's name suggests: the algorithm whose hint matches most of it."""
    letters = re.sub(r"[\W_]", "", name.lower())
    matches = {a.name: re.search(a.hint, letters) for a in ALGORITHMS.values()}
    lengths = {algorithm: len(match[0]) for algorithm, match in matches.items() if match}
    return max(lengths, key=lengths.__getitem__, default=None)


def identify(lab: Lab) -> Identity:
    """Any reading of the runs may show the code to be right, before one shows it to be wrong."""
    for other in _labs(lab):
        if found := _explain(other, RIGHT):
            return found
    if not lab.diagnoses:
        raise Stopped("undriven", Crash("no right rule fits it"))
    partial = None
    for other in (*_result_view(lab), *_held_rewards(lab), lab):
        if (partial := _explain(other, WRONG)) and partial.is_whole:
            return partial
    suspects = _suspects(lab)
    if not suspects:
        raise Stopped("undriven", Crash("its table fits none of the algorithms that tdcheck knows"))
    closest = partial or Identity(lab, _nearest(lab, suspects), None)
    return _with_altered_rewards(lab, closest.algorithm) or closest


def _labs(lab: Lab) -> Iterator[Lab]:
    """The ways to probe the code and read its runs, the plainest first."""
    yield from _result_view(lab)
    yield lab
    if lab.profile.kind != "planner":
        if lab.first.run.returned and lab.first.is_rewritten_at_end:
            yield lab.viewed(result=True)  # as with sums that are divided at the end
        if (watched := lab.first.run.watched) and watched.initial.absent:
            yield from (lab.viewed(default=c) for c in [c for c in lab.profile.constants if c][:12])
    varies = lab.design.vary_actions and lab.profile.n_actions is None
    if varies and 4 in lab.profile.constants and "gamma" in lab.profile.sets:
        yield lab.designed(vary_actions=False)
    yield from _held_rewards(lab)
    yield from _cost_views(lab)


def _result_view(lab: Lab) -> list[Lab]:
    """What was watched may be no more than the code's bookkeeping."""
    if lab.profile.kind == "planner":
        return []
    return [lab.viewed(result=True)] * any(map(returns_other_table, lab.traces))


def _cost_views(lab: Lab) -> list[Lab]:
    """Code that plays its lowest value may hold costs: the rewards negated, or as they are."""
    costs = lab.viewed(negated=True)
    if lab.profile.kind == "planner":
        return [] if lab.demanded or lab.given("policy") else [costs]
    if lab.demanded or lab.profile.kind != "online" or not lab.profile.acts:
        return []
    is_table = lab.first.table.watched and lab.first.table.per_action and lab.first.learns
    if not (is_table and acting.greedy_share(lab.first) < 0.4 and acting.leans_greedy(costs)):
        return []
    return [costs, costs.viewed(rewards=rewards.scaled(-1.0))]


def _held_rewards(lab: Lab) -> list[Lab]:
    if lab.demanded or lab.profile.kind != "online":
        return []
    is_altered = any(rewards.as_held(trace) != trace.rewards for trace in lab.traces)
    return [lab.viewed(rewards=rewards.as_held)] * is_altered


def _with_altered_rewards(lab: Lab, nearest: Algorithm[Any]) -> Identity | None:
    views = [] if lab.demanded else nearest.reward_views(lab)
    if views and lab.first.exhausted and not lab.first.table.watched:
        views = views[:1]  # each would be as long a search again
    for tiers in (RIGHT, (Tier.FAULT,)):
        for other in views:
            only = None if tiers == RIGHT else nearest  # each view is a search of its own
            if (found := _explain(other, tiers, only)) and found.is_whole:
                return found
    return None


def _candidates(lab: Lab) -> list[Algorithm[Any]]:
    def rank(algorithm: Algorithm[Any]) -> tuple[bool, bool, bool]:
        claimed = algorithm.name == lab.claim
        return not (claimed and lab.demanded), not algorithm.plausible(lab), not claimed

    return sorted((a for a in ALGORITHMS.values() if a.applies(lab)), key=rank)


def _suspects(lab: Lab) -> list[Algorithm[Any]]:
    """Wrong code is wrong as what it was asked to be, if it can be that."""
    candidates = _candidates(lab)
    claimed = [algorithm for algorithm in candidates if algorithm.name == lab.claim]
    others = [algorithm for algorithm in candidates if algorithm not in claimed]
    return claimed if claimed and lab.demanded else claimed + others


def _nearest(lab: Lab, suspects: list[Algorithm[Any]]) -> Algorithm[Any]:
    if suspects[0].name == lab.claim:
        return suspects[0]
    plausible = [algorithm for algorithm in suspects if algorithm.plausible(lab)]
    return max(plausible or suspects, key=lambda algorithm: algorithm.resemblance(lab))


def _explain(
    lab: Lab, tiers: tuple[Tier, ...], only: Algorithm[Any] | None = None
) -> Identity | None:
    """The explanation with the fewest free choices, and of those the first."""
    algorithms = [only] if only else _candidates(lab) if tiers == RIGHT else _suspects(lab)
    best: Identity | None = None
    least = float("inf")
    for tier in tiers:
        if best and best.explanation and not best.explanation.faults and tier is not Tier.LOOSE:
            continue  # a right rule fits all but the ends of episodes
        for algorithm in _candidates(lab) if tier is Tier.LOOSE else algorithms:
            if least <= tier:
                return best
            explanation = algorithm.explain(lab, tier)
            if explanation is not None and explanation.freedom < least:
                best, least = Identity(lab, algorithm, explanation), explanation.freedom
    return best
