"""The methods that wait for later steps: n-step returns of every kind, and whole ones."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from tdcheck.algorithms.methods import Target
from tdcheck.backups.probing.backward import next_actions
from tdcheck.backups.probing.course import Course
from tdcheck.backups.probing.fitting import Pacing, Recipe, Sequel
from tdcheck.reference import rules
from tdcheck.reference.rules import Vector

WHOLE = 10**6  # as n, for a return that runs to the end of its episode
# An ε stands for the ε-greedy policy, and a name for one of the probe's.
PolicyKind = float | Literal["policy", "target_policy"]
Timing = Literal["online", "late", "forwards", "backwards", "frozen", "frozen-backwards"]
# How ρ enters: not at all, within the return, or as the weight of the whole update.
Correction = Literal["", "control-variate", "per-decision", "whole", "whole-but-last"]


@dataclass(frozen=True, kw_only=True)
class Forward(Recipe):
    gamma: float
    n: int
    target: Target
    timing: Timing = "online"
    lam: float = 1.0
    sigma: float = 1.0
    pi: PolicyKind = 0.0
    behaviour: PolicyKind = 1.0
    correction: Correction = ""
    is_first_visit: bool = False
    pacings: ClassVar[tuple[Pacing, ...]] = ("constant", "falling")

    def sequels(
        self, course: Course, t: int, episode: range, w: Vector, alpha: float, memory: Any
    ) -> Iterator[Sequel]:
        lag = {"online": self.n - 1, "late": self.n}.get(self.timing, WHOLE)
        first = max(episode.start, t - lag)
        ripe = range(first, t - lag + 1)
        pending = range(first, t + 1)[:: -1 if self.timing.endswith("backwards") else 1]
        step = course.steps[t]

        def made(due: Sequence[int], action: int | None, *notes: str) -> Sequel:
            return _Backups(self, course, t, action).made(due, w, alpha)._replace(notes=notes)

        if step.terminated:
            yield made(pending, None)
        elif t < episode[-1]:
            yield made(ripe, course.steps[t + 1].action)
        else:
            actions = next_actions(course, t, episode)
            yield from (made(pending, action) for action in actions)
            yield from (made(ripe, action, "last-steps-unlearned") for action in actions)
            if self.n == WHOLE and self.lam == 1:  # Monte Carlo has no value to bootstrap from
                yield made(pending, None)
            elif not step.truncated:
                yield made(pending, None, "cap-as-terminal")


class _Backups:
    """Those made after step `now`. The next `action` is None if there is no future to value."""

    def __init__(self, recipe: Forward, course: Course, now: int, action: int | None) -> None:
        self._recipe, self._course, self._now, self._action = recipe, course, now, action
        self._is_sure = True

    def made(self, due: Sequence[int], start: Vector, alpha: float) -> Sequel:
        recipe, course, w = self._recipe, self._course, start.copy()
        for t in due:
            if not (recipe.is_first_visit and any(self._is_alike(k, t) for k in due if k < t)):
                target, weight = self._return(t, start if "frozen" in recipe.timing else w)
                w += rules.gradient_step(w, course.x(t), target, weight * alpha * course.share(t))
        return Sequel(w - start, is_sure=self._is_sure)

    def _is_alike(self, one: int, other: int) -> bool:
        parts = 1 + self._course.per_action
        return self._course.steps[one][:parts] == self._course.steps[other][:parts]

    def _return(self, t: int, w: Vector) -> tuple[float, float]:
        """The target for step t, and the weight of its update."""
        recipe, steps = self._recipe, self._course.steps
        last = min(t + recipe.n - 1, self._now)
        total, weight = 0.0, 1.0
        for k in range(last, t - 1, -1):
            action = steps[k + 1].action if k < self._now else self._action
            if action is not None:
                total, ratio = self._onward(k, action, w, None if k == last else total)
                weight *= ratio
            total = rules.td_target(steps[k].reward, recipe.gamma, total)
            if recipe.target == "state" and recipe.correction:
                row = self._course.features[steps[k].state] @ w
                rho = self._ratio(steps[k].state, steps[k].action, row)
                if recipe.correction == "whole":
                    weight *= rho
                else:
                    total = rho * total + (1 - rho) * row[0] * (recipe.correction != "per-decision")
        return total, weight

    def _onward(self, k: int, action: int, w: Vector, later: float | None) -> tuple[float, float]:
        """The value of where step k led, given the return from there. Also a factor of ρ."""
        recipe, course, state = self._recipe, self._course, self._course.steps[k].next_state
        row, is_last = course.features[state] @ w, later is None
        is_weighed = recipe.target != "state" and (recipe.correction or recipe.sigma < 1)
        if is_weighed and course.is_tabular:  # it may use the values as they were at the time
            self._is_sure &= np.array_equal(row, course.features[state] @ course.weights[k])
        value = float(row.max() if recipe.target == "best" else row[action])
        if recipe.target == "expected" and (is_last or not is_weighed):
            value = float(self._policy(recipe.pi, state, row) @ row)
        if not is_weighed or (is_last and recipe.target == "expected"):
            return value if later is None else rules.lambda_value(value, later, recipe.lam), 1.0
        later, pi = value if later is None else later, self._policy(recipe.pi, state, row)
        rho = self._ratio(state, action, row) if recipe.correction else 1.0
        sampled = rho * later if recipe.correction == "per-decision" else later
        if recipe.correction == "control-variate":
            sampled = rules.control_variate_value(pi, row, action, later, rho)
        tree = rules.tree_backup_value(pi, row, action, later)
        is_outside = recipe.correction == "whole" or (
            recipe.correction == "whole-but-last" and not is_last
        )
        weight = rules.q_sigma_value(rho, 1.0, recipe.sigma) if is_outside else 1.0
        return rules.q_sigma_value(sampled, tree, recipe.sigma), weight

    def _ratio(self, state: int, action: int, row: Vector) -> float:
        kinds = self._recipe.pi, self._recipe.behaviour
        pi, b = (self._policy(kind, state, row)[action] for kind in kinds)
        return float(pi / b) if b else 0.0

    def _policy(self, kind: PolicyKind, state: int, row: Vector) -> Vector:
        if isinstance(kind, str):
            return np.array(getattr(self._course.trace.probe, kind)[state])
        is_best = np.arange(len(row)) == row.argmax()
        is_mean_only = self._recipe.sigma == 1 and not self._recipe.correction
        self._is_sure &= kind == 1 or is_mean_only or int((row == row.max()).sum()) == 1
        return np.asarray((1 - kind) * is_best + kind / len(row))
