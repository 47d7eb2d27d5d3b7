"""Which of a student's learners answers which task, when the assignment names none."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from tdcheck.grading.assignment import Task
from tdcheck.grading.marking import mark_task
from tdcheck.grading.results import Attempt
from tdcheck.verdict.judging import guess_algorithm

MAX_LEARNERS = 24


def match(
    tasks: Mapping[int, Task], names: Sequence[str], attempt: Callable[[int, str], Attempt]
) -> dict[int, Attempt]:
    """Each learner serves one task at most. `attempt` must remember its answers."""
    hints = {name: guess_algorithm(name) for name in names}
    asked = {task.algorithm for task in tasks.values()}
    free = sorted(names, key=lambda name: hints[name] not in asked)[:MAX_LEARNERS]
    chosen: dict[int, str] = {}

    def share(index: int, name: str) -> float:
        checks = mark_task(tasks[index], attempt(index, name)).checks
        return sum(c.earned for c in checks) / (sum(c.points for c in checks) or 1)

    def right(index: int, name: str) -> bool:
        found, variant = attempt(index, name), tasks[index].variant
        return found.outcome == "pass" and variant in (None, *found.variants)

    def named(index: int, name: str) -> bool:
        return hints[name] == tasks[index].algorithm

    def learns(index: int, name: str) -> bool:
        return attempt(index, name).checks.get("update") == "pass"

    def stray(index: int, name: str) -> bool:
        """Its name says nothing, or names a task that a misnamed learner took."""
        swapped = {tasks[i].algorithm for i, taker in chosen.items() if not named(i, taker)}
        return hints[name] in (None, *swapped) and attempt(index, name).outcome != "unchecked"

    def settle(eligible: Callable[[int, str], bool]) -> None:
        pairs = [(i, name) for i in tasks if i not in chosen for name in free if eligible(i, name)]
        # On a tie, a student's later definition is the one that they meant.
        for index, name in sorted(pairs, key=lambda p: (-share(*p), p[0], -free.index(p[1]))):
            if index not in chosen and name in free:
                chosen[index] = name
                free.remove(name)

    settle(lambda index, name: named(index, name) and right(index, name))
    settle(right)
    settle(lambda index, name: named(index, name) and learns(index, name))
    settle(lambda index, name: hints[name] is None and learns(index, name))
    settle(named)
    settle(stray)

    def leftover(index: int) -> Attempt:
        doubtful = (attempt(index, name) for name in free if hints[name] not in asked)
        if found := next((a for a in doubtful if a.outcome == "unchecked"), None):
            return found
        if not 0 < len(names) <= MAX_LEARNERS:
            cause = f"it has over {MAX_LEARNERS} learners" if names else "no learner was found"
            return Attempt(outcome="unchecked", cause=cause)
        return Attempt(outcome="missing", cause="none of the learners in it answers this task")

    return {i: attempt(i, chosen[i]) if i in chosen else leftover(i) for i in tasks}
