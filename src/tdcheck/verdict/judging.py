"""From a subject to its report: find which algorithm the code is, then run that one's checks."""

from __future__ import annotations

from typing import Any, get_args

import numpy as np
from msgspec import structs

from tdcheck.algorithms import ALGORITHMS, require_algorithm
from tdcheck.checks.catalogue import FAULTS
from tdcheck.checks.findings import Findings
from tdcheck.checks.lab import Extra, Lab, Runs
from tdcheck.model import warrant
from tdcheck.model.evidence import Evidence, Observation
from tdcheck.model.probe import Promise
from tdcheck.model.report import Report
from tdcheck.model.run import Contract, Crash, Profile, Role, Subject, Undrivable
from tdcheck.verdict.conviction import convict, lacking
from tdcheck.verdict.examining import Examination, examination
from tdcheck.verdict.identification import guess_algorithm
from tdcheck.verdict.measuring import measured

__all__ = ["examine", "guess_algorithm", "judge"]

LARGEST_TABLE = 2_000_000


def judge(
    subject: Subject, *, target: str, seed: int = 0, strict: bool = False, **options: Any
) -> Report:
    """The options are those of `examine`."""
    evidence = examine(subject, seed=seed, **options)
    return convict(evidence, target=target, seed=seed, strict=strict)


def examine(
    subject: Subject,
    *,
    algorithm: str | None = None,
    seed: int = 0,
    trusted: bool = True,
    convergence: bool = False,
    thorough: bool = False,
    diagnoses: bool = True,
    contract: Contract | None = None,
    promise: Promise | None = None,
    omits: frozenset[Extra] = frozenset(),
) -> Evidence:
    """Unless `trusted`, nothing counts that the code could have made up, such as its own env.

    A `contract` states the whole reading, whatever the subject says of it. Every probe keeps the
    `promise`, and `thorough` has Hypothesis search for more probes.
    """
    require_algorithm(algorithm)
    claim = algorithm or guess_algorithm(subject.name)
    try:
        profile = _validated(subject.profile())
        if profile.only_draws_assume and promise and promise.n_actions:
            profile = structs.replace(profile, n_actions=None, only_draws_assume=False)
        lab = Lab(
            Runs(subject),
            profile,
            seed,
            claim,
            algorithm is not None,
            thorough,
            promise,
            diagnoses=diagnoses,
            omits=omits,
        )
        with np.errstate(all="ignore"):  # wrong code overflows
            seen = examination(lab, convergence=convergence)
            seen = _with_own_env(seen, trusted) if profile.own_env else seen
            name, findings, lab, _ = seen
            is_lost = any(lab.runs[probe].loses_table for probe in lab.runs)
            if contract and contract.result and is_lost and findings.cause:
                findings.observe("wrong-result", message="returns no table of values")
            reading = _reading(seen, contract)
            if not trusted:  # the probes are the assignment's inputs
                reading = reading.raised("stated", warrant.WORLD, warrant.CALL)
            _warn_of_departure(seen, reading)
    except Undrivable as error:
        return Evidence(
            algorithm=claim,
            cause=error.cause,
            remedy=error.remedy,
            file=error.file,
            line=error.line,
        )
    checks = (*ALGORITHMS[name].checks, *["convergence"] * convergence) if name else ("update",)
    evidence = _evidence(name, checks, lab.profile, findings)
    return structs.replace(evidence, reading=reading, demanded=lab.demanded)


def _reading(seen: Examination, contract: Contract | None) -> warrant.Reading:
    reading = seen.lab.profile.reading
    if contract:
        return warrant.Reading(otherwise=warrant.Warrant("stated"), notes=reading.notes)
    if seen.lab.demanded:
        reading = reading.raised("stated", warrant.ALGORITHM)
    return measured(seen, reading)


def _warn_of_departure(seen: Examination, reading: warrant.Reading) -> None:
    """The code may be a sound method of its own, but it is not the one that it seems to be."""
    granted = reading.raised("stated", warrant.ALGORITHM, warrant.INPUTS)
    for each in seen.findings.observations if seen.name and not seen.lab.profile.takes_more else ():
        finding, title = each.finding, ALGORITHMS[seen.name or ""].title
        if finding.id != "wrong-update" or not lacking(each, reading):
            continue
        if finding.message != FAULTS[finding.id].message:
            seen.findings.warn("departs-from-rule", f"is like {title}, but {finding.message}")
        elif seen.name == seen.lab.claim and not lacking(each, granted):
            message = f"is named like {title}, but learns other values"
            seen.findings.warn("departs-from-rule", message)


def _validated(profile: Profile) -> Profile:
    if profile.lacks_table:
        raise Undrivable(*profile.lacks_table, profile.file, profile.line)
    n_states, n_actions = profile.n_states or 6, profile.n_actions or 4
    states = [s for named in (profile.live, profile.starts, profile.terminal) for s in named or ()]
    if n_states < 2 or n_actions < 1 or not all(0 <= state < n_states for state in states):
        raise Undrivable("the sizes that it assumes do not describe an env")
    if n_states * n_actions > LARGEST_TABLE:
        raise Undrivable(f"its table has more than {LARGEST_TABLE:,} entries")
    return structs.replace(profile, constants=profile.constants[:200])


def _with_own_env(seen: Examination, trusted: bool) -> Examination:
    """Code written for one env may go astray on a stand-in for it, and be right on the real one."""
    observations = seen.findings.observations
    is_named = any(observation.kind == "named" for observation in observations)
    if is_named or not (observations or seen.findings.cause):
        return seen
    real = examination(seen.lab.on_real_env(diagnoses=False))
    is_wrong = any(observation.kind != "crash" for observation in observations)
    if real.findings.observations or real.findings.cause:
        return seen
    if not trusted:
        cause = "it can be judged only on its own env, whose answers cannot be verified"
    elif is_wrong and len({*real.lab.first.rewards}) < 2:
        cause = "it is wrong on other envs, and its own gave only one reward to judge by"
    else:
        if observations:
            real.findings.warn("own-env-only")
        return real
    return seen._replace(findings=Findings({"update": "unchecked"}, cause=cause))


def _evidence(
    name: str | None, checks: tuple[str, ...], profile: Profile, findings: Findings
) -> Evidence:
    algorithm = ALGORITHMS.get(name or "")
    unset = set(get_args(Role)) - profile.sets

    def completed(seen: Observation) -> Observation:
        finding = seen.finding
        if finding.check in ("update", "terminal", "truncation", "on-policy") and not finding.line:
            at = profile.update or Crash("")
            finding = structs.replace(finding, file=at.file, line=at.line, source=at.source)
        if algorithm and finding.check == "update" and finding.evidence and not finding.help:
            rule = f"The rule: {algorithm.title} {algorithm.trait} "
            rule += f"(Sutton & Barto, section {algorithm.section})."
            finding = structs.replace(finding, help=rule)
        return Observation(finding, seen.kind, tuple(p for p in seen.rests_on if p not in unset))

    statuses = {check: findings.statuses.get(check, "blocked") for check in checks}
    return Evidence(
        algorithm=name,
        observations=tuple(map(completed, findings.observations)),
        checks={c: "pass" if findings.is_faulted(c) else status for c, status in statuses.items()},
        # A warning needs a check of this algorithm to show under.
        warnings=tuple(
            w if w.check in checks else structs.replace(w, check="update")
            for w in findings.warnings
        ),
        variants=tuple(findings.variants),
        inferred=findings.inferred,
        cause=findings.cause,
        file=profile.file,
        line=profile.line,
    )
