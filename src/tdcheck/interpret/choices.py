"""Each action beside the row that it was chosen from, and the coin that said whether to explore."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from tdcheck.checks.statistics import Tally
from tdcheck.interpret.chain import StepChain
from tdcheck.interpret.moves import Move, Row, share
from tdcheck.model.own_run import Coin, Toss

Best = Callable[[Iterable[float]], float]
_FEWEST = 12  # choices on each side of a coin


class Choice(NamedTuple):
    index: int  # type: ignore[assignment]
    move: Move
    row: Row  # the actions that its state is seen to allow

    @property
    def is_telling(self) -> bool:
        return len(set(self.row.values())) > 1

    def takes(self, best: Best) -> bool:
        return self.row[self.move.entry.column] == best(self.row.values())


class Branches(NamedTuple):
    """The choices on the two sides of a coin. Only one side looks at the values."""

    coin: Coin
    exploiting: list[Choice]
    exploring: list[Choice]
    explores_under: bool  # when the draw is under the bound


@lru_cache(maxsize=1)
def choices(chain: StepChain) -> list[Choice]:
    """Only from rows that the last update left alone."""
    allowed: defaultdict[int, set[int]] = defaultdict(set)
    for move in chain.moves:
        allowed[move.entry.row].add(move.entry.column)
    found = []
    for index, (before, move) in enumerate(pairwise(chain.moves), 1):
        tables = move.rows.values() if chain.is_paired else [move.row]
        row = {c: sum(t.get(c, 0.0) for t in tables) for c in allowed[move.entry.row]}
        if before.entry.row != move.entry.row and not math.isnan(sum(row.values())):
            found.append(Choice(index, move, row))
    return found


def tally(among: Iterable[Choice], best: Best) -> Tally:
    """Of the choices at which one action was clearly the best, those that took it."""
    clear = [
        each.takes(best)
        for each in among
        if len(each.row) > 1 and list(each.row.values()).count(best(each.row.values())) == 1
    ]
    return Tally(sum(clear), len(clear))


def greedy_tally(chain: StepChain, best: Best) -> Tally:
    return tally(choices(chain), best)


def find_branches(chain: StepChain, coins: Iterable[Coin]) -> Branches | None:
    """An action is chosen just before its own update, or else before the one that leads to it."""
    for coin in coins:
        for delay in (0, 1):
            tossed = list(_tossed(chain, coin.tosses, delay))
            if len(tossed) < len(choices(chain)) / 2:
                continue
            sides = [[each for each, toss in tossed if toss.is_under == s] for s in (False, True)]
            looks = [
                share(c.move.entry.row in chain.moves[c.index - delay].write.looked for c in side)
                for side in sides
            ]
            greedy = [tally(side, max) for side in sides]
            rates = [max(g.rate, tally(s, min).rate) for g, s in zip(greedy, sides, strict=True)]
            # The row may be looked at whatever the coin says. Then its side is the one that obeys.
            by = looks if abs(looks[0] - looks[1]) > 0.9 else rates
            under = by[0] > by[1]
            is_clear = max(by) > 0.95 and min(by) < (0.1 if by is looks else 0.75)
            # Under sparse rewards few choices have a best action, and a rate of those is luck.
            sizes = [*map(len, sides)] if by is looks else [each.trials for each in greedy]
            if is_clear and min(sizes) >= _FEWEST:
                return Branches(coin, sides[not under], sides[under], under)
    return None


def _tossed(chain: StepChain, tosses: Sequence[Toss], delay: int) -> Iterator[tuple[Choice, Toss]]:
    times = [toss.time for toss in tosses]
    counts = [bisect_left(times, move.write.time) for move in chain.moves]
    for each in choices(chain):
        at = each.index - delay
        is_same_episode = not delay or chain.links[at]
        if at and is_same_episode and counts[at] == counts[at - 1] + 1:
            yield each, tosses[counts[at] - 1]
