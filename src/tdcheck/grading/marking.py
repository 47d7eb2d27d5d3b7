"""From verdicts to points."""

from __future__ import annotations

from tdcheck.checks.catalogue import CHECKS
from tdcheck.grading.assignment import VARIANT, Task
from tdcheck.grading.results import Attempt, CheckMark, TaskMark
from tdcheck.model.report import Status

# Code with one of these has shown no learning, so following the env's protocol earns it nothing.
_WORTHLESS = frozenset({"no-learning", "forbidden-import"})


def mark_task(task: Task, attempt: Attempt) -> TaskMark:
    statuses = {check: _status(task, attempt, check) for check, w in task.weights.items() if w}
    counted = {check: status for check, status in statuses.items() if status != "inapplicable"}
    whole = sum(task.weights[check] for check in counted)
    checks = []
    for check, status in counted.items():
        title = f"It is the {task.variant} variant" if check == VARIANT else CHECKS[check].title
        points = task.points * task.weights[check] / whole
        checks.append(CheckMark(check, title, status, points * (status == "pass"), points))
    return TaskMark(
        title=task.title,
        earned=round(sum(check.earned for check in checks), 2),
        points=task.points,
        review=not counted or "unchecked" in counted.values(),
        checks=tuple(checks),
        attempt=attempt,
    )


def _status(task: Task, attempt: Attempt, check: str) -> Status:
    if any(fault.id in _WORTHLESS for fault in attempt.faults):
        return "fail" if check == "update" else "blocked"
    if not attempt.checks:
        return "unchecked" if attempt.outcome == "unchecked" else "blocked"
    update = attempt.checks.get("update", "unchecked")
    if attempt.outcome == "unchecked" and update != "pass":
        return "unchecked"
    if check != VARIANT:
        status = attempt.checks.get(check, "inapplicable")
        return "fail" if status == "inapplicable" and check in task.require else status
    if task.variant in attempt.variants:
        return "pass"
    return "fail" if update == "pass" else "blocked"
