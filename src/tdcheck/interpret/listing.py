"""A list of a learner's steps, cut into episodes, each with the writes that followed it."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tdcheck.interpret.moves import Move
from tdcheck.model.own_run import Stream

Key = tuple[int, ...]
Column = Sequence[Key]  # one for each item of a list
FEWEST_EPISODES = 8
_LONGEST_WAIT = 60  # episodes before the first write


class Episode(NamedTuple):
    steps: range  # of its list's items
    start: int
    end: int  # the time of the first write after it, or of the next episode
    moves: list[Move]  # none if it is learned from together with later ones


class Listing(NamedTuple):
    stream: Stream
    episodes: list[Episode]
    keys: Column  # the entry that each item stands for; empty if it stands for none
    per_action: bool | None  # None if the items could not be tied to entries, but by their order
    states: Column = ()

    @property
    def is_batched(self) -> bool:
        return len(self.episodes) >= FEWEST_EPISODES * sum(bool(e.moves) for e in self.episodes)


def is_prompt(episodes: Sequence[Episode]) -> bool:
    return any(episode.moves for episode in episodes[:_LONGEST_WAIT])


def spans(episodes: Sequence[Episode], stream: Stream, early: int) -> Iterator[range]:
    """The stream's items within each episode, for as long as their number could be right.

    The first step's answer, or its reward, may come `early`: just before the list's first item.
    """
    for episode, following in zip(episodes, [*episodes[1:], None], strict=False):
        start, stop = (bisect_left(stream.times, time) for time in (episode.start, episode.end))
        if following and following.start <= episode.end:
            stop -= early
        span = range(max(start - early, 0), stop)
        if not episode.steps or (len(span) != 1 and len(span) - len(episode.steps) not in (0, 1)):
            return
        yield span
