"""Decides what comes of each task of one student."""

from __future__ import annotations

import ast
import contextlib
import functools
from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec.structs import replace

from tdcheck.grading.assessment import (
    assess,
    assess_estimator,
    departures,
    with_comments,
    with_faults,
)
from tdcheck.grading.assignment import RESULT, Task, split_adapter
from tdcheck.grading.booth import Booth, Hall
from tdcheck.grading.candidate import Candidate, OutOfTime
from tdcheck.grading.doubts import doubt_about
from tdcheck.grading.inspection import Code, Function
from tdcheck.grading.marking import mark_task
from tdcheck.grading.matching import match
from tdcheck.grading.results import Attempt
from tdcheck.grading.syllabus import TOPICS
from tdcheck.grading.terms import Conduct
from tdcheck.grading.wording import as_attempt
from tdcheck.isolation import LoadFailure
from tdcheck.isolation.sandbox import ANSWERS, Unconfined
from tdcheck.load import LoadError
from tdcheck.model.evidence import Evidence
from tdcheck.model.report import Finding
from tdcheck.targets.judging import agreement_of
from tdcheck.verdict.conviction import unloaded

_MAX_SLIPS = 3
_RETURNS_NOTHING = Finding(id="other-result", message="returns nothing", check="update")


class Sitting:
    def __init__(self, hall: Hall, folder: Path, names: Mapping[Path, str]) -> None:
        self._hall, self._folder, self._names = hall, folder, names
        self.code = Code(names, hall.course.values())
        self.conducts: dict[str, Conduct] = {}  # by learner
        self._booth = Booth(hall, folder, self.code, sorted(names))

    def close(self) -> None:
        self._booth.close()

    def best_attempt(self, task: Task, taken: set[str]) -> Attempt:
        """For a named task. A notebook may reuse a name for each task, and run them in turn."""
        (best,) = self.attempts({0: task}, taken).values()
        for file, end in self.code.earlier_stages(task.name or ""):
            if best.outcome == "pass":
                break
            with (
                self._booth.in_place_of(file.path, file.up_to(end)),
                contextlib.closing(Sitting(self._hall, self._folder, self._names)) as earlier,
            ):
                (then,) = earlier.attempts({0: task}, taken).values()
            # On a tie, the faults to tell of are those that its author met.
            if then.checks and mark_task(task, then).earned >= mark_task(task, best).earned:
                best = then
                self.conducts |= earlier.conducts
        return best

    def attempts(self, tasks: Mapping[int, Task], taken: set[str]) -> dict[int, Attempt]:
        """One named task, or all the unnamed ones. `taken` names the other tasks' learners."""
        made = self._attempts(tasks, taken)
        return {
            index: replace(
                attempt, code=self.code.listing(self.caller(tasks[index], attempt.target))
            )
            for index, attempt in made.items()
        }

    def caller(self, task: Task, name: str) -> str:
        """Text that names what a task runs."""
        if task.adapter:
            return self._hall.course[split_adapter(task.adapter)[0]].read_text("utf-8", "replace")
        return name or task.name or ""

    def _attempts(self, tasks: Mapping[int, Task], taken: set[str]) -> dict[int, Attempt]:
        first = tasks[min(tasks)]
        if first.name and (settled := self._by_reading(first, first.name)):
            return dict.fromkeys(tasks, settled)

        @functools.cache
        def attempt(index: int, name: str) -> Attempt:
            made = self._attempt(tasks[index], name)
            ids = {remark.id for remark in made.faults + made.warnings}
            if made.outcome == "unchecked" or ids & {"crash", "hang"}:
                self.close()  # what it left behind must not cost the next task
            return made

        try:
            if TOPICS[first.algorithm].is_estimator:
                return dict.fromkeys(tasks, self._estimator(first))
            found = list(self._booth.learners(first))
            if first.is_named and len(found) == 1:
                return {index: attempt(index, found[0]) for index in tasks}
            free = _free(found, set() if first.is_named else taken)
            if free or not found:
                return match(tasks, free, attempt)
            alike = Attempt(outcome="missing", cause="all its learners belong to other tasks")
        except LookupError as error:
            alike = self._absent(first, str(error), taken)
        except LoadFailure as failure:
            alike = self._unloaded(failure)
        return dict.fromkeys(tasks, alike)

    def _estimator(self, task: Task) -> Attempt:
        function = self._booth.estimator(task)
        name = function.signature.name

        def judged() -> Attempt:
            evidence = assess_estimator(function, task, self._hall.seed)
            if self._hall.seed is None and task.terms.conduct is None:  # it may be the solution
                with contextlib.suppress(ValueError):
                    self.conducts[name] = Conduct(agreement=agreement_of(function, task.algorithm))
            return self._told(self._doubted(evidence) or evidence, name)

        return self._by_reading(task, name) or self._guarded(judged, name)

    def _told(self, evidence: Evidence, name: str = "") -> Attempt:
        return as_attempt(evidence, name, self.code, self._folder)

    def _by_reading(self, task: Task, name: str) -> Attempt | None:
        """What needs no run."""
        caller, starter = self.caller(task, name), self._hall.starter
        is_there = task.adapter or name.startswith("__") or self.code.binds(name.partition(".")[0])
        if is_there and (use := self.code.forbidden_use(caller, (*ANSWERS, *task.forbid), starter)):
            return self._told(with_faults(Evidence(), [use]), name)
        if not task.adapter and self.code.is_untouched(name, starter):
            return _unfilled(name)
        return None

    def _absent(self, task: Task, message: str, taken: set[str]) -> Attempt:
        name = (task.name or "").partition(".")[0]
        if not name or self.code.binds(name):
            return self._told(Evidence(cause=message), task.name or "")
        if error := self.code.break_in(name):
            return self._unloaded(error, name)
        cause = f"nothing in it is called `{task.name}`"
        with contextlib.suppress(LookupError, LoadFailure):
            loaded = self._booth.load(task, None) if task.terms.conduct else ()
            if others := [each for each in _free(list(loaded), taken) if self._is_new(each, taken)]:
                cause += f", though `{others[0]}` may be its answer"
                return self._told(Evidence(cause=cause))
        return Attempt(outcome="missing", cause=cause)

    def _is_new(self, learner: str, taken: set[str]) -> bool:
        """Neither a helper that the starter asks for, nor something that runs another task."""
        name = learner.partition(".")[0]
        return not (self._hall.starter.binds(name) or self.code.uses(name) & taken)

    def _unloaded(self, failure: LoadFailure | LoadError, name: str = "") -> Attempt:
        where = failure.file, failure.line
        evidence = unloaded(failure.message, *where, own_fault=failure.own_fault)
        return self._told(self._doubted(evidence) or evidence, name)

    def _attempt(self, task: Task, name: str) -> Attempt:
        if not task.name and (settled := self._by_reading(task, name)):
            return settled
        return self._guarded(lambda: self._judged(task, name), name)

    def _guarded(self, judge: Callable[[], Attempt], name: str) -> Attempt:
        try:
            return judge()
        except OutOfTime:
            cause = "the submission ran out of time"
        except Unconfined:
            raise
        except Exception as error:  # one student's oddity must not stop the class
            cause = f"tdcheck failed on this code ({type(error).__name__}: {error})"
        return self._told(Evidence(cause=cause), name)

    def _judged(self, task: Task, name: str) -> Attempt:
        if (subject := self._booth.learners(task).get(name)) is None:
            return Attempt(outcome="missing")
        evidence = assess(subject, task, self._hall.seed)
        if evidence.cause or _crash(evidence):
            if error := self.code.break_in(self.caller(task, name)):
                return self._unloaded(error, name)
            if evidence.cause and self._is_unfilled(task, subject):
                return _unfilled(name)
            if evidence.cause and self._withholds_its_result(task, subject):
                return self._told(with_faults(evidence, [_RETURNS_NOTHING]), name)
        if doubted := self._doubted(evidence) or self._unsure(task, subject, evidence):
            return self._told(doubted, name)
        if _crash(evidence):
            return self._told(self._past_slips(task, subject, evidence), name)
        return self._told(with_comments(self._held(task, subject, evidence), subject, task), name)

    def _is_unfilled(self, task: Task, subject: Candidate) -> bool:
        crash = subject.first and subject.first[1].crash
        if crash and "NotImplementedError" in crash.message:
            return True
        is_set = task.terms.conduct or self._hall.starter.files
        return bool(is_set) and self.code.leaves_its_env_alone(subject.name)

    def _withholds_its_result(self, task: Task, subject: Candidate) -> bool:
        """A planner has no table to watch, so without a result there is nothing to mark."""
        contract = task.terms.contract
        own = [definition for _, definition in self.code.definitions(subject.name)]
        nodes = (node for function in own for node in ast.walk(function))
        is_owed = contract and contract.kind == "planner" and contract.result and own
        return bool(is_owed) and not any(isinstance(n, ast.Return) and n.value for n in nodes)

    def _held(self, task: Task, subject: Candidate, evidence: Evidence) -> Evidence:
        """Without a model answer, a task is the whole loop unless the assignment says otherwise."""
        if (conduct := subject.conduct()) is None:
            return evidence
        self.conducts[subject.name] = conduct
        is_stated = task.require is not None or task.adapter or self._is_as_started(subject.name)
        asked = task.terms.conduct or Conduct(acts=not is_stated)
        parameters = {word for header in _headers(self.code, subject.name) for word in header[1:]}
        return with_faults(evidence, departures(conduct, asked, parameters))

    def _is_as_started(self, name: str) -> bool:
        """Whether it takes what the starter's function or class of that name does."""
        return _headers(self.code, name) >= _headers(self._hall.starter, name) != set()

    def _doubted(self, evidence: Evidence) -> Evidence | None:
        for crash in (seen.finding for seen in evidence.observations if seen.finding.id == "crash"):
            if doubt := doubt_about(crash, self.code):
                return self._for_review(doubt, crash)
        return None

    def _unsure(self, task: Task, subject: Candidate, evidence: Evidence) -> Evidence | None:
        """What may come of our impatience, or of an argument that we made up, costs no marks."""
        for seen in evidence.observations:
            if seen.finding.id == "hang" and subject.is_only_slow(self._hall.allowance.seconds):
                return Evidence(cause="it does finish, but too slowly to be checked")
            is_unexplained = seen.kind != "named" and seen.rests_on
            if is_unexplained and task.terms.contract and subject.is_called_by_guess():
                doubt = "it could not be called as the task states, so its arguments were guessed"
                return self._for_review(doubt, seen.finding)
        return None

    def _for_review(self, doubt: str, crash: Finding) -> Evidence:
        place = self.code.quote(crash.file, crash.line)[0]
        return Evidence(cause=f"{doubt} ({': '.join(filter(None, (place, crash.message)))})")

    def _past_slips(self, task: Task, subject: Candidate, crashed: Evidence) -> Evidence:
        """A crash in a statement that learning does not need, such as a print, costs one check."""
        first = _crash(crashed)
        assert first is not None
        if (file := self.code.files.get(first.file)) is None:
            return crashed
        is_given = self._hall.starter.has(file.statement(first.line)) and not _is_undefined(first)
        is_free = is_given or bool(file.without([first.line]) and subject.finishes_a_long_run())
        slips, evidence = list[Finding](), crashed
        while (crash := _crash(evidence)) and crash.file == first.file and len(slips) < _MAX_SLIPS:
            slips.append(crash)
            edited = file.without(slip.line for slip in slips)
            if not (edited and (is_free or file.is_incidental(crash.line))):
                break
            with self._booth.in_place_of(file.path, edited):
                subject = self._booth.learners(task)[subject.name]
                evidence = self._held(task, subject, assess(subject, task, self._hall.seed))
        # What goes wrong without a statement that learning needs is of our making.
        is_spared = not evidence.observations or all(file.is_incidental(s.line) for s in slips)
        if is_spared and not (_crash(evidence) or evidence.cause):
            charged = [replace(slip, check=RESULT) for slip in slips if not is_free]
            return with_faults(evidence, charged)
        if is_free:
            where = "in a line of the starter" if is_given else "only in a run of few episodes"
            return self._for_review(f"it crashes {where}", first)
        return crashed


def _crash(evidence: Evidence) -> Finding | None:
    """One that hid the update."""
    findings = (seen.finding for seen in evidence.observations)
    return next((f for f in findings if (f.id, f.check) == ("crash", "update")), None)


def _is_undefined(crash: Finding) -> bool:
    """The starter's lines use names that the student is to define."""
    return "NameError" in crash.message or "UnboundLocalError" in crash.message


def _unfilled(name: str) -> Attempt:
    return Attempt(outcome="missing", target=name, cause=f"{name} is not filled in")


def _free(learners: list[str], taken: set[str]) -> list[str]:
    return [name for name in learners if {name, name.partition(".")[0]}.isdisjoint(taken)]


def _headers(code: Code, name: str) -> set[tuple[str, ...]]:
    return {
        (node.name, *(parameter.arg for parameter in node.args.args))
        for _, definition in code.definitions(name)
        for node in ast.walk(definition)
        if isinstance(node, Function)
    }
