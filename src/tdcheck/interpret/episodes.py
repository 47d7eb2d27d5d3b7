"""Finds the lists in which a Monte Carlo learner keeps its episodes, and their rewards.

Which list is which is a guess, so every reading that fits is offered.
"""

from __future__ import annotations

import itertools
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tdcheck.interpret.moves import Move, share
from tdcheck.model.own_run import Stream

Key = tuple[int, ...]
FEWEST_EPISODES = 8
_FEWEST_REPEATS = 20  # of listed states, to show which entry each stands for


class Episode(NamedTuple):
    steps: range  # of its list's items
    start: int
    end: int  # the time of the first write after it, or of the next episode
    moves: list[Move]  # none if it is learned from together with later ones


class Listing(NamedTuple):
    stream: Stream
    episodes: list[Episode]
    keys: Sequence[Key]  # for each item, the entry that it stands for
    per_action: bool | None  # None if the items could not be tied to entries, but by their order
    states: Sequence[Key] = ()


class Rewards(NamedTuple):
    stream: Stream | None
    by_episode: list[list[float]]
    is_outcome: bool = False  # one number for each episode, paid at its end
    is_confirmed: bool = False  # a call answered each step with it, and then a flag for the end


def listings(moves: Sequence[Move], streams: Sequence[Stream], is_whole: bool) -> Iterator[Listing]:
    """Those whose items are the table's own keys come first."""
    written = {move.entry.key for move in moves}
    cut = [(s, _episodes(s, moves, is_whole)) for s in streams if s.is_appended]
    cut = [(stream, episodes) for stream, episodes in cut if len(episodes) >= FEWEST_EPISODES]
    plain = [
        _without_terminal(Listing(stream, episodes, keys, per_action, states))
        for stream, episodes in cut
        for keys, states, per_action in _columns(stream, [other for other, _ in cut])
    ]
    yield from (each for each in plain if len(written & set(each.keys)) >= min(len(written), 20))
    for listing, orders in itertools.product(plain, ((1, 1), (1, -1), (-1, 1))):
        if not written.issuperset(listing.keys[:200]) and (found := _translated(listing, *orders)):
            yield found
    yield from filter(None, itertools.starmap(_in_step, cut))


def _in_step(stream: Stream, episodes: list[Episode]) -> Listing | None:
    """For states that are objects: a write for each step, nearly always to another entry."""
    if any(len(episode.moves) != len(episode.steps) for episode in episodes):
        return None
    keys: list[Key] = [()] * len(stream.times)
    for episode in episodes:
        keys[episode.steps.start : episode.steps.stop] = [m.entry.key for m in episode.moves]
    items = [*zip(*stream.symbols, strict=True)]
    is_opaque = len(set(items)) > 0.9 * len(items)
    is_moving = share(keys[i] != keys[i - 1] for each in episodes for i in each.steps[1:]) > 0.85
    return Listing(stream, episodes, keys, None) if is_opaque and is_moving else None


def _episodes(stream: Stream, moves: Sequence[Move], is_whole: bool) -> list[Episode]:
    starts = [i for i, position in enumerate(stream.positions) if not position]
    times = [stream.times[start] for start in starts]
    after: defaultdict[int, list[Move]] = defaultdict(list)
    for move in moves:
        after[bisect_left(times, move.write.time) - 1].append(move)
    after.pop(-1, None)
    if len(after) > 1 + is_whole:
        del after[max(after)]  # the record may end within it
    if not after:
        return []
    episodes = [
        Episode(
            range(start, stop),
            times[index],
            after[index][0].write.time if index in after else times[index + 1],
            after.get(index, []),
        )
        for index, (start, stop) in enumerate(itertools.pairwise([*starts, len(stream.times)]))
        if index <= max(after)
    ]
    if len(after) < FEWEST_EPISODES or len(after) < 0.5 * (len(episodes) - min(after)):
        return episodes
    # Episodes may be played for show at first, and those that hit a step limit may be discarded.
    longest = max(len(episode.steps) for episode in episodes)
    return [e for e in episodes[min(after) :] if e.moves or len(e.steps) < longest]


def _columns(
    stream: Stream, streams: Sequence[Stream]
) -> Iterator[tuple[list[Key], list[Key], bool]]:
    """What may be a key: a state, a state and an action, or an item's first parts."""
    beside = [c for other in streams if other.positions == stream.positions for c in other.symbols]
    for states in stream.symbols:
        yield states, states, False
    for states, actions in itertools.product(stream.symbols, beside):
        if states is not actions:
            yield [s + a for s, a in zip(states, actions, strict=True)], states, True
    for width in range(3, len(stream.symbols)):
        yield [sum(parts, ()) for parts in zip(*stream.symbols[:width], strict=True)], [], True


def _without_terminal(listing: Listing) -> Listing:
    """A list of states may end with the terminal one, which has no value."""
    keys, episodes = listing.keys, listing.episodes
    last = {keys[episode.steps[-1]] for episode in episodes}
    is_live = any(keys[step] in last for episode in episodes for step in episode.steps[:-1])
    if is_live or any(move.entry.key in last for episode in episodes for move in episode.moves):
        return listing
    return listing._replace(episodes=[each._replace(steps=each.steps[:-1]) for each in episodes])


def _translated(listing: Listing, sifted: int, order: int) -> Listing | None:
    """A state may be shifted or binned on its way to the table, but always to the same entry.

    Repeats are `sifted` out from the start or from the end, and the rest written in some `order`.
    """
    entries: dict[Key, Key] = {}
    repeats = 0
    for episode in listing.episodes:
        listed = [listing.keys[step] for step in episode.steps[::sifted]]
        if len(listed) != len(episode.moves):
            listed = list(dict.fromkeys(listed))
        if len(listed) == len(episode.moves):
            for item, move in zip(listed[::order], episode.moves, strict=True):
                repeats += item in entries
                if entries.setdefault(item, move.entry.key) != move.entry.key:
                    return None
    known = itertools.takewhile(
        lambda episode: all(listing.keys[step] in entries for step in episode.steps),
        listing.episodes,
    )
    episodes = list(known)
    if repeats < _FEWEST_REPEATS or len(episodes) < FEWEST_EPISODES:
        return None
    return listing._replace(episodes=episodes, keys=[entries.get(k, ()) for k in listing.keys])


def rewards_of(listing: Listing, streams: Sequence[Stream]) -> Iterator[Rewards]:
    steps = [len(episode.steps) for episode in listing.episodes]
    # The first step's answer, or its reward, may come just before the first item of the list.
    for stream, early in itertools.product(streams, (0, 1)):
        spans = list(_spans(listing, stream, early))
        if len(spans) < len(steps):
            continue
        is_per_step = all(len(span) - n in (0, 1) for span, n in zip(spans, steps, strict=True))
        if is_per_step:
            spans = [span[len(span) - n :] for span, n in zip(spans, steps, strict=True)]
        elif any(len(span) != 1 for span in spans):
            continue
        for index, column in enumerate(stream.numbers):
            got = [column[span.start : span.stop] for span in spans]
            if not math.isnan(sum(map(sum, got))):
                paid = [[0.0] * (n - len(r)) + r for r, n in zip(got, steps, strict=True)]
                is_confirmed = is_per_step and _is_reward(listing, stream, index, spans)
                yield Rewards(stream, paid, not is_per_step, is_confirmed)


def _spans(listing: Listing, stream: Stream, early: int) -> Iterator[range]:
    """The stream's items within each episode, for as long as their number could be right."""
    count = len(listing.episodes)
    for index, episode in enumerate(listing.episodes):
        start, stop = (bisect_left(stream.times, time) for time in (episode.start, episode.end))
        if not episode.moves and index + 1 < count:
            stop -= early
        span = range(max(start - early, 0), stop)
        if not episode.steps or (len(span) != 1 and len(span) - len(episode.steps) not in (0, 1)):
            return
        yield span


def _is_reward(listing: Listing, answers: Stream, column: int, spans: Sequence[range]) -> bool:
    if answers.is_appended or not column or answers.flags[:1] != [column + 1]:
        return False
    flags = answers.numbers[column + 1]
    if any(flags[step] for span in spans for step in span[:-1]):
        return False
    listed = [step for episode in listing.episodes for step in episode.steps[1:]]
    answered = [answers.symbols[column][step] for span in spans for step in span[:-1]]
    is_state = bool(listing.states) and [listing.states[step] for step in listed] == answered
    return not is_state and any(flags[span[-1]] for span in spans)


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
