"""Monte Carlo: the writes after an episode, beside the lists in which the program kept it."""

from __future__ import annotations

import itertools
import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tdcheck.algorithms import monte_carlo
from tdcheck.interpret.account import Account
from tdcheck.interpret.moves import Move, is_close
from tdcheck.model.own_run import Stream

Key = tuple[int, ...]
_FEWEST_EPISODES = 8


class Visit(NamedTuple):
    """One episode, and the writes that came after it and before the next."""

    keys: list[Key]
    start: int
    moves: list[Move]


def is_averaging(moves: Sequence[Move]) -> bool:
    cells = {move.write.cell for move in moves}
    return not any(move.ahead for move in moves) and 1 < len(cells) < 0.9 * len(moves)


def interpret(account: Account, moves: Sequence[Move], streams: Sequence[Stream]) -> bool:
    """Only acquits, for which list is the episode is a guess. False if none is."""
    gammas = sorted({v for v in account.track.held.values() if 0 < v <= 1} | {1.0}, reverse=True)
    for visits, is_per_action in _episodes(moves, streams):
        credited = {_credits(visit) for visit in visits}
        styles = {"first-visit", "every-visit"}.intersection(*credited)
        for style, gamma in itertools.product(sorted(styles), gammas[:12]):
            for stream, rewards in _rewards(visits, streams):
                if _explains(visits, rewards, gamma, style):
                    found = monte_carlo.MC_CONTROL if is_per_action else monte_carlo.MC_PREDICTION
                    account.algorithm, account.vouches = found.name, not stream.is_appended
                    account.findings.note(*[style] * (len(styles) == 1))
                    account.findings.inferred["gamma"] = gamma
                    return True
        if any(move.olds and move.alpha > 0 for move in moves):
            account.miss(
                "update", "its targets are not the plain returns of the episodes that it keeps"
            )
            return True
    return False


def _episodes(
    moves: Sequence[Move], streams: Sequence[Stream]
) -> Iterator[tuple[list[Visit], bool]]:
    written = {move.entry.key for move in moves}
    for stream, keys, is_per_action in _key_columns(streams):
        if len(written & set(keys)) < min(len(written), 20):
            continue
        starts = [i for i, position in enumerate(stream.positions) if not position]
        times = [stream.times[start] for start in starts]
        after: defaultdict[int, list[Move]] = defaultdict(list)
        for move in moves:
            after[bisect_left(times, move.write.time) - 1].append(move)
        visits = [
            Visit(keys[start:stop], stream.times[start], after[index])
            for index, (start, stop) in enumerate(itertools.pairwise(starts))
            if index < max(after)
        ]
        # A list of states may end with the terminal one, which has no value.
        if visits and all(visit.keys[-1] not in written for visit in visits):
            visits = [visit._replace(keys=visit.keys[:-1]) for visit in visits]
        if len(visits) >= _FEWEST_EPISODES:
            yield visits, is_per_action


def _key_columns(streams: Sequence[Stream]) -> Iterator[tuple[Stream, list[Key], bool]]:
    columns = [(s, column) for s in streams if s.is_appended for column in s.symbols]
    for stream, states in columns:
        yield stream, states, False
    for (stream, states), (other, actions) in itertools.permutations(columns, 2):
        if other.positions == stream.positions:
            yield stream, [s + a for s, a in zip(states, actions, strict=True)], True


def _credits(visit: Visit) -> tuple[str, ...]:
    written, visited = Counter(move.entry.key for move in visit.moves), Counter(visit.keys)
    return ("first-visit",) * (written == Counter(set(visited))) + ("every-visit",) * (
        written == visited
    )


def _rewards(
    visits: Sequence[Visit], streams: Iterable[Stream]
) -> Iterator[tuple[Stream, list[list[float]]]]:
    """For each episode: its rewards, or one outcome that is paid at its end."""
    bounds = [(visit.start, visit.moves[0].write.time) for visit in visits]
    for stream in streams:
        # The first step's answer comes just before the first item of the list.
        for column, early in itertools.product(stream.numbers, (0, 1)):
            spans = [
                (bisect_left(stream.times, a) - early, bisect_left(stream.times, b))
                for a, b in bounds
            ]
            got = [column[max(a, 0) : b] for a, b in spans]
            sizes = [
                (len(rewards), len(visit.keys)) for rewards, visit in zip(got, visits, strict=True)
            ]
            if math.isnan(sum(map(sum, got))):
                continue
            if all(count - steps in (0, 1) for count, steps in sizes):
                yield (
                    stream,
                    [rewards[-steps:] for rewards, (_, steps) in zip(got, sizes, strict=True)],
                )
            elif all(count == 1 for count, _ in sizes):
                yield (
                    stream,
                    [[0.0] * (steps - 1) + r for r, (_, steps) in zip(got, sizes, strict=True)],
                )


def _explains(
    visits: Sequence[Visit], rewards: Sequence[Sequence[float]], gamma: float, style: str
) -> bool:
    seen: defaultdict[tuple[int, Key], list[float]] = defaultdict(list)
    for visit, paid in zip(visits, rewards, strict=True):
        totals = [*itertools.accumulate(paid[::-1], lambda later, reward: reward + gamma * later)]
        returns: defaultdict[Key, list[float]] = defaultdict(list)
        for key, total in zip(visit.keys, totals[::-1], strict=True):
            if style == "every-visit" or key not in returns:
                returns[key].append(total)
        for key, group in itertools.groupby(sorted(visit.moves, key=_key), key=_key):
            moves = list(group)
            history = seen[moves[0].entry.table, key]
            history += returns[key]
            if all(move.olds and move.is_complete for move in moves):
                targets = sorted(move.reward for move in moves if move.has_right_form)
                pairs = itertools.zip_longest(targets, sorted(returns[key]), fillvalue=math.nan)
                if not all(is_close(got, due, 1e-4) for got, due in pairs):
                    return False
            elif (
                not moves[0].olds
                and moves[0].is_complete
                and not is_close(moves[-1].write.new, sum(history) / len(history), 1e-4)
            ):
                return False
    return len({total for history in seen.values() for total in history}) > 1


def _key(move: Move) -> Key:
    return move.entry.key
