"""From a subject to its report: find which algorithm the code is, then run that one's checks."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from tdcheck.algorithms import ALGORITHMS, require_algorithm
from tdcheck.checks import values
from tdcheck.checks.algorithm import Algorithm
from tdcheck.checks.findings import Findings
from tdcheck.checks.lab import Lab, Stopped
from tdcheck.model.report import Finding, Report, Status, Verdict
from tdcheck.model.run import Crash, Profile, Subject, Undrivable
from tdcheck.replay.search import Reading
from tdcheck.verdict.identification import excuse, guess_algorithm, identify

__all__ = ["guess_algorithm", "judge"]

LARGEST_TABLE = 2_000_000


def judge(
    subject: Subject,
    *,
    target: str,
    algorithm: str | None = None,
    seed: int = 0,
    trusted: bool = True,
    convergence: bool = False,
) -> Report:
    """Unless `trusted`, nothing counts that the code could have made up, such as its own env."""
    require_algorithm(algorithm)
    claim = algorithm or guess_algorithm(subject.name)
    try:
        profile = _validated(subject.profile())
        if "n" in profile.guessed and (claim or "").startswith("n-step"):
            profile = structs.replace(
                profile, sets=profile.sets | {"n"}, guessed=profile.guessed - {"n"}
            )
        lab = Lab(subject, profile, seed, claim, demanded=algorithm is not None)
        with np.errstate(all="ignore"):  # wrong code overflows
            name, findings = _examine(lab, convergence)
            if profile.own_env:
                name, findings = _with_own_env(lab, name, findings, trusted)
    except Undrivable as error:
        cause, remedy = error.cause, error.remedy
        return Report(
            target=target,
            algorithm=claim,
            verdict="unchecked",
            cause=cause,
            remedy=remedy,
            seed=seed,
        )
    checks = (*ALGORITHMS[name].checks, *["convergence"] * convergence) if name else ("update",)
    report = _report(target, name, checks, profile, findings, seed)
    return structs.replace(report, demanded=lab.demanded)


def _validated(profile: Profile) -> Profile:
    n_states, n_actions = profile.n_states or 6, profile.n_actions or 4
    states = [s for named in (profile.live, profile.starts, profile.terminal) for s in named or ()]
    if n_states < 2 or n_actions < 1 or not all(0 <= state < n_states for state in states):
        raise Undrivable("the sizes that it assumes do not describe an env")
    if n_states * n_actions > LARGEST_TABLE:
        raise Undrivable(f"its table has more than {LARGEST_TABLE:,} entries")
    return structs.replace(profile, constants=profile.constants[:200])


def _examine(lab: Lab, convergence: bool) -> tuple[str | None, Findings]:
    findings = Findings()
    try:
        if lab.profile.kind != "planner" and not _prepare(lab, findings):
            return lab.claim, findings
        algorithm, explanation = identify(lab, findings)
        if cause := excuse(lab, algorithm, explanation):
            return lab.claim, Findings({"update": "unchecked"}, cause=cause)
        algorithm.examine(lab, explanation, findings)
        if isinstance(explanation, Reading) and lab.real_trace and not lab.real:
            values.on_own_env(lab, algorithm, explanation, findings)
        if convergence:
            algorithm.converges(lab, explanation, findings)
    except Stopped as stop:
        findings.stopped("update", stop)
        return lab.claim, findings
    if any(fault.id == "throwaway-step" for fault in findings.faults):
        findings.faults = [fault for fault in findings.faults if fault.id != "step-after-end"]
    return _hold_to_claim(lab, algorithm, findings), findings


def _prepare(lab: Lab, findings: Findings) -> bool:
    """Settle what probes the code can take. False if there is nothing to judge on them."""
    profile, claim = lab.profile, lab.claim or ""
    lab.small = profile.kind == "recorded" or "threshold" in profile.sets or "batch" in claim
    try:
        lab.run(lab.value_probe(0))
    except Stopped as stop:
        if stop.ending != "misuse" or not lab.avoid_misuse():
            raise
        if lab.one_episode and stop.crash.message.startswith("stepped after"):
            findings.fail("no-reset", [stop.crash.message], at=stop.crash)
        else:
            findings.stopped("protocol", stop)
    first = lab.first
    if not first.steps:
        if profile.kind == "online" and first.run.calls:  # it reset the env, so it was driven
            findings.fail("episode-count", message="never steps the env")
        else:
            findings.leave_open("update", "it never stepped the env")
        return False
    if first.record is None:
        findings.leave_open("update", "no value table was found in its result or its variables")
        return False
    if not first.record.watched and (first.record.layers == 2 or claim == "double-q"):
        lab.change(small=True)
    # A fair coin does not pick one table at each of 40 steps, so the other is some other array.
    written = {cell[0] for _, writes in first.record.looks for cell in writes}
    if first.record.layers > len(written) == 1 and len(first.steps) > 40 and claim != "double-q":
        lab.change(layer=written.pop())
    return True


def _hold_to_claim(lab: Lab, found: Algorithm[Any], findings: Findings) -> str:
    if lab.claim in (None, found.name):
        return found.name
    claimed = ALGORITHMS[lab.claim or ""]
    right = findings.statuses.get("update") == "pass"
    if not lab.demanded:
        if right and not findings.faults:
            message = f"is named like {claimed.title} but {found.trait}, which is {found.title}"
            findings.warn("name-mismatch", message)
        return found.name
    evidence = claimed.contrast(lab) if claimed.applies(lab) else []
    findings.fail("other-algorithm", evidence, message=f"{found.trait}, which is {found.title}")
    return claimed.name


def _with_own_env(
    lab: Lab, name: str | None, findings: Findings, trusted: bool
) -> tuple[str | None, Findings]:
    """Code written for one env may crash or go astray on a stand-in, and be right on its own."""
    vague = {"crash", "hang", "wrong-update", "wrong-terminal", "no-learning"}
    vague |= {"step-after-end", "episodes-abandoned"}
    ids = {fault.id for fault in findings.faults}
    if lab.profile.kind != "online" or (ids - vague) or not (ids or findings.cause):
        return name, findings
    is_wrong = bool(ids & {"wrong-update", "wrong-terminal", "no-learning"})
    own = replace(lab, real=True, diagnoses=not is_wrong, shortest=1, one_episode=False)
    real_name, real = _examine(own, False)
    if not trusted and not real.faults and not real.cause:
        cause = "it can be judged only on its own env, whose answers cannot be verified"
        return name, Findings({"update": "unchecked"}, cause=cause)
    if real.faults:
        return (name, findings) if ids & {f.id for f in real.faults} else (real_name, real)
    if real.cause and is_wrong:
        return name, findings
    if is_wrong and len({*own.first.rewards}) < 2:
        cause = "it is wrong on other envs, and its own gave only one reward to judge by"
        return name, Findings({"update": "unchecked"}, cause=cause)
    if ids and not real.cause:
        real.warn("own-env-only")
    return real_name, real


def _report(
    target: str,
    name: str | None,
    checks: tuple[str, ...],
    profile: Profile,
    findings: Findings,
    seed: int,
) -> Report:
    verdict: Verdict = "fail" if findings.faults else "unchecked" if findings.cause else "pass"
    untested: Status = (
        "blocked" if findings.faults else "unchecked" if findings.cause else "inapplicable"
    )
    statuses = {check: findings.statuses.get(check, untested) for check in checks}
    statuses |= {fault.check: "fail" for fault in findings.faults}
    # A warning needs a check of this algorithm to show under.
    warnings = [
        w if w.check in checks else structs.replace(w, check="update") for w in findings.warnings
    ]
    algorithm = ALGORITHMS.get(name or "")

    def completed(fault: Finding) -> Finding:
        if fault.check in ("update", "terminal", "truncation", "on-policy") and not fault.line:
            at = profile.update or Crash("")
            fault = structs.replace(fault, file=at.file, line=at.line, source=at.source)
        if algorithm and fault.check == "update" and fault.evidence and not fault.help:
            rule = f"The rule: {algorithm.title} {algorithm.trait} "
            rule += f"(Sutton & Barto, section {algorithm.section})."
            fault = structs.replace(fault, help=rule)
        return fault

    return Report(
        target=target,
        algorithm=name,
        verdict=verdict,
        faults=tuple(map(completed, findings.faults)),
        warnings=tuple(warnings),
        variants=tuple(findings.variants),
        checks=statuses,
        inferred=findings.inferred,
        reading=profile.reading,
        cause=findings.cause if verdict == "unchecked" else "",
        file=profile.file,
        line=profile.line,
        seed=seed,
    )
