"""Learns each task's terms from its envs and the instructor's solution."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from tdcheck.algorithms import ALGORITHMS
from tdcheck.algorithms.planning import PlanningAlgorithm
from tdcheck.grading.assignment import Assignment, Task, envs, read_assignment
from tdcheck.grading.errors import UsageError
from tdcheck.grading.examiner import Examiner, Job, Record
from tdcheck.grading.marking import mark_task
from tdcheck.grading.results import Attempt
from tdcheck.grading.terms import Terms
from tdcheck.grading.text import number
from tdcheck.grading.unpacking import CODE, gather
from tdcheck.grading.worlds import promise_of
from tdcheck.isolation.sandbox import Confinement
from tdcheck.isolation.scratch import temporary_folder
from tdcheck.model.probe import Promise


@contextlib.contextmanager
def examiner_for(assignment: Assignment, home: Path) -> Iterator[Examiner]:
    """For one author's code. The children that run it never run a student's."""
    job = Job(assignment=assignment, home=home, confinement=Confinement.available())
    with temporary_folder() as room, contextlib.closing(Examiner(job, room)) as examiner:
        yield examiner


def as_set(path: Path, work: Iterable[Path] = ()) -> Assignment:
    """The assignment with its terms. Refuses one whose solution would not earn full marks.

    A starter that is itself the `work` to be marked no longer shows how it started.
    """
    assignment, home = read_assignment(path), path.parent
    starter = assignment.starter and (home / assignment.starter).resolve()
    if starter and not any(starter.is_relative_to(each.resolve()) for each in work):
        files = gather([starter]).items()
        code = {
            str(n): data.decode("utf-8-sig", "replace") for n, data in files if n.suffix in CODE
        }
        assignment = replace(assignment, starter_code=code)
    promises = {names: promise_of(names, home) for names in {*map(envs, assignment.tasks)} - {()}}
    tasks = [
        replace(task, terms=_promised(task, promises[names], " and ".join(names)))
        if (names := envs(task))
        else task
        for task in assignment.tasks
    ]
    if assignment.solution:
        with examiner_for(assignment, home) as examiner:
            tasks = _learned(examiner, tasks, home / assignment.solution)
    return replace(assignment, tasks=tuple(tasks))


def _promised(task: Task, promise: Promise, world: str) -> Terms:
    # Rewards on the way are what shows a bootstrapped update, so only Monte Carlo does without.
    pays_at_end = promise.pays_at_end and "terminal" not in task.weights
    plans = isinstance(ALGORITHMS.get(task.algorithm), PlanningAlgorithm)
    return Terms(
        promise=replace(promise, pays_at_end=pays_at_end, model=()),
        model=json.dumps(promise.model) if plans and promise.model else "",
        world=world,
    )


def _learned(examiner: Examiner, tasks: list[Task], solution: Path) -> list[Task]:
    files = gather([solution])

    def sit() -> Record:
        """With no world to name, no time goes on comments about other worlds."""
        return examiner.sit(files, [_with_terms(task, world="") for task in tasks])

    seen = sit()
    tasks = [
        _with_terms(task, name=attempt.target, conduct=seen.conducts.get(attempt.target))
        for task, attempt in zip(tasks, seen.attempts, strict=True)
    ]
    # Now as a student's work, called in the way that was learned from it.
    marked = list(zip(tasks, sit().attempts, strict=True))
    for task, attempt in marked:
        _require_full_marks(task, attempt, solution.name)
    return [
        _with_terms(task, waived=tuple(c for c, s in attempt.checks.items() if s == "inapplicable"))
        for task, attempt in marked
    ]


def _with_terms(task: Task, **terms: object) -> Task:
    return replace(task, terms=replace(task.terms, **terms))


def _require_full_marks(task: Task, attempt: Attempt, solution: str) -> None:
    mark = mark_task(task, attempt)
    lost = [check for check in mark.checks if check.status != "pass"]
    if not (lost or mark.review):
        return
    lines = [
        f"{solution} would earn {number(mark.earned)} of {number(task.points)} for {task.title}, "
        "so no student's mark could be trusted:"
    ]
    for fault in attempt.faults:
        lines += [f"{fault.message} ({fault.place})".removesuffix(" ()"), *fault.evidence]
    lines += [*filter(None, [attempt.cause]), *attempt.remedy.splitlines()]
    lines += [f"it does not pass: {check.title}" for check in lost if not lines[1:]]
    if attempt.faults and not envs(task):
        lines.append(
            "If that cannot happen in the env that students were promised, name it as `env`."
        )
    raise UsageError("\n  ".join(lines))
