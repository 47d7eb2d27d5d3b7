"""A run as the checks read it: what happened in the env, and how the table changed."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any, Literal, NamedTuple

from tdcheck.model.probe import Outcome, Probe, World
from tdcheck.model.run import JUMP, RESET, Run
from tdcheck.replay.tables import Cell, TableRecord, Timeline

# cap: the code left the episode of its own accord, as with a step limit.
Situation = Literal["update", "terminal", "truncation", "cap"]


class TraceStep(NamedTuple):
    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool
    truncated: bool

    @property
    def ending(self) -> Situation:
        return "terminal" if self.terminated else "truncation" if self.truncated else "cap"


@dataclass(eq=False)
class Trace:
    probe: Probe
    run: Run
    steps: list[TraceStep]
    episodes: list[range]  # indexes into `steps`, of the episodes that the code learned from
    record: TableRecord | None
    replayed: int = 0  # updates so far: a measure of work that, unlike time, repeats exactly
    exhausted: set[Hashable] = field(default_factory=set)  # rules with too many hidden choices
    spots: dict[Hashable, list[Any]] = field(default_factory=dict)  # for spot checks, by timing

    def paying(self, rewards: list[float]) -> Trace:
        steps = [step._replace(reward=r) for step, r in zip(self.steps, rewards, strict=True)]
        return Trace(self.probe, self.run, steps, self.episodes, self.record)

    @property
    def table(self) -> TableRecord:
        assert self.record is not None
        return self.record

    @cached_property
    def rewards(self) -> list[float]:
        return [step.reward for step in self.steps]

    @cached_property
    def live(self) -> set[int]:
        return {s.state for s in self.steps} | {
            s.next_state for s in self.steps if not s.terminated
        }

    def cell(self, step: int) -> tuple[int, int]:
        """The row and column that a step's update belongs in."""
        taken = self.steps[step]
        return taken.state, taken.action if self.table.per_action else 0

    @property
    def evaluates(self) -> bool:
        return sum(map(len, self.episodes)) < len(self.steps)

    @cached_property
    def non_finite(self) -> tuple[Cell, float] | None:
        writes = (write for _, look in self.table.looks for write in look.items())
        return next((write for write in writes if not math.isfinite(write[1])), None)

    @cached_property
    def learns(self) -> bool:
        return not self.non_finite and self.table.final != self.table.initial

    @cached_property
    def learns_within_episodes(self) -> bool:
        ends = {episode.stop for episode in self.episodes}
        return any(look not in ends for look, _ in self.table.looks) and self.table.watched

    @property
    def is_rewritten_at_end(self) -> bool:
        """Whether the last look shows changes to entries that the last episode did not visit."""
        visited = {self.cell(step) for step in self.episodes[-1]}
        late = (
            cell
            for look, writes in self.table.looks[-1:]
            if look == len(self.steps)
            for cell in writes
        )
        return self.table.watched and any(cell[1:] not in visited for cell in late)

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.table.initial, self.table.looks)


def rebuild(probe: Probe, run: Run) -> tuple[list[TraceStep], list[range]]:
    """Play the run's calls on the probe. Raises ValueError for calls that it cannot have taken."""
    world = World(probe)
    answers = iter(run.answers or ())
    steps: list[TraceStep] = []
    resets = [0]
    state = -1
    for call in run.calls:
        answer = Outcome(*next(answers, (-1, 0.0, False, False))) if probe.real else None
        if call == RESET:
            resets.append(len(steps))
            state = answer.state if answer else world.reset()
        elif call <= JUMP:
            state = world.state = JUMP - call
        elif call >= probe.n_actions or not (answer or world.running):
            raise ValueError("it holds a step that the env would have refused")
        else:
            following, reward, terminated, truncated = answer or world.step(call)
            steps.append(TraceStep(state, call, reward, following, terminated, truncated))
            state = following
        if not 0 <= state < probe.n_states:
            raise ValueError("it holds a state that the env does not have")
    bounds = [start for start, _ in groupby([*resets, len(steps)])]
    return steps, [range(start, stop) for start, stop in pairwise(bounds)]


def learning_episodes(trace: Trace, budget: int | None) -> list[range]:
    """Leave out episodes that only evaluate the policy, which some training loops mix in."""
    changed = {look for look, _ in trace.table.looks}
    idle = {
        episode
        for episode in trace.episodes
        if changed.isdisjoint(range(episode.start + 1, episode.stop + 1))
        and trace.steps[episode[-1]].terminated
    }
    # Without a budget to go by, only a long idle episode rules out a skipped update.
    evaluates = len(trace.episodes) > budget if budget else any(len(e) > 8 for e in idle)
    kept = [episode for episode in trace.episodes if episode not in idle]
    return kept if evaluates and kept else trace.episodes
