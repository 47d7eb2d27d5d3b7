"""The rule that TD(0), SARSA, Q-learning and their n-step and double forms share."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import ClassVar

from msgspec import Struct, structs

from tdcheck.reference.rules import n_step_return
from tdcheck.replay.rule import Choice, Rule, Update
from tdcheck.replay.tables import Table
from tdcheck.replay.trace import Situation, Trace


class Bootstrap(Struct, frozen=True):
    """All that one update can draw on, rightly or wrongly."""

    update: Update
    trace: Trace
    table: Table
    layer: int
    gamma: float
    epsilon: float
    n: int
    alpha: float = 1.0

    @property
    def rewards(self) -> list[float]:
        return self.trace.rewards[self.update.step : self.update.last + 1]

    @property
    def row(self) -> list[float]:
        return self.table[self.layer][self.update.state]

    @property
    def old(self) -> float:
        return self.row[self.update.column]

    @property
    def next_state(self) -> int:
        return self.trace.steps[self.update.last].next_state

    @property
    def next_row(self) -> list[float]:
        return self.table[self.layer][self.next_state]

    @property
    def next_actions(self) -> list[int]:
        """The action played next or, when the episode was left there, any."""
        following = self.update.last + 1
        if following in self.update.episode:
            return [self.trace.steps[following].action]
        return list(range(len(self.next_row)))

    def but(self, **changes: object) -> Bootstrap:
        return structs.replace(self, **changes)

    def at(self, **changes: int) -> Bootstrap:
        return self.but(update=self.update._replace(**changes))  # type: ignore[arg-type]


def target(backup: Bootstrap, tail: float) -> float:
    return n_step_return(backup.rewards, backup.gamma, tail)


@dataclass(frozen=True, kw_only=True)
class Bootstrapping(Rule):
    next_values: Callable[[Bootstrap], list[float]]
    target: Callable[[Bootstrap, float], float] = target
    unmasked: bool = False  # a terminal state's value is read from the table
    ends: frozenset[Situation] = frozenset({"terminal"})  # where nothing is bootstrapped
    lag: int = 0  # some code makes an update only after playing the next action
    tail_first: bool = False  # the updates pending at an episode's end are made latest first
    extra_steps: int = 0  # for a fault: the window is not n steps long
    # For faults: which updates are made at all, and where they land.
    rewrite: Callable[[Update, Trace, int], Update | None] | None = None

    is_memoryless: ClassVar[bool] = True

    @property
    def timing(self) -> Hashable:
        return self.n, self.lag, self.extra_steps, self.rewrite

    def window(self, trace: Trace) -> int:
        return int(self.value("n", trace)) + self.extra_steps if "n" in self.uses else 1

    def updates(self, trace: Trace) -> Iterator[Update]:
        n = self.window(trace)
        for episode in trace.episodes:
            tail = episode[-n:] if self.tail_first else range(0)
            for step in chain(episode[: len(episode) - len(tail)], tail[::-1]):
                last = min(step + n, episode.stop) - 1
                outcome = trace.steps[last]
                special = outcome.truncated or last == episode[-1]
                situation = outcome.ending if special else "update"
                due = min(last + self.lag + 1, episode.stop)
                update = Update(step, last, due, episode, *trace.cell(step), situation)
                if made := self.rewrite(update, trace, n) if self.rewrite else update:
                    yield made

    def choices(
        self, update: Update, trace: Trace, table: Table, epsilon: float, carried: float
    ) -> list[Choice]:
        choices, situation, following = [], update.situation, trace.steps[update.last].next_state
        gamma, alpha, n = self.value("gamma", trace), self.value("alpha", trace), self.window(trace)
        for layer in range(self.layers):
            backup = Bootstrap(update, trace, table, layer, gamma, epsilon, n, alpha)
            if situation in self.ends and not self.unmasked:
                tails = [0.0]
            elif math.isnan(sum(table[0][following]) + sum(table[-1][following])):
                tails = [math.nan]
            else:
                tails = self.next_values(backup)
            for tail in tails:
                choices.append(Choice(self.target(backup, tail), 1.0, layer, tail))
            if situation == "cap":
                choices.append(Choice(self.target(backup, 0.0), 1.0, layer, 0.0, "cap-as-terminal"))
        if situation != "terminal" and update.last == update.episode[-1]:
            choices.append(Choice(0.0, 0.0, warning="last-steps-unlearned"))
        return choices
