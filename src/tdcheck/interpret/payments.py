"""The numbers that may be the rewards of a listing's steps, and how sure it is that they are."""

from __future__ import annotations

import itertools
import math
from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from tdcheck.interpret.listing import Listing, spans
from tdcheck.interpret.moves import share
from tdcheck.model.own_run import Stream

_FEWEST_STEPS = 10


class Rewards(NamedTuple):
    stream: Stream | None
    by_episode: list[list[float]]
    is_outcome: bool = False  # one number for each episode, paid at its end
    is_confirmed: bool = False  # the call that took each step answered with it

    @property
    def come_last(self) -> bool:
        """Returns cannot be 0 right up to a last step that pays, so these are none."""
        early = [each for paid in self.by_episode if paid[-1] for each in paid[:-1]]
        return len(early) >= _FEWEST_STEPS and not any(early)


def rewards_of(listing: Listing, streams: Sequence[Stream]) -> Iterator[Rewards]:
    steps = [len(episode.steps) for episode in listing.episodes]
    for stream, early in itertools.product(streams, (0, 1)):
        found = list(spans(listing.episodes, stream, early))
        if len(found) < len(steps) or not steps:
            continue
        is_per_step = all(len(span) - n in (0, 1) for span, n in zip(found, steps, strict=True))
        if is_per_step:
            found = [span[len(span) - n :] for span, n in zip(found, steps, strict=True)]
        elif any(len(span) != 1 for span in found):
            continue
        confirmed = _paid_columns(listing, stream, found) if is_per_step else set()
        for index, column in enumerate(stream.numbers):
            got = [column[span.start : span.stop] for span in found]
            if not math.isnan(sum(map(sum, got))):
                paid = [[0.0] * (n - len(r)) + r for r, n in zip(got, steps, strict=True)]
                yield Rewards(stream, paid, not is_per_step, index in confirmed)


def _paid_columns(listing: Listing, answers: Stream, found: Sequence[range]) -> set[int]:
    """A call takes the steps if it tells of their end, or of the state that is listed next."""
    if answers.is_appended:
        return set()
    early = [answer for span in found for answer in span[:-1]]
    following = [step for episode in listing.episodes for step in episode.steps[1:]]
    listed = [[column[step] for step in following] for column in listing.stream.symbols]
    listed += [[(s,) for s in part] for column in listed for part in zip(*column, strict=False)]
    listed = [column for column in listed if len(set(column)) > 3]
    states = {i for i, told in enumerate(answers.symbols) if [told[a] for a in early] in listed}
    tells_ends = any(
        not any(flags[answer] for answer in early) and any(flags[span[-1]] for span in found)
        for flags in (answers.numbers[column] for column in answers.flags)
    )
    others = set(range(len(answers.numbers))) - states - set(answers.flags)
    return others if tells_ends or states else set()


def lists_states_reached(listing: Listing, streams: Sequence[Stream]) -> bool:
    """Whether its states are those that its steps led to, right up to the terminal one."""
    steps = [step for episode in listing.episodes for step in episode.steps]
    for answers in (s for s in streams if s.flags and not s.is_appended and listing.states):
        latest = [bisect_left(answers.times, listing.stream.times[step]) - 1 for step in steps]
        if all(
            answers.symbols[0][answer] == listing.states[step]
            for answer, step in zip(latest, steps, strict=True)
        ):
            return True
    return False


def surprises(pairs: Iterable[tuple[Hashable, object]]) -> float:
    """The share of causes that had another result than they first had."""
    results: dict[Hashable, object] = {}
    return share(results.setdefault(cause, result) != result for cause, result in pairs)


def is_chancy(listing: Listing, rewards: Rewards) -> bool:
    """Whether one entry's step often has different results, as no policy could make it."""
    steps = (
        (listing.keys[step], (reward, listing.states[step + 1]))
        for episode, paid in zip(listing.episodes, rewards.by_episode, strict=True)
        for step, reward in zip(episode.steps[:-1], paid, strict=False)
    )
    return bool(listing.per_action) and surprises(steps) > 0.1
