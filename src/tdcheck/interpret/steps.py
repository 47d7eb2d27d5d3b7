"""Finds the call that steps the world: it answers once for each write, with a reward or a flag."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from tdcheck.interpret.chain import StepChain
from tdcheck.interpret.moves import is_close, share
from tdcheck.model.own_run import Stream
from tdcheck.replay.trace import Situation

_GYMNASIUM_FLAGS = [2, 3]
_MANY = 100  # writes that may come after the last answer that was kept


@dataclass(frozen=True, eq=False)
class WorldSteps:
    stream: Stream
    answers: list[int]  # for each move of the chain, the answer that it learned from
    rewards: list[float] | None  # of each answer
    flags: list[int]  # the columns that end episodes
    delay: int  # 1 where an update waits for the next step

    @property
    def tells_endings_apart(self) -> bool:
        return len(self.stream.numbers) == 5 and self.stream.flags[:2] == _GYMNASIUM_FLAGS

    @property
    def unheeded_rewards(self) -> list[float] | None:
        """The number just before the flags, in an answer that is laid out as gym's are."""
        numbers = self.stream.numbers
        is_like_gym = self.flags[:1] == [2] and not any(map(math.isnan, numbers[1]))
        return numbers[1] if is_like_gym else None

    def unlearned(self) -> list[int]:
        """The answers within episodes that no write came of."""
        answers = range(min(self.answers), max(self.answers))
        return [i for i in answers if not self.writes[i] and i not in self.endings]

    @cached_property
    def writes(self) -> Counter[int]:
        return Counter(self.answers)

    @cached_property
    def endings(self) -> dict[int, Situation]:
        """By answer. A single flag that comes at the greatest length may be a time limit."""
        numbers, count = self.stream.numbers, len(self.stream.times)
        ends = [i for i in range(count) if any(numbers[flag][i] for flag in self.flags)]
        if self.tells_endings_apart:
            return {i: "terminal" if numbers[2][i] else "truncation" for i in ends}
        lengths = self._lengths(ends)
        longest = max(lengths, default=0)
        early = {end for end, n in zip(ends, lengths, strict=True) if 0 < n < longest}
        early -= {*self.stream.timed_out}
        return {end: "terminal" if end in early else "cap" for end in ends}

    def _lengths(self, ends: list[int]) -> list[int]:
        return [end - start for start, end in pairwise([-1, *ends])]


def find_steps(
    chain: StepChain, streams: Iterable[Stream], within: Sequence[int] = ()
) -> WorldSteps | None:
    """`within` are the moves after which the loop of an episode went on."""
    if chain.lag != 1:
        return None
    found = [
        steps
        for stream in streams
        if not stream.is_appended
        for delay in (0, 1)
        if (steps := _aligned(chain, stream, delay, within))
    ]
    return max(found, key=lambda steps: _score(chain, steps), default=None)


def _aligned(
    chain: StepChain, stream: Stream, delay: int, within: Sequence[int]
) -> WorldSteps | None:
    moves = chain.moves
    latest = [bisect_left(stream.times, move.write.time) - 1 for move in moves]
    if len(set(latest)) < 0.6 * min(len(moves), latest.index(latest[-1]) + _MANY):
        return None
    # A delayed update of the last step comes straight after the one before it.
    repeats = [False, *(a == b for a, b in pairwise(latest))]
    answers = [max(0, i - (delay and not again)) for i, again in zip(latest, repeats, strict=True)]
    columns = [c for i, c in enumerate(stream.numbers) if i not in stream.flags]
    rewards = max(columns, key=lambda column: _paid(chain, answers, column), default=None)
    if rewards is not None and _paid(chain, answers, rewards) < 0.5:
        rewards = next((c for c in columns if _summed(chain, answers, c) > 0.5), None)
    flags = [flag for flag in stream.flags if _ends_episodes(chain, answers, stream.numbers[flag])]
    # A part of the state may be a flag too, such as a usable ace.
    heeded = [f for f in flags if not any(stream.numbers[f][answers[i]] for i in within)]
    flags = heeded or flags
    if len(stream.numbers) == 5 and stream.flags[:2] == _GYMNASIUM_FLAGS:
        flags = _GYMNASIUM_FLAGS
    is_flagged = any(any(stream.numbers[flag]) for flag in flags) and len(stream.numbers) > 2
    if rewards is None and not (is_flagged or len(flags) > 1):
        return None
    return WorldSteps(stream, answers, rewards, flags, delay)


def _paid(chain: StepChain, answers: Sequence[int], column: Sequence[float]) -> float:
    if math.isnan(column[0]):
        return 0.0
    pairs = zip(chain.moves, answers, strict=True)
    return share(is_close(move.reward, column[i], 1e-4) for move, i in pairs if move.is_telling)


def _summed(chain: StepChain, answers: Sequence[int], column: Sequence[float]) -> float:
    """How often the reward learned from grew by the one in this column."""
    steps = zip(pairwise(chain.moves), answers[1:], strict=True)
    return share(is_close(b.reward - a.reward, column[i], 1e-4) for (a, b), i in steps if column[i])


def _ends_episodes(chain: StepChain, answers: Sequence[int], flag: Sequence[float]) -> bool:
    links = [link for link, i in zip(chain.links, answers, strict=True) if flag[i]]
    return share(map(bool, flag)) < 0.9 and share(map(bool, links)) < 0.5


def _score(chain: StepChain, steps: WorldSteps) -> tuple[float, int, int]:
    """Among equals, the outermost call, which is the one that the learner hears."""
    paid = _paid(chain, steps.answers, steps.rewards) if steps.rewards else 0.0
    ends = [link for link, i in zip(chain.links, steps.answers, strict=True) if i in steps.endings]
    agreement = share(not link for link in ends) if ends else 0.5
    score = paid + agreement / 2 + bool(steps.flags) - 0.002 * steps.delay
    return round(score, 3), len(steps.flags), steps.stream.times[0]
