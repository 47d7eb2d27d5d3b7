"""Settle what probes the code can take, find what it is, and run that algorithm's checks."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from tdcheck.algorithms import ALGORITHMS
from tdcheck.checks.algorithm import Algorithm, Explanation
from tdcheck.checks.edges import PATIENCE
from tdcheck.checks.findings import Findings
from tdcheck.checks.lab import Lab, Stopped
from tdcheck.verdict.identification import identify

# Changes of design under which code that misuses the env or crashes may still run.
DETOURS: dict[str, tuple[dict[str, Any], ...]] = {
    "misuse": ({"vary_actions": False}, {"shortest": 2}, {"one_episode": True}, {"lenient": True}),
    "crashed": ({"vary_actions": False}, {"shortest": 2}),
}


class Examination(NamedTuple):
    name: str | None
    findings: Findings
    lab: Lab  # under which the code was explained
    explanation: Explanation | None = None


def examination(lab: Lab, *, convergence: bool = False) -> Examination:
    findings = Findings()
    lab = _as_claimed(lab)
    try:
        if not (ready := _prepared(lab, findings)):
            return Examination(lab.claim, findings, lab)
        lab = ready
        varied = lab.design.vary_actions
        lab, algorithm, explanation = identify(lab)
        if explanation is None and algorithm.is_undecided(lab):
            findings.leave_open("update", "it made too many hidden choices to search")
            return Examination(lab.claim, findings, lab)
        if varied and not lab.design.vary_actions:
            findings.warn("assumes-actions")
        _warn_of_habits(lab, findings)
        if lab.view.negated:
            findings.warn("minimises")
        elif lab.view.rewards:
            _report_rewards(lab, findings)
        algorithm.examine(lab, explanation, findings)
        _hold_to_named_variant(lab, findings)
        if convergence:
            algorithm.converges(lab, explanation, findings)
    except Stopped as stop:
        findings.stopped("update", stop)
        return _before_the_crash(lab, stop, findings)
    if any(fault.id == "throwaway-step" for fault in findings.faults):
        findings.withdraw("step-after-end")
    return Examination(_hold_to_claim(lab, algorithm, findings), findings, lab, explanation)


def _warn_of_habits(lab: Lab, findings: Findings) -> None:
    profile = lab.profile
    if profile.only_draws_assume:
        message = f"explores only {profile.n_actions} actions, however many the env has"
        findings.warn("assumes-actions", message)
    if profile.spoils_episodes:
        findings.warn("spoils-episodes")
    for name in profile.unread:
        findings.warn("setting-unused", f"takes `{name:.40}`, and never uses it")
    if profile.narrow_counts:
        findings.warn("narrow-counts", f"counts in {profile.narrow_counts:.9}, which wraps around")


def _hold_to_named_variant(lab: Lab, findings: Findings) -> None:
    letters = re.sub(r"[\W_]", "", lab.profile.name.lower())
    for pair in (("first-visit", "every-visit"), ("weighted", "ordinary")):
        named = [variant for variant in pair if variant.replace("-", "") in letters]
        for found in (v for v in pair if v in findings.variants and named and v not in named):
            findings.warn("name-mismatch", f"is named {named[0]}, but is {found}")


def _report_rewards(lab: Lab, findings: Findings) -> None:
    """A bonus on every last reward, made in the target itself, is also a wrong terminal value."""
    plain = lab.viewed(rewards=None).first
    added = zip(plain.steps, lab.first.rewards, strict=True)
    bonuses = {(step.terminated, round(paid - step.reward, 6)) for step, paid in added}
    if len(bonuses) != 2 or (False, 0) not in bonuses or plain.run.own_rewards:
        findings.warn("own-rewards")
        return
    message = f"takes {max(bonuses)[1]:g} for what follows the end of an episode, not 0"
    findings.warn("own-rewards", message)
    findings.leave_open("terminal", f"it {message}. That is a fault unless it is meant as a bonus")


def keeps_its_rule(lab: Lab) -> bool:
    """Whether the claimed algorithm explains the updates. Nothing else is checked."""
    with suppress(Stopped), np.errstate(all="ignore"):
        if ready := _prepared(_as_claimed(lab), Findings()):
            found = identify(ready)
            if found.explanation and found.is_whole and found.algorithm.name == lab.claim:
                return all(fault.check != "update" for fault in found.explanation.faults)
    return False


def _prepared(lab: Lab, findings: Findings) -> Lab | None:
    """With probes that the code can take. None if there is nothing to judge on them."""
    if lab.profile.kind == "planner":
        return lab
    lab = _runnable(lab, findings)
    return _suited_to_table(lab) if _has_table(lab, findings) else None


def _as_claimed(lab: Lab) -> Lab:
    profile, claimed = lab.profile, ALGORITHMS.get(lab.claim or "")
    sure = profile.guessed & claimed.roles if claimed else frozenset()
    profile = structs.replace(profile, sets=profile.sets | sure, guessed=profile.guessed - sure)
    small = profile.kind == "recorded" or (profile.kind == "online" and "threshold" in profile.sets)
    sweeps = bool(claimed and claimed.sweeps)
    patience = None if lab.diagnoses or lab.design.real else PATIENCE
    return replace(lab, profile=profile).designed(small=small or sweeps, patience=patience)


def _runs_throughout(lab: Lab) -> bool:
    return all(lab.run(lab.probes.for_values(index)) for index in range(lab.probes.count))


def _runnable(lab: Lab, findings: Findings) -> Lab:
    """A slip that some probes avoid costs only its own check."""
    try:
        _runs_throughout(lab)
    except Stopped as stop:
        for change in DETOURS.get(stop.ending, ()):
            with suppress(Stopped):
                if _runs_throughout(other := lab.designed(**change)):
                    _report_detour(other, stop, findings)
                    return other
        raise
    return lab


def _report_detour(lab: Lab, stop: Stopped, findings: Findings) -> None:
    if not lab.design.vary_actions:
        findings.warn("assumes-actions")
    elif lab.design.one_episode and stop.crash.misuse == "step-after-end":
        findings.observe("no-reset", [stop.crash.message], at=stop.crash)
    elif stop.ending == "crashed" and not lab.knows_its_world:
        findings.warn("wrong-at-edge", f"crashes in an episode of one step: {stop.crash.message}")
    else:
        findings.stopped("protocol", stop)


def _has_table(lab: Lab, findings: Findings) -> bool:
    first = lab.first
    if not first.steps and lab.profile.kind == "online" and first.run.calls:
        findings.observe("episode-count", message="never steps the env")  # though it reset it
    elif not first.steps:
        findings.leave_open("update", "it never stepped the env")
    elif first.record is None:
        findings.leave_open("update", "no value table was found in its result or its variables")
    return bool(first.steps and first.record)


def _suited_to_table(lab: Lab) -> Lab:
    record, claimed = lab.first.table, ALGORITHMS.get(lab.claim or "")
    claims_pair = claimed is not None and claimed.layers == 2
    if not record.watched and (record.layers == 2 or claims_pair):
        return lab.designed(small=True)
    # A fair coin does not pick one table at each of 40 steps, so the other is some other array.
    written = {cell[0] for _, writes in record.looks for cell in writes}
    if record.layers > len(written) == 1 and len(lab.first.steps) > 40 and not claims_pair:
        return lab.viewed(layer=written.pop())
    return lab


def _before_the_crash(lab: Lab, stop: Stopped, findings: Findings) -> Examination:
    """A fault that reproduces every write up to a crash is as plain as if there were none."""
    if stop.ending == "crashed" and lab.profile.kind != "planner":
        with suppress(Stopped):
            partial = lab.viewed(until_crash=True)
            if partial.first.record and partial.first.steps:
                found = identify(_suited_to_table(partial))
                if found.explanation and found.is_whole:
                    found.algorithm.show_faults(found.lab, found.explanation, findings)
                    return Examination(found.algorithm.name, findings, lab, found.explanation)
    return Examination(lab.claim, findings, lab)


def _hold_to_claim(lab: Lab, found: Algorithm[Any], findings: Findings) -> str:
    if lab.claim in (None, found.name):
        return found.name
    claimed = ALGORITHMS[lab.claim or ""]
    if not lab.demanded:
        if findings.statuses.get("update") == "pass" and not findings.faults:
            message = f"is named like {claimed.title} but {found.trait}, which is {found.title}"
            findings.warn("name-mismatch", message)
        return found.name
    evidence = claimed.contrast(lab) if claimed.applies(lab) else []
    findings.observe("other-algorithm", evidence, message=f"{found.trait}, which is {found.title}")
    return claimed.name
