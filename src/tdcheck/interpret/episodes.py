"""Finds the lists in which a Monte Carlo learner keeps its episodes, and the entries they name.

Which list is which is a guess, so every reading that fits is offered.
"""

from __future__ import annotations

import itertools
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from tdcheck.interpret.listing import (
    FEWEST_EPISODES,
    Column,
    Episode,
    Key,
    Listing,
    is_prompt,
    spans,
)
from tdcheck.interpret.moves import Move, share
from tdcheck.interpret.translation import translations
from tdcheck.model.own_run import Stream

_FEWEST_WRITES = 40  # after a few long episodes
_MOST_DIRECT = 6
_MOST_SHOWN = 21
_MOST_ACTIONS = 128
_SAMPLE = 60  # episodes that are compared with their writes


def listings(moves: Sequence[Move], streams: Sequence[Stream], is_whole: bool) -> list[Listing]:
    """Those whose items are the table's own keys come first."""
    written = {move.entry.key for move in moves}
    direct: list[Listing] = []
    translated: list[Listing] = []
    for stream in (stream for stream in streams if stream.is_appended):
        whole = _episodes(stream, moves, is_whole)
        kinds = [each for each in (whole, *_without_shows(whole)) if _is_enough(stream, each)]
        for episodes in (reading for each in kinds for reading in _readings(stream, each, streams)):
            columns = [*stream.symbols, *_beside(stream, episodes, streams)]
            plain = [
                Listing(stream, episodes, *keyed) for keyed in _keyed(stream, columns, written)
            ]
            live = [_without_terminal(each) for each in plain]
            found = [e for e in live if len(written & set(e.keys)) >= min(len(written), 20)]
            direct += found
            direct += (each for listing in found for each in _regrouped(listing, written))
            if is_prompt(episodes) and max(map(_overlap, found), default=0) < 1:
                plain += [each for each in live if each.episodes is not episodes]
                translated += translations(plain, columns)
    direct = [e for e in direct if _overlap(e) > (0.02 if is_prompt(e.episodes) else 0.5)]
    direct.sort(key=_overlap, reverse=True)
    found = direct[:_MOST_DIRECT] + sorted(translated, key=_overlap, reverse=True)
    answers = (stream for stream in streams if stream.flags and not stream.is_appended)
    return found or [e for s in answers for e in _as_answered(s, moves) if _overlap(e) > 0.8]


def _as_answered(answers: Stream, moves: Sequence[Move]) -> Iterator[Listing]:
    """For episodes that are kept in no list: a step leaves the state that the one before reached.

    Only the writes tell where an episode started.
    """
    after: defaultdict[int, list[Move]] = defaultdict(list)
    for move in moves:
        after[bisect_left(answers.times, move.write.time)].append(move)
    episodes = [
        Episode(range(start, stop), answers.times[start], after[stop][0].write.time, after[stop])
        for start, stop in itertools.pairwise(sorted({0, *after})[:-1])
    ]
    if len(episodes) < FEWEST_EPISODES or share(len(e.steps) > 1 for e in episodes) < 0.1:
        return
    width = len(moves[0].entry.key)
    for per_action, end in itertools.product((True, False), (0, -1)):
        actions = [(action,) * per_action for action in answers.given]
        left = [(), *(state[: width - per_action] for state in answers.symbols[0])]
        keys = [state + action for state, action in zip(left, actions, strict=False)]
        for steps, _, _, own in episodes:
            spare = Counter(move.entry.key for move in own) - Counter(keys[s] for s in steps[1:])
            keys[steps[0]] = next(iter(spare), own[end].entry.key)
        yield Listing(answers, episodes, keys, per_action, [k[: width - per_action] for k in keys])


def _overlap(listing: Listing) -> float:
    """How far the entries that it lists are those that were written after them."""
    listed: set[Key] = set()
    shares = []
    for episode in listing.episodes:
        listed |= {listing.keys[step] for step in episode.steps} - {()}
        if written := {move.entry.key for move in episode.moves}:
            shares.append(len(listed & written) / len(listed | written))
            listed = set()
        if len(shares) == _SAMPLE:
            break
    return sum(shares) / max(len(shares), 1)


def _is_enough(stream: Stream, episodes: Sequence[Episode]) -> bool:
    are_over = all(stream.times[episode.steps[-1]] < episode.end for episode in episodes)
    is_long = are_over and sum(len(episode.moves) for episode in episodes) >= _FEWEST_WRITES
    return is_long or len(episodes) >= FEWEST_EPISODES


def _starts(stream: Stream, moves: Sequence[Move]) -> list[int]:
    """A list that is never emptied holds one episode between two bursts of writes."""
    starts = [i for i, position in enumerate(stream.positions) if not position]
    if len(starts) != 1:
        return starts
    bursts = sorted({bisect_left(stream.times, move.write.time) for move in moves})
    is_episodic = 1.2 * len(bursts) < bursts[-1] and 1.2 * len(bursts) < len(moves)
    return sorted({0, *bursts} - {len(stream.times)}) if is_episodic else starts


def _episodes(stream: Stream, moves: Sequence[Move], is_whole: bool) -> list[Episode]:
    starts = _starts(stream, moves)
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


def _without_shows(episodes: Sequence[Episode]) -> Iterator[list[Episode]]:
    """The same line may list episodes that only test it, if they come at set times."""
    runs = [[*run] for _, run in itertools.groupby(episodes, key=lambda each: bool(each.moves))]
    lengths = {(bool(run[0].moves), len(run)) for run in runs[1:-1]}
    if len(runs) > 2 and len(lengths) <= 2:
        yield [episode for episode in episodes if episode.moves]


def _trimmed(episodes: Sequence[Episode]) -> list[Episode]:
    return [episode._replace(steps=episode.steps[:-1]) for episode in episodes]


def exact_spans(episodes: Sequence[Episode], stream: Stream) -> list[range]:
    """The stream's items within each episode, if there is one for each step."""
    for early in (0, 1):
        found = list(spans(episodes, stream, early))
        if [len(span) for span in found] == [len(episode.steps) for episode in episodes]:
            return found
    return []


def _leading_spans(episodes: Sequence[Episode], stream: Stream) -> list[range]:
    """A list may end with an item for a step that was not taken, as at a step limit."""
    for early in (0, 1):
        found = list(spans(episodes, stream, early))
        if len(found) == len(episodes) and all(
            len(span) >= len(episode.steps) and not stream.positions[span.start]
            for span, episode in zip(found, episodes, strict=True)
        ):
            return [span[: len(each.steps)] for span, each in zip(found, episodes, strict=True)]
    return []


def _is_ever_shorter(shorter: Sequence[Episode], other: Stream) -> bool:
    """Whether a list has an item for each of these steps, and at times no more."""
    found = _leading_spans(shorter, other) if other.is_appended else []
    return any(other.positions[span.stop : span.stop + 1] == [0] for span in found)


def _readings(
    stream: Stream, episodes: list[Episode], streams: Sequence[Stream]
) -> Iterator[list[Episode]]:
    """Its last items are no steps if everything else was done one time less."""
    yield episodes
    shorter, others = _trimmed(episodes), [each for each in streams if each is not stream]
    answers = [each for each in others if each.flags and not each.is_appended]
    if any(exact_spans(shorter, each) for each in answers or others) or (
        not answers and any(_is_ever_shorter(shorter, each) for each in others)
    ):
        yield shorter


def _beside(stream: Stream, episodes: list[Episode], streams: Sequence[Stream]) -> Iterator[Column]:
    """The columns of other lists that grow in step with it."""
    for other in (each for each in streams if each.is_appended and each is not stream):
        found = exact_spans(episodes, other) or _leading_spans(episodes, other)
        items = {
            step: item
            for episode, span in zip(episodes, found, strict=False)
            for step, item in zip(episode.steps, span, strict=True)
        }
        for column in other.symbols if items else ():
            yield [column[items[s]] if s in items else () for s in range(len(stream.times))]


def _keyed(
    stream: Stream, columns: Sequence[Column], written: set[Key]
) -> Iterator[tuple[Column, bool, Column]]:
    """What may be a key: a state, a state and an action, or an item's first parts."""
    for states in stream.symbols:
        yield states, False, states
    few = {tuple(column): column for column in columns if 1 < len(set(column)) <= _MOST_ACTIONS}
    for states, actions in itertools.product(stream.symbols, few.values()):
        if states is not actions:
            yield [s + a for s, a in zip(states, actions, strict=True)], True, states
    # A list of states that are tuples has a column for each of their parts.
    whole = [sum(parts, ()) for parts in zip(*stream.symbols, strict=True)]
    if len(stream.symbols) > 1 and not {key[:-1] for key in written}.isdisjoint(whole):
        for actions in few.values():
            yield [s + a for s, a in zip(whole, actions, strict=True)], True, whole
    for width in range(3, len(stream.symbols) + 1):
        keys = [sum(parts, ()) for parts in zip(*stream.symbols[:width], strict=True)]
        yield keys, True, [key[:-1] for key in keys]


def _without_terminal(listing: Listing) -> Listing:
    """A list of states may end with the terminal one, which has no value."""
    keys, episodes = listing.keys, listing.episodes
    last = {keys[episode.steps[-1]] for episode in episodes if episode.steps}
    is_live = any(keys[step] in last for episode in episodes for step in episode.steps[:-1])
    if is_live or any(move.entry.key in last for episode in episodes for move in episode.moves):
        return listing
    return listing._replace(episodes=_trimmed(episodes))


def _regrouped(listing: Listing, written: set[Key]) -> Iterator[Listing]:
    episodes = [episode for episode in listing.episodes if episode.steps]
    if sum(bool(episode.moves) for episode in episodes) == 1:
        yield _dealt(listing, _from_first_learned(listing), once=False)
        yield from (_dealt(listing, listing.episodes, once=once) for once in (False, True))
        return
    # Some states may have no entry, as long as it is not for their place in an episode.
    keys = [key if key in written else () for key in listing.keys]
    kept = [share(bool(keys[episode.steps[end]]) for episode in episodes) for end in (0, -1)]
    if 0.05 < min(kept) < 0.95:
        yield listing._replace(keys=keys)


def _from_first_learned(listing: Listing) -> list[Episode]:
    """A few may have been played for show. The first writes tell which one comes first."""
    episodes = listing.episodes
    written = [move.entry.key for episode in episodes for move in episode.moves][:_SAMPLE]

    def matches(start: int) -> int:
        keys = (listing.keys[s] for e in episodes[start : start + _SAMPLE] for s in e.steps)
        listed = list(itertools.islice(keys, _SAMPLE))
        return sum(
            Counter(listed[:count]) == Counter(written[:count]) for count in range(1, _SAMPLE)
        )

    return episodes[max(range(min(len(episodes), _MOST_SHOWN)), key=matches) :]


def _dealt(listing: Listing, played: Sequence[Episode], *, once: bool) -> Listing:
    """Episodes that are all played first are learned from in turn, for as long as was recorded."""
    moves = iter([move for episode in listing.episodes for move in episode.moves])
    dealt = []
    for episode in played:
        keys = [listing.keys[step] for step in episode.steps]
        count = len(set(keys) if once else keys)
        if len(own := list(itertools.islice(moves, count))) < count:
            break
        dealt.append(episode._replace(moves=own))
    return listing._replace(episodes=dealt)
