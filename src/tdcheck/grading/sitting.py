"""Runs one student's unpacked code, task by task, in a confined child."""

from __future__ import annotations

import ast
import contextlib
import functools
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tdcheck.grading.assessment import (
    assess,
    assess_estimator,
    departures,
    with_comments,
    with_faults,
)
from tdcheck.grading.assignment import RESULT, Allowance, Task, split_adapter
from tdcheck.grading.candidate import Candidate, OutOfTime, TimedFunction
from tdcheck.grading.doubts import doubt_about
from tdcheck.grading.inspection import Code, Function
from tdcheck.grading.matching import match
from tdcheck.grading.results import Attempt
from tdcheck.grading.syllabus import TOPICS
from tdcheck.grading.terms import Conduct
from tdcheck.grading.wording import as_attempt
from tdcheck.isolation import Limits, LoadFailure, open_subjects
from tdcheck.isolation.limits import MB
from tdcheck.isolation.proxy import BadBinding
from tdcheck.isolation.sandbox import ANSWERS, Sandbox, Unconfined
from tdcheck.load import LoadError
from tdcheck.model.evidence import Evidence
from tdcheck.model.report import Finding
from tdcheck.model.run import Subject
from tdcheck.targets import protocol
from tdcheck.targets.judging import agreement_of
from tdcheck.verdict.conviction import unloaded

# A student's whole wall time, in multiples of the CPU time that one run may take.
PATIENCE = 40
_MAX_SLIPS = 3
_RETURNS_NOTHING = Finding(id="other-result", message="returns nothing", check="update")


class Hall(Struct, frozen=True, kw_only=True):
    """What is the same at every sitting."""

    sandbox: Sandbox
    allowance: Allowance
    seed: int | None
    course: Mapping[str, Path]
    starter: Code


class Sitting:
    def __init__(self, hall: Hall, folder: Path, names: Mapping[Path, str]) -> None:
        self._hall, self._folder, self._files = hall, folder, sorted(names)
        self.code = Code(names, hall.course.values())
        self.conducts: dict[str, Conduct] = {}  # by learner
        self._child = contextlib.ExitStack()
        self._loaded: tuple[object, dict[str, Candidate]] | None = None
        allowance = hall.allowance
        self._deadline = time.monotonic() + PATIENCE * allowance.seconds
        self._limits = Limits(
            cpu=allowance.seconds,
            idle=allowance.seconds,
            wall=PATIENCE / 4 * allowance.seconds,
            memory=(allowance.memory_mb + 64) * MB,  # Python and numpy take the rest
            disk=64 * MB,
            files=1000,
            reply=16 * MB,
        )

    def attempts(self, tasks: Mapping[int, Task], taken: set[str]) -> dict[int, Attempt]:
        """One named task, or all the unnamed ones. `taken` names the other tasks' learners."""
        made = self._attempts(tasks, taken)
        return {
            index: replace(
                attempt, code=self.code.listing(self.caller(tasks[index], attempt.target))
            )
            for index, attempt in made.items()
        }

    def close(self) -> None:
        self._child.close()
        self._loaded = None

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
            found = list(self._learners(first))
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

    def _learners(self, task: Task) -> dict[str, Candidate]:
        """Tasks share the child that holds every learner, unless theirs must be asked for."""
        if task.adapter:
            return self._load(task, split_adapter(task.adapter)[1])
        # Of several definitions, such as a draft's and the final one, the best counts.
        if task.name is not None and len(self.code.definitions(task.name)) > 1:
            every = self._load(task, None)
            return {name: each for name, each in every.items() if task.name in name.split(".")}
        is_asked_for = self._loaded and self._loaded[0] == (_setting(task), task.name)
        if task.name and (task.terms.conduct or is_asked_for):
            return self._load(task, task.name)
        every = self._load(task, None)
        if task.name in every:
            return {name: each for name, each in every.items() if name == task.name}
        return self._load(task, task.name)

    def _load(self, task: Task, name: str | None) -> dict[str, Candidate]:
        key = _setting(task), name
        if self._loaded is not None and self._loaded[0] == key:
            return self._loaded[1]
        try:
            subjects = self._open(task, name)
        except BadBinding:  # `bind` is for the whole class, and need not fit every student
            fitting = {key: to for key, to in task.bind.items() if self._takes(task, name, key)}
            subjects = self._open(replace(task, bind=fitting), name)
        self._loaded = key, {each.name: Candidate(each, self._deadline) for each in subjects}
        return self._loaded[1]

    def _takes(self, task: Task, name: str | None, parameter: str) -> bool:
        try:
            self._open(replace(task, bind={parameter: task.bind[parameter]}), name)
        except BadBinding:
            return False
        return True

    def _open(
        self, task: Task, name: str | None, functions: list[protocol.Function] | None = None
    ) -> list[Subject]:
        self.close()
        course = self._hall.course
        location = self._files[0] if len(self._files) == 1 else self._folder
        search = [course[module].parent for module in task.modules]
        # A folder may be a package, or just hold the modules.
        search += [course[module] for module in task.modules if course[module].is_dir()]
        readable = [self._folder, *search]
        contract = task.terms.contract if name else None
        if task.adapter:
            location, contract = course[split_adapter(task.adapter)[0]], None
            readable.append(location.parent)
            search.insert(0, self._folder)
        opening = open_subjects(
            str(location),
            name,
            overrides=task.bind,
            search=search,
            contract=contract if contract and contract.calls else None,
            limits=self._limits,
            launcher=self._hall.sandbox.launcher(readable, task.forbid),
            functions=functions,
        )
        return self._child.enter_context(opening)

    def _estimator(self, task: Task) -> Attempt:
        functions: list[protocol.Function] = []
        self._open(task, split_adapter(task.adapter)[1] if task.adapter else task.name, functions)
        if not functions:
            raise LookupError("it is not handed a rollout that tdcheck can read")
        function = TimedFunction(functions[0], self._deadline)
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
            if task.terms.conduct and (others := _free(list(self._load(task, None)), taken)):
                cause += f", though `{others[0]}` may be its answer"
                return self._told(Evidence(cause=cause))
        return Attempt(outcome="missing", cause=cause)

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
        if (subject := self._learners(task).get(name)) is None:
            return Attempt(outcome="missing")
        evidence = assess(subject, task, self._hall.seed)
        if evidence.cause or _crash(evidence):
            if error := self.code.break_in(self.caller(task, name)):
                return self._unloaded(error, name)
            if evidence.cause and self._is_unfilled(task, subject):
                return _unfilled(name)
            if evidence.cause and self._withholds_its_result(task, subject):
                return self._told(with_faults(evidence, [_RETURNS_NOTHING]), name)
        if doubted := self._doubted(evidence):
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
        return bool(
            contract and contract.kind == "planner" and contract.result and subject.conduct()
        ) and not any(isinstance(node, ast.Return) and node.value for node in nodes)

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
            with self._in_place_of(file.path, edited):
                subject = self._learners(task)[subject.name]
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

    @contextlib.contextmanager
    def _in_place_of(self, path: Path, data: bytes) -> Iterator[None]:
        original = path.read_bytes()
        self.close()
        path.write_bytes(data)
        try:
            yield
        finally:
            self.close()
            path.write_bytes(original)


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


def _setting(task: Task) -> object:
    return task.modules, task.forbid, task.bind, task.adapter
