"""Each action of a run, beside the table that it was chosen from."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tdcheck.checks.statistics import Mask, Tally
from tdcheck.replay.tables import Timeline
from tdcheck.replay.trace import Trace

Ints = NDArray[np.int64]
NONE = -1


class PlayedActions:
    """The actions alone. Arrays have one entry for each step of an episode that learned."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.count = trace.probe.n_actions
        self.time: Ints = np.array([step for episode in trace.episodes for step in episode], int)
        self.start: Ints = np.array([e.start for e in trace.episodes for _ in e], int)
        self.states: Ints = np.array([step.state for step in trace.steps])
        self.state = self.states[self.time]
        self.action: Ints = np.array([step.action for step in trace.steps])[self.time]
        self.opening: Mask = self.time == self.start
        # The step before, and the same step of the latest earlier episode that got so far.
        self.previous: Ints = np.where(self.opening, NONE, np.arange(len(self.time)) - 1)
        order = np.argsort(self.time - self.start, kind="stable")
        self.echo: Ints = np.full(len(order), NONE)
        alike = np.diff((self.time - self.start)[order]) == 0
        self.echo[order[1:][alike]] = order[:-1][alike]

    def part(self, start: float, stop: float) -> Mask:
        """The steps between these two fractions of the run."""
        position = np.arange(len(self.time)) / len(self.time)
        return (start <= position) & (position < stop)


class Decisions(PlayedActions):
    def __init__(
        self, trace: Trace, timeline: Timeline, *, episodic: bool = False, since: float = 0.0
    ) -> None:
        """`episodic`: the policy is derived from the table only as each episode begins.

        Steps before the fraction `since` of the run count for nothing.
        """
        super().__init__(trace)
        self.timeline = timeline
        now = self.start if episodic else self.time
        self.rows = timeline.rows(self.state, now).sum(1)
        # The action may have been chosen before or after the previous step's update.
        before = self.start if episodic else np.maximum(self.time - 1, 0)
        self.rows_before = timeline.rows(self.state, before).sum(1)
        self.best = self.best_of(self.rows)
        self.best_before = self.best_of(self.rows_before)
        # Code that keeps a policy beside its table improves it only where it has learned.
        self.learned: Mask = (
            self.rows_before != timeline.rows(self.state, 0 * self.time).sum(1)
        ).any(1) & self.part(since, 1)
        clear = self.learned & (self.best != NONE) & (self.best == self.best_before)
        self.clear: Mask = clear & ~self.opening  # an episode may start with any action
        self.clear_openings: Mask = clear & self.opening
        self.explored: Mask = self.action != self.best
        self.rewarded: Mask = np.array(trace.rewards)[self.time - 1] > 0

    def _near_best(self, rows: NDArray[np.float64]) -> Mask:
        """Code may take values that are merely close for a tie. Unknown ones rule nothing out."""
        top = rows.max(1, keepdims=True)
        return np.asarray(~(rows < top - 1e-4 * abs(top) - 1e-7))

    def best_of(self, rows: NDArray[np.float64]) -> Ints:
        """Each row's best action, or NONE for a tie."""
        return np.where(self._near_best(rows).sum(1) == 1, rows.argmax(1), NONE)

    @cached_property
    def best_either_way(self) -> Mask:
        near = self._near_best(self.rows) | self._near_best(self.rows_before)
        return np.asarray(near[np.arange(len(near)), self.action])

    @cached_property
    def has_zero(self) -> Mask:
        """One action is clearly the best, and another is worth exactly 0."""
        return np.asarray((self.best != NONE) & (self.rows == 0).any(1) & (self.rows.max(1) > 0))

    @property
    def played_value(self) -> NDArray[np.float64]:
        return np.asarray(self.rows[np.arange(len(self.rows)), self.action])

    def strays_after(self, episodes: int) -> bool:
        late = np.cumsum(self.opening) > episodes
        return bool((late & ~self.opening & self.learned & ~self.best_either_way).any())

    def explores(self, among: Mask | None = None) -> Tally:
        return Tally.of(self.explored, self.clear if among is None else self.clear & among)

    def misses(self, among: Mask) -> Tally:
        """As `explores`, but also where the best is tied or has just changed."""
        return Tally.of(~self.best_either_way, self.learned & ~self.opening & among)

    def plays(self, rival: Ints) -> Tally:
        """How often a rival to the best action is played."""
        return Tally.of(self.action == rival, self.clear & (rival != NONE) & (rival != self.best))

    def explores_worst(self) -> Tally:
        """How often a step that explores plays the worst action."""
        return Tally.of(self.action == self.best_of(-self.rows), self.clear & self.explored)

    def explored_at(self, earlier: Ints) -> Mask:
        return np.asarray((earlier != NONE) & (self.clear & self.explored)[earlier])

    def rivals(self) -> list[tuple[str, str, Ints]]:
        """What faulty code plays in place of the best action: the fault, in words, the action."""
        rows, before = self.timeline.rows, np.maximum(self.time - 1, 0)
        left, first = self.states[before], self.states[self.start]
        here = rows(self.state, self.time)
        rivals = [
            ("worst-action", "the worst action", -self.rows),
            ("stale-state", "the previous state's best action", rows(left, before).sum(1)),
            ("stale-state", "the previous state's best action", rows(left, self.time).sum(1)),
            ("stale-state", "the first state's best action", rows(first, self.time).sum(1)),
            ("stale-state", "state 0's best action", rows(0 * self.state, self.time).sum(1)),
            *(
                ("one-table-behaviour", "one table's best action", one)
                for one in here.swapaxes(0, 1)
            ),
        ]
        repeated = ("stale-action", "the previous action", self.action[self.previous])
        return [(fault, words, self.best_of(values)) for fault, words, values in rivals] + [
            repeated
        ]

    def occasions(self) -> list[tuple[str, str, Mask]]:
        """When faulty code strays from the best action: the fault, in words, the steps."""
        return [
            ("action-zero-falsy", "when action 0 is best", self.best == 0),
            ("negative-rows", "when no value is positive", self.rows.max(1) <= 0),
            ("ties-misplayed", "when several actions tie for best", self.best == NONE),
            ("not-greedy", "while another action is still worth 0", self.has_zero),
            ("not-greedy", "while action 0 is still worth 0", self.rows[:, 0] == 0),
            ("not-greedy", "after a positive reward", self.rewarded),
            ("not-greedy", "after a negative reward", ~self.rewarded),
            ("not-greedy", "when the best value is positive", self.rows.max(1) > 0),
            *(
                ("not-greedy", f"when action {a} is best", self.best == a)
                for a in range(1, min(self.count, 8))
            ),
            *(("not-greedy", f"in state {s}", self.state == s) for s in self.trace.probe.live[:8]),
        ]
