"""From a subject to its evidence. The warrants are those of tabular code, and so is the verdict."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from tdcheck.algorithms.methods import METHODS, Method
from tdcheck.backups.hearing import Hearing, evidence_of
from tdcheck.backups.probing import behaviour, pulls, updates
from tdcheck.backups.probing.bench import Bench, Tuned
from tdcheck.backups.probing.naming import hearing_on
from tdcheck.backups.probing.updates import Match
from tdcheck.backups.ruling import shown
from tdcheck.checks import results
from tdcheck.checks.findings import Findings
from tdcheck.checks.lab import Lab, Runs, Stopped
from tdcheck.model.evidence import Evidence
from tdcheck.model.probe import Promise
from tdcheck.model.report import Status
from tdcheck.model.run import Contract, Subject, Undrivable
from tdcheck.model.warrant import ALGORITHM, CALL, INPUTS, TABLE, WORLD, Reading, Warrant

# A replay knows no step sizes that fall between planned updates, and no ε that falls in a target.
_BEYOND_REPLAY = {"alpha-schedule", "expected-target"}


def examine(
    subject: Subject,
    *,
    algorithm: str | None = None,
    seed: int = 0,
    trusted: bool = True,
    contract: Contract | None = None,
    promise: Promise | None = None,
) -> Evidence:
    """With no `algorithm`, it may be any. The options are as in `verdict.judging.examine`."""
    try:
        profile = subject.profile()
        if profile.kind != "online":
            cause = "it does not step an env, so it cannot be held to this method"
            raise Undrivable(cause, "", profile.file, profile.line)
    except Undrivable as error:
        return _undriven(error, algorithm, is_stated=contract is not None)
    profile = replace(profile, sets=profile.sets | (contract.sets if contract else frozenset()))
    # Code that draws from fewer actions than the task has is not given a world to suit it.
    owed = (promise and promise.n_actions) or (contract and contract.n_actions)
    if owed and owed > (profile.n_actions or owed):
        profile = replace(profile, n_actions=owed)
    lab = Lab(
        Runs(Tuned(subject, profile)), profile, seed, demanded=bool(algorithm), promise=promise
    )
    inquiry = _Inquiry(Bench(lab), METHODS.get(algorithm or ""), trusted, contract)
    with np.errstate(all="ignore"):  # wrong code overflows
        try:
            inquiry.conduct()
        except Stopped as stop:
            inquiry.findings.stopped("update", stop)
    stated = Reading(otherwise=Warrant("stated"), notes=profile.reading.notes)
    return inquiry.evidence(stated if contract else inquiry.reading())


def _undriven(error: Undrivable, algorithm: str | None, *, is_stated: bool) -> Evidence:
    from tdcheck.drive.remedies import OWN_CALL

    findings = Findings()
    if is_stated and error.remedy == OWN_CALL:
        findings.observe("episode-count", message="never steps the env it is given", rests_on=())
    return Evidence(
        algorithm=algorithm,
        observations=tuple(findings.observations),
        cause=error.cause,
        remedy=error.remedy,
        file=error.file,
        line=error.line,
        demanded=bool(algorithm),
    )


class _Inquiry:
    def __init__(
        self, bench: Bench, demanded: Method | None, trusted: bool, contract: Contract | None
    ) -> None:
        self._contract = contract
        self._bench, self._demanded, self._trusted = bench, demanded, trusted
        self.findings, self._method = Findings(), demanded
        self._is_explained = False  # a rule, or a named fault, gives all that it did
        self._has_weights = False  # that it returns, or that an adapter watches

    def conduct(self) -> None:
        if self._demanded:
            return self._hold_to(self._demanded)
        if self._only_pulls():
            # With no ε to hold it to, any way of exploring passes as ε-greedy's.
            names = ["ucb", "gradient-bandit", "bandit"]
            names = names[:1] if "c" in self._bench.lab.profile.sets else names
            if not any(self._pulls_rightly(METHODS[name]) for name in names):
                self._take_over(self._hearing(is_bandit=True))
            return None
        for method in self._candidates():
            if (found := updates.match(self._bench, method)) and _is_telling(found):
                return self._accept(found)
        if {"n", "target_policy"} <= self._bench.lab.profile.sets:
            off_policy = (m for m in METHODS.values() if m.is_off_policy)
            matches = filter(
                None, (updates.match(self._bench, m, diagnoses=True) for m in off_policy)
            )
            if nearest := max(matches, key=lambda each: each.nearness, default=None):
                return self._hold_to(nearest.method)
        hearing = self._hearing(is_bandit=False)
        if hearing and (heard := hearing.ruling.method) and not heard.is_bandit:
            return self._hold_to(heard)
        return self._take_over(hearing)

    def _only_pulls(self) -> bool:
        """On episodes of one step any learner of action values looks like a bandit, so ask more."""
        run = self._bench.lab.runs[self._bench.probe(0)]
        if run.ending not in ("finished", "cut"):
            return "gamma" not in self._bench.lab.profile.sets and run.ending == "misuse"
        return not any(one >= 0 <= other for one, other in pairwise(run.calls))

    def _candidates(self) -> Iterator[Method]:
        """The likeliest first. Some could explain a slip away, unless it takes their settings."""
        taken = self._bench.lab.profile.sets
        sets = taken & {"lam", "sigma", "kappa", "planning_steps"}
        needs = {
            "ratios": {"target_policy", "epsilon"},
            "sigma": {"sigma"},
            "lambda-return": {"lam"},
        }
        fitting = (m for m in METHODS.values() if not m.is_bandit)
        fitting = (m for m in fitting if m.memory not in needs or needs[m.memory] & taken)
        yield from sorted(fitting, key=lambda m: -sum(role in m.starter for role in sets))

    def _pulls_rightly(self, method: Method) -> bool:
        findings = Findings()
        with suppress(Stopped):
            is_judged = pulls.check(self._bench, method, findings)
            if is_judged and not (findings.observations or findings.cause):
                self.findings, self._method, self._is_explained = findings, method, True
        return self._is_explained

    def _hearing(self, *, is_bandit: bool) -> Hearing | None:
        return hearing_on(self._bench, is_bandit=is_bandit, trusted=self._trusted)

    def _hold_to(self, method: Method) -> None:
        self._method, bench = method, self._bench
        if method.is_bandit:
            return self._hold_bandit(method)
        near = updates.match(bench, method, diagnoses=True)
        if near and near.fits:
            return self._accept(near)
        if near is None and (self._is_idle() or self._lacks_entries(method)):
            return None
        hearing = self._hearing(is_bandit=False)
        if near is None or near.is_open or (hearing and _vouches(hearing, near)):
            self._take_over(hearing)
            is_held = near or (self._contract and hearing and hearing.ruling.memory == "model")
            if (
                is_held
                and hearing
                and hearing.ruling.is_puzzling
                and not self.findings.observations
            ):
                # Neither way of reading it finds the rule.
                why = next(iter(hearing.ruling.doubts.values()))
                self.findings.observe("wrong-update", [f"On a probe, {why}."])
        elif not self._name(hearing) and (other := self._explanation(near)):
            return self._accept(other)
        elif not self.findings.observations:
            updates.object_to(near, self.findings)
        is_known = self._demanded or self._is_explained
        if near and near.source.courses and is_known and not self.findings.is_faulted("update"):
            self._check_play(near)
        elif self._demanded and not self.findings.observations:
            with self.findings.checking("protocol"):
                traces = [bench.lab.trace(bench.probe(0, follows=""))]
                behaviour.check_protocol(bench.lab, traces, self.findings)
        return None

    def _is_idle(self) -> bool:
        run = self._bench.lab.run(self._bench.probe(0))
        if run.calls and max(run.calls) < 0:
            self.findings.observe("episode-count", message="never steps the env")
        elif run.returned and not any(run.returned.values):
            self.findings.observe("no-learning")
        elif not run.calls and run.has_returned:
            self.findings.observe("episode-count", message="never uses the env")
        return bool(self.findings.observations)

    def _lacks_entries(self, method: Method) -> bool:
        """Whether the table that it owes has no room for all the pairs that it played."""
        if not self._contract or method.takes_features or "state" in method.targets:
            return False
        trace = self._bench.lab.trace(self._bench.probe(0, follows=""))
        sizes = [len(each.initial) for each in trace.run.weights if each.is_answer]
        if sizes and max(sizes) < (pairs := len({step[:2] for step in trace.steps})) / 2:
            seen = (
                f"It played {pairs} pairs of a state and an action, and kept {max(sizes)} values."
            )
            self.findings.observe("wrong-update", [seen])
        return bool(self.findings.observations)

    def _hold_bandit(self, method: Method) -> None:
        is_owed = bool(self._contract and self._contract.returns_weights)
        if not pulls.check(self._bench, method, self.findings, owes_result=is_owed):
            return self._take_over(self._hearing(is_bandit=True))
        self._has_weights, self._is_explained = True, not self.findings.is_faulted("update")
        unnamed = [seen for seen in self.findings.observations if seen.kind == "mismatch"]
        if unnamed and self._name(self._hearing(is_bandit=True)):
            self.findings.observations = [s for s in self.findings.observations if s not in unnamed]
        return None

    def _explanation(self, near: Match) -> Match | None:
        """A rule that fits: with a number of its own, on another world, or of another method."""
        bench, method = self._bench, near.method
        if other := updates.with_own_number(bench, near):
            return other
        other = updates.match(bench, method, is_deterministic=True) if method.plans else None
        if other and other.fits:
            message = "is right only where each pair always has the same outcome"
            self.findings.warn("wrong-at-edge", message)
            return other
        kin = (m for m in METHODS.values() if m is not method and m.family == method.family)
        matches = (updates.match(bench, each) for each in kin)
        return next((each for each in matches if each and _is_telling(each)), None)

    def _accept(self, found: Match) -> None:
        method, findings = found.method, self.findings
        self._method, self._is_explained = self._demanded or method, True
        if self._method is not method:
            findings.observe("other-algorithm", message=f"{method.trait}, which is {method.title}")
        updates.describe(self._bench, found, findings)
        self._check_scale(found)
        rows = list(found.source.courses[0].features.values())
        is_blind = len(rows) > 1 and all(np.allclose(e, rows[0], equal_nan=True) for e in rows)
        contract = self._contract
        if is_blind and contract and (contract.result or contract.returns_weights):
            findings.observe("wrong-update", ["It keeps one value for all states, and no table."])
        self._check_result(found)
        self._check_play(found)

    def _check_scale(self, found: Match) -> None:
        """To scale every reward looks just like scaling every feature, but for the arithmetic."""
        sizes = np.abs([*found.source.courses[0].features.values()])
        sizes = sizes[sizes > 1e-6]
        if np.allclose(sizes, sizes[0], 1e-3) and not np.isclose(sizes[0], 1, 1e-3):
            hearing = self._hearing(is_bandit=False)
            if not (hearing and hearing.ruling.is_closed):
                return
            paid = [reward for each in hearing.traced.run.streams for reward in each.numbers[1]]
            last = [backup for backup in hearing.ruling.ledger.backups if not backup.ahead]
            if last and not any(b.is_obscure or np.isclose(b.reward, paid).any() for b in last):
                seen = f"It never learns from a reward as it was paid: {shown(last[-1])}."
                self.findings.observe("wrong-update", [seen])

    def _check_result(self, found: Match) -> None:
        run = found.source.courses[0].trace.run
        if found.source.name is None:
            with self.findings.checking("update"):
                results.check(self._bench.lab, self.findings, controls=False)
            return
        (own,) = (each for each in run.weights if each.name == found.source.name)
        self._has_weights = own.is_answer
        others = (each for each in run.weights if each.is_answer)
        is_owed = self._contract and self._contract.returns_weights and run.has_returned
        if not own.is_answer and (
            is_owed or any(len(e.initial) == len(own.initial) for e in others)
        ):
            self.findings.observe("wrong-result")

    def _check_play(self, found: Match) -> None:
        with self.findings.checking("protocol"):
            traces = [course.trace for course in found.source.courses]
            behaviour.check_protocol(self._bench.lab, traces, self.findings)
        with self.findings.checking("exploration"):
            behaviour.check_actions(self._bench, found, self.findings)

    def _name(self, hearing: Hearing | None) -> bool:
        """Takes the faults that its backups show. A replay says better which setting is ignored."""
        seen = hearing.ruling.findings if hearing else Findings()
        named = [each for each in seen.observations if each.finding.id != "parameter-ignored"]
        self.findings.observations += named
        for check, status in seen.statuses.items() if named else ():
            self.findings.settle(check, status)
        if named and all(each.finding.check != "update" for each in named):
            self.findings.settle("update")
        self._is_explained |= bool(named)
        return bool(named)

    def _take_over(self, hearing: Hearing | None) -> None:
        """For code of which a replay cannot tell."""
        if hearing is None:
            title = self._method.name if self._method else "any known method"
            return self.findings.leave_open(
                "update", f"no update of it was seen that {title} makes"
            )
        asked = self._demanded.name if self._demanded else None
        seen = evidence_of(hearing, self._bench.lab.profile.file, asked)
        self._method = METHODS.get(seen.algorithm or "")
        statuses: dict[str, Status] = {c: s for c, s in seen.checks.items() if s != "blocked"}
        self.findings = Findings(
            statuses, [*seen.observations], [*seen.warnings], [*seen.variants], seen.inferred
        )
        self.findings.cause = seen.cause
        return None

    def reading(self) -> Reading:
        profile = self._bench.lab.profile
        reading = profile.reading
        if self._demanded:
            reading = reading.raised("stated", ALGORITHM)
        if self._has_weights:
            reading = reading.raised(reading.warrant(CALL).source, TABLE)
        if self._method and self._method.is_bandit:  # it has no use for states
            reading = reading.raised(reading.warrant(CALL).source, INPUTS)
        # Code with a loop of its own starts its episodes itself, however it was called.
        if profile.contract and profile.contract.shape in ("loop", "script"):
            explained = (TABLE, INPUTS, ALGORITHM) if self._is_explained else ()
            reading = reading.raised("measured", CALL, *explained)
        # The probes are the assignment's inputs.
        return reading if self._trusted else reading.raised("stated", WORLD, CALL)

    def evidence(self, reading: Reading) -> Evidence:
        profile, findings, method = self._bench.lab.profile, self.findings, self._method
        observations = []
        for seen in findings.observations:
            finding, at = seen.finding, profile.update
            if at and not finding.line and finding.check in ("update", "terminal", "truncation"):
                finding = replace(finding, file=at.file, line=at.line, source=at.source)
            if method and finding.id == "wrong-update":
                rule = f"{method.title} {method.trait} (Sutton & Barto, section {method.section})"
                finding = replace(finding, help=f"The rule: {rule}.")
            observations.append(replace(seen, finding=finding))
        checks = method.checks if method else ("update",)
        return Evidence(
            algorithm=method.name if method else None,
            observations=tuple(observations),
            reading=reading,
            checks={check: findings.statuses.get(check, "blocked") for check in checks},
            warnings=tuple(findings.warnings),
            variants=tuple(findings.variants),
            inferred=findings.inferred,
            cause=findings.cause,
            file=profile.file,
            line=profile.line,
            demanded=bool(self._demanded),
        )


def _is_telling(found: Match) -> bool:
    """With one-hot features, or with no reach, a method is a tabular one with checks of its own."""
    if not found.fits:
        return False
    course = found.source.courses[0]
    if any((np.abs(rows) > 1e-6).sum(1).max() > 1 for rows in course.features.values()):
        return True
    steps = (t for episode in course.episodes for t in episode)
    reaches = any((np.abs(course.changes[t] * (course.x(t) == 0)) > 1e-3).any() for t in steps)
    return reaches and not found.method.needs_features


def _vouches(hearing: Hearing, near: Match) -> bool:
    ruling = hearing.ruling
    is_right = ruling.is_decided and not ruling.is_closed and ruling.method is near.method
    is_replayed = near.source.name is None and near.method.family == "stepwise"
    # With features, no entry has a step size of its own, so a schedule never rises.
    rises = any(b > 1.001 * a for a, b in pairwise(ruling.step_sizes))
    if near.method.plans:
        sizes = defaultdict[int, list[float]](list)
        for cell, size in (e for backup in ruling.ledger.backups for e in backup.direction.items()):
            sizes[cell].append(size)
        rises = any(b > 1.001 * a for own in sizes.values() for a, b in pairwise(own))
    is_scheduled = not (is_replayed or ((near.source.name or near.method.plans) and rises))
    beyond = _BEYOND_REPLAY if is_scheduled else _BEYOND_REPLAY - {"alpha-schedule"}
    return is_right and not beyond.isdisjoint(ruling.findings.variants)
