"""From verdicts to points."""

from __future__ import annotations

from tdcheck.checks.catalogue import CHECKS
from tdcheck.grading.assignment import RESULT, VARIANT, Task
from tdcheck.grading.results import Attempt, CheckMark, TaskMark
from tdcheck.model.report import Status

# Code with one of these has shown no learning, so following the env's protocol earns it nothing.
_WORTHLESS = frozenset({"no-learning", "forbidden-import"})


def mark_task(task: Task, attempt: Attempt) -> TaskMark:
    weighted = [c for c, weight in task.weights.items() if weight and c not in task.terms.waived]
    statuses = {check: _status(task, attempt, check) for check in weighted}
    counted = {check: status for check, status in statuses.items() if status != "inapplicable"}
    whole = sum(task.weights[check] for check in counted)
    checks = []
    for check, status in counted.items():
        points = task.points * task.weights[check] / whole
        earned = points * (status == "pass")
        checks.append(CheckMark(check, _title(task, check), status, earned, points))
    return TaskMark(
        title=task.title,
        earned=round(sum(check.earned for check in checks), 2),
        points=task.points,
        review=not counted or "unchecked" in counted.values(),
        checks=tuple(checks),
        attempt=attempt,
    )


def _title(task: Task, check: str) -> str:
    own = {VARIANT: f"It is the {task.variant} variant", RESULT: "It returns what is asked for"}
    return own.get(check) or CHECKS[check].title


def _status(task: Task, attempt: Attempt, check: str) -> Status:
    if check == RESULT:
        return attempt.checks.get(RESULT, "inapplicable")
    if any(fault.id in _WORTHLESS for fault in attempt.faults):
        return "fail" if check == "update" else "blocked"
    if not attempt.checks:
        return "unchecked" if attempt.outcome == "unchecked" else "blocked"
    update = attempt.checks.get("update", "unchecked")
    if attempt.outcome == "unchecked" and update != "pass":
        return "unchecked"
    if check != VARIANT:
        status = attempt.checks.get(check, "inapplicable" if len(attempt.checks) > 1 else "blocked")
        return "fail" if status == "inapplicable" and check in (task.require or ()) else status
    if task.variant in attempt.variants:
        return "pass"
    return "fail" if update == "pass" else "blocked"
