"""Find which algorithm the code is: by what it computes, with its name as a hint."""

from __future__ import annotations

import re
from typing import Any

from tdcheck.algorithms import ALGORITHMS
from tdcheck.algorithms.planning import Planner
from tdcheck.checks.algorithm import Algorithm, Tier
from tdcheck.checks.findings import Findings
from tdcheck.checks.lab import Lab, Stopped
from tdcheck.model.run import Crash

Match = tuple[Algorithm[Any], Any]  # and its explanation of the code, if there is one
# Names of sound methods that tdcheck has no rule for.
FOREIGN = (
    r"lambda|eligib|trace|dyna|treebackup|sigma|sweeping|replay|speedy|hyster"
    r"|double\w*sarsa|nstep\w*exp|offpol\w*(sarsa|td)"
)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def guess_algorithm(name: str) -> str | None:
    """What a function's name suggests: the algorithm whose hint matches most of it."""
    matches = {a.name: re.search(a.hint, _letters(name)) for a in ALGORITHMS.values()}
    lengths = {algorithm: len(match[0]) for algorithm, match in matches.items() if match}
    return max(lengths, key=lengths.__getitem__, default=None)


def _candidates(lab: Lab) -> list[Algorithm[Any]]:
    def rank(algorithm: Algorithm[Any]) -> tuple[bool, bool, bool]:
        claimed = algorithm.name == lab.claim
        return not (claimed and lab.demanded), not algorithm.plausible(lab), not claimed

    return sorted((a for a in ALGORITHMS.values() if a.applies(lab)), key=rank)


def _suspects(lab: Lab, candidates: list[Algorithm[Any]]) -> list[Algorithm[Any]]:
    """Wrong code is wrong as what it was asked to be, if it can be that."""
    claimed = [algorithm for algorithm in candidates if algorithm.name == lab.claim]
    if claimed and lab.demanded:
        return claimed
    others = [algorithm for algorithm in candidates if algorithm not in claimed]
    others = [algorithm for algorithm in others if algorithm.plausible(lab)] or others
    return claimed + sorted(others, key=lambda algorithm: -algorithm.resemblance(lab))[:4]


def _explain(lab: Lab, *tiers: Tier) -> Match | None:
    candidates = _candidates(lab)
    for tier in tiers:
        if tier is Tier.FAULTY:
            candidates = _suspects(lab, candidates)
        for algorithm in candidates:
            if (explanation := algorithm.explain(lab, tier)) is not None:
                return algorithm, explanation
    return None


def identify(lab: Lab, findings: Findings) -> Match:
    right = Tier.EXACT, Tier.SCHEDULED
    if lab.profile.kind != "planner" and lab.returns_other_table():
        # What was watched may be no more than its bookkeeping.
        lab.change(trust_result=True)
        if match := _explain(lab, *right):
            return match
        lab.change(trust_result=False)
        if match := _explain(lab, *right):
            findings.fail("wrong-result")
            return match
        lab.change(trust_result=True)
        if match := _explain(lab, Tier.FAULTY):
            return match
        lab.change(trust_result=False)
    if match := _explain(lab, *right) or _under_its_assumptions(lab, findings):
        return match
    if not lab.diagnoses:
        raise Stopped("undriven", Crash("no right rule fits it"))
    if match := _with_its_own_rewards(lab, findings) or _explain(lab, Tier.FAULTY, Tier.LOOSE):
        return match
    candidates = _candidates(lab)
    if not candidates:
        raise Stopped("undriven", Crash("its table fits none of the algorithms that tdcheck knows"))
    return _suspects(lab, candidates)[0], None


def _under_its_assumptions(lab: Lab, findings: Findings) -> Match | None:
    """Try again, allowing for sums divided at the end, a dict's default, and four actions."""
    if lab.profile.kind == "planner":
        return None
    if lab.first.run.returned and lab.first.is_rewritten_at_end:
        lab.change(trust_result=True)
        if match := _explain(lab, Tier.EXACT):
            return match
        lab.change(trust_result=False)
    if (watched := lab.first.run.watched) and watched.initial.absent:
        for default in [c for c in lab.profile.constants if c][:12]:
            lab.change(default=default)
            if match := _explain(lab, Tier.EXACT):
                return match
        lab.change(default=0.0)
    if lab.vary_actions and lab.profile.n_actions is None and 4 in lab.profile.constants:
        lab.change(vary_actions=False)
        if "gamma" in lab.profile.sets and (match := _explain(lab, Tier.EXACT, Tier.SCHEDULED)):
            findings.warn("assumes-actions")
            return match
        lab.change(vary_actions=True)
    return None


def _alters_rewards(lab: Lab) -> bool:
    return not (lab.demanded or lab.profile.kind != "online") and any(
        trace.rewards[step : step + 1] != [reward]
        for trace in lab.traces
        for step, reward in trace.run.own_rewards
    )


def _with_its_own_rewards(lab: Lab, findings: Findings) -> Match | None:
    if not _alters_rewards(lab):
        return None
    lab.change(own_rewards=True)
    match = _explain(lab, Tier.EXACT, Tier.SCHEDULED, Tier.FAULTY)
    if match and not getattr(match[1], "trusted", False):
        findings.warn("own-rewards")
        return match
    lab.change(own_rewards=False)
    return None


def excuse(lab: Lab, algorithm: Algorithm[Any], explanation: Any) -> str:
    """Why numbers that nothing explains may still be right, if there is a reason."""
    if lab.profile.kind == "planner":
        return ""
    if isinstance(ALGORITHMS.get(lab.claim or ""), Planner) and explanation is None:
        return "it plans with a model of its own, and steps the env only to try its policy"
    if lab.demanded:
        return algorithm.undecided(lab, explanation)
    if explanation is None and re.search(FOREIGN, _letters(lab.profile.name)):
        return "its name suggests a method that tdcheck has no rule for, and none fits it"
    is_unexplained = getattr(explanation, "trusted", explanation is None)
    faults = {fault.id for fault in getattr(explanation, "faults", ())}
    if "returns-not-averaged" in faults and not lab.first.run.returned:
        return "its table holds sums of returns, and we did not see what it makes of them"
    if lab.profile.alters_env and is_unexplained:
        return "it wraps or alters its env, which may change what it learns from"
    if not lab.own_rewards and _alters_rewards(lab) and is_unexplained:
        return "it learns from rewards of its own making, and no rule fits those that we saw"
    return algorithm.undecided(lab, explanation) or algorithm.excuse(lab, explanation)
