"""Judges one student's unpacked code, task by task, in a confined child."""

from __future__ import annotations

import functools
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

from tdcheck.grading.assignment import Allowance, Task, split_adapter
from tdcheck.grading.candidate import Candidate, OutOfTime
from tdcheck.grading.doubts import doubt_about
from tdcheck.grading.inspection import Code
from tdcheck.grading.matching import match
from tdcheck.grading.results import Attempt, Remark
from tdcheck.isolation import Limits, LoadFailure, open_subjects
from tdcheck.isolation.limits import MB
from tdcheck.isolation.sandbox import ANSWERS, Sandbox, Unconfined
from tdcheck.load import LoadError
from tdcheck.model.report import Finding
from tdcheck.model.run import Subject
from tdcheck.verdict.judging import judge

# A student's whole wall time, in multiples of the CPU time that one run may take.
PATIENCE = 40
_MAX_TEXT = 2000
_MAX_LINES = 40
_TEMPORARY = r"tdcheck-\w{8}[/\\]"
_LEARNS_NOTHING = Remark(
    id="no-learning", message="learns nothing: its values are the same whatever the rewards"
)


class Sitting:
    def __init__(
        self,
        sandbox: Sandbox,
        allowance: Allowance,
        seed: int,
        folder: Path,
        files: list[Path],
        course: Mapping[str, Path],
    ) -> None:
        self._sandbox, self._seed, self._course = sandbox, seed, course
        self._folder, self._files = folder, files
        self.code = Code(folder, files, course.values())
        self._child = ExitStack()
        self._loaded: tuple[object, dict[str, Candidate]] | None = None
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
        first = tasks[min(tasks)]

        @functools.cache
        def attempt(index: int, name: str) -> Attempt:
            subject = self._learners(tasks[index]).get(name)
            made = self._attempt(tasks[index], subject) if subject else Attempt(outcome="missing")
            if made.outcome == "unchecked" or {f.id for f in made.faults} & {"crash", "hang"}:
                self.close()  # what it left behind must not cost the next task
            return made

        try:
            found = list(self._learners(first))
            if first.is_named and len(found) == 1:
                return {index: attempt(index, found[0]) for index in tasks}
            free = [name for name in found if {name, name.partition(".")[0]}.isdisjoint(taken)]
            if free or not found:
                return match(tasks, free, attempt)
            alike = Attempt(outcome="missing", cause="all its learners belong to other tasks")
        except LookupError as error:
            alike = self._absent(first, str(error))
        except LoadFailure as failure:
            alike = self._unloaded(failure)
        return dict.fromkeys(tasks, alike)

    def close(self) -> None:
        self._child.close()
        self._loaded = None

    def _learners(self, task: Task) -> dict[str, Candidate]:
        """Tasks share the child that holds every learner, unless theirs must be asked for."""
        if task.adapter:
            return self._load(task, split_adapter(task.adapter)[1])
        if self._loaded and self._loaded[0] == (_setting(task), task.name):
            return self._loaded[1]
        every = self._load(task, None)
        # Of several definitions, such as a draft's and the final one, the best counts.
        if task.name is not None and self.code.has_rivals(task.name):
            return {name: each for name, each in every.items() if task.name in name.split(".")}
        if task.name in every:
            return {name: each for name, each in every.items() if name == task.name}
        return self._load(task, task.name)

    def _load(self, task: Task, name: str | None) -> dict[str, Candidate]:
        key = _setting(task), name
        if self._loaded is None or self._loaded[0] != key:
            self.close()  # the server has one child at a time
            subjects = self._child.enter_context(self._open(task, name))
            self._loaded = key, {s.name: Candidate(s, self._deadline) for s in subjects}
        return self._loaded[1]

    def _absent(self, task: Task, message: str) -> Attempt:
        if task.name is None:
            return Attempt(outcome="unchecked", cause=self._tidy(message))
        if error := self.code.hiding(task.name.partition(".")[0]):
            return self._unloaded(error)
        forbidden = self.code.binds(task.name) and self._forbidden(task, task.name)
        return forbidden or Attempt(outcome="missing", cause=self._tidy(message))

    def _open(self, task: Task, name: str | None) -> AbstractContextManager[list[Subject]]:
        location = self._files[0] if len(self._files) == 1 else self._folder
        search = [self._course[module].parent for module in task.modules]
        # A folder may be a package, or just hold the modules.
        search += [self._course[m] for m in task.modules if self._course[m].is_dir()]
        readable = [self._folder, *search]
        if task.adapter:
            location = self._course[split_adapter(task.adapter)[0]]
            readable.append(location.parent)
            search.insert(0, self._folder)
        return open_subjects(
            str(location),
            name,
            overrides=task.bind,
            search=search,
            limits=self._limits,
            launcher=self._sandbox.launcher(readable, task.forbid),
        )

    def _forbidden(self, task: Task, name: str) -> Attempt | None:
        caller = name
        if task.adapter:
            caller = self._course[split_adapter(task.adapter)[0]].read_text("utf-8", "replace")
        use = self.code.forbidden_use(caller, (*ANSWERS, *task.forbid))
        return Attempt(outcome="fail", target=name, faults=(use,)) if use else None

    def _attempt(self, task: Task, subject: Candidate) -> Attempt:
        name = self._tidy(subject.name)
        if forbidden := self._forbidden(task, name):
            return forbidden
        if not task.adapter and self.code.is_blank(name):
            return Attempt(outcome="missing", target=name, cause=f"{name} is not filled in")
        try:
            report = judge(
                subject,
                target=name,
                algorithm=task.algorithm,
                seed=self._seed,
                trusted=False,
                convergence=task.weights["convergence"] > 0,
            )
            unexplained = any(fault.id == "wrong-update" for fault in report.faults)
            inert = unexplained and subject.ignores_rewards()
        except OutOfTime:
            return Attempt(outcome="unchecked", target=name, cause="the submission ran out of time")
        except Unconfined:
            raise
        except Exception as error:  # one student's oddity must not stop the class
            cause = self._tidy(f"tdcheck failed on this code ({type(error).__name__}: {error})")
            return Attempt(outcome="unchecked", target=name, cause=cause)
        if doubtful := self._doubtful(name, report.faults):
            return doubtful
        home = report.file, report.line
        return Attempt(
            outcome=report.verdict,
            target=name,
            checks=report.checks,
            faults=(*[_LEARNS_NOTHING] * inert, *(self._remark(f, *home) for f in report.faults)),
            warnings=tuple(self._remark(warning) for warning in report.warnings),
            variants=report.variants,
            reading=tuple(map(self._tidy, report.reading[:_MAX_LINES])),
            cause=self._tidy(report.cause),
            remedy=self._tidy(report.remedy),
        )

    def _doubtful(self, name: str, faults: Iterable[Finding]) -> Attempt | None:
        for crash in (fault for fault in faults if fault.id == "crash"):
            if doubt := doubt_about(crash, self.code):
                place = self.code.quote(crash.file, crash.line)[0]
                cause = f"{doubt} ({', '.join(filter(None, (place, crash.message)))})"
                return Attempt(outcome="unchecked", target=name, cause=self._tidy(cause))
        return None

    def _unloaded(self, failure: LoadFailure | LoadError) -> Attempt:
        if not failure.own_fault:
            return Attempt(outcome="unchecked", cause=self._tidy(failure.message))
        message = f"does not load: {failure.message}"
        crash = Finding(id="crash", message=message, file=failure.file, line=failure.line)
        return self._doubtful("", [crash]) or Attempt(outcome="fail", faults=(self._remark(crash),))

    def _remark(self, finding: Finding, file: str = "", line: int = 0) -> Remark:
        if finding.file and finding.line:
            file, line = finding.file, finding.line
        place, source = self.code.quote(file, line)
        return Remark(
            id=finding.id,
            message=self._tidy(finding.message),
            evidence=tuple(map(self._tidy, finding.evidence[:_MAX_LINES])),
            help=finding.help,
            place=self._tidy(place),
            source=self._tidy(source),
        )

    def _tidy(self, text: str) -> str:
        """Bounded, and free of this run's temporary paths."""
        text = text[:_MAX_TEXT].encode(errors="replace").decode()
        return re.sub(rf"{re.escape(str(self._folder))}[/\\]?|{_TEMPORARY}", "", text)


def _setting(task: Task) -> object:
    return task.modules, task.forbid, task.bind, task.adapter
