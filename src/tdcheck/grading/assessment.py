"""Holds one learner to its task: to the algorithm, the promised world and the model answer."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import msgspec
from msgspec.structs import replace

from tdcheck.algorithms.methods import METHODS
from tdcheck.backups.probing import examining as methods
from tdcheck.checks.lab import Extra, Lab, Runs
from tdcheck.grading.assignment import RESULT, Task
from tdcheck.grading.candidate import Candidate, OutOfTime
from tdcheck.grading.terms import Conduct
from tdcheck.model.evidence import Evidence, Observation
from tdcheck.model.probe import Model, Promise
from tdcheck.model.report import Finding, Report
from tdcheck.targets import judging as targets
from tdcheck.targets.protocol import Function
from tdcheck.verdict.conviction import convict
from tdcheck.verdict.examining import keeps_its_rule
from tdcheck.verdict.judging import examine

PUBLIC_SEED = 0
_CONFIRMATIONS = 3
# Either the values or the policy show the learning to be right, so the fault is in the result.
_AFTER_LEARNING = {"wrong-result", "wrong-policy", "worst-policy", "wrong-values"}
_BUDGETS = {"episodes", "steps", "budget"}
_ROLES = {"alpha": "α", "gamma": "γ", "epsilon": "ε", "target_policy": "target policy"}
_VALUES = {1: "a value for each state", 2: "a value for each state and action"}


def with_faults(evidence: Evidence, findings: Iterable[Finding]) -> Evidence:
    """Adds what was seen against the assignment's own words, and so rests on no guess."""
    stated = tuple(Observation(finding, "named", rests_on=()) for finding in findings)
    return replace(evidence, observations=stated + evidence.observations)


def _confirmed(
    examine_with: Callable[[int], Evidence],
    seed: int | None,
    is_plainly_right: Callable[[int], bool] = lambda seed: False,
) -> Evidence:
    """Marks come from public probes, so that every seed and the student's own check agree.

    The private `seed` then confirms a right update, which exposes code fitted to those probes.
    """
    evidence = examine_with(PUBLIC_SEED)
    if seed is None or not _updates_rightly(evidence):
        return evidence
    if is_plainly_right(next(_private_seeds(seed))):  # far quicker than all the checks
        return evidence
    private = map(examine_with, _private_seeds(seed))
    first = next(private)
    return evidence if _updates_rightly(first) or any(map(_updates_rightly, private)) else first


def assess_estimator(function: Function, task: Task, seed: int | None) -> Evidence:
    agreement = task.terms.conduct.agreement if task.terms.conduct else None
    hold = partial(targets.examine, function, algorithm=task.algorithm, agreement=agreement)
    return _confirmed(lambda each: hold(seed=each), seed)


def assess(subject: Candidate, task: Task, seed: int | None) -> Evidence:
    promise = task.terms.promise
    if task.algorithm in METHODS:
        return _confirmed(partial(_examine, subject, task, promise), seed)
    evidence = _within(promise, subject, task, seed)
    is_named = any((o.kind, o.finding.check) == ("named", "update") for o in evidence.observations)
    if promise and task.terms.model and not (is_named or _updates_rightly(evidence)):
        # The promises cover the named faults; other code may count on some other trait of the env.
        model = msgspec.json.decode(task.terms.model, type=Model)
        there = _within(replace(promise, model=model), subject, task, seed)
        evidence = there if _updates_rightly(there) else evidence
    # Without exploration, the action played next is the best one, whichever the code looks up.
    is_hidden = evidence.checks.get("on-policy") == "pass" and any(
        seen.finding.check == "exploration" for seen in evidence.observations
    )
    if is_hidden and _follows("q-learning", subject, promise, PUBLIC_SEED):
        return replace(evidence, checks={**evidence.checks, "on-policy": "blocked"})
    is_unexplained = any(seen.finding.id == "wrong-update" for seen in evidence.observations)
    if is_unexplained and subject.ignores_rewards():
        message = "learns nothing: its values are the same whatever the rewards"
        inert = Finding(id="no-learning", message=message, check="update")
        return with_faults(replace(evidence, observations=()), [inert])
    return evidence


def _within(promise: Promise | None, subject: Candidate, task: Task, seed: int | None) -> Evidence:
    is_plainly_right = partial(_follows, task.algorithm, subject, promise)
    return _confirmed(partial(_examine, subject, task, promise), seed, is_plainly_right)


def _follows(algorithm: str, subject: Candidate, promise: Promise | None, seed: int) -> bool:
    lab = Lab(Runs(subject), subject.profile(), seed, algorithm, demanded=True, promise=promise)
    return keeps_its_rule(lab)


def _private_seeds(seed: int) -> Iterator[int]:
    for index in range(_CONFIRMATIONS):
        yield int.from_bytes(hashlib.sha256(f"{seed} {index}".encode()).digest()[:8])


def _examine(subject: Candidate, task: Task, promise: Promise | None, seed: int) -> Evidence:
    omits = frozenset[Extra]({"edges"} if promise and promise.model else ())
    core = partial(examine, convergence=task.weights["convergence"] > 0, omits=omits)
    evidence = (methods.examine if task.algorithm in METHODS else core)(
        subject,
        algorithm=task.algorithm,
        seed=seed,
        trusted=False,
        contract=task.terms.contract,
        promise=promise,
    )
    observations = tuple(
        replace(seen, finding=replace(seen.finding, check=RESULT))
        if seen.finding.id in _AFTER_LEARNING
        else seen
        for seen in evidence.observations
    )
    return replace(evidence, observations=observations)


def _updates_rightly(evidence: Evidence) -> bool:
    return convict(evidence, target="").checks.get("update") == "pass"


def with_comments(evidence: Evidence, subject: Candidate, task: Task) -> Evidence:
    """What is wrong only outside the promised world is worth telling, and costs nothing."""
    promise = task.terms.promise
    if (
        not (promise and task.terms.world and _updates_rightly(evidence))
        or task.algorithm in METHODS
    ):
        return evidence
    if any(seen.finding.check == "terminal" for seen in evidence.observations):
        return evidence  # a promise is mostly of how episodes end, and that is wrong even here
    known = {seen.finding.id for seen in evidence.observations}
    known |= {warning.id for warning in evidence.warnings}
    with contextlib.suppress(OutOfTime, Exception):  # a comment is never worth a mark
        elsewhere = _without_the_promise(subject, task, promise)
        comments = [
            replace(found, message=f"is fine on {task.terms.world}, but elsewhere: {found.message}")
            for found in elsewhere.faults
            if found.id not in known
        ]
        comments += [warning for warning in elsewhere.warnings if warning.id not in known]
        return replace(evidence, warnings=(*evidence.warnings, *comments))
    return evidence


def _without_the_promise(subject: Candidate, task: Task, promise: Promise) -> Report:
    """The choice of actions is tried again only if it has not yet met negative values."""
    omits: set[Extra] = {"edges"} if promise.lowest_reward >= 0 else {"edges", "exploration"}
    evidence = examine(
        subject,
        algorithm=task.algorithm,
        seed=PUBLIC_SEED,
        trusted=False,
        contract=task.terms.contract,
        omits=frozenset(omits),
    )
    return convict(evidence, target="")


def _parameters_for(role: str, conduct: Conduct) -> list[str]:
    calls = conduct.contract.calls.values() if conduct.contract else ()
    return [name for call in calls for name, its_role in call if its_role == role]


def _arity(conduct: Conduct) -> int:
    return sum(map(len, conduct.contract.calls.values())) if conduct.contract else 0


def departures(given: Conduct, asked: Conduct, parameters: set[str]) -> Iterator[Finding]:
    """Where a learner is not called as the model answer is, or gives something else back.

    Each needs a sign of its own: a parameter or result that went unseen may still be there.
    """
    if asked.acts and not given.acts:
        yield Finding(
            id="update-only",
            message="only updates values; the task is also to choose the actions and play them",
            check="exploration",
        )
    dropped = [
        _ROLES.get(role, "number of episodes" if role in _BUDGETS else role)
        for role in asked.takes
        if (_BUDGETS if role in _BUDGETS else {role}).isdisjoint(given.takes)
        if parameters.isdisjoint(_parameters_for(role, asked))
    ]
    is_only_renamed = given.acts == asked.acts and 0 < _arity(asked) <= _arity(given)
    if dropped and not is_only_renamed:
        yield Finding(
            id="parameter-dropped",
            message=f"does not take the {' or the '.join(dropped)} that the task gives it",
            check="parameters",
            help="Keep the parameters that the assignment's function has, in their order.",
        )
    is_amiss = given.has_returned and asked.contract and asked.contract.result
    has_other_values = given.axes != asked.axes and (given.axes or given.policy or is_amiss)
    owed = [
        what
        for what, is_owed in (
            (_VALUES.get(asked.axes, ""), asked.axes and has_other_values),
            ("its policy", asked.policy and given.axes and not given.policy),
            ("the values that it has just updated", asked.echoes and given.echoes is False),
        )
        if is_owed
    ]
    if owed:
        message = f"does not return {' and '.join(owed)}, as the task asks"
        yield Finding(id="other-result", message=message, check=RESULT)
    elif _has_moved_values(given, asked):
        message = "does not return its values in the place that the task asks for"
        yield Finding(id="other-result", message=message, check=RESULT)


def _has_moved_values(given: Conduct, asked: Conduct) -> bool:
    """Values that are returned alone may also come first, with more after them."""
    if not (given.contract and asked.contract and asked.contract.result):
        return False
    places = [{p.removesuffix("[0]") for p in c.result} for c in (given.contract, asked.contract)]
    return bool(places[0]) and places[0].isdisjoint(places[1])
